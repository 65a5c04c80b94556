"""Opening saved models."""

from dataclasses import replace

from lminfer.atomic import FilePath
from lminfer.data.opening import ColumnOrValues, Data, open_source, with_columns
from lminfer.engine.rows import reduce_rows
from lminfer.errors import Error
from lminfer.inference.robust import with_rows
from lminfer.model import Model
from lminfer.storage.archive import has_signature as is_saved_model
from lminfer.storage.record import restored

__all__ = ["is_saved_model", "load"]


def load(
    path: FilePath,
    data: Data = None,
    *,
    weights: ColumnOrValues = None,
    frequencies: ColumnOrValues = None,
    cluster: ColumnOrValues = None,
) -> Model:
    """The model that `model.save` wrote. Nothing in the file is run.

    With `data`, the model's own rows, the methods that need rows work again; other rows are refused.
    `weights`, `frequencies` and `cluster` go with `data`, if the fit was given them as values.

    >>> import lminfer as lm
    >>> lm.fit("mpg ~ weight", "examples/cars.csv").save("cars.lm")
    >>> lm.load("cars.lm").names
    ['Intercept', 'weight']
    """
    fit = restored(path)
    given = {"weights": weights, "frequencies": frequencies, "cluster": cluster}
    request = fit._schema.request
    needed = [
        role for role in given if f"({role})" in (request.weights, request.frequencies, *request.required)
    ]
    for role, values in given.items():
        if values is not None and (data is None or role not in needed):
            raise Error(
                f"Leave out {role}=: it goes with data=, and only if the fit was given them as values."
            )
        if data is not None and role in needed and (values is None or isinstance(values, str)):
            raise Error(f"The fit was given {role}= as values. Pass the same values with data=.")
    if data is None:
        return Model(fit._solved, fit._covariance, None, fit._source_notes)
    source = with_columns(open_source(data), given)[0]
    if not source.repeatable:
        raise Error(
            "The data is an iterator, which can be read only once. Give a list, a file or a LazyFrame."
        )
    fit = replace(fit, _source=source)
    reduce_rows(fit, lambda rows: None, lambda _: None)  # refuses other rows now, and not at first use
    return Model(fit._solved, with_rows(fit), source, fit._source_notes)
