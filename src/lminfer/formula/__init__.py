"""Formulas and hypotheses, from text to the columns of a design."""
