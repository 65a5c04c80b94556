"""Opening saved models."""

from lminfer.atomic import FilePath
from lminfer.covariance.roles import with_roles
from lminfer.data.opening import ColumnOrValues, Data, open_source
from lminfer.errors import Error
from lminfer.fitting.second_pass import reduce_rows
from lminfer.formula.request import roles_given_as_values
from lminfer.inference.given_rows import given_rows
from lminfer.lineage import tracked
from lminfer.model import Model
from lminfer.storage.record import restored
from lminfer.text.catalogue import arguments


@tracked
def load(
    path: FilePath,
    data: Data = None,
    *,
    weights: ColumnOrValues = None,
    frequencies: ColumnOrValues = None,
    cluster: ColumnOrValues = None,
    time: ColumnOrValues = None,
    sampling_weights: ColumnOrValues = None,
    strata: ColumnOrValues = None,
) -> Model:
    """The model that `model.save` wrote. Nothing in the file is run.

    With `data`, the model's own rows, the methods that need rows work again; other rows are refused.
    The other options go with `data`, if the fit was given them as values.

    >>> import lminfer as lm
    >>> lm.fit("mpg ~ weight", "examples/cars.csv").save("cars.lm")
    >>> lm.load("cars.lm").names
    ['Intercept', 'weight']
    """
    fit = restored(path)
    weights = weights if sampling_weights is None else sampling_weights
    given = {
        "weights": weights,
        "frequencies": frequencies,
        "cluster": cluster,
        "time": time,
        "strata": strata,
    }
    for role, values in given.items():
        if values is not None and (data is None or role not in roles_given_as_values(fit.schema.request)):
            raise Error(arguments.role_not_needed(role))
    if data is None:
        return Model(fit)
    source = with_roles(open_source(data), **given).source
    source.check_repeatable("the model's methods")
    fit = given_rows(fit, source)
    reduce_rows(fit, lambda rows: None, lambda _: None)  # refuses other rows now, and not at first use
    return Model(fit)
