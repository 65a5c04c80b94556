"""Frames, streams and clusters, and the types of their columns."""

from collections.abc import Sequence

from lminfer.errors import counted, listed, quoted, suggestion
from lminfer.text.message import fixed, message, option

forked = fixed(
    "This process was forked from one that had used polars, which would now hang. "
    'Start the workers with multiprocessing.get_context("spawn").'
)
records_then_other = fixed("The data begins with single rows, as dicts, but goes on with something else.")
open_file_given = fixed("The data is an open file. Give its path instead.")
not_on_cluster = fixed(
    "On a cluster, the data must be a Dask frame, or files that the workers can open. Rows that are on this "
    "machine are fitted faster without client=."
)
no_rows_in_any_part = fixed("There are no rows in any part of the data.")
no_batches = fixed("The data has no batches. If it is an iterator, it may have been used up already.")


@message
def not_a_column(column: str, given: str) -> str:
    return f"Column {quoted(column)} must be a list or an array, not {given}."


@message
def not_one_dimension(column: str, shape: tuple[int, ...]) -> str:
    return f"Column {quoted(column)} must have one dimension, but its shape is {shape}."


@message
def unusable_type(column: str, held: str) -> str:
    return f"Column {quoted(column)} holds {held}; only numbers, text, Booleans and dates can be used."


@message
def calendar_duration(column: str) -> str:
    return f"Column {quoted(column)} holds months or years, which vary in length. Give it as numbers."


@message
def number_too_large(column: str) -> str:
    return f"Column {quoted(column)} holds a number that is too large for floating point."


@message
def mixed_types(column: str, one: str, other: str) -> str:
    return (
        f"Column {quoted(column)} mixes different types, such as {quoted(one)} and {quoted(other)}. "
        "Make them all numbers or all text, with None for a missing one."
    )


@message
def two_types(name: str) -> str:
    return (
        f"{quoted(name)} is numbers in one part of the data and text in another. Give it one type throughout."
    )


@message
def long_identifiers(column: str) -> str:
    return (
        f"{quoted(column)} has numbers so large that floating point may not tell them apart. "
        "Give it as text, or as integers."
    )


@message
def unknown_zone(zone: str) -> str:
    return f"This machine does not know the time zone {quoted(zone)}. Convert the column to UTC."


@message
def indexes_differ(first: str, other: str) -> str:
    return (
        f"The pandas indexes of {first} and {other} hold the same labels in different orders. "
        "Pair the rows by label with .reindex(), or by position with .to_numpy()."
    )


@message
def in_the_index(column: str) -> str:
    return f"{quoted(column)} is in the index, not a column. Pass data.reset_index()."


@message
def lengths_differ(first: str, rows: int, other: str, length: int) -> str:
    lengths = f"{quoted(first)} has {counted(rows, 'value')} and {quoted(other)} has {length:,}"
    return f"The columns differ in length: {lengths}."


@message
def wrong_length(column: str, length: int, rows: int) -> str:
    return f"{quoted(column)} has {counted(length, 'value')}, for {counted(rows, 'row')} of data."


@message
def no_such_column(column: str, origin: str, names: Sequence[str]) -> str:
    return f"There is no column {quoted(column)} in {origin}. {suggestion(column, names, 'columns')}"


@message
def shared_name(column: str, origin: str, count: int) -> str:
    return f"{count} columns of {origin} are named {quoted(column)}. Rename all but one."


@message
def ambiguous_name(column: str, origin: str, names: Sequence[str]) -> str:
    return f"{quoted(column)} could mean {listed(map(quoted, names), last='or')} in {origin}."


@message
def unreadable(cause: str) -> str:
    return f"The data cannot be read: {cause}"


@message
def read_once(needed_by: str) -> str:
    return (
        f"The rows are needed again for {needed_by}, but an iterator or a stream can be read only once, and "
        "this one is used up. Give a table, a file, a LazyFrame, or a list made from a new iterator."
    )


@message
def order_may_change(role: str) -> str:
    return (
        "The query groups, joins or samples, so its rows may come in another order on each run, and "
        f"{option(role)} cannot be paired with them. Make it a column of the query, or collect it first."
    )


@message
def not_data(given: str, *, matrix: bool) -> str:
    hint = " For a matrix of predictors, use lm.fit_arrays(X, y)." if matrix else ""
    return f"The data must be a table, a dict of columns, a path or batches, not {given}.{hint}"


@message
def not_a_client(given: str) -> str:
    return f"client= takes a dask.distributed.Client, not {given}."


@message
def values_on_cluster(role: str) -> str:
    return f"On a cluster, {option(role)} must name a column, so that the rows can stay where they are."


@message
def differs_between_workers(path: str) -> str:
    return f"{path} has changed since it was opened, or differs between the workers. Start again."


@message
def dask_failed(origin: str, cause: str) -> str:
    return f"Dask could not work on {origin}. {cause}"


@message
def zones_differ(column: str, zone: str, origin: str, other_zone: str, other_origin: str) -> str:
    return (
        f"Column {quoted(column)} is in the time zone {zone} in {origin}, but {other_zone} in "
        f"{other_origin}. Convert it to one zone."
    )
