"""A model that is a straight line in one variable, for the procedures that work along it."""

from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.formula.syntax import Node, display
from lminfer.inference.response.back_transform import under_rising_calls
from lminfer.numerics.matrices import row_norms, transposed
from lminfer.numerics.solution import Q_COORDS, Linear
from lminfer.text.catalogue import prediction


class StraightLine(NamedTuple):
    """The mean is a + b·z, where the variable is `origin` + `unit`·z and z = 0 is where it is best known."""

    node: Node
    origin: float
    unit: float
    ends: Linear  # a and b
    column: str | None  # the column that the variable is an increasing function of, if it is one

    @property
    def name(self) -> str:
        return display(self.node)

    def at(self, z: Floats) -> Linear:
        return self.ends.combine(np.column_stack([np.ones(len(z)), z]))


def straight_line(fit: Estimates, purpose: str) -> StraightLine:
    """The model as a line. Any other design is refused, as unfit for `purpose`: "band" or "calibrate"."""
    schema = fit.schema
    terms = [term for term in schema.terms if term.parts]
    monomials = [monomial for term in terms for monomial in term.monomials]
    if schema.factors or [len(monomial) for monomial in monomials] != [1]:
        raise Error(prediction.not_a_line([term.label for term in terms]))
    [[variable]] = monomials
    node, column = schema.variables[variable].node, schema.layout.variable_columns[variable]
    if fit.rank < len(fit.design.names):
        raise Error(prediction.no_slope(purpose, display(node)))
    ends = Linear(transposed(fit.solution.row_forms[:, :, [0, column]]))
    intercept, slope = ends.forms[0, :, Q_COORDS:] / row_norms(ends.forms[0, 1, Q_COORDS:])
    centre = -float(intercept @ slope)
    (shift, scale), ticks = fit.moments.working_units[:, column], schema.units[1, column]
    origin, unit = (shift + centre / scale) / ticks, 1 / scale / ticks
    centred = ends.combine(np.array([[1.0, centre], [0.0, 1.0]]))
    inside, _ = under_rising_calls(node)
    return StraightLine(
        node, float(origin), float(unit), centred, inside.value if inside.kind == "name" else None
    )
