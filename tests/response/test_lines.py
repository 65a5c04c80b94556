"""Calibration and the band over a range, on simulated data."""

import datetime
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lminfer as lm

_rng = np.random.default_rng(4)
X = np.linspace(1, 9, 15)
DATA = {
    "x": X,
    "y": 20 - X + _rng.normal(size=15) / 2,
    "z": _rng.normal(size=15),
    "w": _rng.uniform(1, 3, 15),
}
FLAT = {"x": [1, 2, 3, 4, 5], "y": [1, 3, 1, 4, 3]}


def distance_to_a_limit(model, x, y, **options):
    table = model.predict({"x": x}, interval="prediction", **options)
    return np.minimum(np.abs(table["lower"] - y), np.abs(table["upper"] - y))


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ scale(x)", "y ~ log(x)", "y ~ sqrt(x)", "y ~ 0 + x"])
@pytest.mark.parametrize("fitting", [{}, {"weights": "w"}, {"cov": "HC3"}])
def test_calibration_inverts_the_prediction_interval(formula, fitting):
    model, y = lm.fit(formula, DATA, **fitting), np.array([13.0, 15, 17])
    options = {"level": 0.9, "mean_of": 2, "weights": [1, 2, 3]}
    table = model.calibrate(y, **options)
    assert_allclose(model.predict({"x": table["estimate"]})["estimate"], y)
    assert ((table["lower"] < table["estimate"]) & (table["estimate"] < table["upper"])).all()
    for end in ("lower", "upper"):
        assert_allclose(distance_to_a_limit(model, table[end], y, **options), 0, atol=1e-9)
    assert "Condition" in pickle.loads(pickle.dumps(table)).explain()


def test_an_unclear_slope_gives_the_whole_line_or_two_rays():
    model = lm.fit("y ~ x", FLAT)
    table = model.calibrate([2, 30])
    assert_allclose([table["lower"], table["upper"]], [[-np.inf] * 2, [np.inf] * 2])
    assert np.isnan(table["gap_lower"][0])
    gap = [table["gap_lower"][1], table["gap_upper"][1]]
    assert_allclose(distance_to_a_limit(model, gap, 30), 0, atol=1e-9)
    assert model.predict({"x": np.mean(gap)}, interval="prediction")["upper"][0] < 30
    assert "unbounded" in " ".join(table.notes)
    assert "Except" in table.explain()


@pytest.mark.parametrize(("origin", "unit"), [(1.7e9, 1), (0, 1e200), (0, 1e-200)])
def test_origin_and_units_change_nothing(origin, unit):
    plain, moved = lm.fit("y ~ x", DATA), lm.fit("y ~ x", {"x": X * unit + origin, "y": DATA["y"] * unit})
    table = moved.calibrate(15 * unit)
    assert_allclose((table["upper"] - origin) / unit, plain.calibrate(15)["upper"], rtol=1e-6)
    assert "Interval" in table.explain()
    band = moved.band({"x": 4 * unit + origin}, over=(3 * unit + origin, 5 * unit + origin))
    assert_allclose(band["upper"] / unit, plain.band({"x": 4}, over=(3, 5))["upper"], rtol=1e-6)


def test_calibration_says_which_scale_it_is_on():
    table = lm.fit("log(y) ~ I(x + z)", DATA).calibrate(2.7)
    by_hand = lm.fit("y ~ x", {"x": X + DATA["z"], "y": np.log(DATA["y"])}).calibrate(2.7)
    assert_allclose(table["upper"], by_hand["upper"])
    assert "values of x + z" in " ".join(table.notes)
    assert "scale of log(y)" in " ".join(table.notes)


