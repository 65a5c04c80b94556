"""Start-up time and memory, each measured in a new process."""

import os
import re
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

import lminfer as lm
from benchmarks import entries
from benchmarks.data import formula, names, simulated, with_factor
from benchmarks.markdown import duration, table, verdict
from benchmarks.race import BRISK, CAREFUL, Entry, Race, SelfTimed

FORMULA = formula(names(10))


def _csv(bench, rows):
    path = bench.folder / f"{rows}.csv"
    if not path.exists():
        simulated(min(rows, bench.most_rows), 10).write_csv(path, float_precision=6)
    return path


def _grouped_csv(bench, rows):
    path, rows = bench.folder / f"grouped{rows}.csv", min(rows, bench.most_rows)
    if not path.exists():
        groups = np.random.default_rng(3).integers(rows // 100, size=rows)
        with_factor(simulated(rows, 10), "f", 9).with_columns(g=groups).write_csv(path, float_precision=6)
    return path


def _first_run(rows, bench, terms="", options=()):
    """On a copy of the package with no bytecode or kernels. Its dependencies keep their bytecode."""
    path, site = (_grouped_csv if terms or options else _csv)(bench, rows), bench.folder / "site"

    def run():
        shutil.rmtree(site, ignore_errors=True)
        shutil.copytree(
            Path(lm.__file__).parent, site / "lminfer", ignore=shutil.ignore_patterns("__pycache__")
        )
        environment = {**os.environ, "PYTHONPATH": str(site), "NUMBA_CACHE_DIR": str(site / "kernels")}
        start = time.perf_counter()
        entries.output([entries.LMINFER, "fit", path, FORMULA + terms, *options], env=environment)
        return SelfTimed(time.perf_counter() - start, None)

    return Entry("lminfer", run)


_FEATURES = {
    "a text factor": {"terms": " + f"},
    "clusters": {"options": ("--cluster", "g")},
    "an absorbed factor": {"terms": " | g"},
    "a random intercept": {"terms": " + (1 | g)"},
}
# The call, and the seconds that it should stay under.
START_UP = {
    "Start-up: Python alone": (lambda _: entries.python("Python", "pass"), None),
    "Start-up: `import lminfer`": (lambda _: entries.python("lminfer", "import lminfer"), 0.15),
    "Start-up: `lminfer --help`": (lambda _: entries.command("--help"), 0.3),
    "Start-up: first run, CSV of 200 rows": (partial(_first_run, 200), 5),
    "Start-up: first run, CSV of 1M rows": (partial(_first_run, 1_000_000), 2),
} | {
    f"Start-up: first run, {size} rows and {feature}": (partial(_first_run, rows, **given), 2)
    for size, rows in (("100,000", 100_000), ("1M", 1_000_000))
    for feature, given in _FEATURES.items()
}

# The small fit loads the code, and the kernels too, as numba is there. The pause lets polars
# return what it freed, which the fit could use unseen.
_CHILD = """
import os, time, numba, numpy as np, polars as pl
import lminfer as lm
from benchmarks.data import simulated, with_factor, with_missing
data = {data}
if not isinstance(data, str):
    (lambda data: {fit}.coefficients())(data[:: 1 + len(data) // 300_000])
    time.sleep({pause})
print(os.path.getsize(data) if isinstance(data, str) else data.estimated_size(), flush=True)
input()
{fit}.coefficients()
"""


def _private_bytes(process):
    found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def _watch(data, fit, bench):
    """The data's size, and the private memory of a process before its fit and at its peak."""
    code = _CHILD.format(data=data, fit=fit, pause=0 if bench.once else 2)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[1], **pipes) as child:
        size = int(child.stdout.readline())
        before = peak = _private_bytes(child)
        print(file=child.stdin, flush=True)
        while child.poll() is None:
            peak = max(peak, _private_bytes(child))
            time.sleep(0.0005)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, child.args)
    return size, before, peak


