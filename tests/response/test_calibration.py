"""Calibration against `predict`, on simulated data."""

import numpy as np
import pytest

import lminfer as lm

RNG, N = np.random.default_rng(4), 48
DATA = {"x": RNG.uniform(1, 9, N), "g": np.array(list("ab"))[np.arange(N) % 2], "run": np.arange(N) // 4}
DATA["y"] = 2 + 3 * np.log(DATA["x"]) * (1 + 0.1 * (DATA["g"] == "b")) + RNG.normal(0, 0.1, N)


@pytest.mark.parametrize("interval", ["prediction", "confidence"])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ log(x, 10)", {}),
        ("y ~ I(1 / x)", {}),
        ("y ~ I(10 - x)", {}),
        ("y ~ poly(x, 3)", {}),
        ("y ~ x + log(x)", {"cluster": "run"}),
        ("I(1 / y) ~ spline(x, 3)", {"cov": "HC3"}),
        ("y ~ g * I(1 / x)", {}),
        ("log(y) ~ g + spline(x, 3)", {}),
    ],
)
def test_the_limits_are_where_those_of_predict_meet_y(formula, options, interval):
    model, by = lm.fit(formula, DATA, **options), "g" if "g " in formula else None
    table = model.calibrate([5, 7], interval=interval, by=by, scale="response")
    assert len(table) == (4 if by else 2) and "Interval" in table.explain()
    assert ((table["lower"] < table["estimate"]) & (table["estimate"] < table["upper"])).all()
    for name in ("estimate", "lower", "upper"):
        new = {"x": table[name], **({"g": table["g"]} if by else {})}
        there = model.predict(new, interval=interval, scale="response")
        ends = [there[end] for end in (["estimate"] if name == "estimate" else ["lower", "upper"])]
        assert np.abs(ends - table["observed"]).min(axis=0) == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize("options", [{}, {"cluster": "run"}])
def test_the_mean_is_inverted_by_fiellers_method(options):
    model = lm.fit("y ~ x", DATA, **options)
    ours, ratio = model.calibrate(6, interval="confidence").row(), model.estimate("(6 - Intercept) / x").row()
    assert [ours["lower"], ours["upper"]] == pytest.approx([ratio["lower"], ratio["upper"]])


def test_near_and_beyond_a_peak():
    x = np.linspace(0, 9, 40)
    model = lm.fit(
        "y ~ poly(x, 2)", {"x": x, "y": 100 - (x - 10) ** 2 + np.random.default_rng(1).normal(size=40)}
    )
    table = model.calibrate([98.5, 500, np.nan])
    assert 7 < table["lower"][0] < table["estimate"][0] < 10 and table["upper"][0] == np.inf
    assert np.isnan([table[name][1:] for name in ("estimate", "lower", "upper")]).all()


@pytest.mark.parametrize("formula", ["y ~ poly(t, 2)", "y ~ g + t"])
def test_dates_are_answered_in_days_and_as_text(formula):
    days, by = np.round(DATA["x"] * 20), "g" if "g" in formula else None
    data = DATA | {"y": DATA["y"] + DATA["x"]}
    dated = lm.fit(formula, data | {"t": np.datetime64("2024-01-01") + days.astype("m8[D]")}).calibrate(
        9, by=by
    )
    plain = lm.fit(formula, data | {"t": days}).calibrate(9, by=by)
    assert dated["upper"] - 19723 == pytest.approx(plain["upper"])
    elapsed = dated["upper_date"].astype("M8[s]") - np.datetime64("2024-01-01")
    assert elapsed / np.timedelta64(1, "D") == pytest.approx(plain["upper"], abs=1e-5)
    timed = lm.fit(formula, data | {"t": days.astype("m8[D]")}).calibrate(9, by=by)
    assert timed["upper"] == pytest.approx(plain["upper"])
    assert any("in days" in note for note in timed.notes)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x + sin(2 * x) + I((x - 5)^4)", {}, "turns"),
        ("y ~ x + g", {}, 'by="g"'),
        ("y ~ x + run", {}, "one numeric predictor"),
        ("y ~ x", {"interval": "confidence", "mean_of": 2}, "about the mean"),
        ("log(y - 1) ~ x", {"scale": "response"}, "undefined"),
    ],
)
def test_refusals(formula, options, words):
    with pytest.raises(lm.Error, match=words):
        lm.fit(formula, DATA).calibrate(0.5, **options)
