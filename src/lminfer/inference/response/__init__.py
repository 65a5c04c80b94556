"""The response at given predictors: predictions and bands, on either scale."""
