import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

import lminfer as lm

x, z, y, e, w = map(pl.col, "xzyew")
first = pl.int_range(pl.len()) == 0


def checked(data, formula="y ~ x + z + g", **options):
    return {row["check"]: row for row in lm.fit(formula, data, **options).check().rows()}


def alarms(*arguments, **options):
    return [name for name, row in checked(*arguments, **options).items() if row["verdict"] == "alarm"]


@pytest.mark.parametrize(
    ("response", "words"),
    [(y > 1, "logistic"), ((y > 1) + 1, "logistic"), (y.exp() - 1, "response"), (y.exp(), "log()")],
)
def test_a_log_is_advised_only_where_it_can_help(response, words):
    data = pl.DataFrame(np.random.default_rng(1).normal(size=(200, 2)), ["x", "y"]).with_columns(y=response)
    remedy = checked(data, "y ~ x")["non-normality"]["remedy"]
    assert words in remedy and ("log()" in remedy) == (words == "log()")


def test_shares_that_add_up_to_a_constant_are_not_collinear():
    share, errors = np.random.default_rng(1).uniform(size=(2, 50))
    row = checked({"a": share, "b": 1 - share, "y": share + errors}, "y ~ 0 + a + b")["collinearity"]
    cosine = share @ (1 - share) / np.linalg.norm(share) / np.linalg.norm(1 - share)
    assert row["verdict"] == "ok" and row["statistic"] == pytest.approx(1 / (1 - cosine**2))


def wandering(data, correlation=0.7):
    return data.with_columns(y=x + z + signal.lfilter([1], [1, -correlation], data["e"]))


@pytest.mark.parametrize("n", [15, 50])
def test_sound_data_rarely_gives_an_alarm(sound, n):
    data = (sound(n, seed).with_columns(y=x + e / w.sqrt()) for seed in range(200))
    assert sum(bool(alarms(some, weights="w")) for some in data) <= 15


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"y": x + e * (0.3 + z)}, "unequal variance"),
        ({"y": x + e * (1 + 2 * (pl.col("g") == "a"))}, "unequal variance"),
        ({"y": x + e * (0.3 + x.abs())}, "unequal variance"),
        ({"y": x + e.abs() ** 1.5}, "non-normality"),
        ({"y": y + (z - 1) ** 2 / 2}, "curvature"),
        ({"y": y + 15 * first}, "outliers"),
        ({"x": x + 90 * first, "y": y + 90 * first}, "leverage"),
        ({"z": x + z / 20}, "collinearity"),
        ({"z": 2 * x}, "collinearity"),
    ],
)
def test_each_fault_is_found(sound, change, name):
    assert name in alarms(sound(400).with_columns(**change))


def test_a_harmless_departure_in_many_rows_is_no_alarm(sound):
    data = wandering(sound(200_000), 0.03)
    data = data.with_columns(y=y + 0.03 * x**2 + 0.05 * e * z + 0.03 * e**2 + 9 * first)
    assert [row["verdict"] for row in checked(data).values()] == ["minor"] * 5 + ["ok"] * 2


def test_statistics_agree_with_other_routes(sound):
    data = sound(80).with_columns(y=y + 0.6 * x**2)
    model, found = lm.fit("y ~ x + z + g", data), checked(data)
    influence, larger = model.influence(), lm.fit("y ~ x + z + g + I(x^2)", data)
    assert_allclose(found["outliers"]["statistic"], np.abs(influence["studentized"]).max())
    assert_allclose(found["leverage"]["effect"], influence["leverage"].max())
    assert_allclose(found["collinearity"]["effect"], model.vif()["se_factor"].max())
    assert_allclose(found["curvature"]["effect"], 1 - larger.sigma**2 * 74 / (model.sigma**2 * 75))
    robust = lm.fit(larger.formula, data, cov="HC2")
    t = min(fit.coefficients()["statistic"][-1] for fit in (larger, robust))
    assert_allclose(found["curvature"]["statistic"], t)
    assert found["curvature"]["remedy"] == "add I(x^2)"


@pytest.mark.parametrize(("shape", "peer"), [(e.exp(), stats.skewtest), (z, stats.kurtosistest)])
def test_shape_tests_agree_with_scipy(sound, shape, peer):
    data = sound(60).with_columns(y=shape)
    assert_allclose(checked(data, "y ~ 1")["non-normality"]["statistic"], peer(data["y"]).statistic)


def test_serial_correlation_is_measured_from_what_fitting_gives(sound):
    data = wandering(sound(60))
    design = np.column_stack([np.ones(60), data["g"] == "b", data["g"] == "c"])
    hat = design @ np.linalg.pinv(design)
    residual = data["y"].to_numpy() - hat @ data["y"].to_numpy()
    expected = residual[1:] @ residual[:-1] / (residual @ residual) + np.trace(hat, 1) / 57
    assert_allclose(checked(data, "y ~ g")["serial correlation"]["effect"], expected)


