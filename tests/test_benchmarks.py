"""The benchmarks' workloads run, and their answers agree with the peers that are installed."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rational

from benchmarks.__main__ import main
from benchmarks.race import Bench, Entry, Race, right_digits

TINY = ["--most-rows", "600", "--once"]


@pytest.mark.parametrize(
    ("section", "keyword", "row"),
    [
        ("targets", "", "20,000 responses"),
        ("panels", "seldom", "The same, where workers seldom move"),
        ("mixed", "Crossed", "Crossed intercepts"),
        ("resampling", "", "Max-t permutation"),
        ("tenfold", "", "Five absorbed factors"),
        ("extras", "", "Nulls in 5%"),
        ("features", "Two ways", "Two ways, CR1"),
        ("files", "", "Files: a fit"),
        ("contrasts", "", "Contrasts: 3,000"),
        ("many", "5 groups", "`fit_each` by 5 groups"),
        ("many", "EWC", "EWC"),
        ("short_cuts", "", "Fourth moments"),
        ("levels", "periods", "150 independent periods"),
        ("forms", "", "Parquet file"),
        ("methods", "", "plot.coverage"),
        ("commands", "predict", "`predict`"),
        ("resources", "5% missing", "Memory: the same"),
    ],
)
def test_section_runs_and_answers_agree(section, keyword, row):
    if section == "resources" and sys.platform != "linux":
        pytest.skip("memory is measured on Linux only")
    command = [sys.executable, "-m", "benchmarks", section, "-k", keyword, *TINY]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"| {row}" in done.stdout


def test_digits_are_counted_against_the_given_values(tmp_path, capsys):
    x, y = np.random.default_rng(0).normal(size=(2, 30))  # simulated, under the name of NIST's problem
    np.savetxt(tmp_path / "Norris.csv", np.c_[y, x], delimiter=",", header="y,x", comments="")
    estimates, errors = rational.least_squares([np.ones(30), x], y)
    expect = {"estimate": list(estimates * (1 + 1e-5)), "std_error": list(errors)}
    certified = tmp_path / "certified.json"
    options = ["digits", "-k", "Norris", "--nist", str(tmp_path), "--certified", str(certified), *TINY]
    assert main(options) == 0
    assert "Skipped" in capsys.readouterr().out
    certified.write_text(json.dumps({"cases": [{"file": "Norris.csv", "expect": expect}]}))
    assert main(options) == 0
    assert set(capsys.readouterr().out.split("| Norris")[1].split()) == {"|", "5.0"}


def test_wrong_answers_and_failures_are_faults(tmp_path):
    def giving(name, value):
        return Entry(name, lambda: [[value]], list)

    bench = Bench(tmp_path, "", 100, True, tmp_path, tmp_path, [])
    assert bench.race("a", Race(giving("lminfer", 1), [giving("numpy", 1 + 1e-9)])).answers == "agree"
    assert bench.race("b", Race(giving("lminfer", 1), [giving("no_such_peer", 2)])).peer_time is None
    assert not bench.faults
    bench.race("c", Race(giving("lminfer", 1), [giving("numpy", 1.0001)]))
    bench.race("d", Race(giving("lminfer", np.nan), [giving("numpy", 1)]))
    bench.race("e", Race(giving("lminfer", 1 + 1e-9), truth=[[1]]))
    bench.race("f", Race(Entry("lminfer", lambda: 1 / 0)))
    assert [fault[0] for fault in bench.faults] == list("cdef")


def test_a_dropped_coefficient_has_no_right_digits():
    assert right_digits([[1, np.nan]], [[1, 2]]) == 0
