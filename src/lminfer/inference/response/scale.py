"""Results on the formula's scale of the response, or turned back to that of y.

All the inference is done on the formula's scale. A monotone map keeps an interval's level, and takes the
centre of symmetric errors to the median.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, get_args

import numpy as np

from lminfer.arrays import Floats
from lminfer.choices import Scale
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.formula.calculus import derivative, uses
from lminfer.formula.functions import columns_in, unwrapped
from lminfer.formula.syntax import COMPARISONS
from lminfer.inference.explanations.common import first_rows
from lminfer.inference.response.back_transform import BackTransform, back_transform
from lminfer.options import check_choice
from lminfer.table import Step, Table
from lminfer.table.maths import number
from lminfer.table.table import altered, given_columns, given_steps
from lminfer.text.catalogue import prediction
from lminfer.text.catalogue import scales as words


class FormulaScale:
    """Everything is left as it is."""

    centre = "mean"  # what an estimate is of

    def __init__(self, fit: Estimates) -> None:
        self.fit, self.name = fit, fit.schema.response_name
        self.is_transformed = unwrapped(fit.schema.response_node).kind != "name"

    def to_formula(self, values: Floats, option: str) -> Floats:
        return values

    def back(self, values: Floats) -> Floats:
        return values

    def limits(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        return lower, upper

    def side(self, alternative: str) -> str:
        """The alternative on the formula's scale."""
        return alternative

    def check_mean_of(self, count: int) -> None:
        pass

    def notes(self, what: str = "Results are") -> list[str]:
        """Which scale `what` is on, if the response is not a plain column of numbers."""
        node = unwrapped(self.fit.schema.response_node)
        if not self.is_transformed:
            return [prediction.in_days(what)] if self.fit.schema.kinds[node.value] == "date" else []
        columns = columns_in(node)
        # The data are not consulted, since this note is on every small prediction.
        invertible = node.kind == "call" or len(columns) == 1
        return [
            words.transformed(
                what, self.name, columns, advise=invertible and node.value[0] not in COMPARISONS
            )
        ]

    def turned_back(self, table: Table, null: object = None) -> Table:
        return table


class ResponseScale(FormulaScale):
    def __init__(self, fit: Estimates, transform: BackTransform) -> None:
        super().__init__(fit)
        self.name, self.transform = transform.name, transform
        self.is_linear = not uses(
            derivative(transform.node, transform.name, transform.learnt), transform.name
        )
        self.centre = "mean" if self.is_linear else "median"
        self.clipped = False  # in any table so far, as only the last batch's has notes

    def to_formula(self, values: Floats, option: str) -> Floats:
        found = self.transform.forward(values)
        wrong = np.isinf(found) | (np.abs(self.back(found) - values) > 1e-6 * (np.abs(values) + 1))
        if wrong.any():
            raise Error(words.outside_domain(option, float(values[wrong][0]), self.fit.schema.response_name))
        return found

    def back(self, values: Floats) -> Floats:
        return self.transform.backward(values)

    def limits(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        return self.transform.limits(lower, upper)

    def side(self, alternative: str) -> str:
        opposite = {"less": "greater", "greater": "less"}
        return alternative if self.transform.increasing else opposite.get(alternative, alternative)

    def check_mean_of(self, count: int) -> None:
        if count > 1 and not self.is_linear:
            raise Error(words.no_mean_of(self.fit.schema.response_name, self.name))

    def notes(self, what: str = "Results are") -> list[str]:
        return [words.turned_back(self.fit.schema.response_name, self.name, medians=not self.is_linear)]

    def turned_back(self, table: Table, null: object = None) -> Table:
        estimate, limits = self.back(table["estimate"]), self.limits(table["lower"], table["upper"])
        columns = {"estimate": estimate, "lower": limits[0], "upper": limits[1]}
        if (outside := (limits[0] == limits[1]) & self.transform.at_end(estimate)).any():
            columns = {name: np.where(outside, np.nan, values) for name, values in columns.items()}
        slope = np.abs(self.transform.slope(estimate))
        columns |= {name: table[name] * slope for name in ("std_error", "mean_std_error") if name in table}
        if "null" in table:
            columns["null"] = (
                np.full(len(table), null) if isinstance(null, float) else self.back(table["null"])
            )
        if "statistic" in table and not self.transform.increasing:
            columns["statistic"] = -table["statistic"]
        worked = (table["lower"], table["upper"])[:: 1 if self.transform.increasing else -1]
        for ends, before in zip(limits, worked, strict=True):
            self.clipped |= bool((self.transform.at_end(ends) & np.isfinite(before)).any())
        beyond = [words.beyond_range(self.fit.schema.response_name, self.name)]
        notes = [*table.notes, *(beyond if self.clipped and table.notes else [])]
        return with_new_scale(table, columns, notes, f"Turned back to {self.name}")


def scale_of(fit: Estimates, scale: object) -> FormulaScale:
    node = unwrapped(fit.schema.response_node)
    if scale is None or check_choice(scale, "scale", get_args(Scale)) == "formula" or node.kind == "name":
        return FormulaScale(fit)
    if (transform := back_transform(fit, node)) is None:
        columns = columns_in(node)
        raise Error(words.no_inverse(fit.schema.response_name, columns))
    return ResponseScale(fit, transform)


def with_new_scale(table: Table, columns: Mapping[str, Any], notes: Sequence[str], heading: str) -> Table:
    """With some columns replaced. Its explanation is the old one, and then what each row becomes."""
    steps = partial(_steps, given_steps(table), given_columns(table), columns, heading)
    return altered(table, columns=columns, notes=notes, steps=steps)


def _steps(
    first: Callable[[], Sequence[Step]] | None, old: Mapping[str, Any], new: Mapping[str, Any], heading: str
) -> list[Step]:
    def spelt(columns: Mapping[str, Any], row: int) -> str:
        cells = [float(columns[name][row]) for name in ("estimate", "lower", "upper")]
        return "{}, from {} to {}".format(*(number(cell, cells[2] - cells[1]).text for cell in cells))

    def steps_of(row: int) -> list[Step]:
        return [Step(f"Row {row}", f"{spelt(old, row)}, becomes {spelt(new, row)}.")]

    rows = first_rows(len(new["estimate"]), steps_of)
    return [*(first() if first else []), Step(heading, ""), *rows]
