"""Methods of the model."""

from lminfer.engine.fit import Fit
from lminfer.inference import inflation, replicates


class Variance(Fit):
    lack_of_fit = replicates.lack_of_fit
    vif = inflation.vif
