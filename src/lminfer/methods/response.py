"""Methods of the model."""

from lminfer.engine.fit import Fit


class Response(Fit):
    pass
