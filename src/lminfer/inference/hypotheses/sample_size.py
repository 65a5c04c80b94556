"""The smallest design at which a joint test has a wanted power."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Any

from lminfer.data.opening import Data
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.inference.given_rows import given_rows
from lminfer.inference.hypotheses.growth import REPLICATES, Growth, growth_of
from lminfer.inference.hypotheses.power import Study, study_of
from lminfer.options import check_probability
from lminfer.table import Table
from lminfer.table.digits import percent
from lminfer.text.catalogue import planning, testing

_MOST_ROWS = 10**15


def sample_size(
    fit: Estimates,
    *hypotheses: str | Sequence[str],
    matrix: Any = None,
    null: Any = None,
    truth: Mapping[str, float] | None = None,
    sigma: float | None = None,
    power: float = 0.8,
    alpha: float = 0.05,
    grow: str | None = None,
    data: Data = None,
) -> Table:
    """The smallest design like this one at which `test` has the wanted power. `n` counts its rows.

    `grow` names a factor, such as subjects or blocks, of which whole `levels` are added. Without it, a
    replicated design grows by whole `replicates`, and any other by rows drawn like these.

    >>> import lminfer as lm
    >>> model = lm.fit("mpg ~ weight + hp", "examples/cars.csv")
    >>> bool(model.sample_size("hp = 0", truth={"hp": -0.01}, power=0.9)["power"][0] >= 0.9)
    True
    """
    fit = given_rows(fit, data)
    pilot = study_of(fit, hypotheses, matrix, null, truth, sigma)
    return smallest_design(fit, pilot, growth_of(fit, grow, pilot.tested), power, alpha)


def smallest_design(fit: Estimates, pilot: Study, growth: Growth, power: float, alpha: float) -> Table:
    alpha, wanted = check_probability(alpha, "alpha"), check_probability(power, "power")
    if wanted <= alpha:
        raise Error(testing.power_below_alpha(alpha))
    title = f"Rows for {percent(wanted)} power in"
    if math.isnan(pilot.noncentrality + pilot.df_den):
        return pilot.table(dict.fromkeys(("n", "noncentrality", "power"), math.nan), title, alpha)

    def enough(steps: int) -> bool:
        study = _grown(fit, pilot, growth, steps * growth.step)
        return study.df_den > 0 and study.power(alpha) >= wanted

    least = most = 1
    while not enough(most):
        if most > _MOST_ROWS:
            raise Error(testing.power_out_of_reach(pilot.supposed))
        least, most = most + 1, most * 4
    units = (least + bisect_left(range(least, most), True, key=enough)) * growth.step
    study = _grown(fit, pilot, growth, units)
    row = {"n": study.n, "noncentrality": study.noncentrality, "power": study.power(alpha)}
    notes = growth.notes
    if growth.unit:
        row[growth.unit] = units
        notes += (planning.design_of_size(units, growth.unit == REPLICATES, fit.n / growth.units),)
    return study._replace(notes=(*notes, *study.notes)).table(row, title, alpha)


def _grown(fit: Estimates, pilot: Study, growth: Growth, units: int) -> Study:
    """λ grows in proportion to the rows. Degrees of freedom that come from groups grow as the groups do."""
    n = -(-fit.n * units // growth.units)
    if pilot.df_den == fit.df_resid:
        df_den = fit.df_resid + (n - fit.n) - growth.parameters * (units - growth.units)
    else:
        df_den = (pilot.df_den + 1) * n / fit.n - 1
    return pilot._replace(n=n, noncentrality=pilot.noncentrality * n / fit.n, df_den=df_den)
