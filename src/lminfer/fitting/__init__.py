"""From rows to a fitted model, and from a fitted model back over rows."""
