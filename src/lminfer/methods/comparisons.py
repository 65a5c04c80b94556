"""Methods of the model."""

from lminfer.engine.fit import Fit
from lminfer.inference import means


class Comparisons(Fit):
    contrasts = means.contrasts
    means = means.means