def test_calibration_at_the_edges():
    model = lm.fit("y ~ x", DATA)
    assert len(model.calibrate([])) == 0
    table = model.calibrate([None, 50])
    assert np.isnan(table["upper"][0])
    assert "missing at row 0" in " ".join(table.notes)
    assert "Extrapolation: at row 1" in " ".join(table.notes)
    exact = lm.fit("y ~ x", {"x": [1, 2, 3], "y": [2, 4, 6]}).calibrate([4, 5])
    assert_allclose([exact["lower"], exact["upper"]], [[2, 2.5]] * 2)
    saturated = lm.fit("y ~ x", {"x": [1, 2], "y": [2, 4]}).calibrate(3)
    assert_allclose([saturated["estimate"], saturated["upper"]], [[1.5], [np.nan]])
    unreachable = lm.fit("y ~ sqrt(x)", DATA).calibrate(100)
    assert np.isnan([unreachable["estimate"], unreachable["lower"], unreachable["upper"]]).all()
    level = lm.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 2, 2, 1]}).calibrate(1.5)
    assert (level["lower"], level["upper"]) == (-np.inf, np.inf)
    for each in (table, exact, saturated, unreachable, level):
        assert "observed y" in each.explain()


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ log(x)", "y ~ x + offset(z)"])
@pytest.mark.parametrize("cov", ["classical", "HC3"])
def test_a_band_over_a_range_lies_between_the_pointwise_and_the_whole(formula, cov):
    model, new = lm.fit(formula, DATA, cov=cov), {"x": [5.0], "z": 0}
    ranges = [(5 - 1e-7, 5 + 1e-7), (4, 6), (1, 9)]
    tiny, *wider = (model.band(new, over=over)["upper"][0] for over in ranges)
    assert tiny == pytest.approx(model.predict(new)["upper"][0])
    assert (np.diff([tiny, *wider, model.band(new)["upper"][0]]) > 0).all()


def test_dates_serve_as_the_range():
    days = [datetime.date(1970, 1, 1) + datetime.timedelta(day) for day in range(15)]
    dated, counted = (lm.fit("y ~ x", DATA | {"x": x}) for x in (days, np.arange(15)))
    band = dated.band({"x": [days[4]]}, over=(days[2], days[7]))
    assert_allclose(band["upper"], counted.band({"x": 4}, over=(2, 7))["upper"])
    assert_allclose(dated.calibrate(15)["upper"], counted.calibrate(15)["upper"])


@pytest.mark.parametrize(
    ("formula", "ask", "message"),
    [
        ("y ~ x + z", lambda model: model.calibrate(3), "one numeric predictor"),
        ("y ~ poly(x, 2)", lambda model: model.band(DATA, over=(1, 9)), "straight line"),
        ("y ~ 1", lambda model: model.calibrate(3), "no predictor"),
        ("y ~ I(0 * x)", lambda model: model.calibrate(3), "constant"),
        ("y ~ x + offset(z)", lambda model: model.calibrate(3), "offset"),
        ("y ~ x", lambda model: model.calibrate("high"), "finite number"),
        ("y ~ x", lambda model: model.calibrate(None), "finite number"),
        ("y ~ x", lambda model: model.calibrate(3, weights=0), "positive"),
        ("y ~ x", lambda model: model.calibrate(3, weights=[1, 2]), "2 values"),
        ("y ~ x + z", lambda model: model.band(DATA, over=(1, 9)), "Working-Hotelling"),
        ("y ~ sin(x)", lambda model: model.band(DATA, over=(1, 9)), "Working-Hotelling"),
        ("y ~ x", lambda model: model.band({"x": [2, 7]}, over=(1, 5)), "row 1 .* outside"),
        ("y ~ x", lambda model: model.band(over=(1, 5)), "outside"),
        ("y ~ x", lambda model: model.band(DATA, over=(9, 1)), "lower first"),
        ("y ~ x", lambda model: model.band(DATA, over=9), "two finite"),
        ("y ~ log(x)", lambda model: model.band(DATA, over=(0, 9)), "lower end of over"),
    ],
)
def test_what_has_no_answer_is_refused(formula, ask, message):
    with pytest.raises(lm.Error, match=message):
        ask(lm.fit(formula, DATA))


@pytest.mark.parametrize("options", [{"cluster": "g"}, {"time": "t"}, {"cov": "robust"}])
def test_calibration_inverts_the_prediction_interval_where_its_df_vary(options):
    rng, g = np.random.default_rng(4), np.arange(40) // 5
    x = rng.exponential(size=8)[g] + 0.3 * rng.normal(size=40)
    y = 2 * x + 0.2 * rng.normal(size=8)[g] + 0.2 * rng.normal(size=40)
    model = lm.fit("y ~ x", {"x": x, "y": y, "g": g, "t": np.arange(40)}, **options)
    found = model.calibrate(y.max()).row()
    ends = model.predict({"x": [found["lower"], found["upper"]]}, interval="prediction")
    np.testing.assert_allclose([ends["upper"][0], ends["lower"][1]], y.max())
