"""Durations and times of day as the levels of a factor. Data are made up."""

from datetime import datetime, time, timedelta

import polars as pl
import pytest

import lminfer as lm

HOURS = [120, 24, 0.5, -2] * 3
FRAME = pl.DataFrame({"t": [timedelta(hours=h) for h in HOURS], "y": [at * at % 7 for at in range(12)]})


def test_levels_are_durations_in_order_of_length(tmp_path):
    lm.fit("y ~ factor(t)", FRAME).save(tmp_path / "m")
    model, by_hours = (
        lm.load(tmp_path / "m"),
        lm.fit("y ~ factor(t)", FRAME.with_columns(t=pl.Series(HOURS, dtype=float))),
    )
    assert model.names[1:] == ["t[00:30:00]", "t[24:00:00]", "t[120:00:00]"]
    assert list(model.coef.values()) == pytest.approx(list(by_hours.coef.values()))
    assert list(model.means("t")["t"]) == ["-02:00:00", "00:30:00", "24:00:00", "120:00:00"]
    assert list(model.means("t")["estimate"]) == pytest.approx(list(by_hours.means("t")["estimate"]))
    for new in (timedelta(days=5), "120:00", 5):
        assert model.predict({"t": [new]})["estimate"][0] == pytest.approx(by_hours.fitted()[0])
    assert model.update(FRAME).rank == 4


def test_times_of_day():
    model = lm.fit("y ~ factor(t)", {"t": [time(9), time(14, 30, 0, 500_000)] * 6, "y": FRAME["y"]})
    assert model.names[1] == "t[14:30:00.5]"


def test_levels_that_are_dates_in_1970_predict_durations_but_are_not_pooled_with_them():
    model = lm.fit("y ~ factor(t)", FRAME.with_columns(t=datetime(1970, 1, 1) + pl.col("t")))
    assert list(model.predict(FRAME)["estimate"]) == pytest.approx(list(model.fitted()))
    with pytest.raises(lm.Error, match="dates in one part"):
        model.update(FRAME)
