"""From a batch's named columns to the unnamed ones that the kernels take."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from lminfer.arrays import AnyArray, Bools, Floats, Ints
from lminfer.columns import ROUNDING, Column, Labels, Numbers, recode, without_unused
from lminfer.errors import Error
from lminfer.formula.cancellation import magnification
from lminfer.formula.design import check_coefficient_count, too_large
from lminfer.formula.evaluation import Evaluation
from lminfer.formula.functions import columns_in, learning_calls
from lminfer.formula.schema import Schema
from lminfer.formula.syntax import Node, label
from lminfer.formula.terms import MOST_COEFFICIENTS
from lminfer.numerics.layout import Cell, Cells, basis_of
from lminfer.numerics.numbering import paired, ranked
from lminfer.numerics.tiles import Columns
from lminfer.text.catalogue.grouping import text_slope

# Gives a column, and any rows that are missing though it has numbers there.
Stored: TypeAlias = Callable[[str], tuple[Column, Bools | None]]

SINGLE_ROUNDING = ROUNDING[4]
_MOST_BASIS_COLUMNS = 2 * MOST_COEFFICIENTS
_NO_CELLS = np.zeros((0, 0), np.int32)


def crossed(factors: Sequence[Labels]) -> Labels:
    """The factor whose levels are the combinations, as tuples, that some factors take."""
    codes, cells = factors[0].codes, [(level,) for level in factors[0].levels]
    for factor in factors[1:]:
        width = len(factor.levels)
        taken, codes = ranked(paired(codes, factor.codes, width), len(cells) * width)
        cells = [(*cells[at // width], factor.levels[at % width]) for at in taken.tolist()]
    return Labels(codes, cells)


def slope_values(evaluation: Evaluation, node: Node) -> Floats:
    """The column of an absorbed or random slope; NaN where it is missing."""
    if evaluation.of(node).kind == "text":
        raise Error(text_slope(label(node)))
    return evaluation.finite(node)


class Encoding:
    """One batch under a schema: an array or None for each column of the layout, and its factors.

    Given a way to the `stored` columns, it takes numbers from there. Their arrays then lack NaN in the rows
    that `gaps` has, and are for the kernels alone.
    """

    def __init__(
        self,
        schema: Schema,
        column: Callable[[str], Column],
        locate: Callable[[int], str],
        *,
        response: bool = True,
        stored: Stored | None = None,
    ) -> None:
        self.gaps: dict[int, Bools] = {}
        self.schema, self.evaluation = schema, Evaluation(column, locate, schema.learnt)
        self.arrays: list[AnyArray | None] = [None] * schema.layout.column_count
        self._rounding = [ROUNDING[8]] * schema.layout.column_count
        for number, (node, _) in zip(schema.layout.variable_columns, schema.variables, strict=False):
            if response or all(name in schema.predictor_columns for name in columns_in(node)):
                self.arrays[number] = self._values(node, number, stored)
        self.rounding = np.array(self._rounding)
        self.factors: list[Labels] = []
        self.orders: dict[int, Sequence[Any]] = {}
        for at, factor in enumerate(schema.factors):
            labels = self.evaluation.labels(factor.node)
            self.factors.append(without_unused(labels))
            if labels.ordered:
                self.orders[at] = labels.levels

    def _values(self, node: Node, number: int, stored: Stored | None) -> AnyArray | None:
        evaluation, schema = self.evaluation, self.schema
        if node.kind == "name":
            plain, gaps = stored(node.value) if stored else (evaluation.column(node.value), None)
            if isinstance(plain, Numbers):
                self._rounding[number] = plain.rounding
                if gaps is not None:
                    self.gaps[number] = gaps
                return plain.values
        if any(label(call) not in schema.learnt for call in learning_calls(schema.request.formula, node)):
            return None  # this pass only learns the origins and units that it needs
        values = evaluation.numbers(node)
        # Capped, since a sample can miss the few rows in which a difference is more than rounding.
        magnified = min(ROUNDING[8] * magnification(node, evaluation), SINGLE_ROUNDING)
        self._rounding[number] = max(magnified, evaluation.precision(node).rounding)
        return values

    def with_own_cells(self, rows: int) -> tuple[Columns, Cells]:
        """The batch in a basis of the cells that it holds."""
        layout = self.schema.layout
        if not self.factors:
            return Columns(basis_of(layout, ()), self.arrays, _NO_CELLS, rows, self.gaps), ()
        counts = [len(factor.levels) for factor in self.factors]
        check_coefficient_count(self.schema, counts, rows)
        groupings = [crossed([self.factors[f] for f in grouping]) for grouping in layout.groupings]
        basis = basis_of(layout, tuple(len(grouping.levels) for grouping in groupings))
        if basis.size > _MOST_BASIS_COLUMNS:
            raise too_large(self.schema, counts, rows)
        codes = np.array([grouping.codes for grouping in groupings], np.int32)
        columns = Columns(basis, self.arrays, codes, rows, self.gaps)
        return columns, tuple(grouping.levels for grouping in groupings)

    def with_cells(self, places: Sequence[dict[Cell, int]], rows: int) -> Columns:
        """The batch in the basis of a fitted model. A row in a cell that is not there is left unused."""
        layout = self.schema.layout
        codes: Ints = np.empty((len(places), rows), np.int32) if places else _NO_CELLS
        for at, (grouping, place) in enumerate(zip(layout.groupings, places, strict=True)):
            cells = crossed([self.factors[f] for f in grouping])
            codes[at] = recode(cells.codes, [place.get(cell, -1) for cell in cells.levels])
        return Columns(basis_of(layout, tuple(map(len, places))), self.arrays, codes, rows, self.gaps)

    def offset(self) -> Floats | float:
        return sum((self.evaluation.finite(node) for node in self.schema.offsets), 0.0)

    def infinity(self) -> Error | None:
        """The error for the first infinite value in a row that nothing else would drop."""
        arrays = [values for values in self.arrays if values is not None]
        missing = [*map(np.isnan, arrays), *self.gaps.values(), *(f.codes < 0 for f in self.factors)]
        complete = ~np.any(missing, axis=0)
        found = []
        schema = self.schema
        for column, (node, _) in zip(schema.layout.variable_columns, schema.variables, strict=False):
            if (values := self.arrays[column]) is not None and (rows := np.isinf(values) & complete).any():
                found.append((int(np.argmax(rows)), node.kind != "name", column, node))
        if not found:
            return None
        row, _, _, node = min(found)
        return self.evaluation.refusal(node, row)
