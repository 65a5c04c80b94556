"""Which cluster each row is in."""

from lminfer.columns import Labels, as_identifiers, without_unused
from lminfer.errors import Error, quoted
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows


def cluster_column(fit: Estimates) -> str:
    """The name of a clustered model's column of clusters."""
    name = fit.schema.request.cluster
    assert name is not None
    return name


def clusters_of(rows: FittedRows) -> Labels:
    name = cluster_column(rows.fit)
    labels = as_identifiers(rows.batch.column(name), name)
    codes = rows.of_batch(labels.codes)
    if codes.min(initial=0) < 0:
        place = rows.batch.locate(int(rows.places[codes.argmin()]))
        raise Error(f"The cluster {quoted(name)} has no usable value at {place}.")
    return without_unused(labels._replace(codes=codes))
