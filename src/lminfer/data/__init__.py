"""Files and frames, as batches of columns."""
