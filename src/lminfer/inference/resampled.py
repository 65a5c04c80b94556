"""Tables whose p-values and intervals come from draws under the null."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from lminfer.arrays import Floats
from lminfer.distributions.multiplicity import BY_P_VALUE
from lminfer.errors import Error
from lminfer.fitting.covariance import Covariance
from lminfer.inference import explaining
from lminfer.resampling.reference import Resampled
from lminfer.table import Step, Table, format_number
from lminfer.table.maths import formula
from lminfer.table.table import given_columns
from lminfer.text.catalogue import resampling as words
from lminfer.text.catalogue import testing
from lminfer.text.message import only


def resampled_columns(
    reference: Resampled,
    columns: dict[str, Floats],
    q_coords: Floats,
    difference: Floats,
    *,
    level: float,
    alternative: str = "two-sided",
    adjust: str = "none",
    families: Sequence[int] = (),
) -> tuple[dict[str, Floats], list[int]]:
    """The columns of `t_rows` with this reference's p-values and limits, and how many tests each family has.

    `families` has their numbers of rows, if there are several.
    """
    if adjust == "scheffe":
        raise Error(words.scheffe_not_resampled())
    every = reference.rows(q_coords, difference, columns["std_error"], alternative)
    found, sizes = np.full((3, len(difference)), np.nan), []
    for members in np.split(np.arange(len(difference)), np.cumsum(families[:-1], dtype=int)):
        rows = every._replace(curves={at: every.curves[at] for at in members.tolist() if at in every.curves})
        size, alpha = len(rows.curves), 1 - level
        if size < 2 or adjust == "none":
            p_value = rows.p_values()
        elif adjust in BY_P_VALUE:
            p_value, alpha = BY_P_VALUE[adjust](rows.p_values()), alpha / size
        else:
            rows = rows.as_family()
            p_value = rows.p_values()
        found[:, members] = np.vstack([p_value, rows.limits(columns["estimate"], alpha)])[:, members]
        reference.alpha = min(reference.alpha, alpha)
        sizes.append(size)
    return columns | dict(zip(("p_value", "lower", "upper"), found, strict=True)), sizes


def with_reference(
    table: Table, covariance: Covariance, alpha: float, alternative: str = "two-sided"
) -> Table:
    """The table, with the notes and the explanation of its reference if that is a resampled one."""
    if not isinstance(covariance, Resampled):
        return table
    notes = covariance.reference_notes(alpha)
    method = [*notes, *only(table.notes, words.largest_in_family, testing.adjusted)]
    return Table(
        given_columns(table),
        title=table.title,
        notes=[*table.notes, *notes],
        steps=partial(_steps, table, method, alpha, alternative),
    )


def _steps(table: Table, method: Sequence[str], alpha: float, alternative: str) -> list[Step]:
    is_t = "estimate" in table
    rows = np.arange(len(table)) if is_t else np.flatnonzero(~np.isnan(table["p_value"]))
    symbol = {"two-sided": "|t|", "greater": "t", "less": "−t"}[alternative] if is_t else "F"
    share = f"The share of draws, the observed one among them, whose {symbol} is at least the observed one."

    def steps_of(at: int) -> list[Step]:
        cells = {name: table[name][rows[at]] for name in given_columns(table)}
        steps, p_value = [Step(str(cells.get("term", table.title)), "")], float(cells["p_value"])
        if math.isnan(p_value):
            return [*steps, Step("Inference", "This row has no test; the notes say why.")]
        if is_t and not math.isnan(cells["statistic"]):
            values = (float(cells.get(name, 0.0)) for name in ("estimate", "null", "std_error", "statistic"))
            text, latex = "t = (estimate − null) / SE = (@ − @) / @ = @", r"t = \frac{@ - @}{@} = @"
            steps.append(formula("Statistic", text, latex, *values))
        elif not math.isnan(cells["statistic"]):
            steps.append(formula("Statistic", "F = @", "F = @", float(cells["statistic"])))
        steps += [
            Step("Reference", " ".join(method)),
            Step("P-value", share),
            explaining.decision(p_value, alpha),
        ]
        if is_t:
            limits = f"from {format_number(cells['lower'])} to {format_number(cells['upper'])}"
            steps.append(Step("Interval", f"The nulls that the same draws keep, {limits}"))
        return [*steps, Step("Meaning", explaining.decision_meaning(p_value, alpha))]

    return explaining.first_rows(len(rows), steps_of)
