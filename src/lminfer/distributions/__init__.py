"""Tails, quantiles and multipliers, right far into the tails."""
