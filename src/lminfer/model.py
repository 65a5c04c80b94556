"""The model that users hold. Each method is a procedure, written and documented in its own module."""

from typing import TYPE_CHECKING

from lminfer.diagnostics import check, influence, vif
from lminfer.fitting.estimates import Fit
from lminfer.inference import coefficients, overview, stats
from lminfer.inference.anova import anova, lack_of_fit
from lminfer.inference.geometry import adjusted, draw, independent_residuals
from lminfer.inference.hypotheses import estimate, joint, power, region
from lminfer.inference.marginal_means import contrasts, means
from lminfer.inference.response import band, calibrate, predict
from lminfer.report import writing
from lminfer.simulation import simulate
from lminfer.storage import combining, record

if TYPE_CHECKING:
    from lminfer.plots import Plots


class Model(Fit):
    """A fitted linear model: immutable, picklable, and safe to share between threads."""

    vcov = coefficients.vcov
    stats = stats.stats
    coefficients = coefficients.coefficients

    retention = estimate.retention
    estimate = estimate.estimate
    test = joint.test
    region = region.region
    sample_size = power.sample_size
    power = power.power

    predict_batches = predict.predict_batches
    predict = predict.predict
    band = band.band
    calibrate = calibrate.calibrate

    anova = anova.anova
    lack_of_fit = lack_of_fit.lack_of_fit
    vif = vif.vif

    contrasts = contrasts.contrasts
    means = means.means

    check = check.check
    influence = influence.influence

    adjusted = adjusted.adjusted
    independent_residuals = independent_residuals.independent_residuals
    draw = draw.draw
    simulate = simulate.simulate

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
