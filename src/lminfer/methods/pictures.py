"""Methods of the model."""

from lminfer.engine.fit import Fit


class Pictures(Fit):
    pass
