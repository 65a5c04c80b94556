"""Fitting a model to rows."""

from collections.abc import Generator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from lminfer.api.preparation import prepare
from lminfer.choices import Cov
from lminfer.data.conversion import check_aligned, library_of
from lminfer.data.frames import is_scalar
from lminfer.data.opening import ColumnOrValues, Data
from lminfer.errors import Error
from lminfer.formula.syntax import spelling
from lminfer.lineage import tracked
from lminfer.model import Model
from lminfer.text.catalogue import arguments
from lminfer.text.catalogue.data import read_once


@tracked
def fit(
    formula: str,
    data: Data,
    *,
    where: str | None = None,
    weights: ColumnOrValues = None,
    frequencies: ColumnOrValues = None,
    cov: Cov | None = None,
    cluster: ColumnOrValues = None,
    time: ColumnOrValues = None,
    lags: int | None = None,
    sampling_weights: ColumnOrValues = None,
    strata: ColumnOrValues = None,
    client: object = None,
) -> Model:
    """Fit a linear model by least squares, in one pass over the rows.

    `data` is a polars, pandas or Arrow table, a dict of columns, a path, a glob or list of paths, a
    LazyFrame, an iterable of batches, or a Dask frame. `weights` (a row's variance is σ²/w) and `frequencies`
    (row counts) name a column or give values; a zero drops the row. `where` chooses the rows to use, as in
    "age >= 20 & arm != 'pilot'".

    Say how the errors depend on each other, and every t and F method keeps its level. `cov="robust"` is for
    unequal variances. `cluster` is a column, "firm:year" for combinations, or a list for several ways. `time`
    is for serial correlation, and `sampling_weights` and `strata` for a survey. Or `cov` names a method:
    "HC0" to "HC3", "welch", "CR1" to "CR3", "EWC", or "NW" with `lags`. All of these read the rows again.

    With a Dask `client`, its workers read the files, and only sums come back.

    >>> import lminfer as lm
    >>> lm.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [2.1, 3.9, 6.2, 7.8]}).coefficients()["estimate"]
    array([0.15, 1.94])
    """
    request, source, fitter = prepare(
        formula,
        data,
        where=where,
        weights=weights,
        frequencies=frequencies,
        cov=cov,
        cluster=cluster,
        time=time,
        lags=lags,
        sampling_weights=sampling_weights,
        strata=strata,
        client=client,
    )
    if not fitter.classical and not source.repeatable:
        if isinstance(data, Generator):
            data.close()  # it has lost a batch, and must not pass for the whole of the data
        raise Error(read_once(f"{fitter.estimator.name} errors"))
    return Model(fitter.fit(request, source))


def fit_arrays(
    X: ArrayLike,
    y: ArrayLike,
    *,
    intercept: bool = True,
    names: Sequence[str] | None = None,
    weights: ArrayLike | None = None,
    cov: Cov | None = None,
    cluster: ArrayLike | None = None,
    time: ArrayLike | None = None,
    lags: int | None = None,
    sampling_weights: ArrayLike | None = None,
    strata: ArrayLike | None = None,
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
    roles = {
        "weights": weights,
        "cluster": cluster,
        "time": time,
        "sampling_weights": sampling_weights,
        "strata": strata,
    }
    check_aligned({"X": X, "y": y, **roles})
    if hasattr(X, "toarray"):
        raise Error(arguments.sparse_matrix())
    try:
        matrix = X if isinstance(X, np.ma.MaskedArray) else np.asarray(X)
    except ValueError:
        raise Error(arguments.ragged_matrix()) from None
    if matrix.ndim not in (1, 2):
        raise Error(arguments.not_a_matrix(matrix.shape))
    columns = list(matrix.T) if matrix.ndim == 2 else [matrix]
    if names is None:
        names = [f"x{j + 1}" for j in range(len(columns))]
    names = [str(names)] if is_scalar(names) else [str(name).strip() for name in names]
    if len(set(names)) != len(columns) or len(names) != len(columns):
        raise Error(arguments.names_for_matrix(len(columns)))
    response = "y"
    while response in names:
        response += "_"
    terms = [*([] if intercept else ["0"]), *map(spelling, names)] or ["1"]
    data = {response: y, **dict(zip(names, columns, strict=True))}
    return fit(f"{response} ~ {' + '.join(terms)}", data, where=None, cov=cov, lags=lags, **roles)
