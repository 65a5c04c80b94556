"""Rows of the design, or their derivatives, averaged over the rows used with chosen values put into each."""
