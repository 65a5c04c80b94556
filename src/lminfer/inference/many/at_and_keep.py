"""The options `at` and `keep`, which belong to the table of all the models and not to each one's."""

from collections.abc import Callable
from typing import Any

from lminfer.columns import taken
from lminfer.data.in_memory import hold
from lminfer.data.inputs import keep_as_written
from lminfer.data.opening import open_source
from lminfer.errors import Error
from lminfer.inference.kept_columns import kept_names, with_kept_columns
from lminfer.inference.many.each import ManyEstimates, ask_each
from lminfer.inference.response.bare_values import as_table
from lminfer.inference.response.points import rows_at
from lminfer.text.catalogue.data import read_once


def ask_each_keeping(models: ManyEstimates, procedure: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """As `ask_each`, for a procedure that gives a row for each row of the data."""
    fit, grouped, keep = models.example.fit, models.parts.rows, kept_names(options.pop("keep", None))
    if args:
        args, options["new"] = args[1:], args[0]
    if (at := options.pop("at", None)) is not None:
        others = [*grouped.by, options.get("null"), options.get("weights"), *keep]
        options["new"], shown = rows_at(fit.schema, options.get("new"), at, others)
        keep = list(dict.fromkeys([*keep, *shown]))
    if not keep:
        return ask_each(models, procedure, *args, **options)
    source = grouped.source
    if options.get("new") is not None:
        source = options["new"] = open_source(as_table(fit, options["new"]))
    source.check_repeatable("the kept columns")
    table = ask_each(models, procedure, *args, **options)
    keep_as_written(source, keep, [*fit.schema.predictor_columns, *grouped.by])
    held = hold(source, keep).rows
    if held.rows <= table["row"].max(initial=-1):  # they were a stream, which the models let go
        raise Error(read_once("the kept columns"))
    return with_kept_columns(table, keep, [{name: taken(held.columns[name], table["row"]) for name in keep}])
