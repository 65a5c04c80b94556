"""Extrapolation notes, on simulated data."""

import numpy as np
import pytest

import lminfer as lm


def cloud(n, seed, shape=lambda values: values):
    rng = np.random.default_rng(seed)
    x, other = rng.normal(size=(2, n))
    g = rng.choice(["a", "b", "rare"], n, p=[0.6, 0.39, 0.01])
    return {"x": shape(x), "z": shape(0.95 * x + 0.3 * other), "g": g, "y": rng.normal(size=n)}


def test_rows_outside_a_range_are_named():
    model = lm.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
    [note] = model.predict({"x": [1, 0.5, 4, 7]}).notes
    assert "at rows 1 and 3, x is outside its range in the data, 1 to 4" in note
    assert "and 95 more" in model.band({"x": np.arange(5, 105)}).notes[0]
    assert not model.predict({"x": [1, 4]}).notes


@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ x * z + g", "y ~ scale(x) + poly(z, 2)"])
def test_a_point_within_every_range_can_be_far_from_the_cloud(formula):
    [note] = lm.fit(formula, cloud(300, 1)).predict({"x": [1.5, 1.5], "z": [1.5, -1.5], "g": "a"}).notes
    assert "at row 1, each predictor is within its range, but their combination is far" in note


@pytest.mark.parametrize(
    ("formula", "shape"),
    [("y ~ x + z + g", np.positive), ("y ~ poly(x, 4)", np.exp), ("y ~ x + log(x) + g", np.exp)],
)
def test_rows_like_the_data_are_seldom_called_far(formula, shape):
    tables = [
        lm.fit(formula, cloud(1000, seed, shape)).predict(cloud(100, seed + 50, shape)) for seed in range(20)
    ]
    assert sum("far from" in note for table in tables for note in table.notes) <= 1


def test_a_model_from_a_summary_uses_distance():
    model = lm.from_summary(
        n=30, means={"x": 126, "y": 0.04}, sds={"x": 35, "y": 0.01}, corr=0.86, response="y"
    )
    [note] = model.predict({"x": [100, 200, 400]}).notes
    assert "at row 2, the point is far from the data" in note
    assert "at row 1, the estimate is far" in model.calibrate([0.05, 0.2]).notes[0]
