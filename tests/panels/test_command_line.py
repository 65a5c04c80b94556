"""Absorbed effects on the command line and on a cluster."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from panels.test_equals_dummies import assert_same

import lminfer as lm

WAGES = str(Path(__file__).parents[2] / "examples/wages.csv")


def run(*words):
    return subprocess.run([sys.executable, "-m", "lminfer", *words], capture_output=True, check=True).stdout


def test_typed_levels_and_slopes_predict_from_a_saved_model(tmp_path):
    formula, path = "log(wage) ~ union | worker[hours] + year + firm", str(tmp_path / "wages.lm")
    run("fit", WAGES, formula, "--save", path, "--effects")
    at = "union=1,worker=3,hours=40,year=2021,firm=B"
    (row,) = json.loads(run("predict", path, "--at", at, "--format", "json"))
    expected = lm.fit(formula, WAGES).predict(
        {"union": 1, "worker": 3, "hours": 40, "year": 2021, "firm": "B"}
    )
    assert_allclose(row["estimate"], expected["estimate"][0])


def test_one_factor_runs_on_a_cluster(panel, tmp_path):
    distributed = pytest.importorskip("distributed")
    for at, part in enumerate(panel.iter_slices(50)):
        part.write_parquet(tmp_path / f"{at}.parquet")
    files, local = (
        str(tmp_path / "*.parquet"),
        {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None},
    )
    with distributed.Client(processes=False, n_workers=2, threads_per_worker=1, **local) as client:
        for options in {}, {"cluster": "id"}, {"cluster": "t"}:
            model = lm.fit("y ~ x + g | id", files, client=client, **options)
            assert_same(model, lm.fit("y ~ x + g | id", panel, **options))
        with pytest.raises(lm.Error, match="one process"):
            lm.fit("y ~ x | id + t", files, client=client)
