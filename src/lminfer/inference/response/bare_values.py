"""New rows given as bare values, such as the matrix that `fit_arrays` takes."""

import numbers
from datetime import date

import numpy as np

from lminfer.data.opening import Data
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.text.catalogue import prediction


def _is_bare(new: Data) -> bool:
    if isinstance(new, np.ndarray):
        return not new.dtype.names
    if isinstance(new, list | tuple | range):
        return bool(new) and (new[0] is None or _is_bare(new[0]))
    return isinstance(new, numbers.Real | date | np.datetime64) or len(getattr(new, "shape", ())) == 1


def as_table(fit: Estimates, new: Data) -> Data:
    """Bare values under the predictors' names, where their order is certain; anything else as it is."""
    if not _is_bare(new):
        return new
    names = fit.schema.predictor_columns
    if hasattr(new, "keys") and set(names) & set(new.keys()):  # a row of a pandas frame
        return dict(new)

    if len(names) != 1 and list(names) != fit.names[fit.schema.intercept :]:
        raise Error(prediction.rows_need_names(names))
    try:
        matrix = np.atleast_1d(new)
    except ValueError:
        raise Error(prediction.ragged_rows()) from None
    if matrix.ndim == 1:
        matrix = matrix[:, None] if len(names) == 1 else matrix[None]
    if matrix.shape[1:] != (len(names),):
        raise Error(prediction.wrong_shape(names, np.shape(new)))
    return dict(zip(names, matrix.T, strict=True))
