"""The functions that make a model."""
