"""predict against the textbook formulas, worked with plain NumPy on simulated data."""

import datetime
import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import lminfer as lm

N = 40
_rng = np.random.default_rng(1)
DATA = {
    "x": _rng.uniform(1, 9, N),
    "z": _rng.normal(size=N),
    "g": np.array(["a", "b", "c", "b"] * (N // 4)),
    "w": _rng.uniform(0.5, 3, N),
}
DATA["y"] = 9 + DATA["x"] - DATA["z"] + _rng.normal(size=N)
NEW = {"x": np.array([2.0, 5, 8]), "z": np.array([0.5, 0, -1]), "g": np.array(["c", "a", "b"])}
DESIGNS = {
    "y ~ x + z": lambda d: [d["x"] ** 0, d["x"], d["z"]],
    "y ~ 0 + x": lambda d: [d["x"]],
    "y ~ 1": lambda d: [d["x"] ** 0],
    "y ~ log(x) + I(z^2)": lambda d: [d["x"] ** 0, np.log(d["x"]), d["z"] ** 2],
    "y ~ x * g": lambda d: [(d["g"] == g) * d["x"] ** k for g in "abc" for k in (0, 1)],
}


def by_hand(formula, weights=None):
    """The means, h, s and ν."""
    weights = np.ones(N) if weights is None else weights
    X, new = (np.column_stack(DESIGNS[formula](d)) for d in (DATA, NEW))
    inverse = np.linalg.inv(X.T * weights @ X)
    b, df = inverse @ (X.T * weights) @ DATA["y"], N - X.shape[1]
    s = np.sqrt(weights @ (DATA["y"] - X @ b) ** 2 / df)
    return new @ b, np.einsum("ij,jk,ik->i", new, inverse, new), s, df


def assert_interval(table, mean, half_width):
    assert_allclose(
        [table["estimate"], table["lower"], table["upper"]], [mean, mean - half_width, mean + half_width]
    )


def notes(table):
    return " ".join(table.notes)


@pytest.mark.parametrize("formula", DESIGNS)
@pytest.mark.parametrize("weights", [None, DATA["w"]])
def test_every_interval_follows_its_formula(formula, weights):
    model, (mean, h, s, df) = lm.fit(formula, DATA, weights=weights), by_hand(formula, weights)
    t, w, k = stats.t.ppf(0.95, df), np.array([1, 2, 0.5]), N - df
    cases = {"interval": "prediction", "weights": w, "level": 0.9}
    of_mean, of_case = s * np.sqrt(h), s * np.sqrt(h + 1 / w)
    assert_interval(model.predict(NEW, level=0.9), mean, t * of_mean)
    assert_interval(model.predict(NEW, **cases), mean, t * of_case)
    assert_allclose(model.predict(NEW, **cases)["std_error"], of_case)
    assert_interval(model.predict(NEW, mean_of=4, **cases), mean, t * s * np.sqrt(h + 1 / (4 * w)))
    assert_interval(
        model.predict(NEW, adjust="bonferroni", **cases), mean, stats.t.isf(0.1 / 6, df) * of_case
    )
    scheffe = np.sqrt(3 * stats.f.ppf(0.9, 3, df))
    assert_interval(model.predict(NEW, adjust="scheffe", **cases), mean, scheffe * of_case)
    r = min(k, 3)
    assert_interval(
        model.predict(NEW, adjust="scheffe"), mean, np.sqrt(r * stats.f.ppf(0.95, r, df)) * of_mean
    )
    assert_interval(model.band(NEW), mean, np.sqrt(k * stats.f.ppf(0.95, k, df)) * of_mean)
    tested = model.predict(NEW, null=[11, 14, 17])
    assert_allclose(tested["p_value"], 2 * stats.t.sf(np.abs(mean - [11, 14, 17]) / of_mean, df))


def test_scheffe_uses_the_rank_of_the_rows_and_leaves_out_nan_rows():
    model = lm.fit("y ~ x + z", DATA)
    on_a_line = {"x": [2, 3, None, 4, 5], "z": [0, 0.1, 9, 0.2, 0.3]}
    for adjust, multiplier in [
        ("scheffe", np.sqrt(2 * stats.f.ppf(0.95, 2, 37))),
        ("bonferroni", stats.t.isf(0.025 / 4, 37)),
    ]:
        table = model.predict(on_a_line, adjust=adjust)
        assert_allclose(table["upper"] - table["estimate"], multiplier * table["std_error"])
        assert "The 4 intervals" in notes(table)
        assert "missing at row 2" in notes(table)
    assert np.isnan(model.predict({"x": [None], "z": [1]}, adjust="scheffe")["upper"]).all()


@pytest.mark.parametrize("adjust", [None, "bonferroni", "scheffe"])
@pytest.mark.parametrize("cov", ["classical", "HC3"])
def test_a_null_is_inside_the_interval_exactly_when_it_is_kept(adjust, cov):
    model, rng = lm.fit("y ~ x + z", DATA, cov=cov), np.random.default_rng(2)
    new = {"x": rng.uniform(1, 9, 300), "z": rng.normal(size=300)}
    plain = model.predict(new)
    null = plain["estimate"] + rng.uniform(-6, 6, 300) * plain["std_error"]
    table = model.predict(new, null=null, adjust=adjust)
    inside = (table["lower"] < null) & (null < table["upper"])
    assert_array_equal(inside, table["p_value"] > 0.05)
    assert 0 < inside.sum() < 300


@pytest.mark.parametrize("formula", DESIGNS)
@pytest.mark.parametrize("options", [{}, {"cov": "HC3"}, {"cluster": np.arange(N) // 2}])
def test_wider_intervals_contain_the_confidence_interval(formula, options):
    model = lm.fit(formula, DATA, **options)
    inner = model.predict(NEW)
    for outer in (
        model.predict(NEW, interval="prediction"),
        model.band(NEW),
        model.predict(NEW, adjust="scheffe"),
    ):
        assert (outer["lower"] <= inner["lower"] + 1e-12).all()
        assert (outer["upper"] >= inner["upper"] - 1e-12).all()


def test_robust_errors_reach_the_mean_and_say_what_a_new_case_assumes():
    model = lm.fit("y ~ x + z", DATA, cov="HC3")
    x = np.column_stack(DESIGNS["y ~ x + z"](NEW))
    variance = np.einsum("ij,jk,ik->i", x, model.vcov(), x)
    assert_allclose(model.predict(NEW)["std_error"] ** 2, variance)
    cases = model.predict(NEW, interval="prediction")
    assert_allclose(cases["std_error"] ** 2, variance + model.sigma**2)
    assert "assumed normal" in notes(cases)
    with pytest.raises(lm.Error, match="tolerance interval has no form for the HC3"):
        model.predict(NEW, interval="tolerance")


def test_a_band_needs_more_clusters_than_coefficients():
    table = lm.fit("y ~ x + z", DATA, cluster=np.arange(N) % 3, cov="CR1").band(NEW)
    assert np.isnan(table["upper"]).all()
    assert "no joint test" in notes(table)


def test_weights_come_from_a_number_a_column_or_the_models_column():
    model, new = lm.fit("y ~ x", DATA, weights="w"), {"x": [2, 3]}
    expected = model.predict(new, interval="prediction", weights=[2, 2])["upper"]
    assert_allclose(model.predict(new, interval="prediction", weights=2)["upper"], expected)
    assert_allclose(model.predict(new | {"v": 2}, interval="prediction", weights="v")["upper"], expected)
    assert_allclose(model.predict(new | {"w": 2}, interval="prediction")["upper"], expected)
    lacking = model.predict(new, interval="prediction", weights=[2, None])
    assert_allclose(lacking["upper"], [expected[0], np.nan])
    assert "weight is missing at row 1" in notes(lacking)
    with pytest.raises(lm.Error, match="needs each new case's weight"):
        model.predict(new, interval="prediction")


@pytest.mark.parametrize("interval", ["confidence", "prediction", "tolerance"])
def test_fitted_rows_equal_the_same_rows_given_as_new(interval):
    data = DATA | {"y": np.where(np.arange(N) % 7 == 1, np.nan, DATA["y"])}
    model, used = lm.fit("y ~ x + g", data, weights="w"), np.flatnonzero(np.arange(N) % 7 != 1)
    fitted = model.predict(interval=interval)
    assert_array_equal(fitted["row"], used)
    assert_allclose(fitted["upper"], model.predict(data, interval=interval)["upper"][used])
    spent = lm.fit("y ~ x + g", iter([data]), weights="w")
    assert_allclose(spent.predict(data=data, interval=interval)["upper"], fitted["upper"])
    with pytest.raises(lm.Error, match="data="):
        spent.predict()


def test_frequencies_equal_repeated_rows():
    counts = np.arange(N) % 3 + 1
    repeated = lm.fit("y ~ x", {name: np.repeat(values, counts) for name, values in DATA.items()})
    counted = lm.fit("y ~ x", DATA, frequencies=counts)
    assert_allclose(*(model.predict(NEW, interval="tolerance")["upper"] for model in (repeated, counted)))


def test_an_offset_is_added_and_is_no_extrapolation():
    new = {"x": [2, 5, 8], "z": [100, 200, None]}
    table = lm.fit("y ~ x + offset(z)", DATA).predict(new, null=110)
    plain = lm.fit("I(y - z) ~ x", DATA).predict(new, null=[10, -90, 0])
    assert_allclose(table["upper"], plain["upper"] + [100, 200, np.nan])
    assert_allclose(table["statistic"][:2], plain["statistic"][:2])
    assert "Extrapolation" not in notes(table)
    assert "scale of I(y - z)" in notes(plain)


def test_what_is_not_estimable_is_nan_and_the_rest_is_kept():
    model = lm.fit("y ~ x + twice", DATA | {"twice": 2 * DATA["x"]})
    table = model.predict({"x": [3, 3], "twice": [6, 7]})
    assert_allclose(table["upper"], [lm.fit("y ~ x", DATA).predict({"x": 3})["upper"][0], np.nan])
    assert "not estimable at row 1" in notes(table)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_change_nothing(unit):
    scaled = lm.fit("y ~ x", {"x": DATA["x"] * unit, "y": DATA["y"] * unit})
    for interval in ("confidence", "prediction", "tolerance"):
        expected = lm.fit("y ~ x", DATA).predict(NEW, interval=interval)["upper"]
        table = scaled.predict({"x": NEW["x"] * unit}, interval=interval)
        assert_allclose(table["upper"] / unit, expected)
        assert "Interval" in table.explain()


def test_a_null_beside_a_huge_mean_keeps_its_digits():
    data = {"x": DATA["x"], "y": np.round(DATA["y"])}
    near = lm.fit("y ~ x", data).predict(NEW, null=14)
    far = lm.fit("y ~ x", data | {"y": data["y"] + 1e14}).predict(NEW, null=1e14 + 14)
    assert_allclose(far["statistic"], near["statistic"], rtol=1e-9)


@pytest.mark.parametrize("options", [{}, {"null": 1}, {"interval": "tolerance"}, {"adjust": "scheffe"}])
def test_no_rows_give_the_same_columns(options):
    model = lm.fit("y ~ x", DATA)
    empty = model.predict({"x": []}, **options)
    assert (len(empty), empty.columns) == (0, model.predict(NEW, **options).columns)
    assert "no rows" in empty.explain()


@pytest.mark.parametrize("interval", ["confidence", "prediction", "tolerance"])
def test_exact_fits_are_noted(interval):
    table = lm.fit("y ~ x", {"x": [1, 3], "y": [1, 5]}).predict({"x": 2}, interval=interval)
    assert_allclose([table["estimate"], table["upper"]], [[3], [np.nan]])
    assert "as many coefficients as rows" in notes(table)
    assert "cannot be worked out" in table.explain()
    table = lm.fit("y ~ x", {"x": [1, 3, 4], "y": [1, 5, 7]}).predict({"x": 2}, interval=interval)
    assert_allclose([table["lower"], table["upper"]], [[3], [3]])
    assert "fit is exact" in notes(table)


def test_labels_are_shown_but_are_not_columns():
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(day) for day in range(N)]
    model = lm.fit("y ~ day + g + estimate", pl.DataFrame(DATA | {"day": days, "estimate": DATA["x"]}))
    table = pickle.loads(pickle.dumps(model.predict({"day": "2024-03-05", "g": "c", "estimate": 4.25})))
    assert table.columns == ["estimate", "std_error", "lower", "upper"]
    for text in (repr(table), table.to_markdown(), table.to_html(), table.to_latex(), table.explain()):
        assert "2024-03-05" in text
        assert "4.25" in text
    assert "2024-01-01 to 2024-02-09" in notes(table)


def test_explanations_keep_the_mean_and_one_case_apart():
    model = lm.fit("y ~ x", DATA)
    mean, case = model.predict({"x": 5}, null=14), model.predict({"x": 5}, interval="prediction")
    assert "mean y = 14" in mean.explain()
    assert f"{mean['std_error'][0]:.5g}" in mean.explain()
    assert "one new case" in case.title
    assert "s √(1 + 1/n + (x − x̄)²" in case.explain()
    assert "Null" not in case.explain()
    assert "other 36 rows" in model.predict(interval="tolerance").explain()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interval": "band"}, "interval must be"),
        ({"level": 95}, "level=0.95"),
        ({"interval": "prediction", "weights": 0}, "positive"),
        ({"interval": "prediction", "weights": [1, -1, 1]}, "row 1"),
        ({"interval": "prediction", "weights": [1, 0, 1]}, "row 1"),
        ({"interval": "prediction", "weights": [1, 1]}, "2 values, for 3 rows"),
        ({"interval": "prediction", "weights": "nope"}, "no column 'nope'"),
        ({"interval": "prediction", "mean_of": 1.5}, "whole number"),
        ({"interval": "tolerance", "adjust": "scheffe"}, "bonferroni"),
        ({"content": 0.9}, "tolerance"),
        ({"adjust": "holm"}, "adjust must be"),
        ({"null": np.inf}, "finite"),
        ({"null": ["a", "b", "c"]}, "needs a number"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(lm.Error, match=message):
        lm.fit("y ~ x", DATA).predict(NEW, **options)


def test_a_saved_model_with_clusters_takes_its_rows_again(tmp_path):
    data = DATA | {"site": np.arange(N) // 4}
    model = lm.fit("y ~ x", data, cluster="site")
    model.save(tmp_path / "model")
    saved = lm.load(tmp_path / "model")
    assert_allclose(saved.predict(NEW, data=data)["upper"], model.predict(NEW)["upper"])
    assert_allclose(saved.band(NEW, data=data)["upper"], model.band(NEW)["upper"])
    assert_allclose(saved.calibrate(14, data=data)["upper"], model.calibrate(14)["upper"])


def test_a_weight_of_zero_in_a_dropped_row_is_no_fault():
    model = lm.fit("y ~ x", DATA | {"w": np.where(np.arange(N) == 3, 0, DATA["w"])}, weights="w")
    named = model.predict(interval="prediction", weights="w")
    assert_allclose(named["upper"], model.predict(interval="prediction")["upper"])
