"""Influence of rows, and checks of the assumptions."""
