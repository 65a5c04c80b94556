"""Adjusted means, and comparisons between them."""
