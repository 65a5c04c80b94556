"""Absorbed fixed effects, beside fereg, fixest and pyfixest."""

import subprocess
from functools import partial

import numpy as np
import polars as pl

import lminfer as lm
from benchmarks import entries
from benchmarks.markdown import duration, multiple, table, verdict
from benchmarks.race import CAREFUL, Effort, Entry, Race, SelfTimed, installed

_TARGET, _YEARS = 2, 10
_SLOW = Effort(2, 0, 0)
_FIXEST = """
given <- commandArgs(TRUE)
library(fixest)
setFixest_nthreads(0)
file <- file(given[1], "rb")
names <- strsplit(given[2], ",")[[1]]
data <- as.data.frame(sapply(names, function(name) readBin(file, "double", as.integer(given[3]))))
for (name in c("worker", "firm", "year")) data[[name]] <- as.integer(data[[name]])
seconds <- system.time(table <- coeftable(feols(as.formula(given[4]), data, ~worker)))[["elapsed"]]
cat(sprintf("%.17g", c(max(seconds, 0.001), table[, 1:2])))
"""


def panel(rows, *, seldom=False, shuffled=False):
    """Workers over ten years, with a firm for every 23 of them."""
    rng, workers = np.random.default_rng(0), rows // _YEARS
    firms = max(workers // 23, 2)
    worker, year = np.divmod(np.arange(workers * _YEARS), _YEARS)
    if seldom:  # one year in twenty brings a move, to one of the six nearest firms
        steps = (rng.random((workers, _YEARS)) < 0.05) * rng.choice([-3, -2, -1, 1, 2, 3], (workers, _YEARS))
        firm = np.clip(rng.integers(firms, size=(workers, 1)) + steps.cumsum(axis=1), 0, firms - 1).ravel()
    else:
        firm = rng.integers(firms, size=len(year))
    effects = rng.normal(size=workers)[worker] + rng.normal(size=firms)[firm] + rng.normal(size=_YEARS)[year]
    columns = {f"x{j}": rng.normal(size=len(year)) + effects / j for j in range(1, 5)}
    y = sum(columns.values()) + effects + rng.normal(size=len(year))
    frame = pl.DataFrame({"y": y, **columns, "worker": worker, "firm": firm, "year": year})
    return frame.sample(fraction=1, shuffle=True, seed=0) if shuffled else frame


def _feols(package, formula, pandas_frame):
    def run():
        return __import__(package).feols(formula, pandas_frame, vcov={"CRV1": "worker"}).tidy()

    return Entry(package, run, entries.columns("Estimate", "Std. Error"))


def _fixest(formula, frame, folder):
    """R times its own fit, without its start or its reading."""
    script, path = folder / "feols.R", folder / "frame.bin"
    script.write_text(_FIXEST)
    frame.to_numpy().T.astype(float).tofile(path)

    def run():
        command = ["Rscript", script, path, ",".join(frame.columns), str(frame.height), formula]
        seconds, *numbers = map(float, entries.output(command).split())
        return SelfTimed(seconds, np.reshape(numbers, (2, -1)))

    return Entry("R fixest", run, list)


def _has_fixest():
    probe = ["Rscript", "-e", "quit(status = !nzchar(system.file(package = 'fixest')))"]
    return installed("R") and not subprocess.run(probe, capture_output=True).returncode


def _ours(formula, frame):
    def run():
        return lm.fit(formula, frame, cov="CR1", cluster="worker").coefficients()

    return Entry("lminfer", run, entries.columns("estimate", "std_error"))


_POORLY_CONNECTED = "The same, where workers seldom move, and only to nearby firms"
WORK = {
    "5M × 4, 500,000 workers absorbed": ("worker", panel, 5_000_000),
    "The same with 10 years": ("worker + year", panel, 5_000_000),
    "1M × 4; 100,000 workers, 4,300 firms at random, 10 years": ("worker + firm + year", panel, 1_000_000),
    _POORLY_CONNECTED: ("worker + firm + year", partial(panel, seldom=True), 1_000_000),
    "5M × 4, workers and years, rows shuffled": ("worker + year", partial(panel, shuffled=True), 5_000_000),
}


def run(bench):
    yield (
        "From the formula and a frame of simulated rows to coefficients with CR1 errors by worker. Answers "
        "agree when they match to 3 digits. pyfixest is not run where workers seldom move."
    )
    rows = []
    for name, (absorbed, build, size) in bench.selected(WORK).items():
        formula, frame = f"y ~ x1 + x2 + x3 + x4 | {absorbed}", build(min(size, bench.most_rows))
        pandas_frame = frame.to_pandas()
        peers = [(_feols("fereg", formula, pandas_frame), CAREFUL)]
        if _has_fixest():
            peers.append((_fixest(formula, frame, bench.folder), _SLOW))
        if name != _POORLY_CONNECTED:
            peers.append((_feols("pyfixest", formula, pandas_frame), _SLOW))
        first, *others = (
            bench.race(name, Race(_ours(formula, frame), [peer], tolerance=1e-3), effort)
            for peer, effort in peers
        )
        goal = f"{_TARGET}×, {verdict(first.peer_time >= _TARGET * first.time)}" if first.peer_time else ""
        beside = "; ".join(f"{it.peer} {duration(it.peer_time)}" for it in others if it.peer_time)
        times = duration(first.time), duration(first.peer_time), multiple(first.peer_time, first.time)
        rows.append((name, *times, goal, beside, first.answers))
    yield table(("Work", "lminfer", "fereg", "Speed-up", "Target", "Other peers", "Answers"), rows)
