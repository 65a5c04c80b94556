"""Fitting a model to each group of rows, or to each of many responses."""
