"""What a feature costs beside the same work without it, and the waits for many clusters and periods."""

from functools import partial

import numpy as np
import polars as pl

import lminfer as lm
from benchmarks import files
from benchmarks.data import formula, names, simulated, with_missing
from benchmarks.markdown import duration, multiple, table, verdict
from benchmarks.race import CAREFUL, Entry, Race

PLAIN = formula(names(7))


def _fit(text, frame, **options):
    return lambda: lm.fit(text, frame, **options).coefficients()


def nulls(frame):
    return _fit(PLAIN, with_missing(frame)), _fit(PLAIN, frame)


def chosen_rows(frame):
    return _fit(PLAIN, frame, where="x1 > 0"), lambda: _fit(PLAIN, frame.filter(pl.col("x1") > 0))()


def spline(frame):
    return _fit("y ~ spline(x1, 5)", frame), _fit(formula(names(5)), frame)


def slopes(text, frame):
    frame = frame.with_columns((pl.col("x1") / 4).exp())
    return partial(lm.fit(text, frame).slopes, "x1"), _fit(text, frame)


# The two calls, what the second is, and the most that the first should take as a multiple of it.
COSTS = {
    "Nulls in 5% of the rows": (nulls, "No nulls", 2),
    "`where=` that keeps half": (chosen_rows, "Filtering in polars, then the fit", 1),
    "`spline(x, 5)`": (spline, "Five plain columns", 3),
    "`slopes` through `log`": (partial(slopes, "y ~ log(x1) + x2 + x3"), "Its fit", 1),
    "`slopes` through a spline": (partial(slopes, "y ~ spline(x1, 5)"), "Its fit", 1),
}


def text_clusters(bench):
    frame = simulated(min(5_000_000, bench.most_rows), 4)
    codes = np.random.default_rng(1).permutation(len(frame)) % (len(frame) * 2 // 5)
    return _fit("y ~ .", frame.with_columns(g="id" + pl.Series(codes).cast(pl.String)), cluster="g")


def periods(bench):
    return _fit("y ~ .", simulated(min(1_000_000, bench.most_rows), 4).with_row_index("t"), time="t")


WAITS = {
    "Default clustered errors, 5M × 4 with 2M text labels": text_clusters,
    "EWC, 4 predictors and 1M periods": periods,
}


def run(bench):
    frame, rows = simulated(min(5_000_000, bench.most_rows), 7), []
    yield f"On a polars frame of {len(frame):,} simulated rows, in turn with the baseline."
    for name, (build, baseline, most) in bench.selected(COSTS).items():
        ours, other = build(frame)
        it = bench.race(name, Race(Entry("lminfer", ours), baseline=Entry(baseline, other)), CAREFUL)
        goal = f"{most}×, {verdict(it.time <= most * it.baseline)}" if it.time else it.answers
        rows.append(
            (name, duration(it.time), baseline, duration(it.baseline), multiple(it.time, it.baseline), goal)
        )
    yield table(("Work", "Time", "Baseline", "Its time", "Cost", "Limit"), rows)

    yield "The best of three calls."
    waits = bench.selected(WAITS).items()
    yield table(("Work", "Time"), [(name, duration(files.seconds(build(bench)))) for name, build in waits])
