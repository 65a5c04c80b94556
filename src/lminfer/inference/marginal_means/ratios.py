"""Contrasts on the response's scale: ratios after a logarithm, and otherwise differences of medians."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.errors import Error
from lminfer.formula.calculus import linear_form
from lminfer.formula.functions import unwrapped
from lminfer.formula.settings import log_base
from lminfer.formula.syntax import Node, display, label, walk
from lminfer.inference.marginal_means.adjusted_means import AdjustedMeans
from lminfer.inference.marginal_means.schemes import Contrasts
from lminfer.inference.response.scale import FormulaScale, ResponseScale, with_new_scale
from lminfer.numerics.doubles import add, multiply
from lminfer.table import Table
from lminfer.text.catalogue import scales as words

# The base of each logarithm, and what it is the logarithm of.
_LOGARITHMS = {
    "log": (math.e, "{}"),
    "log2": (2, "{}"),
    "log10": (10, "{}"),
    "log1p": (math.e, "1 + {}"),
    "logit": (math.e, "the odds of {}"),
}


class Compared(NamedTuple):
    """The means, in units in which their contrasts are taken."""

    means: AdjustedMeans
    name: str  # as in "mean y"
    notes: list[str]
    ratios: bool = False  # whether they are natural logarithms
    additive: bool = True  # whether what adds to every mean alike cancels in a difference

    def margin(self, margin: float | None) -> float | None:
        if margin is None or not self.ratios:
            return margin
        if margin <= 1:
            raise Error(words.ratio_margin(margin))
        return math.log(margin)

    def finished(self, table: Table, asked: Sequence[Contrasts]) -> Table:
        if not self.ratios:
            return table
        with np.errstate(over="ignore"):
            columns = {name: np.exp(table[name]) for name in ("estimate", "lower", "upper")}
        columns["std_error"] = table["std_error"] * columns["estimate"]
        terms = [name for group in asked for name in self._ratio_names(group)]
        return with_new_scale(table, {**columns, "term": terms}, table.notes, "As ratios, by taking exp")

    def _ratio_names(self, group: Contrasts) -> list[str]:
        if group.matrix is not None:
            return group.names
        shown = [f"({level})" if "/" in level else level for level in self.means.labels()]
        if group.pairs is None:
            return [f"{shown[row]} / geometric mean" for row in group.rows]
        return [f"{shown[later]} / {shown[earlier]}" for later, earlier in group.pairs.T.tolist()]


def _replaced(node: Node, old: Node) -> Node:
    if node == old:
        return Node("name", label(old), (), 0)
    return node._replace(children=tuple(_replaced(child, old) for child in node.children))


def _rescaled(means: AdjustedMeans, slope: Floats, shift: Floats) -> AdjustedMeans:
    weights = np.array(multiply(means.weights, (np.reshape(slope, (-1, 1)), 0.0)))
    weights[:, :, -1] = add(weights[:, :, -1], (shift, 0.0))
    return means._replace(weights=weights)


def compared_on(scale: FormulaScale, means: AdjustedMeans) -> Compared:
    response = means.grid.fit.schema.response_name
    if not isinstance(scale, ResponseScale):
        return Compared(means, f"mean {response}", scale.notes() if scale.is_transformed else [])
    if scale.is_linear:
        zero = scale.back(np.zeros(1))
        slope = scale.transform.slope(zero)
        return Compared(_rescaled(means, slope, zero), f"mean {scale.name}", [])
    node = means.grid.fit.schema.response_node
    call = next((part for part in walk(node) if part.kind == "call" and part.value in _LOGARITHMS), None)
    if call and (form := linear_form(_replaced(node, call))) and form.keys() <= {label(call), None}:
        base, of = _LOGARITHMS[call.value]
        unit = math.log((call.value == "log" and log_base(call)) or base) / form[label(call)]
        logs = _rescaled(means, np.array(unit), np.array(-unit * form.get(None, 0.0)))
        what = of.format(display(unwrapped(call.children[0])))
        what = what if call.value == "logit" else f"median {what}"
        return Compared(logs, what, [words.ratios(response, what)], ratios=True)
    centres = means.grid.linear(means.weights).estimate
    slope = scale.transform.slope(medians := scale.back(centres))
    if not np.isfinite(slope).all():
        raise Error(words.no_medians(response, scale.name))
    tangents = _rescaled(means, slope, medians - slope * centres)
    notes: list[str] = [words.differences_of_medians(response, scale.name)]
    return Compared(tangents, f"median {scale.name}", notes, additive=False)
