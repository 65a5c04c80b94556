"""EWC and Newey-West, against full matrices and statsmodels, and what a time may be."""

import datetime

import numpy as np
import polars as pl
import pytest
from covariance.textbook import assert_follows, cosines, design, simulated
from numpy.testing import assert_allclose

import lminfer as lm
from lminfer.covariance import cosines as module


def series(periods=96, **options):
    data = simulated(**options)
    return data | {"t": np.random.default_rng(2).permutation(len(data["y"])) % periods}


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(("periods", "levels"), [(96, 2), (40, 2), (96, 16)])
def test_cosines_follow_the_definition(weights, periods, levels):
    data = series(periods, levels=levels)
    model = lm.fit("y ~ x + z + g", data, time="t", weights=weights)
    assert_follows(model, cosines(design(data, "g"), data["y"], data["t"], data.get(weights)), slice(4))


@pytest.mark.parametrize("weights", [None, "w"])
def test_period_effects_take_independent_errors_as_the_working_model(weights):
    data = series(24)
    model = lm.fit("y ~ x + z + factor(t)", data, time="t", weights=weights)
    book = cosines(design(data, "t"), data["y"], data["t"], data.get(weights), correlation=0)
    assert_follows(model, book, slice(1, 3))
    assert np.isnan(model.coefficients()["std_error"][3:]).all()


def test_so_does_a_quantity_that_no_common_shock_moves():
    data = series() | {"t": np.arange(96) // 4, "x": np.arange(96) % 2 * 1.0}
    table = lm.fit("y ~ x", data, time="t").coefficients()
    book = cosines(design(data)[:, :2], data["y"], data["t"], correlation=0)
    assert_allclose([table["std_error"][1:], table["df"][1:]], book.t([[0, 1]]))


def test_a_long_series_has_the_same_errors_and_nearly_the_same_df(monkeypatch):
    rng, t = np.random.default_rng(0), np.arange(3000)
    data = {
        "y": rng.normal(size=3000),
        "x": rng.normal(size=3000),
        "t": t,
        "event": (abs(t - 900) < 150) * 1.0,
    }
    exact = lm.fit("y ~ x + t + event", data, time="t").coefficients()
    monkeypatch.setattr(module, "MOST_NUMBERS", 0)
    long = lm.fit("y ~ x + t + event", data, time="t").coefficients()
    assert_allclose(long["std_error"], exact["std_error"], rtol=1e-4)
    assert_allclose(long["upper"] - long["lower"], exact["upper"] - exact["lower"], rtol=0.03)


@pytest.mark.parametrize("lags", [0, 3, None])
def test_newey_west_is_statsmodels(lags):
    from statsmodels.regression.linear_model import OLS

    data = series()
    order = np.argsort(data["t"])
    peer = OLS(data["y"][order], design(data)[order]).fit(
        cov_type="HAC", cov_kwds={"maxlags": lags, "use_correction": True}, use_t=True
    )
    assert_allclose(
        lm.fit("y ~ x + z", data, cov="NW", time="t", lags=lags).coefficients()["p_value"], peer.pvalues
    )


@pytest.mark.parametrize("periods", [96, 20])
def test_newey_west_counts_lags_across_gaps(periods):
    data = series(periods)
    data["t"] = 5 * (data["t"] + (data["t"] > 7) + 2 * (data["t"] > 12))
    X, apart = design(data), np.abs(data["t"][:, None] - data["t"]) / 5
    scores = np.linalg.pinv(X) * (data["y"] - X @ np.linalg.lstsq(X, data["y"])[0])
    expected = scores @ np.maximum(1 - apart / 3, 0) @ scores.T * periods / (periods - 1) * 95 / 93
    model = lm.fit("y ~ x + z", data, cov="NW", time="t", lags=2)
    assert_allclose(model.vcov(), expected)
    assert model.coefficients()["df"][0] == (93 if periods == 96 else 19)
    assert "3 periods with no row" in " ".join(model.notes)


@pytest.mark.parametrize(
    "label",
    [
        lambda t: datetime.date(1990 + t // 12, 1 + t % 12, 1),
        lambda t: datetime.date(1990 + t // 12, 1 + t % 12, 1) - datetime.timedelta(1),
        lambda t: np.busday_offset("2024-01-01", t).item(),
        lambda t: datetime.datetime(2024, 1, 1) + datetime.timedelta(hours=t),
        lambda t: f"{1990 + t // 4}Q{1 + t % 4}",
        lambda t: f"{1990 + t // 12}-{1 + t % 12}",
        lambda t: round(1990 + t / 12, 3),
    ],
)
@pytest.mark.parametrize("cov", ["EWC", "NW"])
def test_times_of_any_type(label, cov):
    data = series()
    frame = pl.DataFrame(data | {"when": list(map(label, data["t"].tolist()))})
    model = lm.fit("y ~ x", list(frame.iter_slices(40)), time="when", cov=cov)
    assert_allclose(model.vcov(), lm.fit("y ~ x", data, time="t", cov=cov).vcov())
    assert len(model.notes) == 1


def test_a_row_without_a_time_is_dropped():
    frame = pl.DataFrame(series())
    model = lm.fit("y ~ x", frame.with_columns(t=pl.when(pl.col("t") != 9).then("t")), time="t")
    assert_allclose(model.vcov(), lm.fit("y ~ x", frame.filter(pl.col("t") != 9), time="t").vcov())
    assert "1 missing t" in model.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": np.arange(96) % 2}, "2 periods"),
        ({"time": "g"}, "no evident order"),
        ({"time": np.append(np.inf, np.arange(95))}, "no usable value at row 0"),
        ({"time": "x", "cov": "NW"}, "unevenly spaced"),
        ({"time": np.arange(96) // 12 * 100 + np.arange(96) % 12, "cov": "NW"}, "wide gaps"),
        ({"time": "t", "cov": "NW", "lags": 96}, "at most 95"),
        ({"time": "t", "cov": "NW", "lags": -1}, "whole number"),
        ({"time": "t", "lags": 2}, 'goes with cov="NW"'),
        ({"time": "t", "lags": 2, "cov": "EWC"}, "has no lags"),
        ({"time": "t", "cov": "HC3"}, "no account of time"),
        ({"time": "t", "cluster": "cl"}, "For a panel"),
        ({"time": ["t", "cl"]}, "one column"),
        ({"cov": "NW", "lags": 2}, "needs time="),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(lm.Error, match=message):
        lm.fit("y ~ x", series(), **options)
