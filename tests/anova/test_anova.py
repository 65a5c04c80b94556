import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lminfer as lm


def squares(formula, data, kind, **options):
    return lm.fit(formula, data, **options).anova(type=kind)["sum_sq"][:-1]


@pytest.mark.parametrize("hard", ["plain", "timestamps", "groups far apart", "x far apart", "y far away"])
def test_every_type_has_ten_digits(data, exact, hard):
    if hard == "timestamps":
        data["x"] = data["x"] + 1.7e12
    elif hard == "groups far apart":
        data["y"] = data["y"] + 1e9 * (data["a"] == "r")
    elif hard == "x far apart":
        data["x"] = data["x"] + 1e8 * (data["a"] == "r")
    elif hard == "y far away":
        data["y"] = data["y"] + 1e12
    y, w, x = data["y"], exact.of(data["w"]), exact.of(data["x"])
    x = x - x.sum() / len(x)
    one, a, b = [exact.of(np.ones(len(y)))], exact.sum_coded(data["a"]), exact.sum_coded(data["b"])
    terms = [a, [x], b, [x * column for column in a]]
    given = {
        1: [[], [0], [0, 1], [0, 1, 2]],
        2: [[1, 2], [0, 2], [0, 1, 3], [0, 1, 2]],
        3: [[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]],
    }
    for kind, others in given.items():
        expected = [
            exact.extra(sum((terms[at] for at in some), one), term, y, w)
            for term, some in zip(terms, others, strict=True)
        ]
        assert_allclose(squares("y ~ a * x + b", data, kind, weights="w"), expected, rtol=1e-10)


@pytest.mark.parametrize("kind", [2, "III"])
@pytest.mark.parametrize(
    "formula",
    ["a * b * x", "a * x * z", "x + I(x^2) + a", "poly(x, 3) * a", "a / x", "a / b + x", "a:b + a:x"],
)
def test_coding_and_origin_do_not_matter(data, formula, kind):
    renamed = np.char.replace(data["a"], "p", "t")
    moved = {**data, "a": renamed, "b": data["b"] == "u", "x": 4 * data["x"] + 1.7e9, "z": data["z"] - 1e6}
    assert_allclose(squares(f"y ~ {formula}", moved, kind), squares(f"y ~ {formula}", data, kind), rtol=1e-10)


@pytest.mark.parametrize("kind", [1, 2, 3])
@pytest.mark.parametrize("cov", ["classical", "HC3"])
def test_a_factor_may_stand_in_for_the_intercept(data, kind, cov):
    without, usual = (
        lm.fit(f, data, cov=cov).anova(type=kind) for f in ["y ~ 0 + x + a * b", "y ~ x + a * b"]
    )
    for column in ("df", "sum_sq", "statistic"):
        assert_allclose(without[column], usual[column], rtol=1e-10)


def test_no_constant(data, exact):
    x, z, y = exact.of(data["x"]), exact.of(data["z"]), data["y"]
    after = exact.extra([x], [z], y)
    assert_allclose(squares("y ~ 0 + x + z", data, 1), [exact.extra([], [x], y), after])
    assert_allclose(squares("y ~ 0 + x + z", data, 3), [exact.extra([z], [x], y), after])
    assert_allclose(squares("y ~ 0 + x * z", data, 2)[1], after)


def test_a_factor_is_tested_at_the_mean_even_if_the_origin_matters_elsewhere(data, exact):
    x, z, a = exact.of(data["x"]), exact.of(data["z"]), exact.sum_coded(data["a"])
    others = [x**0, x, x * z, *(column * (x - x.sum() / len(x)) for column in a)]
    table = lm.fit("y ~ a * x + x:z", data).anova(type=3)
    assert table["sum_sq"][0] == pytest.approx(exact.extra(others, a, data["y"]), rel=1e-10)
    assert "mean of x" in table.notes[0]


def test_nested_levels_count_equally_within_their_parent(data):
    inner = np.char.add(data["a"], np.where((data["a"] == "p") & (data["x"] > 2), "w", data["b"]))
    model = lm.fit("y ~ a / inner", {**data, "inner": inner})
    means, variances = [], []
    for level in "pqr":
        cells = [data["y"][inner == cell] for cell in np.unique(inner[data["a"] == level])]
        means.append(np.mean([cell.mean() for cell in cells]))
        variances.append(sum(1 / len(cell) for cell in cells) / len(cells) ** 2)
    weights = 1 / np.array(variances)
    table = model.anova(type=3)
    assert table["df"].tolist() == [2, 4, 65]
    assert table["sum_sq"][0] == pytest.approx(weights @ (means - np.average(means, weights=weights)) ** 2)


