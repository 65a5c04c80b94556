"""Box and Cox's choice of a power of the response, by profile likelihood.

The model is fitted again for each λ tried, so that weights, absorbed and random effects all count, and no
row is held. Dividing by the geometric mean g stands for the Jacobian: z = (y^λ − 1) / (λ·g^(λ − 1)).
"""

import math
import re
from functools import partial

import numpy as np

from lminfer.arrays import Floats
from lminfer.covariance.mixed import by_reml
from lminfer.data.opening import Data
from lminfer.distributions.t_and_f import f_critical
from lminfer.errors import Error
from lminfer.fitting.absorbed import absorb
from lminfer.fitting.covariance import CLASSICAL, UNEQUAL
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.first_pass import gather
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import own_source, reduce_rows
from lminfer.formula.functions import unwrapped
from lminfer.formula.syntax import label
from lminfer.inference.anova.squares import fit_columns
from lminfer.inference.explanations.common import interval_meaning
from lminfer.inference.given_rows import given_rows
from lminfer.options import check_probability
from lminfer.table import Step, Table
from lminfer.table.digits import percent
from lminfer.table.maths import formula
from lminfer.text.catalogue import scales as words

_RESPONSE = re.compile(r"""(?:`[^`]*`|"[^"]*"|'[^']*'|[^~])*""")
# The search for λ ends here, or sooner if a power would leave the range of floats.
_MOST_POWER, _MOST_EXPONENT = 1000.0, 100.0
_EXACT_FIT = 700.0  # the log-likelihood of a row whose error is as small as a float can be
_SIMPLE = {
    -2.0: "I(1 / {}^2)",
    -1.0: "I(1 / {})",
    -0.5: "I(1 / sqrt({}))",
    0.0: "log({})",
    0.5: "sqrt({})",
    2.0: "I({}^2)",
}


def _logs(rows: FittedRows) -> Floats:
    """The least and the largest response, and the sum of its logarithms."""
    y = rows.of_batch(rows.encoding.evaluation.numbers(rows.fit.schema.response_node)).astype(float)
    with np.errstate(all="ignore"):
        logs = np.log(y) if rows.count is None else np.log(y) * rows.count
    return np.array([y.min(initial=np.inf), y.max(initial=-np.inf), logs.sum()])


def _joined(parts: list[Floats]) -> Floats:
    least, most, logs = np.transpose(parts)
    with np.errstate(invalid="ignore"):
        return np.array([least.min(), most.max(), logs.sum()])


class Profile:
    """The log-likelihood of λ, up to a constant; restricted, if the model has random effects."""

    def __init__(self, fit: Estimates) -> None:
        if fit.schema.offsets:
            raise Error(words.boxcox_offset())
        least, most, logs = reduce_rows(fit, _logs, _joined).tolist()
        if least <= 0:
            raise Error(words.not_positive(fit.schema.response_name, least))
        if least == most or fit.df_resid < 2:
            raise Error(words.boxcox_undefined())
        self.fit, self.middle, self.known = fit, math.exp(logs / fit.n), dict[float, float]()
        self.shifts_freely = fit.solution.centred or fit.effects.absorbed
        ends = np.log([least, most]) - (math.log(self.middle) if self.shifts_freely else 0.0)
        self.reach = min(_MOST_POWER, _MOST_EXPONENT / float(np.abs(ends).max()))

    def _response(self, power: float) -> str:
        """z / g, less a constant if the model absorbs one."""
        y = f"({label(unwrapped(self.fit.schema.response_node))})"
        logs = f"log({y} / {self.middle!r})" if self.shifts_freely else f"log({y})"
        unit = 1.0 if self.shifts_freely else self.middle**-power
        return f"I(expm1(({power!r}) * {logs}) * ({unit / power!r}))" if abs(power) > 1e-100 else logs

    def __call__(self, power: float) -> float:
        if (power := float(power)) not in self.known:
            request, source = self.fit.schema.request, own_source(self.fit)
            request = request._replace(
                formula=_RESPONSE.sub(lambda _: self._response(power), request.formula, 1)
            )
            solved = (absorb if self.fit.effects.absorbed else gather)(request, source)
            log_lik = fit_columns(by_reml(Estimates(solved, CLASSICAL)))["log_lik"].item()
            self.known[power] = _EXACT_FIT * self.fit.n if math.isnan(log_lik) else log_lik
        return self.known[power]

    def peak(self) -> float:
        from scipy.optimize import minimize_scalar

        step = min(0.5, self.reach / 4)
        low, middle, high = 0.0, step, 2 * step
        while not self(low) < self(middle) > self(high):
            if max(-low, high) >= self.reach:
                raise Error(words.boxcox_no_peak(low if self(low) > self(high) else high))
            step *= 2
            if self(low) > self(high):
                low, middle, high = max(low - step, -self.reach), low, middle
            else:
                low, middle, high = middle, high, min(high + step, self.reach)
        # Brent's tolerance is relative, so λ is moved away from 0.
        shift, bracket = 1 - low, np.array([low, middle, high])
        found = minimize_scalar(lambda at: -self(at - shift), tuple(bracket + shift), options={"xtol": 1e-7})
        return float(found.x - shift)

    def limit(self, peak: float, fall: float, side: float) -> float:
        """Where the likelihood has fallen so far. The root of its fall is nearly straight in λ."""
        from scipy.optimize import brentq

        def beyond(power: float) -> float:
            return math.sqrt(max(self(peak) - self(power), 0.0)) - math.sqrt(fall)

        tried = sorted((at for at in self.known if (at - peak) * side > 0), key=lambda at: at * side)
        outer = next((at for at in tried if beyond(at) > 0), tried[-1])
        while beyond(outer) <= 0:
            if outer * side >= self.reach:
                return math.inf * side
            outer = float(np.clip(peak + 2 * (outer - peak), -self.reach, self.reach))
        return float(brentq(beyond, peak, outer, xtol=1e-7))


