"""Natural splines, against the truncated power basis. The data is simulated."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lminfer as lm
from lminfer.numerics.quantiles import quantiles

rng = np.random.default_rng(5)
x, z = rng.gamma(3, size=120), rng.normal(size=120)
DATA = pl.DataFrame(
    {"x": x, "z": z, "y": np.sin(x) + z + rng.normal(size=120) / 3, "n": rng.integers(0, 4, 120)}
)
NEW = np.array([-2.0, 0.5, 3.0, 6.0, 25.0])


def truncated_powers(values, knots):
    cubes = np.maximum(values[:, None] - knots, 0) ** 3
    steps = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.column_stack([np.ones(len(values)), values, steps[:, :-1] - steps[:, -1:]])


def curve(model, values=NEW):
    return model.predict({"x": values})["estimate"]


@pytest.mark.parametrize(
    ("call", "knots"),
    [
        ("spline(x, 1)", np.quantile(x, [0, 1])),
        ("splines::ns(x, df=5)", np.quantile(x, np.linspace(0, 1, 6))),
        ("spline(x, knots=[2, 4])", np.array([x.min(), 2, 4, x.max()])),
        ("ns(x, knots=c(2, 4), Boundary.knots=c(1, 6))", np.array([1.0, 2, 4, 6])),
        ("spline(x, 2, boundary=[1, 6])", np.array([1, np.median(x[(x >= 1) & (x <= 6)]), 6])),
    ],
)
def test_the_curve_is_the_natural_spline_on_those_knots(call, knots):
    weights = np.linalg.lstsq(truncated_powers(x, knots), DATA["y"].to_numpy())[0]
    assert_allclose(curve(lm.fit(f"y ~ {call}", DATA)), truncated_powers(NEW, knots) @ weights, rtol=1e-9)


def test_knots_are_those_of_the_rows_used(tmp_path):
    gaps = DATA.with_columns(y=pl.when(pl.col("z") < 1).then("y"))
    gaps.write_csv(tmp_path / "d.csv")
    rows = gaps.drop_nulls().select(pl.all().repeat_by("n").explode()).drop_nulls()
    expected = curve(lm.fit("y ~ spline(x, 4)", rows))
    for data in (gaps, tmp_path / "d.csv", [gaps[:50], gaps[50:]]):
        assert_allclose(curve(lm.fit("y ~ spline(x, 4)", data, frequencies="n")), expected)


@pytest.mark.parametrize(
    "values", [rng.normal(size=600_000), np.arange(600_000) % 10, np.arange(600_000.0) % 5]
)
def test_quantiles_of_long_columns_are_exact(values):
    shares = np.array([0.01, 0.2, 0.5, 0.75])
    assert_allclose(quantiles(np.array_split(values, 3), [], shares), np.quantile(values, shares), rtol=1e-14)


def test_a_spline_is_one_term_that_holds_the_line():
    line, bent = lm.fit("y ~ x + z", DATA), lm.fit("y ~ spline(x, 4) + z", DATA)
    assert bent.anova(type=1)["df"][0] == 4
    gain = (line.sigma**2 * line.df_resid - bent.sigma**2 * bent.df_resid) / 3
    assert lm.compare(line, bent)["statistic"][1] == pytest.approx(gain / bent.sigma**2)
    assert lm.compare(lm.fit("y ~ x * z", DATA), lm.fit("y ~ spline(x, 4) * z", DATA))["statistic"][1] > 0
    assert lm.fit("y ~ x + spline(x, 4)", DATA).rank == 5


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Datetime("us")])
def test_timestamps_keep_their_digits(dtype):
    steps = np.rint(x * 100).astype(int) * 1024
    origin = 1_700_000_000_000_000 * (1000 if dtype == pl.Int64 else 1)
    far = DATA.with_columns(x=pl.Series(steps + origin).cast(dtype))
    fits = [lm.fit("y ~ spline(x, 4)", data) for data in (far, DATA.with_columns(x=steps))]
    assert_allclose(*(fit.coefficients()["estimate"] for fit in fits), rtol=1e-11)


def test_merging_needs_equal_knots_and_updating_keeps_them():
    halves, fixed = (DATA[:60], DATA[60:]), "y ~ spline(x, knots=[2, 4], boundary=[0, 9])"
    with pytest.raises(lm.Error, match="other knots"):
        lm.merge([lm.fit("y ~ spline(x, 3)", half) for half in halves])
    whole = curve(lm.fit(fixed, iter(halves)))
    assert_allclose(curve(lm.merge([lm.fit(fixed, half) for half in halves])), whole)
    low, middle, high = np.quantile(x[:60], [0, 0.5, 1]).tolist()
    frozen = lm.fit(f"y ~ spline(x, knots={middle}, boundary=[{low}, {high}])", DATA)
    assert_allclose(curve(lm.fit("y ~ spline(x, 2)", halves[0]).update(halves[1])), curve(frozen))


@pytest.mark.parametrize(
    ("right", "words"),
    [
        ("spline(n, 4)", "too few distinct"),
        ("spline(x * (x > 4), 4)", "too many ties"),
        ("spline(x, knots=[2, 99])", "strictly inside"),
        ("spline(x, knots=[4, 2])", "rising knots"),
        ("spline(x, 3, boundary=[98, 99])", "too few"),
        ("spline(x)", "degrees of freedom"),
        ("spline(log(n), 2)", "no finite value"),
    ],
)
def test_faults(right, words):
    with pytest.raises(lm.Error, match=words):
        lm.fit(f"y ~ {right}", DATA)


def test_an_iterator_cannot_give_knots():
    with pytest.raises(lm.Error, match="knots= and boundary="):
        lm.fit("y ~ spline(x, 3)", iter([DATA]))
