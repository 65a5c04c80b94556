"""The statistical procedures, one a module."""
