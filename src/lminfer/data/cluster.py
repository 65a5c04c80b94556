"""Rows that stay on a Dask cluster: the work goes to each partition, and only its results come back."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import dask

from lminfer.data.agreement import check_alike, check_distinct, condensed
from lminfer.data.frames import FrameSource
from lminfer.data.paths import expand_path, open_files
from lminfer.data.source import Batch, Result, Source
from lminfer.errors import Error, NoRows
from lminfer.text.catalogue import data, fitting

# How many results one task adds up.
_FAN_IN = 8
# Partitions in work at a time, when their results come back one by one.
_IN_FLIGHT = 8


class _NeedsNumbers(Exception):
    """The work asked where a batch lies among all the rows, before the partitions had been counted."""


class _UnnumberedBatch(Batch):
    @property
    def start(self) -> int:
        raise _NeedsNumbers

    @start.setter
    def start(self, start: int) -> None:
        pass


class _Done(NamedTuple):
    """What adjacent partitions send on."""

    results: list[Any]
    rows: list[int]  # of each partition
    notes: list[str]


def _frame_source(frame: Any, number: int) -> Source:
    source = FrameSource(frame)
    source.origin = f"partition {number:,}"
    return source


def _size(path: str) -> int | None:
    """Not the time of change, which differs where each machine holds its own copy."""
    return os.path.getsize(path) if os.path.isfile(path) else None


def _file_source(options: Any, sizes: list[int | None], path: str, number: int) -> Source:
    (source,) = open_files([path], options)
    if _size(path) != sizes[number]:
        raise Error(data.differs_between_workers(path))
    return source


def _survey_files(patterns: list[str], options: Any) -> tuple[list[str], list[int | None], list[str]]:
    """On a worker, where the files are: their paths, their sizes, and the first header."""
    paths = [path for pattern in patterns for path in expand_path(pattern)]
    check_distinct(zip(paths, paths, strict=True))
    headers = (list(open_files([path], options)[0].names) for path in paths)
    return paths, list(map(_size, paths)), next(filter(None, headers), [])


class _Job:
    """One pass, as the workers get it. Its tasks change nothing, so Dask may run one again."""

    def __init__(
        self,
        opener: Callable[[Any, int], Source],
        columns: Sequence[str],
        work: Callable[[Batch], Any],
        combine: Callable[[list[Any]], Any] | None,
    ) -> None:
        self.opener, self.columns, self.work, self.combine = opener, columns, work, combine

    def _on_batch(self, source: Source, first: int | None, batch: Batch) -> _Done:
        place = partial(_in_partition, batch.origin, batch.place) if isinstance(source, FrameSource) else None
        kind = _UnnumberedBatch if first is None else Batch
        moved = kind(batch.raw, batch.rows, batch.start, place or batch.place, batch.origin)
        moved.start = (first or 0) + batch.start
        return _Done([self.work(moved)], [batch.rows], [])

    def on_partition(self, partition: Any, number: int, first: int | None) -> _Done:
        source = self.opener(partition, number)
        found = source.reduce(
            self.columns, partial(self._on_batch, source, first), lambda some: self.add(*some)
        )
        done = found or _Done([], [], [])
        return _Done(done.results, [sum(done.rows)], source.notes(self.columns))

    def add(self, *parts: _Done) -> _Done:
        results = [result for part in parts for result in part.results]
        return _Done(
            [self.combine(results)] if self.combine and len(results) > 1 else results,
            [rows for part in parts for rows in part.rows],
            list(dict.fromkeys(note for part in parts for note in part.notes)),
        )


def _in_partition(origin: str, place: Callable[[int], str], row: int) -> str:
    return f"{place(row)} of {origin}"


@contextmanager
def _failing_clearly(origin: str) -> Iterator[None]:
    try:
        yield
    except (Error, _NeedsNumbers):
        raise
    except Exception as error:
        raise Error(data.dask_failed(origin, f"{type(error).__name__}: {error}")) from error


class ClusterSource(Source):
    """With no client, the work goes to Dask's default scheduler."""

    remote = True

    def __init__(self, client: Any) -> None:
        self.client = client
        self._firsts: list[int] | None = None  # each partition's first row, once a pass has counted them
        self._notes: list[str] = []

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "client": None}  # a connection cannot travel

    def _partitions(self, columns: Sequence[str]) -> tuple[Callable[[Any, int], Source], list[Any]]:
        """How a worker opens a partition, and the partitions."""
        raise NotImplementedError

    def _tasks(self, columns: Sequence[str], work: Any, combine: Any) -> tuple[Any, list[Any]]:
        opener, partitions = self._partitions(columns)
        job = dask.delayed(_Job(opener, list(columns), work, combine), traverse=False, pure=False)
        run = dask.delayed(_Job.on_partition, pure=False)
        firsts: Sequence[int | None] = self._firsts or [None] * len(partitions)
        return job, [run(job, partition, at, firsts[at]) for at, partition in enumerate(partitions)]

    def _computed(self, *tasks: Any) -> tuple[Any, ...]:
        with _failing_clearly(self.origin):
            return tuple(dask.compute(*tasks, scheduler=self.client))

    def reduce(
        self,
        columns: Sequence[str],
        work: Callable[[Batch], Result],
        combine: Callable[[list[Result]], Result],
    ) -> Result | None:
        job, tasks = self._tasks(columns, work, combine)
        add = dask.delayed(_Job.add, pure=False)
        while len(tasks) > 1:
            tasks = [add(job, *tasks[at : at + _FAN_IN]) for at in range(0, len(tasks), _FAN_IN)]
        try:
            (done,) = self._computed(tasks[0])
        except _NeedsNumbers:
            self._count(columns)
            return self.reduce(columns, work, combine)
        self._firsts, self._notes = list(accumulate(done.rows, initial=0)), done.notes
        return next(iter(done.results), None)

    def _count(self, columns: Sequence[str]) -> None:
        self.reduce(columns, lambda batch: None, lambda _: None)

    def map(self, columns: Sequence[str], work: Callable[[Batch], Result]) -> Iterator[Result]:
        """The work is done where the rows are, a few partitions at a time."""
        if self._firsts is None:
            self._count(columns)
        _, tasks = self._tasks(columns, work, None)
        for at in range(0, len(tasks), _IN_FLIGHT):
            for done in self._computed(*tasks[at : at + _IN_FLIGHT]):
                yield from done.results

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        """The one way that brings rows back."""
        return self.map(columns, lambda batch: batch)

    def notes(self, columns: Sequence[str]) -> list[str]:
        check_alike(("one of the files", [note]) for note in self._notes)
        return condensed(self._notes)


