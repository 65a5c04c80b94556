"""Methods of the model."""

from lminfer.engine.fit import Fit
from lminfer.inference import bands, calibration, prediction


class Response(Fit):
    predict_batches = prediction.predict_batches
    band = bands.band
    calibrate = calibration.calibrate
