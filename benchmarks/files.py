"""Waits for files of awkward shapes."""

import timeit

import numpy as np
import polars as pl

import lminfer as lm
from benchmarks.data import simulated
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


WORK = {
    "Files: a fit to 2,000 CSVs of 20 rows": many,
    "Files: a double-spaced CSV of 1M rows, within twice a clean one": double_spaced,
    "Files: `lm.read` of 30,000 columns × 20 rows": wide,
}


def run(bench, work=WORK):
    yield "The best of three calls in a running process, on simulated rows."
    rows = []
    for name, measure in bench.selected(work).items():
        wait, limit = measure(bench)
        rows.append((name, duration(wait), f"{duration(limit)}, {verdict(wait < limit)}"))
    yield table(("Work", "Time", "Limit"), rows)
