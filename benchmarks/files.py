"""Waits for files of awkward shapes."""

import timeit
import warnings
from functools import partial

import numpy as np
import polars as pl

import lminfer as lm
from benchmarks.data import simulated, with_factor
from benchmarks.markdown import duration, table, verdict


def seconds(work):
    return min(timeit.repeat(work, number=1, repeat=3))


def many(bench):
    folder = bench.folder / "many"
    folder.mkdir(exist_ok=True)
    for number, part in enumerate(simulated(min(40_000, bench.most_rows), 4).iter_slices(20)):
        part.write_csv(folder / f"{number}.csv", float_precision=6)
    return seconds(lambda: lm.fit("y ~ .", folder / "*.csv")), 1


def double_spaced(bench):
    path, times = bench.folder / "spaced.csv", []
    for end in ("\n\n", "\n"):
        simulated(min(1_000_000, bench.most_rows), 4).write_csv(path, float_precision=6, line_terminator=end)
        times.append(seconds(lambda: lm.fit("y ~ .", path)))
    return times[0], 2 * times[1]


def wide(bench):
    values = np.random.default_rng(0).normal(size=(20, min(30_000, bench.most_rows // 20)))
    pl.DataFrame(values).write_csv(path := bench.folder / "wide.csv", float_precision=6)
    return seconds(lambda: lm.read(path)), 1.5


def mixed_rows(count):
    """Floats, whole numbers and labels."""
    return with_factor(simulated(count, 3), "g", 20).with_columns(
        age=np.random.default_rng(0).integers(18, 90, count)
    )


def with_times(frame):
    elapsed = np.random.default_rng(0).integers(10**8, size=len(frame)).astype("m8[s]")
    return frame.with_columns(t=(np.datetime64("2020-01-01") + elapsed).astype("M8[ms]"))


def beside_polars(write, read, bench):
    write(mixed_rows(min(300_000, bench.most_rows)), path := bench.folder / "mixed")
    with warnings.catch_warnings(action="ignore", category=lm.ReadWarning):
        return seconds(lambda: lm.read(path)), 4 * seconds(lambda: read(path))


def csv(change=lambda frame: frame, **options):
    def write(frame, path):
        change(frame).write_csv(path, float_precision=4, datetime_format="%Y-%m-%d %H:%M:%S", **options)

    shared = {name: value for name, value in options.items() if name in ("separator", "decimal_comma")}
    return partial(beside_polars, write, partial(pl.read_csv, try_parse_dates=True, **shared))


def with_breaks(frame):
    return frame.with_columns(
        remark=pl.when(pl.col("age") == 30).then(pl.lit("two\nlines")).otherwise(pl.lit("one"))
    )


SHAPES = {
    "a CSV of numbers and labels": csv(),
    "the same with times": csv(with_times),
    "the same in quotes": csv(quote_style="non_numeric"),
    "the same with decimal commas": csv(separator=";", decimal_comma=True),
    "the same with line breaks in cells": csv(with_breaks),
    "the same as JSON Lines": partial(beside_polars, pl.DataFrame.write_ndjson, pl.read_ndjson),
}
WORK = {
    "Files: a fit to 2,000 CSVs of 20 rows": many,
    "Files: a double-spaced CSV of 1M rows, within twice a clean one": double_spaced,
    "Files: `lm.read` of 30,000 columns × 20 rows": wide,
    **{f"Files: `lm.read` of {name}, within 4× polars": measure for name, measure in SHAPES.items()},
}


def run(bench, work=WORK):
    yield "The best of three calls in a running process, on simulated rows."
    rows = []
    for name, measure in bench.selected(work).items():
        wait, limit = measure(bench)
        rows.append((name, duration(wait), f"{duration(limit)}, {verdict(wait < limit)}"))
    yield table(("Work", "Time", "Limit"), rows)
