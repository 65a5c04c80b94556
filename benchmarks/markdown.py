"""Figures and tables as Markdown."""

import os
import platform
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

import lminfer as lm
from benchmarks.race import installed


def machine():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    packages = ("numpy", "numba", "polars", "polars-ds", "pyfixest", "statsmodels")
    versions = [f"{name} {version(name) if installed(name) else 'not installed'}" for name in packages]
    if installed("R"):
        ask = ["Rscript", "-e", "cat(format(getRversion()))"]
        versions.append(f"R {subprocess.check_output(ask, text=True)}")
    return (
        f"{named[1] if named else platform.machine()}, {cores} cores, {platform.system()}; "
        f"Python {platform.python_version()}, lminfer {lm.__version__}, {', '.join(versions)}."
    )


def _figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def duration(seconds):
    if seconds is None:
        return ""
    return f"{_figure(seconds)} s" if seconds >= 1 else f"{_figure(seconds * 1000)} ms"


def multiple(top, bottom):
    if top is None or bottom is None:
        return ""
    ratio = top / bottom
    if ratio < 0.01:
        return "under 0.01×"
    return f"{ratio:,.0f}×" if ratio >= 20 else f"{ratio:.{1 if ratio >= 3 else 2}f}×"


def verdict(met):
    return "met" if met else "**missed**"


def table(header, rows):
    if not rows:
        return "Nothing was selected."
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def ranked(outcomes, baseline):
    """The worst first: by the speed-up over the peer, then, with no peer, by the multiple of the baseline."""

    def gap(pair):
        _, it = pair
        return (0, it.peer_time / it.time) if it.peer_time else (1, it.baseline / it.time)

    timed = sorted((pair for pair in outcomes if pair[1].time), key=gap)
    header = ("Work", "Rows", "lminfer", baseline, "Fastest peer", "Its time", "Speed-up", "Answers")
    rows = [
        (it.name, f"{size:,}", duration(it.time), multiple(it.time, it.baseline), it.peer,
         duration(it.peer_time), multiple(it.peer_time, it.time), it.answers)
        for size, it in timed
    ]  # fmt: skip
    return table(header, rows)
