"""Whole columns from a pass that gives them a batch at a time."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lminfer.arrays import AnyArray, Floats, aligned
from lminfer.data.source import Batch
from lminfer.fitting.rows import Rows
from lminfer.passes import until_settled

Item = TypeVar("Item", bound=Batch | Rows)


class _Written(NamedTuple):
    """Where a batch's values were written in the whole column."""

    start: int
    stop: int


def whole_columns(
    run: Callable[[Callable[[Item], dict[str, Any]]], Iterator[dict[str, Any]]],
    work: Callable[[Item], dict[str, Any]],
) -> dict[str, Any]:
    """The columns that `work` gives for each batch, end to end; an empty dict if there are no rows.

    `run` makes the pass: `partial(map_rows, fit, data=data)` or `partial(source.map, columns)`. An array
    has at most an entry for each row of its batch, and the same type in every batch. Any other value comes
    back in a list, one a batch. The pass starts again if a file's types turn out otherwise.
    """

    def attempt() -> dict[str, Any]:
        whole: dict[str, AnyArray] = {}
        parts = list(run(partial(_place, work, whole)))
        names = parts[0] if parts else ()
        return {name: _joined([part[name] for part in parts], whole.get(name)) for name in names}

    return until_settled(attempt)


def result_column(batch: Batch, name: str, count: int) -> Floats:
    """An empty column for a batch's result of that name: where `whole_columns` would copy it, if known."""
    return (
        np.empty(count) if batch.results is None else _place_in_whole(batch, name, (count,), np.dtype(float))
    )


def _place_in_whole(batch: Batch, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> AnyArray:
    assert batch.results is not None and batch.total is not None
    if name not in batch.results:  # setdefault is atomic, so racing threads agree on one array
        batch.results.setdefault(
            name, (np.empty if dtype.hasobject else aligned)((batch.total, *shape[1:]), dtype)
        )
    return batch.results[name][batch.start : batch.start + shape[0]]


def _place(work: Callable[[Item], dict[str, Any]], whole: dict[str, AnyArray], item: Item) -> dict[str, Any]:
    """If the source's length is known, copy on the worker's thread, while the values are in its cache."""
    batch = item.batch if isinstance(item, Rows) else item
    if batch.total is None:
        return work(item)
    batch.results = whole
    part = dict(work(item))
    for name, values in part.items():
        if isinstance(values, np.ndarray):
            # NumPy skips the copy of a `result_column` to itself.
            _place_in_whole(batch, name, values.shape, values.dtype)[:] = values
            part[name] = _Written(batch.start, batch.start + len(values))
    return part


def _joined(parts: list[Any], whole: AnyArray | None) -> Any:
    if whole is not None:
        end = 0
        for start, stop in parts:
            if start > end:  # close the gaps that dropped rows leave
                whole[end : end + stop - start] = whole[start:stop]
            end += stop - start
        return whole[:end]
    if not isinstance(parts[0], np.ndarray):
        return parts
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