@pytest.mark.parametrize("cell", ["pu", "qv", "rv"])
def test_an_empty_cell_leaves_main_effects_untestable(data, cell):
    kept = np.char.add(data["a"], data["b"]) != cell
    data = {name: values[kept] for name, values in data.items()}
    model = lm.fit("y ~ x + a * b", data)
    second, third = model.anova(type=2), model.anova(type=3)
    assert np.isnan(third["statistic"]).tolist() == [False, True, True, False, True]
    assert "empty cells" in third.notes[0]
    assert second["df"][:4].tolist() == [1, 2, 1, 1]
    assert_allclose(second["sum_sq"][1:3], squares("y ~ x + a + b", data, 2)[1:])
    assert_allclose(third["sum_sq"][[0, 3]], second["sum_sq"][[0, 3]])


def test_aliased_terms_have_nothing_to_test(data):
    model = lm.fit("y ~ x + a + twice + z + same", {**data, "twice": 2 * data["x"], "same": data["a"]})
    assert model.anova(type=1)["df"][:5].tolist() == [1, 2, 0, 1, 0]
    for kind in (2, 3):
        table = model.anova(type=kind)
        assert table["df"][:5].tolist() == [0, 0, 0, 1, 0]
        assert table["sum_sq"][3] == pytest.approx(squares("y ~ x + a + z", data, 2)[2])
        assert np.isnan(table["p_value"][[0, 1, 2, 4]]).all()
        assert "aliased" in table.notes[0]


@pytest.mark.parametrize("kind", [1, 2, 3])
def test_frequencies_are_repeated_rows_and_units_do_not_matter(data, kind):
    repeated = {name: np.repeat(values, data["w"]) for name, values in data.items()}
    expected = lm.fit("y ~ a * x", repeated).anova(type=kind)["statistic"]
    for unit in (1, 1e200, 1e-200):
        scaled = {**data, "y": data["y"] * unit, "x": data["x"] * unit}
        assert_allclose(lm.fit("y ~ a * x", scaled, frequencies="w").anova(type=kind)["statistic"], expected)


@pytest.mark.parametrize("options", [{"cov": "HC3", "weights": "w"}, {"cluster": np.arange(72) % 18}])
def test_robust_tests_are_wald_tests(data, options):
    data["x"] = data["x"] - data["x"].mean()
    model = lm.fit("y ~ a * x", data, **options)
    table = model.anova(type=3)
    hypotheses = [["a"], ["3*x + a[q]:x + a[r]:x = 0"], ["a:x"]]
    for column in ("statistic", "df_den", "p_value"):
        assert_allclose(table[column][:3], [model.test(*h)[column][0] for h in hypotheses], rtol=1e-8)
    assert model.anova(type=1)["statistic"][2] == pytest.approx(table["statistic"][2])
    assert any("Wald" in note for note in table.notes)


def test_degenerate_fits_give_nan(data):
    assert lm.fit("y ~ 1", data).anova(type=3)["term"].tolist() == ["Error"]
    saturated = {"y": [1, 2, 4, 9], "a": list("ppqq"), "b": list("uvuv")}
    for model in (lm.fit("y ~ a * b", saturated), lm.fit("y ~ a * x", {**data, "y": 2 * data["x"]})):
        for kind in (None, 1, 2, 3):
            table = model.anova(type=kind, expected=True)
            assert np.isnan(table["statistic"]).all()
            assert "cannot be worked out" in table.explain()
    assert_allclose(squares("y ~ a * b", saturated, 3), [25, 9, 4])


def test_expected_mean_squares():
    table = lm.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [2.1, 3.9, 6.2, 7.8]}).anova(expected=True)
    assert table["expected"].tolist() == ["σ² + β²·Σ(x − mean)² = σ² + 5·β²", "σ²", ""]
    assert table["excess"][0] == pytest.approx(table["mean_sq"][0] - table["mean_sq"][1])


@pytest.mark.parametrize("kind", [None, 1, 2, 3])
def test_explanations_survive_pickling(data, kind):
    table = pickle.loads(pickle.dumps(lm.fit("y ~ a * x", data).anova(type=kind, alpha=0.01)))
    assert f"= {table['statistic'][0]:.5g}" in table.explain()
    assert "F(0.99; " in table.explain()


@pytest.mark.parametrize(
    "options", [{"type": 4}, {"type": True}, {"type": [2]}, {"expected": "no"}, {"alpha": 5}]
)
def test_bad_options(data, options):
    with pytest.raises(lm.Error, match=next(iter(options))):
        lm.fit("y ~ x", data).anova(**options)


@pytest.mark.parametrize("unit", [1e200, 1e-200])
def test_squares_beyond_floating_point_are_noted(data, unit):
    plain, scaled = (lm.fit("y ~ x + a", {**data, "y": data["y"] * u}).anova(type=2) for u in (1, unit))
    assert_allclose(scaled["statistic"], plain["statistic"])
    assert "beyond floating point" in scaled.notes[0]
    assert not plain.notes
