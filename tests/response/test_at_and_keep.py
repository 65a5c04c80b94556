"""Crossed values, kept columns and one-sided limits, on simulated data."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import lminfer as lm


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(3)
    x = random.normal(size=30)
    y = np.where(np.arange(30) == 4, np.nan, x + random.normal(size=30))
    return {"id": [f"{at:03}" for at in range(30)], "x": x, "g": ["a", "b"] * 15, "y": y}


def test_at_crosses_values_and_shows_them(rows):
    model, at = lm.fit("y ~ x + g", rows), {"x": [1, 2], "g": ["a", "b"]}
    new = {"x": [1, 1, 2, 2], "g": ["a", "b", "a", "b"]}
    for ask in (model.predict, model.band):
        found = ask(at=at)
        assert {name: found[name].tolist() for name in new} == new
        assert_allclose(found["upper"], ask(new)["upper"])
    assert model.predict(at=[{"x": 1, "g": "a"}, {"g": "b", "x": 2}])["x"].tolist() == [1, 2]
    for bad, cause in [({"x": 1}, "needs a value"), (at | {"z": 1}, "no predictor"), ([1], "must map")]:
        with pytest.raises(lm.Error, match=cause):
            model.predict(at=bad)


def test_kept_columns_stay_with_their_rows(rows, tmp_path):
    (path := tmp_path / "rows.csv").write_text(lm.Table(rows).to_csv())
    for data in (rows, path):
        model, each = lm.fit("y ~ x", data), lm.fit_each("y ~ x", data, by="g")
        for ask in (model.predict, model.band, model.influence, each.predict, each.influence):
            found = ask(keep="id")
            assert len(found) == 29 and found["id"].tolist() == [rows["id"][at] for at in found["row"]]
    assert (
        model.predict(rows, keep=["id"], weights=np.ones(30), interval="prediction")["id"].tolist()
        == rows["id"]
    )
    with pytest.raises(lm.Error, match="name"):
        model.predict(keep="name")


@pytest.mark.parametrize("interval", ["confidence", "prediction"])
def test_one_limit_is_that_of_a_narrower_interval(rows, interval):
    model, new = lm.fit("y ~ x", rows), {"x": [0.0, 2.0]}
    both = model.predict(new, interval=interval, level=0.9)
    for side, end, other in [("less", "upper", "lower"), ("greater", "lower", "upper")]:
        found = model.predict(new, interval=interval, alternative=side)
        assert_allclose(found[end], both[end])
        assert np.isinf(found[other]).all() and "∞" in str(found.explain())


def test_one_tolerance_limit_keeps_its_level(rows):
    found = lm.fit("y ~ 1", rows).predict(interval="tolerance", content=0.9, alternative="less")
    random = np.random.default_rng(0).normal(size=(40_000, 29))
    limits = random.mean(axis=1) + found["factor"][0] * random.std(axis=1, ddof=1)
    assert np.mean(limits > stats.norm.ppf(0.9)) == pytest.approx(0.95, abs=0.004)


def test_retention_takes_at(rows):
    model = lm.fit("y ~ x", rows)
    found = model.retention(at={"x": [0, 1]}, null=1)
    assert found["x"].tolist() == [0, 1]
    assert_allclose(found["upper"], model.retention(new={"x": [0, 1]}, null=1)["upper"])


def test_a_table_with_kept_columns_can_be_pickled():
    table = lm.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [2.1, 3.9, 6.2, 7.8]}).predict(at={"x": [2, 3]})
    assert pickle.loads(pickle.dumps(table)).explain() == table.explain()
