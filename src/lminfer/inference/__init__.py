"""The statistical procedures."""
