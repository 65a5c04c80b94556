"""Arithmetic on unnamed columns: double-double numbers, kernels, moments and distributions."""
