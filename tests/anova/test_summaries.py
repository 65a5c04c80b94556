import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import lminfer as lm

TRANSFERS = {
    "n": 30,
    "means": {"x": 126, "y": 0.04},
    "sds": {"x": 35, "y": 0.01},
    "corr": 0.86,
    "response": "y",
}
THREE = {**TRANSFERS, "means": dict.fromkeys("xyz", 0), "sds": dict.fromkeys("xyz", 1)}


def summarised(frame, response):
    return lm.from_summary(
        n=len(frame), means=frame.mean(), sds=frame.std(), corr=frame.corr(), response=response
    )


@pytest.mark.parametrize("seed", range(10))
def test_equals_the_fit_on_rows(seed):
    rng = np.random.default_rng(seed)
    count = 1 + seed % 5
    names = rng.permutation(["lot size", "Intercept", "größe", "a`b", "2x"])[:count].tolist()
    values = rng.normal(size=(rng.integers(count + 3, 50), count)) @ rng.normal(size=(count, count))
    frame = pd.DataFrame((values + 5) * 10.0 ** rng.integers(-9, 9, count), columns=names)
    model = summarised(frame, names[seed % count])
    fitted = lm.fit(model.formula, frame)
    assert model.names == fitted.names
    for ask in (
        lambda m: m.coefficients(),
        lambda m: m.stats(),
        lambda m: m.anova(type=2),
        lambda m: m.predict(frame.head(3), interval="prediction"),
    ):
        ours, theirs = ask(model), ask(fitted)
        for column in theirs:
            if theirs[column].dtype.kind == "f":
                assert_allclose(ours[column], theirs[column], rtol=1e-8)


@pytest.mark.parametrize("unit", [1, 1e200, 1e-200])
def test_the_formulas_for_a_line(unit):
    changes = {"means": {"y": 1e12 * unit, "x": 1.7e9 * unit}, "sds": {"x": 35 * unit, "y": 2 * unit}}
    row = lm.from_summary(**TRANSFERS | changes).coefficients().rows()[1]
    assert row["estimate"] == pytest.approx(0.86 * 2 / 35, rel=1e-14)
    assert row["statistic"] == pytest.approx(0.86 * (28 / (1 - 0.86**2)) ** 0.5, rel=1e-14)


@pytest.mark.parametrize("seed", range(8))
def test_collinear_variables_are_aliased(seed):
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(20, 3)), columns=list("yab"))
    frame["c"] = frame.a - 0.3 * frame.b
    expected = lm.fit("y ~ .", frame).coefficients()["estimate"]
    assert_allclose(summarised(frame, "y").coefficients()["estimate"], expected, rtol=1e-9)


def test_exact_fits_labelled_matrices_and_comparisons():
    assert lm.from_summary(**TRANSFERS | {"corr": -1}).sigma == 0
    assert lm.from_summary(**TRANSFERS | {"corr": 1, "n": 2}).df_resid == 0
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=list("yab"))
    reordered = frame[["b", "y", "a"]].corr()
    model = lm.from_summary(n=20, means=frame.mean(), sds=frame.std(), corr=reordered, response="y")
    table = lm.compare(summarised(frame[["y", "a"]], "y"), model)
    assert table["statistic"][1] == pytest.approx(lm.fit("y ~ a + b", frame).anova(type=1)["statistic"][1])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"n": 1}, "too few"),
        ({"n": 2}, "at least 3"),
        ({"n": 30.5}, "whole"),
        ({"n": "30"}, "whole"),
        ({"corr": 86}, "between -1 and 1"),
        ({"corr": np.nan}, "between -1 and 1"),
        ({"corr": "high"}, "one number"),
        ({"corr": None}, "one number"),
        ({"corr": [[4, 0.5], [0.5, 1]]}, "covariances"),
        ({"corr": [[1, 0.5], [0.4, 1]]}, "symmetric"),
        ({"sds": {"x": -35, "y": 1}}, "negative"),
        ({"sds": {"x": 0, "y": 1}}, "never varies"),
        ({"sds": {"x": 1}}, "no standard deviation for 'y'"),
        ({"sds": {"X": 1, "y": 1}}, "Did you mean 'x'"),
        ({"means": [126, 0.04]}, "each name"),
        ({"means": {"x": np.inf, "y": 1}}, "finite"),
        ({"response": "time"}, "not one of"),
        (THREE, "3 by 3"),
        (THREE | {"corr": [[1], [0.5, 1], [0.2, 0.1, 1]]}, "3 by 3"),
        (THREE | {"corr": [[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]]}, "between 0.62 and 1"),
        (THREE | {"corr": np.eye(3), "n": 3}, "at least 4"),
    ],
)
def test_impossible_summaries(changes, words):
    with pytest.raises(lm.Error, match=words):
        lm.from_summary(**TRANSFERS | changes)
