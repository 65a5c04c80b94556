"""Each model's analysis of variance."""

from typing import Any

import numpy as np

from lminfer.each.fits import Fits
from lminfer.each.stack import quietly
from lminfer.each.tables import adjusted, check_adjust, f_explanation, overall_columns
from lminfer.inference.anova.squares import REGRESSION_TERMS, regression_squares
from lminfer.model import Model
from lminfer.options import check_probability
from lminfer.table import Coded, Table

_ROBUST = "Each F is a Wald test with the robust covariance, not a ratio of mean squares."


@quietly
def anova(
    fits: Fits, *, type: int | str | None = None, alpha: float = 0.05, adjust: str | None = None
) -> Table:
    """Regression, Error and Total for each model, with its overall F test.

    With a `type`, a row a term as in `Model.anova`; that is worked model by model, which is much slower.
    """
    alpha, adjust = check_probability(alpha, "alpha"), check_adjust(adjust)
    if type is not None:
        return _term_table(fits, type, alpha, adjust)
    test, totals, only_first = overall_columns(fits, alpha), fits._totals, [1, np.nan, np.nan]
    terms = np.tile(np.arange(len(REGRESSION_TERMS)), len(fits))
    columns = regression_squares(totals) | {"term": Coded(terms, REGRESSION_TERMS)}
    shown = ["statistic", *["df_den"] * bool(fits._robust), "p_value", "critical"]
    columns |= {name: np.outer(test[name], only_first).ravel() for name in shown}
    columns, adjustment = adjusted(columns, terms, adjust)
    return Table(
        fits._keys.in_front(np.arange(len(fits)).repeat(len(REGRESSION_TERMS)), columns),
        title="Analysis of variance",
        notes=[*fits._notes, *[_ROBUST] * bool(fits._robust), *adjustment],
        steps=f_explanation(fits, test, None, alpha, adjustment),
    )


def _term_table(fits: Fits, type: int | str, alpha: float, adjust: str) -> Table:
    """Every model has the same terms, so the same rows."""
    columns: dict[str, Any] = {}
    said: dict[str, list[int]] = {}
    for at in (at for at in range(len(fits)) if at not in fits._failures):
        model = Model(fits._model(at))
        table = model.anova(type=type, alpha=alpha)
        columns = columns or {name: np.full((len(fits), len(table)), np.nan) for name in table.columns[1:]}
        for name, values in columns.items():
            values[at] = table[name]
        for note in table.notes:
            if note not in model.notes:
                said.setdefault(note, []).append(at)
    terms = Coded(np.tile(np.arange(len(table)), len(fits)), table["term"].tolist())
    columns = {"term": terms, **{name: values.ravel() for name, values in columns.items()}}
    columns, adjustment = adjusted(columns, terms.codes, adjust)
    return Table(
        fits._keys.in_front(np.arange(len(fits)).repeat(len(table)), columns),
        title=table.title,
        notes=[*fits._notes, *fits._pooled(said), *adjustment],
    )
