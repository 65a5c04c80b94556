"""Sums of squares: analysis of variance, nested models, lack of fit and variance inflation."""
