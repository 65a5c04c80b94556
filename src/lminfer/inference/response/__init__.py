"""The response at given predictors: predictions, bands and calibration."""
