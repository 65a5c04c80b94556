"""From hypotheses L·β = null to independent restrictions with orthonormal Q coordinates.

Whether a row is redundant is a fact about L alone, so it is decided on L. How close two restrictions are in
the data, as an intercept and a slope on timestamps are, only decides how many digits the work needs.
"""

from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.formula.hypotheses import Hypotheses
from lminfer.numerics.doubles import Doubles, add, widen
from lminfer.numerics.matrices import product, row_norms, transposed
from lminfer.numerics.solution import Q_COORDS, SLACK, VALUE, Linear
from lminfer.stacks import shared
from lminfer.text.catalogue import fitting, testing
from lminfer.text.message import affecting

# The relative error allowed for in a user's weights and nulls.
_ROUNDING = 4e-15
# How far rounding may grow in float64, and in double-double.
_PLAIN_GROWTH, _MOST_GROWTH = 1e3, 1e26
_NO_EXPONENT = -(2**20)


def independent_rows(hypotheses: Hypotheses) -> list[int]:
    """The rows that earlier ones do not imply. One that contradicts earlier ones is refused."""
    used = hypotheses.matrix != 0
    if used[:, used.sum(axis=0) == 1].any(axis=1).all():  # each has a coefficient to itself
        return list(range(len(used)))
    matrix = hypotheses.matrix[:, used.any(axis=0)]
    # Poor scaling can hide a row's independence but never invent it, so the larger count is right.
    kept, clash = _gram_schmidt(*_balanced(matrix, hypotheses.nulls, sweeps=30))
    if len(kept) < min(matrix.shape):
        other = _gram_schmidt(*_balanced(matrix, hypotheses.nulls, sweeps=0))
        kept, clash = max((kept, clash), other, key=lambda found: len(found[0]))
    if clash:
        raise Error(testing.contradictory([hypotheses.statement(row) for row in clash]))
    return kept


def _balanced(matrix: Floats, nulls: Floats, *, sweeps: int) -> tuple[Floats, Floats]:
    """The equations with columns, then rows, scaled by powers of two so that each peaks near 1.

    With `sweeps`, the rows are first brought to a common size, whatever the columns' units.
    """
    used = matrix != 0
    exponents, sizes = np.frexp(matrix)[1], np.zeros(len(matrix))
    by_row, by_column, shares = exponents.sum(axis=1), exponents.sum(axis=0), used.astype(float)
    for _ in range(sweeps):  # least squares for exponent = row's size + column's unit
        units = (by_column - sizes @ shares) / used.sum(axis=0)
        sizes = (by_row - shares @ units) / np.maximum(used.sum(axis=1), 1)
    exponents[~used] = _NO_EXPONENT
    columns = (exponents - sizes.astype(int)[:, None]).max(axis=0)
    rows = (exponents - columns).max(axis=1) * used.any(axis=1)
    peak = (np.frexp(nulls)[1] - rows).max(where=nulls != 0, initial=_NO_EXPONENT)
    return np.ldexp(matrix, -columns - rows[:, None]), np.ldexp(nulls, -rows - peak)


def _gram_schmidt(matrix: Floats, nulls: Floats) -> tuple[list[int], list[int]]:
    """Gram-Schmidt in the rows' order: the independent rows, and the first set of rows that clash."""
    most = min(matrix.shape)
    basis, mixing = np.zeros((most, matrix.shape[1])), np.zeros((most, most))  # basis = mixing · kept rows
    solution, kept, clash = np.zeros(matrix.shape[1]), list[int](), list[int]()
    for at, row in enumerate(matrix):
        count = len(kept)
        known, along = basis[:count], basis[:count] @ row
        rest = row - along @ known
        rest -= (known @ rest) @ known
        length, shares = np.linalg.norm(rest), along @ mixing[:count, :count]
        noise = _ROUNDING * (1 + np.abs(shares).sum())
        if count < most and length > noise * np.sqrt(np.count_nonzero(row)):
            basis[count], mixing[count, : count + 1] = rest / length, np.append(-shares, 1) / length
            solution += basis[count] * (nulls[at] - row @ solution) / length
            kept.append(at)
        elif not clash:
            matter = np.flatnonzero(np.abs(shares) > noise)
            rows, shares = [*(kept[k] for k in matter), at], np.append(shares[matter], -1)
            sizes = np.abs(matrix[rows]) @ np.abs(solution) + np.abs(nulls[rows])
            allowed = _ROUNDING * (np.abs(shares) @ sizes) + np.abs(shares @ matrix[rows]) @ np.abs(solution)
            if abs(shares @ nulls[rows]) > allowed:
                clash = rows
    return kept, clash