def allowed_fall(level: float) -> float:
    return float(f_critical(1 - level, 1, math.inf)) / 2


def boxcox(fit: Estimates, *, level: float = 0.95, data: Data = None) -> Table:
    """The power λ for which (y^λ − 1) / λ best fits the model with normal errors of one variance.

    λ = 1 is no transform, and λ = 0 the logarithm. The interval holds every λ whose profile log-likelihood
    is within χ²(level; 1) / 2 of the largest. The response must be positive.

    >>> import lminfer as lm
    >>> lm.fit("mpg ~ weight + hp", "examples/cars.csv").boxcox().columns
    ['estimate', 'lower', 'upper']
    """
    return boxcox_table(Profile(given_rows(fit, data)), check_probability(level, "level"))


def boxcox_table(profile: Profile, level: float) -> Table:
    fit, peak, fall = profile.fit, profile.peak(), allowed_fall(level)
    lower, upper, notes = math.nan, math.nan, list[str]()
    dependent = bool(fit.covariance.robust_to - {UNEQUAL}) or bool(fit.dependence.sampling)
    if not dependent:
        lower, upper = (profile.limit(peak, fall, side) for side in (-1.0, 1.0))
        simple = sorted((at for at in _SIMPLE if lower <= at <= upper), key=lambda at: abs(at - peak))
        if lower <= 1 <= upper:
            notes.append(words.boxcox_suggests(None))
        elif simple:
            notes.append(words.boxcox_suggests(_SIMPLE[simple[0]].format(label(fit.schema.response_node))))
        if math.isinf(upper - lower):
            notes.append(words.boxcox_open(profile.reach))
    if fit.covariance.robust:
        notes.append(words.boxcox_likelihood(fit.covariance.name, dependent=dependent))
    return Table(
        {"estimate": np.array([peak]), "lower": np.array([lower]), "upper": np.array([upper])},
        title=f"Box-Cox power λ of {fit.schema.response_name}, with a {percent(level)} confidence interval",
        notes=notes,
        steps=partial(_steps, profile.middle, peak, fall, (lower, upper), level),
    )


def _steps(middle: float, peak: float, fall: float, limits: tuple[float, float], level: float) -> list[Step]:
    return [
        Step("Box-Cox power", ""),
        formula(
            "Transform",
            "z = (y^λ − 1) / (λ g^(λ − 1)), with geometric mean g = @",
            r"z = \frac{y^\lambda - 1}{\lambda g^{\lambda - 1}},\ g = @",
            middle,
        ),
        formula(
            "Estimate",
            "The model's likelihood for z is largest at λ = @",
            r"\text{The likelihood for } z \text{ is largest at } \lambda = @",
            peak,
        ),
        formula(
            "Interval",
            "Its logarithm is within χ²/2 = @ of that from @ to @",
            r"\text{Its logarithm is within } \chi^2/2 = @ \text{ of that from } @ \text{ to } @",
            *(fall, *limits),
        ),
        Step("Meaning", f"{interval_meaning(level)} That rate is approximate."),
    ]
