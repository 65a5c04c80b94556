"""Inverse prediction, on a line or a monotone curve."""