def _megabytes(count):
    return f"{count / 1e6:,.1f} MB"


def _fit(terms="", options="", function="fit"):
    return f"lm.{function}({FORMULA + terms!r}, data, {options})"


def _frame_memory(data, fit, bench):
    size, before, peak = _watch(data.format(f"simulated({min(5_000_000, bench.most_rows)}, 10)"), fit, bench)
    extra = peak - before
    return (
        _megabytes(size),
        f"{_megabytes(extra)} more ({extra / size:.1%})",
        f"10%, {verdict(extra < size / 10)}",
    )


def _cluster_memory(bench):
    rows = min(10_000_000, bench.most_rows * 2)
    data = f"simulated({rows}, 4).with_columns(g=np.random.default_rng(0).integers({rows // 5}, size={rows}))"
    size, before, peak = _watch(data, "lm.fit('y ~ .', data, cluster='g')", bench)
    return _megabytes(size), f"{_megabytes(peak - before)} more", f"1 GB, {verdict(peak - before < 1e9)}"


def _file_memory(make, rows, fit, bench):
    size, _, peak = _watch(repr(str(make(bench, rows))), fit, bench)
    return _megabytes(size), f"{_megabytes(peak)} in all", f"500 MB, {verdict(peak < 500e6)}"


_GROUPED = "{}.with_columns(g=pl.int_range(pl.len()) % 1000)"
_FRAMES = {
    "frame of 5M × 11": ("{}", _fit()),
    "the same, 5% missing": ("with_missing({})", _fit()),
    "with two text factors": ("with_factor(with_factor({}, 'a', 4), 'b', 3)", _fit(" + a + b")),
    "with `where=`": ("{}", _fit(options="where='x1 > 0'")),
    "with a spline": ("{}", _fit(" - x1 + spline(x1, 5)")),
    "with `robust`": ("{}", _fit(options="cov='robust'")),
    "with 1,000 clusters": (_GROUPED, _fit(options="cluster='g'")),
    "with 1,000 absorbed levels": (_GROUPED, _fit(" | g")),
    "with two absorbed factors": (_GROUPED + ".with_columns(t=pl.int_range(pl.len()) % 7)", _fit(" | g + t")),
    "with 1,000 random intercepts": (_GROUPED, _fit(" + (1 | g)")),
}
_FILES = {
    "": (_csv, _fit()),
    ", an absorbed level for 100 rows": (_grouped_csv, _fit(" | g")),
    ", a random intercept for 100 rows": (_grouped_csv, _fit(" + (1 | g)")),
    ", `fit_each` by 9 groups": (_grouped_csv, _fit(options="by='f'", function="fit_each")),
}
MEMORY = {
    **{f"Memory: {name}": partial(_frame_memory, *given) for name, given in _FRAMES.items()},
    "Memory: default errors, 10M × 4 in 2M clusters": _cluster_memory,
    **{
        f"Memory: CSV of {rows}M × 11{name}": partial(_file_memory, make, rows * 1_000_000, fit)
        for name, (make, fit) in _FILES.items()
        for rows in (1, 5)
    },
}


def run(bench):
    yield "Times are those of a whole process. A first run has no bytecode or compiled kernels of lminfer's."
    rows = []
    for name, (build, limit) in bench.selected(START_UP).items():
        seconds = bench.race(name, Race(build(bench)), BRISK if "first run" in name else CAREFUL).time
        goal = f"{duration(limit)}, {verdict(seconds < limit)}" if limit and seconds else ""
        rows.append((name, duration(seconds), goal))
    yield table(("Work", "Time", "Limit"), rows)

    if sys.platform != "linux":
        yield "Memory is measured on Linux only."
        return
    yield "The peak of private memory during a fit, sampled about every millisecond."
    rows = [(name, *measure(bench)) for name, measure in bench.selected(MEMORY).items()]
    yield table(("Work", "Data", "Peak", "Limit"), rows)