class Orthonormalised(NamedTuple):
    """Independent quantities, turned into ones whose Q coordinates, the `directions`, are orthonormal."""

    values: Doubles  # the quantities' estimates
    directions: Floats
    steps: tuple[Floats, ...]  # the matrices that do it; their product could not be held in float64

    def distances(self, nulls: Floats | float, values: Doubles | None = None) -> Floats:
        """How far the estimates, or other values of the quantities, are from the nulls in each direction."""
        gaps = np.array(add(self.values if values is None else values, (-nulls, 0.0)))[..., None, :]
        for step in self.steps[:-1]:
            gaps = product(gaps, widen(step.mT))
        with np.errstate(over="ignore", invalid="ignore"):
            distances: Floats = (self.steps[-1] @ gaps[0].mT)[..., 0]
        return distances


def basis_of(linear: Linear) -> Orthonormalised | None:
    """None if the quantities are not all estimable, or cannot be told apart within the arithmetic."""
    forms, steps, growth = linear.forms, list[Floats](), 1.0
    if len(linear) > forms.shape[-1] - Q_COORDS:
        return None
    while shared(growth < _MOST_GROWTH) and shared(Linear(forms).estimable.all(axis=-1)):
        q_coords = forms[0, ..., Q_COORDS:]
        lengths = row_norms(q_coords)
        if not shared((np.isfinite(lengths) & (lengths > 0)).all(axis=-1)):
            break
        directions, triangle = np.linalg.qr((q_coords / lengths[..., None]).mT)
        # Float64 sees 15 digits of the rows' differences; the next round sees the rest.
        diagonal = np.einsum("...ii->...i", triangle)
        diagonal[np.abs(diagonal) < 1e-15] = 1e-15
        inverse = np.linalg.inv(triangle).mT
        steps.append(inverse / lengths[..., None, :])
        gain = row_norms(inverse).max(axis=-1)
        if shared(gain < _PLAIN_GROWTH):
            return Orthonormalised(linear.forms[..., VALUE], directions.mT, tuple(steps))
        forms, growth = transposed(product(transposed(forms), widen(steps[-1].mT))), growth * gain
    return None


def without_aliased(fit: Estimates, positions: list[int]) -> Linear:
    """Some coefficients as `coefficients()` has them: those of the model without its aliased columns."""
    forms = fit.solution.coefficient_forms[..., positions, :]
    forms[..., SLACK] = 0.0
    return Linear(forms)


def not_estimable(fit: Estimates, labels: list[str], linear: Linear) -> tuple[str, ...]:
    """A note that names the quantities which the data do not determine, if there are any."""
    unknown = [labels[row] for row in np.flatnonzero(~shared(linear.estimable, 1))]
    if not unknown:
        return ()
    aliased = [fit.design.names[at] for at in np.flatnonzero(~fit.solution.kept)]
    return (testing.not_estimable(unknown, aliased),)


def notes_on(fit: Estimates, matrix: Floats | None) -> tuple[str, ...]:
    """The fit's notes that affect some combinations of its coefficients, or else its overall test."""
    if matrix is None:
        return affecting(fit.notes, [fitting.OVERALL])
    return affecting(fit.notes, (fit.design.names[j] for j in np.flatnonzero(matrix.any(axis=0))))


def simple_effects(fit: Estimates, matrix: Floats, *, together: bool) -> list[str]:
    """A term's own coefficients are not its whole effect when it is also part of an interaction.

    The rows are tested `together`, or else one at a time.
    """
    terms, spans, notes = fit.schema.terms, fit.design.spans, list[str]()
    if all(len(term.parts) < 2 for term in terms):
        return []
    used = matrix != 0
    for term, span in zip(terms, spans, strict=True):
        if term.parts and (used[:, span].sum(axis=1) == used.sum(axis=1))[used.any(axis=1)].any():
            parts = {part.label for part in term.parts}
            wider = [
                other.label
                for other, its_span in zip(terms, spans, strict=True)
                if parts < {part.label for part in other.parts}
                and not (together and used[:, its_span].any(axis=0).all())
            ]
            if wider:
                notes.append(testing.simple_effect(term.label, wider))
    return notes
