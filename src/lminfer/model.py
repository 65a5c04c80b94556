"""The model that users hold. Each method is a procedure, written and documented in its own module."""

from lminfer.inference import coefficients, overview
from lminfer.inference.comparisons import contrasts, means
from lminfer.inference.diagnostics import checks, influence
from lminfer.inference.geometry import adjusting, drawing, reflecting
from lminfer.inference.hypotheses import estimation, joint, power, region
from lminfer.inference.response import bands, calibration, prediction
from lminfer.inference.simulation import simulating
from lminfer.inference.variance import anova, inflation, replicates, stats
from lminfer.methods.pictures import Pictures
from lminfer.storage import combining, record


class Model(Pictures):
    """A fitted linear model: immutable, picklable, and safe to share between threads."""

    vcov = coefficients.vcov
    stats = stats.stats
    coefficients = coefficients.coefficients

    estimate = estimation.estimate
    retention = estimation.retention
    test = joint.test
    region = region.region
    sample_size = power.sample_size
    power = power.power

    predict = prediction.predict
    predict_batches = prediction.predict_batches
    band = bands.band
    calibrate = calibration.calibrate

    anova = anova.anova
    lack_of_fit = replicates.lack_of_fit
    vif = inflation.vif

    contrasts = contrasts.contrasts
    means = means.means

    check = checks.check
    influence = influence.influence

    adjusted = adjusting.adjusted
    independent_residuals = reflecting.independent_residuals
    draw = drawing.draw
    simulate = simulating.simulate

    save = record.save
    update = combining.update

    def __repr__(self) -> str:
        return overview.as_text(self)

    def _repr_html_(self) -> str:
        return overview.as_html(self)