def test_many_small_groups_raise_no_alarm(sound):
    assert not alarms(sound(200).with_columns(pair=np.arange(200) // 2), "y ~ x + z + factor(pair)")


def test_sorting_does_not_mislead(sound):
    data = sound(500)
    assert checked(data.sort("x"))["serial correlation"]["verdict"] == "ok"
    for order in (["y"], ["g", "y"]):
        assert checked(data.sort(order))["serial correlation"]["verdict"] == "not checked"
    found = alarms(data.with_columns(y=y + x**2).sort("x"))
    assert "curvature" in found
    assert "serial correlation" not in found


def test_trending_series_are_checked_for_serial_correlation(sound):
    data = sound(300).with_columns(x=pl.int_range(300) + z / 2)
    data = data.with_columns(y=5 * x + signal.lfilter([0.5], [1, -0.9], data["e"]))
    assert "serial correlation" in alarms(data, "y ~ x")


def test_robust_errors_are_credited(sound):
    fanned = sound(1000).with_columns(y=x + e * (0.3 + z))
    assert checked(fanned)["unequal variance"]["remedy"] == 'fit with cov="robust"'
    assert checked(fanned, cov="HC3")["unequal variance"]["verdict"] == "handled"
    assert not alarms(fanned, cov="HC3")
    series = wandering(sound(1000)).with_columns(block=np.arange(1000) // 50, mixed=np.arange(1000) % 50)
    assert checked(series, cluster="block")["serial correlation"]["verdict"] == "handled"
    assert checked(series, cluster="mixed")["serial correlation"]["verdict"] == "alarm"


def test_wrong_weights_are_found(sound):
    assert "unequal variance" in alarms(sound(300), weights="w")


def test_powers_are_not_collinearity(sound):
    assert "collinearity" not in alarms(sound(100).with_columns(z + 100), "y ~ x * z + I(z^2)")


@pytest.mark.parametrize("weights", [None, "w"])
def test_frequencies_are_repeated_rows(sound, weights):
    data = sound(60)
    repeated = data[np.random.default_rng(0).permutation(np.repeat(np.arange(60), data["copies"]))]
    counted, plain = checked(data, frequencies="copies", weights=weights), checked(repeated, weights=weights)
    assert counted.pop("serial correlation")["verdict"] == "not checked"
    for name, row in counted.items():
        column = "effect" if name == "curvature" else "statistic"  # its t allows for the order of the rows
        assert_allclose(row[column], plain[name][column])


def test_batches_units_and_origins_change_nothing(sound):
    data = wandering(sound(90)).with_columns(x=pl.when(pl.int_range(90) // 10 != 3).then((x * 1000).round()))
    model = lm.fit("y ~ x + z + g", data)
    expected = model.check()["statistic"]
    assert_allclose(model.check(data=list(data.iter_slices(5)))["statistic"], expected)
    with pytest.raises(lm.Error, match="only once"):
        model.check(data=data.iter_slices(5))
    far = data.with_columns(y * 1e200, x + 1.7e9)
    assert_allclose(lm.fit(model.formula, far).check()["statistic"], expected)


@pytest.mark.parametrize(("n", "response", "words"), [(5, y, "degrees of freedom"), (30, 2 * x, "exact")])
def test_what_cannot_be_checked_says_why(sound, n, response, words):
    table = lm.fit("y ~ x + z", sound(n).with_columns(y=response)).check()
    assert set(table["verdict"][:6]) == {"not checked"}
    assert words in " ".join(table.notes)


def test_it_prints_in_two_blocks_and_explains_itself(sound):
    table = lm.fit("y ~ x + z", sound(200).with_columns(y=(y / 2).exp())).check()
    lines = str(table).splitlines()
    assert max(map(len, lines)) <= 80
    assert sum(line.startswith("check ") for line in lines) == 2
    assert pickle.loads(pickle.dumps(table)).explain().count("Verdict") == 7


def test_a_plane_through_a_dome_is_an_alarm():
    a, b = np.array(np.meshgrid([-1.0, 0, 1], [-1.0, 0, 1])).reshape(2, -1)
    noise = np.random.default_rng(0).normal(0, 0.3, 9)
    row = checked({"a": a, "b": b, "y": a - 3 * (a**2 + b**2) + noise}, "y ~ a + b")["curvature"]
    assert row["verdict"] == "alarm" and "squares" in row["remedy"]


def test_a_large_bend_that_few_rows_cannot_prove_is_unclear():
    data = {"x": [1, 2, 3, 4, 5, 6], "y": [1.0, 4.2, 4.6, 6.9, 5.1, 5.9]}
    assert checked(data, "y ~ x")["curvature"]["verdict"] == "unclear"


def test_replicates_show_a_misfit_that_no_power_does():
    dose = np.repeat(np.arange(8.0), 3)
    data = {"x": dose, "y": dose + dose % 2 + np.random.default_rng(0).normal(0, 0.1, 24)}
    found = checked(data, "y ~ x")
    assert (found["curvature"]["verdict"], found["lack of fit"]["verdict"]) == ("ok", "alarm")
    assert found["lack of fit"]["p_value"] == lm.fit("y ~ x", data).lack_of_fit()["p_value"][0]
    assert "lack of fit" not in checked(data, "y ~ factor(x)")


def test_a_row_of_leverage_one_is_an_alarm_only_if_it_carries_a_slope(sound):
    data = sound(40).with_columns(odd=7.0 * first, g=pl.when(first).then(pl.lit("lone")).otherwise("g"))
    assert alarms(data, "y ~ x + odd") == ["leverage"]
    assert alarms(data, "y ~ x + g") == alarms(data, "y ~ x + g", weights="w") == []


def test_a_remedy_stands_only_beside_a_check_that_fails(sound):
    rows = checked(sound(400).with_columns(y=x + e * (0.3 + z))).values()
    assert [row["remedy"] for row in rows if row["verdict"] in ("ok", "minor") and row["remedy"]] == []
    assert 'cov="robust"' in next(iter(rows))["remedy"]


def test_a_time_column_orders_the_residuals_whatever_the_order_of_the_rows(sound):
    data = wandering(sound(300)).with_row_index("t")
    ordered, shuffled = (
        checked(some, time="t")["serial correlation"]
        for some in (data, data.sample(300, shuffle=True, seed=1))
    )
    assert shuffled["verdict"] == "handled" and shuffled["effect"] == pytest.approx(ordered["effect"])
    assert ordered["effect"] == pytest.approx(0.7, abs=0.12)
