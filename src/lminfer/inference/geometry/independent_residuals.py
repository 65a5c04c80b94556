"""The residuals' coordinates in the residual space, by Householder reflections."""

from functools import partial

import numpy as np

from lminfer.arrays import Floats
from lminfer.data.opening import Data
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.span import read_span
from lminfer.table import Step, Table
from lminfer.table.maths import formula
from lminfer.text.catalogue import geometry

# Factors give pivots that are zero but for rounding, which must not decide a reflection.
_ZERO_PIVOT = 1e-10


def independent_residuals(fit: Estimates, *, data: Data = None) -> Table:
    """`z`: the n − rank coordinates of the weighted residuals in an orthonormal basis of the residual space.

    Under the model they are independent N(0, σ²), which the residuals are not, and ‖z‖² = SSE.

    >>> import lminfer as lm
    >>> model = lm.fit("mpg ~ weight + hp", "examples/cars.csv")
    >>> len(model.independent_residuals()["z"]) == model.df_resid
    True
    """
    fit.require("independent_residuals")
    span, rank = read_span(fit, data), fit.rank
    # The reflections that take Q to −[S; 0], for signs S, move any vector along the columns of Q + [S; 0].
    # They take the residuals to [0; z], and the zeros say how far.
    top = span.rows(slice(rank))
    distances = np.asarray(np.linalg.solve(top + np.diag(_signs(top)), span.residual[:rank]), float)
    z = span.residual[rank:] - span.vectors(distances[None])[0, rank:]
    notes: list[str] = [] if len(z) else [geometry.no_residuals()]
    if fit.covariance.own_df:
        notes.append(geometry.independent_only_if())
    return Table(
        {"z": z},
        title="Independent residuals",
        notes=notes,
        steps=partial(_steps, fit.n, rank, fit.solution.residual_norm),
    )


def _signs(top: Floats) -> Floats:
    """Householder's choice for each reflection: the sign of its pivot, as top + diag(signs) is eliminated."""
    if len(top) <= 1:
        return np.where(np.diagonal(top) < -_ZERO_PIVOT, -1.0, 1.0)
    half = len(top) // 2
    first = _signs(top[:half, :half])
    eliminated = top[half:, :half] @ np.linalg.solve(top[:half, :half] + np.diag(first), top[:half, half:])
    return np.concatenate([first, _signs(top[half:, half:] - eliminated)])


def _steps(n: int, rank: int, residual_norm: float) -> list[Step]:
    return [
        Step("Independent residuals", ""),
        Step(
            "Method", "Reflect the response once for each coefficient, and keep what the model cannot reach."
        ),
        Step("Count", f"n − rank = {n:,} − {rank:,} = {n - rank:,}"),
        formula("Length", "‖z‖ = √SSE = @", r"\|z\| = \sqrt{\text{SSE}} = @", residual_norm),
        Step(
            "Meaning",
            "If the errors are independent and normal with variance σ², so are these values, which is why "
            "SSE / σ² is χ² on n − rank degrees of freedom; each mixes many rows, so none is one case's.",
        ),
    ]
