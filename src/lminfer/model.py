"""The model that users hold. Each method is a procedure, written and documented in its own module."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from lminfer.data.opening import ColumnOrValues, Data
from lminfer.diagnostics import boxcox, check, influence, press, vif
from lminfer.fitting.estimates import Estimates, HasEstimates
from lminfer.inference import (
    coefficients,
    effects,
    matrices,
    overview,
    residuals,
    slopes,
    stats,
    variance_components,
)
from lminfer.inference.anova import anova, lack_of_fit
from lminfer.inference.anova.squares import fit_columns
from lminfer.inference.by_name import ByName
from lminfer.inference.calibration import calibrate
from lminfer.inference.geometry import adjusted, draw, independent_residuals
from lminfer.inference.hypotheses import estimate, joint, power, region, sample_size
from lminfer.inference.marginal_means import contrasts, means
from lminfer.inference.response import band, predict
from lminfer.lineage import Derived, tracked_methods
from lminfer.report import writing
from lminfer.simulation import simulate
from lminfer.storage import combining, record
from lminfer.text.foreign import refuse_foreign

if TYPE_CHECKING:
    from lminfer.plots import Plots


Options = ParamSpec("Options")
Result = TypeVar("Result")


def _method(
    procedure: Callable[Concatenate[Estimates, Options], Result],
) -> Callable[Concatenate["Model", Options], Result]:
    @wraps(procedure)
    def method(model: "Model", /, *args: Options.args, **options: Options.kwargs) -> Result:
        return procedure(model._estimates, *args, **options)

    return method


@tracked_methods
class Model(HasEstimates, Derived):
    """A fitted linear model: immutable, picklable, and safe to share between threads."""

    @property
    def formula(self) -> str:
        """The formula, as it was written."""
        return self._estimates.formula

    @property
    def names(self) -> list[str]:
        """The coefficients' names, in order."""
        return self._estimates.names

    @property
    def predictors(self) -> list[str]:
        """The columns that `predict` needs."""
        return list(self._estimates.schema.predictor_columns)

    @property
    def n(self) -> int:
        """The number of rows used, by frequency."""
        return self._estimates.n

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased."""
        return self._estimates.rank

    @property
    def df_resid(self) -> int:
        """n − rank, less the rank of any absorbed effects."""
        return self._estimates.df_resid

    @property
    def sigma(self) -> float:
        """The residual standard deviation; NaN with no residual degrees of freedom."""
        return self._estimates.sigma

    @property
    def notes(self) -> list[str]:
        """What a careful analyst must know about this fit, in sentences."""
        return list(self._estimates.notes)

    @property
    def coef(self) -> Mapping[str, float]:
        """The estimates by name, as in `model.coef["x"]`."""
        return ByName(self.names, self._estimates.solution.estimates)

    @property
    def se(self) -> Mapping[str, float]:
        """The standard errors by name."""
        return ByName(self.names, self.coefficients()["std_error"])

    @property
    def r_squared(self) -> float:
        """The share of the response's variation that is fitted."""
        return float(fit_columns(self._estimates)["r_squared"][0])

    fitted = _method(residuals.fitted)
    residuals = _method(residuals.residuals)
    matrix = _method(matrices.matrix)

    vcov = _method(coefficients.vcov)
    stats = _method(stats.stats)
    coefficients = _method(coefficients.coefficients)
    effects = _method(effects.effects)

    retention = _method(estimate.retention)
    estimate = _method(estimate.estimate)
    test = _method(joint.test)
    region = _method(region.region)
    sample_size = _method(sample_size.sample_size)
    power = _method(power.power)

    predict_batches = _method(predict.predict_batches)
    predict = _method(predict.predict)
    band = _method(band.band)
    calibrate = _method(calibrate.calibrate)

    variance_components = _method(variance_components.variance_components)

    anova = _method(anova.anova)
    lack_of_fit = _method(lack_of_fit.lack_of_fit)
    vif = _method(vif.vif)

    contrasts = _method(contrasts.contrasts)
    means = _method(means.means)
    slopes = _method(slopes.slopes)

    check = _method(check.check)
    influence = _method(influence.influence)
    press = _method(press.press)
    boxcox = _method(boxcox.boxcox)

    adjusted = _method(adjusted.adjusted)
    independent_residuals = _method(independent_residuals.independent_residuals)
    draw = _method(draw.draw)
    simulate = _method(simulate.simulate)

    save = _method(record.save)

    report = _method(writing.report)

    def update(
        self, data: Data, *, weights: ColumnOrValues = None, frequencies: ColumnOrValues = None
    ) -> "Model":
        """The model of this one's rows and some more, without reading the old ones again.

        New levels are welcome, and `scale` and `center` follow all the rows. `weights` and `frequencies` are
        needed only if the new rows do not hold them in the model's columns.

        >>> import lminfer as lm
        >>> model = lm.fit("y ~ x", {"x": [1, 2, 3], "y": [2.1, 3.9, 6.2]})
        >>> model.update({"x": [4], "y": [7.8]}).coefficients()["estimate"]
        array([0.15, 1.94])
        """
        return Model(combining.updated(self._estimates, data, weights, frequencies))

    @property
    def plot(self) -> "Plots":
        """The model's plots, as in `model.plot.fit()`. Each takes `ax=` and returns the axes."""
        from lminfer.plots import Plots  # Matplotlib is slow to import

        return Plots(self._estimates)

    if not TYPE_CHECKING:  # or type checkers would take any name for valid

        def __getattr__(self, name):
            refuse_foreign("A model", name)
            return super().__getattribute__(name)

    def __repr__(self) -> str:
        return overview.as_text(self._estimates)

    def _repr_html_(self) -> str:
        return overview.as_html(self._estimates)
