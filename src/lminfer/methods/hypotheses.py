"""Methods of the model."""

from lminfer.engine.fit import Fit
from lminfer.inference import estimation, joint, power, region


class Hypotheses(Fit):
    estimate = estimation.estimate
    retention = estimation.retention
    test = joint.test
    region = region.region
    sample_size = power.sample_size
    power = power.power
