"""The matrices of the textbook, with labels."""

from functools import partial
from typing import get_args

import numpy as np

from lminfer.arrays import AnyArray
from lminfer.choices import MatrixName
from lminfer.columns import codes_among
from lminfer.data.opening import Data
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates, user_units
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import map_rows
from lminfer.fitting.span import read_span
from lminfer.fitting.whole_columns import whole_columns
from lminfer.inference.coefficients import vcov
from lminfer.memory import check_memory
from lminfer.numerics.solution import Q_COORDS
from lminfer.options import check_choice
from lminfer.table.matrix import Matrix
from lminfer.text.catalogue import geometry
from lminfer.text.message import affecting

_MOST_HAT_ROWS = 5_000


def matrix(fit: Estimates, name: MatrixName, *, data: Data = None) -> Matrix:
    """The design "X", "XtX_inv", the orthonormal "Q" of X = QR, the hat matrix "H", or "vcov", with labels.

    `np.asarray` gives the numbers. A row with a frequency is repeated. "H" takes up to 5,000 rows.

    >>> import lminfer as lm, numpy as np
    >>> np.asarray(lm.fit("y ~ x", {"x": [1, 2, 4], "y": [1, 3, 4]}).matrix("X")).tolist()
    [[1.0, 1.0], [1.0, 2.0], [1.0, 4.0]]
    """
    chosen, names = check_choice(name, "name", get_args(MatrixName)), fit.names
    notes = list(affecting(fit.notes, names))
    if chosen == "vcov":
        return Matrix.of(vcov(fit), "term", names, names, title="Covariance of the coefficients", notes=notes)
    if fit.effects.absorbed or not fit.effects.one_error:
        raise Error(geometry.matrix_lacks_effects(chosen))
    if fit.schema.request.weights and chosen != "X":
        notes.append(geometry.weighted_matrices())
    if chosen == "XtX_inv":
        roots = fit.solution.coefficient_forms[0, :, Q_COORDS:]
        roots = np.where(fit.solution.kept[:, None], roots, np.nan)
        return Matrix.of(roots @ roots.T, "term", names, names, title="The inverse of XᵀX", notes=notes)
    if chosen == "H" and fit.n > _MOST_HAT_ROWS:
        raise Error(geometry.hat_too_large(fit.n, _MOST_HAT_ROWS))
    check_memory(fit.n * len(names), f"The matrix {chosen}", "Fit a sample of the rows.")
    if chosen == "X":
        found = whole_columns(partial(map_rows, fit, data=data), _design_rows)
        rows, values = (np.repeat(found[key], found["count"], axis=0) for key in ("row", "values"))
        return Matrix.of(values, "row", rows, names, title="The design matrix X", notes=notes)
    span = read_span(fit, data)
    q = span.rows(slice(None))
    if chosen == "Q":
        kept = [name for name, is_kept in zip(names, fit.solution.pivots, strict=True) if is_kept]
        return Matrix.of(q, "row", span.row, kept, title="Q, of X = QR", notes=notes)
    roots = np.reshape(span.root_weight, (-1, 1))
    copies = np.arange(fit.n) - np.searchsorted(span.row, span.row)
    labels = [f"{row}.{copy}" if copy else str(row) for row, copy in zip(span.row, copies, strict=True)]
    return Matrix.of(
        (q / roots) @ (q * roots).T, "row", span.row, labels, title="The hat matrix H", notes=notes
    )


def _design_rows(rows: FittedRows) -> dict[str, AnyArray]:
    fit = rows.fit
    origins, units = user_units(fit.schema, fit.moments)
    levels = list(map(rows.of_batch, map(codes_among, rows.encoding.factors, fit.design.levels)))
    values = np.ones((rows.size, len(fit.names)))
    for column, coefficient in zip(values.T, fit.design.coefficients, strict=True):
        for variable in coefficient.monomial:
            at = fit.schema.layout.variable_columns[variable]
            column *= (rows.values(at) - origins[at]) / units[at]
        for factor, level in coefficient.indicator:
            column[levels[factor] != level] = 0.0
    return {"row": rows.index, "values": values, "count": rows.frequencies.astype(np.intp)}
