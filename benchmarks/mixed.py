"""Random effects, beside mixedlm and lmerTest."""

import subprocess

import numpy as np
import polars as pl

import lminfer as lm
from benchmarks import entries
from benchmarks.markdown import duration, multiple, table, verdict
from benchmarks.race import CAREFUL, Entry, Race, SelfTimed, installed

_TARGET = 3
_LMERTEST = """
given <- commandArgs(TRUE)
suppressMessages(library(lmerTest))
data <- read.csv(given[1])
seconds <- system.time(table <- coef(summary(lmer(as.formula(given[2]), data))))[["elapsed"]]
cat(sprintf("%.17g", c(max(seconds, 0.001), table[, 1:2])))
"""


def slopes(rows):
    rng, subjects = np.random.default_rng(0), rows // 20
    subject, x = rng.integers(subjects, size=rows), rng.normal(size=rows)
    level, slope = rng.multivariate_normal([0, 0], [[4, 0.3], [0.3, 0.25]], subjects)[subject].T
    y = 1 + level + (0.5 + slope) * x + rng.normal(size=rows)
    return "y ~ x + (1 + x | subject)", pl.DataFrame({"y": y, "x": x, "subject": subject})


def crossed(rows):
    rng, subjects, items = np.random.default_rng(0), rows // 20, min(300, rows // 40)
    subject, item, x = (
        rng.integers(subjects, size=rows),
        rng.integers(items, size=rows),
        rng.normal(size=rows),
    )
    y = 1 + 0.5 * x + rng.normal(0, 2, subjects)[subject] + rng.normal(0, 0.7, items)[item]
    frame = pl.DataFrame({"y": y + rng.normal(size=rows), "x": x, "subject": subject, "item": item})
    return "y ~ x + (1 | subject) + (1 | item)", frame


def _mixedlm(formula, frame):
    def run():
        import mixedlm

        fit = mixedlm.lmer(formula, pandas_frame)
        return mixedlm.pvalues_with_ddf(fit).values()

    pandas_frame = frame.to_pandas()
    return Entry("mixedlm", run, lambda rows: np.transpose([(b, b / t) for b, t, _ in rows]))


def _lmertest(formula, frame, folder):
    """R times its own fit, without its start or its reading."""
    script, path = folder / "lmer.R", folder / "frame.csv"
    script.write_text(_LMERTEST)
    frame.write_csv(path)

    def run():
        seconds, *numbers = map(float, entries.output(["Rscript", script, path, formula]).split())
        return SelfTimed(seconds, np.reshape(numbers, (2, -1)))

    return Entry("R lmerTest", run, list)


def _has_lmertest():
    probe = ["Rscript", "-e", "quit(status = !nzchar(system.file(package = 'lmerTest')))"]
    return installed("R") and not subprocess.run(probe, capture_output=True).returncode


def _ours(formula, frame):
    return Entry(
        "lminfer", lambda: lm.fit(formula, frame).coefficients(), entries.columns("estimate", "std_error")
    )


WORK = {
    "Random slopes: 200,000 rows, 10,000 subjects": (slopes, 200_000),
    "Crossed intercepts: 100,000 rows, 5,000 subjects, 300 items": (crossed, 100_000),
}


def run(bench):
    yield (
        "From the formula and a frame of simulated rows to coefficients with Satterthwaite's degrees of "
        "freedom. The peers stop their searches early, so answers agree when they match to 3 digits."
    )
    rows = []
    for name, (build, size) in bench.selected(WORK).items():
        formula, frame = build(min(size, bench.most_rows))
        peers = [
            _mixedlm(formula, frame),
            *([_lmertest(formula, frame, bench.folder)] if _has_lmertest() else []),
        ]
        for peer in peers:
            it = bench.race(name, Race(_ours(formula, frame), [peer], tolerance=1e-3), CAREFUL)
            goal = f"{_TARGET}×, {verdict(it.peer_time >= _TARGET * it.time)}" if it.peer_time else ""
            speed_up = multiple(it.peer_time, it.time)
            rows.append(
                (name, duration(it.time), it.peer, duration(it.peer_time), speed_up, goal, it.answers)
            )
    yield table(("Work", "lminfer", "Peer", "Its time", "Speed-up", "Target", "Answers"), rows)
