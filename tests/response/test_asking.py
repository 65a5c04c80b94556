"""Other ways to ask about the response give the answers of the plain ones."""

import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import lminfer as lm

RNG = np.random.default_rng(3)
X = RNG.normal(size=(30, 2))
Y = X @ [1, 2] + RNG.normal(size=30)
DATA = {"x1": X[:, 0], "x2": X[:, 1], "y": Y}
NEW = {"x1": [0.5, 1.0], "x2": [2.0, -1.0]}


@pytest.mark.parametrize(
    ("cov", "interval"), [("classical", "prediction"), ("classical", "tolerance"), ("HC3", "prediction")]
)
@pytest.mark.parametrize("adjust", [None, "bonferroni"])
def test_a_null_is_about_the_mean_whatever_the_interval(cov, interval, adjust):
    model = lm.fit("y ~ x1 + x2", DATA, cov=cov)
    both = model.predict(NEW, null=3, interval=interval, adjust=adjust)
    assert_allclose(both["p_value"], model.predict(NEW, null=3, adjust=adjust)["p_value"])
    assert_allclose(both["upper"], model.predict(NEW, interval=interval, adjust=adjust)["upper"])
    assert "about the mean response" in " ".join(both.notes)
    assert both.explain().count("Decision") == 2
    assert model.predict({"x1": [], "x2": []}, null=3, interval=interval).columns == both.columns


@pytest.mark.parametrize("cases", [1, 4])
def test_mean_of_asks_for_a_prediction_interval(cases):
    model = lm.fit("y ~ x1 + x2", DATA)
    variance = model.predict(NEW)["std_error"] ** 2 + model.sigma**2 / cases
    assert_allclose(model.predict(NEW, mean_of=cases)["std_error"], np.sqrt(variance))


def test_new_rows_may_be_bare_values():
    model, line = lm.fit_arrays(X, Y), lm.fit("y ~ x1 + I(x1^2)", DATA)
    wanted = model.predict(NEW)["upper"]
    for new in (np.array([[0.5, 2], [1, -1]]), [[0.5, 2], [1, -1]]):
        assert_allclose(model.predict(new)["upper"], wanted)
    for new in ([0.5, 2], pd.Series({"x2": 2, "other": "a", "x1": 0.5})):
        assert_allclose(model.predict(new)["upper"], wanted[:1])
    for new in ([0.5, 1], pd.Series([0.5, 1]), np.array([[0.5], [1]])):
        assert_allclose(line.band(new)["upper"], line.band(NEW)["upper"])
    assert_allclose(line.predict([None, 1])["upper"], [np.nan, line.predict(NEW)["upper"][1]])
    assert_allclose(line.predict(0.5)["upper"], line.predict(NEW)["upper"][:1])


@pytest.mark.parametrize(
    ("formula", "new", "words"),
    [
        ("y ~ x1 + x2", np.ones((4, 3)), "a column each"),
        ("y ~ x1 + x2", [[1, 2], [3]], "differ in length"),
        ("y ~ x2:x1 + x1", [[1, 2]], "need names"),
        ("y ~ x1 + x2", pd.Series({"x2": 1, "typo": 2}), "x1"),
    ],
)
def test_bare_values_that_are_unclear(formula, new, words):
    with pytest.raises(lm.Error, match=words):
        lm.fit(formula, DATA).predict(new)


def test_retention_shows_which_row_is_which():
    table = pickle.loads(pickle.dumps(lm.fit_arrays(X, Y).retention(new=NEW, null=3)))
    assert str(table).splitlines()[1].split()[:3] == ["x1", "x2", "estimate"]


@pytest.mark.parametrize("level", [np.array(0.9), Decimal("0.9"), Fraction(9, 10)])
def test_an_option_may_be_any_kind_of_number(level):
    model = lm.fit_arrays(X, Y)
    assert_allclose(model.predict(NEW, level=level)["upper"], model.predict(NEW, level=0.9)["upper"])
    assert model.test("x1", sigma=level).explain() == model.test("x1", sigma=0.9).explain()


@pytest.mark.parametrize("level", [Fraction(181, 2), 10**400, 1j, True, "0.9", Decimal("sNaN")])
def test_what_is_no_level(level):
    with pytest.raises(lm.Error, match="between 0 and 1"):
        lm.fit_arrays(X, Y).predict(NEW, level=level)


def test_calibration_far_from_the_line_follows_the_slopes_interval():
    line = lm.fit("y ~ x2", DATA)
    table, slope = line.calibrate(1e200), line.coefficients().rows()[1]
    assert_allclose([table["lower"][0], table["upper"][0]], [1e200 / slope["upper"], 1e200 / slope["lower"]])
