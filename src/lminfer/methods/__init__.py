"""Groups of methods of the model."""
