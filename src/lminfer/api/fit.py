"""Fitting a model to rows."""

from collections.abc import Generator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from lminfer.covariance import covariance_name, estimate_covariance
from lminfer.covariance.mixed import by_reml
from lminfer.data.conversion import check_aligned, library_of
from lminfer.data.frames import is_scalar
from lminfer.data.opening import ColumnOrValues, Data, open_source, with_columns
from lminfer.errors import Error, counted
from lminfer.fitting.absorbed import absorb
from lminfer.fitting.covariance import CLASSICAL
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.first_pass import gather, request_for
from lminfer.formula.request import all_columns, parsed
from lminfer.formula.syntax import normalized, spelling
from lminfer.model import Model
from lminfer.text.catalogue import mixed


def fit(
    formula: str,
    data: Data,
    *,
    weights: ColumnOrValues = None,
    frequencies: ColumnOrValues = None,
    cov: str | None = None,
    cluster: ColumnOrValues = None,
    client: object = None,
) -> Model:
    """Fit a linear model by least squares, in one pass over the rows.

    `data` is a polars, pandas or Arrow table, a dict of columns, a path, a glob or list of paths, a
    LazyFrame, an iterable of batches, or a Dask frame. `weights` (a row's variance is σ²/w) and `frequencies`
    (row counts) name a column or give values; a zero drops the row.

    `cov` is "classical" (the default), "HC0" to "HC3" for unequal variances, or "CR1" or "CR2" for errors
    that are correlated within each `cluster` (a column's name, or values). `cluster` alone means CR2. Robust
    errors read the rows again, and every t and F method then uses them.

    With a Dask `client`, its workers read the files, and only sums come back.

    >>> import lminfer as lm
    >>> lm.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [2.1, 3.9, 6.2, 7.8]}).coefficients()["estimate"]
    array([0.15, 1.94])
    """
    if not isinstance(formula, str):
        raise Error(
            f'The formula comes first, as in lm.fit("y ~ x", data), but this is a {type(formula).__name__}.'
        )
    cov = covariance_name(cov, clustered=cluster is not None)
    roles = {"weights": weights, "frequencies": frequencies, "cluster": cluster}
    robust = cov != CLASSICAL.name
    source, (weights, frequencies, cluster) = with_columns(open_source(data, client=client), roles)
    if robust and not source.repeatable:
        if isinstance(data, Generator):
            data.close()  # it has lost a batch, and must not pass for the whole of the data
        raise Error(
            f"{cov} errors read the rows twice, and an iterator or a stream can be read only once. Give a "
            "table, a file, a LazyFrame, or a list of batches or files. This iterator has been started, so "
            "make the list from a new one."
        )
    if parsed(normalized(formula)).random and robust:
        raise Error(mixed.robust_errors())
    request = request_for(formula, source, weights, frequencies, cluster, grouped=True)
    solved = (absorb if parsed(request.formula).absorbed else gather)(request, source)
    covariance = estimate_covariance(Estimates(solved, CLASSICAL, source), cov) if robust else CLASSICAL
    notes = tuple(source.notes(all_columns(request)))
    return Model(by_reml(Estimates(solved, covariance, source if source.repeatable else None, notes)))


def fit_arrays(
    X: ArrayLike,
    y: ArrayLike,
    *,
    intercept: bool = True,
    names: Sequence[str] | None = None,
    weights: ArrayLike | None = None,
    cov: str | None = None,
    cluster: ArrayLike | None = None,
) -> Model:
    """Fit y to the columns of a matrix, in either memory order and without a copy.

    The columns are called x1, x2 and so on unless `names` are given, and the response y. The other
    options are those of `fit`.

    >>> import lminfer as lm
    >>> lm.fit_arrays([[1], [2], [3], [4]], [2.1, 3.9, 6.2, 7.8]).names
    ['Intercept', 'x1']
    """
    if names is None and library_of(X) in ("pandas", "polars"):
        names = getattr(X, "columns", None)
    check_aligned({"X": X, "y": y, "weights": weights, "cluster": cluster})
    if hasattr(X, "toarray"):
        raise Error("X is a sparse matrix. Pass X.toarray(), or give lm.fit the factors that it encodes.")
    try:
        matrix = X if isinstance(X, np.ma.MaskedArray) else np.asarray(X)
    except ValueError:
        raise Error("The rows of X differ in length.") from None
    if matrix.ndim not in (1, 2):
        raise Error(f"X must be a matrix with a row a case, but its shape is {matrix.shape}.")
    columns = list(matrix.T) if matrix.ndim == 2 else [matrix]
    if names is None:
        names = [f"x{j + 1}" for j in range(len(columns))]
    names = [str(names)] if is_scalar(names) else [str(name).strip() for name in names]
    if len(set(names)) != len(columns) or len(names) != len(columns):
        raise Error(f"X has {counted(len(columns), 'column')}, so names needs as many different names.")
    response = "y"
    while response in names:
        response += "_"
    terms = [*([] if intercept else ["0"]), *map(spelling, names)] or ["1"]
    data = {response: y, **dict(zip(names, columns, strict=True))}
    return fit(f"{response} ~ {' + '.join(terms)}", data, weights=weights, cov=cov, cluster=cluster)
