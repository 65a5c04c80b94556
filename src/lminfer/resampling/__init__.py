"""The wild bootstrap and permutation tests. `reference.py` is the way in; `scheme.py` has the notation."""
