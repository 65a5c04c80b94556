"""Each model's response at given predictors."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from lminfer.arrays import Bools, Floats
from lminfer.data.frames import is_scalar
from lminfer.data.opening import ColumnOrValues, Data, open_source, with_columns
from lminfer.each.fits import Fits
from lminfer.each.keys import runs_of
from lminfer.each.means import means_at
from lminfer.each.pairs import Pairs, fitted_pairs, new_pairs, used_rows
from lminfer.each.stack import quietly
from lminfer.each.tables import adjusted, check_adjust, one_if_equal
from lminfer.errors import Error, counted, listed
from lminfer.formula.conforming import as_fitted, conformed
from lminfer.inference import wald
from lminfer.inference.explaining import percent
from lminfer.inference.response.intervals import MEAN_ERROR
from lminfer.numerics.many_models import order_of
from lminfer.options import as_number, check_choice, check_probability
from lminfer.table import Table


def _at_rows(pairs: Pairs, given: Any, name: str | None, role: str, least: float) -> Floats:
    """One number or a column, at each of the table's rows."""
    rule = f"{role} must be {'positive' if least == 0 else 'finite'}"
    if name is None:
        if not least < (number := as_number(given)) < math.inf:
            raise Error(f"{rule}: one number, a value for each row or a column's name, not {given!r}.")
        return np.full(len(pairs.rows), number)
    column = conformed(pairs.held.columns[name], name, "number", pairs.held.place)
    values: Floats = column[0][pairs.rows].astype(float)
    if (wrong := np.flatnonzero((values <= least) | (values == np.inf))).size:
        raise Error(f"{rule}, not {values[wrong[0]]:g} as at {pairs.held.place(int(pairs.rows[wrong[0]]))}.")
    return values


def _extrapolation_notes(fits: Fits, pairs: Pairs, answered: Bools) -> Iterator[str]:
    study, schema = fits._study, fits._fullest.design.schema
    usable, groups, beyond = used_rows(study), pairs.models // study.width, {}
    for name in (name for name in schema.predictor_columns if schema.kinds[name] in ("number", "date")):
        own = np.where(usable, study.held.columns[name][0], np.nan)
        least, most = (extreme.reduceat(own, study.bounds[:-1])[groups] for extreme in (np.fmin, np.fmax))
        column = as_fitted(schema, name, pairs.held.columns[name], pairs.held.place)
        values = column[0][pairs.rows]
        if (outside := answered & ((values < least) | (values > most))).any():
            beyond[name] = outside
    if beyond:
        rows = np.any(list(beyond.values()), axis=0)
        yield (
            f"Extrapolation in {counted(rows.sum(), 'row')}: {listed(beyond, last='or')} is outside the "
            f"range that was fitted, in {fits._among(np.unique(pairs.models[rows]))}."
        )


def _means(fits: Fits, pairs: Pairs, null: Floats) -> tuple[Floats, list[str]]:
    """Each row's mean, its difference from the null, its error and its df."""
    found, unknown = np.full((4, len(pairs.rows)), np.nan), 0
    homes, places = fits._homes[:, pairs.models]
    for stack, run in zip(fits._stacks, runs_of(homes)[1:], strict=False):
        if len(run):
            found[:, run], whole = means_at(fits, stack, pairs.held, places[run], pairs.rows[run], null[run])
            unknown += int((whole & np.isnan(found[0, run])).sum())
    note = (
        f"NaN in {counted(unknown, 'row')}: the model has no rows of that level, or its columns are aliased."
    )
    return found, [note] * bool(unknown)


@quietly
def predict(
    fits: Fits,
    new: Data = None,
    *,
    interval: str = "confidence",
    level: float = 0.95,
    weights: ColumnOrValues = None,
    null: ColumnOrValues = None,
    adjust: str | None = None,
) -> Table:
    """The mean response with a "confidence" or "prediction" interval; `row` is the row of `new`, from 0.

    If `new` has the columns of `by`, each row goes to its own group's model, and otherwise to every model.
    Without `new`, each model predicts the rows that it was fitted to. `weights` and `null` are as in
    `Model.predict`, and `adjust` adjusts the tests of `null` across the models.
    """
    level, adjust = check_probability(level, "level"), check_adjust(adjust)
    interval = check_choice(interval, "interval", ("confidence", "prediction"))
    of_cases, own_weights = interval == "prediction", fits._study.request.weights
    if null is None and adjust != "none":
        raise Error("adjust= adjusts p-values across the models, so it needs null=.")
    roles = {"new weights": weights if of_cases else None, "null": null}
    columns = {
        role: given if isinstance(given, str) or not is_scalar(given) else None
        for role, given in roles.items()
    }
    if new is None:
        if any(given is not None for given in columns.values()):
            raise Error("For the fitted rows, weights= and null= take one number each. Give the rows as new.")
        pairs, weight_name, null_name = fitted_pairs(fits), own_weights if weights is None else None, None
    else:
        source, (weight_name, null_name) = with_columns(open_source(new), columns)
        if of_cases and own_weights and weights is None:
            weight_name = own_weights
            if not source.matches(own_weights):
                raise Error(
                    "A weighted model's prediction interval needs the new rows' weights. Give weights=."
                )
        pairs = new_pairs(fits, source, [name for name in (weight_name, null_name) if name])

    nulls = _at_rows(pairs, 0.0 if null is None else null, null_name, "null", -math.inf)
    (mean, difference, std_error, df), notes = _means(fits, pairs, nulls)
    spread = std_error
    if of_cases:
        own = _at_rows(pairs, 1.0 if weights is None else weights, weight_name, "weights", 0.0)
        spread = np.hypot(std_error, fits._sigma[pairs.models] / np.sqrt(own))
        if fits._robust:
            notes.append("A prediction interval assumes one error variance, whatever the covariance.")
    if new is not None:
        notes += _extrapolation_notes(fits, pairs, ~np.isnan(mean))
    rows = order_of(fits._places)[pairs.rows] if new is None and fits._places is not None else pairs.rows
    results: dict[str, Any] = {"row": rows, "estimate": mean, "null": nulls, "std_error": spread}
    if null is None:
        del results["null"]
        if fits._robust:
            results["df"] = df
    else:
        statistic = wald.t_statistics(difference, std_error)
        if of_cases:
            results[MEAN_ERROR] = std_error
            notes.append("The test is about the mean response, and the interval about new cases.")
        results |= {"statistic": statistic, "df": df, "p_value": wald.t_p_values(statistic, df)}
        # A row that goes to every model is a family; rows that each have their own model are one together.
        crossed = len(pairs.rows) == pairs.held.rows * len(fits)
        results, adjustment = adjusted(results, pairs.rows if crossed else np.zeros_like(rows), adjust)
        notes += adjustment
    results |= wald.interval(mean, spread * wald.t_multiplier(level, one_if_equal(df)))
    return Table(
        pairs.keys.in_front(pairs.labelled, results),
        title=f"Predictions, with {percent(level)} {interval} intervals",
        notes=[*fits._notes, *pairs.notes, *notes],
    )
