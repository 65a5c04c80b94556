"""Linear hypotheses: t and F tests, intervals, regions and power."""
