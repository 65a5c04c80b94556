"""The wild bootstrap and permutation tests. `reference.py` is the way in, and `scheme.py` has the notation."""
