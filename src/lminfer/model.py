"""The model that users hold. Each method is a procedure, written and documented in its own module."""

from typing import TYPE_CHECKING

from lminfer.engine.fit import Fit
from lminfer.inference import coefficients, overview
from lminfer.inference.comparisons import contrasts, means
from lminfer.inference.diagnostics import checks, influence
from lminfer.inference.geometry import adjusting, drawing, reflecting
from lminfer.inference.hypotheses import estimation, joint, power, region
from lminfer.inference.response import bands, calibration, prediction
from lminfer.inference.simulation import simulating
from lminfer.inference.variance import anova, inflation, replicates, stats
from lminfer.report import writing
from lminfer.storage import combining, record

if TYPE_CHECKING:
    from lminfer.plots import Plots


class Model(Fit):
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

    report = writing.report

    @property
    def plot(self) -> "Plots":
        """The model's plots, as in `model.plot.fit()`. Each takes `ax=` and returns the axes."""
        from lminfer.plots import Plots  # Matplotlib is slow to import

        return Plots(self)

    def __repr__(self) -> str:
        return overview.as_text(self)

    def _repr_html_(self) -> str:
        return overview.as_html(self)
