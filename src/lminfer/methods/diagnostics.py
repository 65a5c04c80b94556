"""Methods of the model."""

from lminfer.engine.fit import Fit
from lminfer.inference import checks, influence


class Diagnostics(Fit):
    check = checks.check
    influence = influence.influence