class DaskFrameSource(ClusterSource):
    origin = "the Dask frame"

    def __init__(self, frame: Any, client: Any) -> None:
        super().__init__(client)
        self.frame, self.names = frame, list(map(str, frame.columns))

    def _partitions(self, columns: Sequence[str]) -> tuple[Callable[[Any, int], Source], list[Any]]:
        used = dict.fromkeys(self.names.index(self.header(name)) for name in columns) or [0]
        with _failing_clearly(self.origin):
            return _frame_source, self.frame[[self.frame.columns[at] for at in used]].to_delayed()


class ClusterFilesSource(ClusterSource):
    """Each file is a partition, which a worker opens by its absolute path."""

    def __init__(self, patterns: list[str], options: Any, client: Any) -> None:
        super().__init__(client)
        self.options, self.origin = options, "the files"
        absolute = [os.path.abspath(os.path.expanduser(pattern)) for pattern in patterns]
        survey = dask.delayed(partial(_survey_files, absolute, options), pure=False)
        ((self.paths, self.sizes, self.names),) = self._computed(survey())
        if not self.names:
            raise NoRows(fitting.no_rows(self.origin))

    def _partitions(self, columns: Sequence[str]) -> tuple[Callable[[Any, int], Source], list[Any]]:
        return partial(_file_source, self.options, self.sizes), self.paths
