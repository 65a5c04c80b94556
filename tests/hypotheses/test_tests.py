import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import lminfer as lm

L, NULL = np.array([[0, 1, -1, 0, 0], [1, 0, 2, 0, 1.0]]), np.array([0.3, 1.0])
PEER_ORDER = [0, 3, 4, 1, 2]  # statsmodels puts factors first


def noted(table, words):
    return any(words in note for note in table.notes)


@pytest.mark.parametrize("cov", ["classical", "HC3"])
@pytest.mark.parametrize("reference", ["exact", "asymptotic"])
def test_against_statsmodels(data, cov, reference):
    exact, model = reference == "exact", lm.fit("y ~ x1 + x2 + g", data, cov=cov)
    peer = smf.ols("y ~ x1 + x2 + g", pd.DataFrame(data)).fit(cov_type=cov.replace("classical", "nonrobust"))
    asked = (L[:, PEER_ORDER], NULL)
    rows, expected = model.estimate(matrix=L, null=NULL, reference=reference), peer.t_test(asked, use_t=exact)
    assert_allclose(rows["p_value"], expected.pvalue, rtol=1e-10)
    assert_allclose(np.column_stack([rows["lower"], rows["upper"]]), expected.conf_int(), rtol=1e-10)
    joint = model.test("x1 - x2 = 0.3", "Intercept + 2*x2 + g[d] = 1", reference=reference)
    expected = peer.wald_test(asked, use_f=exact, scalar=True)
    assert_allclose(
        [*joint["statistic"], *joint["p_value"]], [expected.statistic, expected.pvalue], rtol=1e-10
    )
    assert_allclose(joint["critical"], stats.f.ppf(0.95, 2, 55) if exact else stats.chi2.ppf(0.95, 2))


def test_f_is_t_squared(any_model):
    for row in np.random.default_rng(0).normal(size=(5, 6)):
        t, f = (method(matrix=row[:5], null=row[5]) for method in (any_model.estimate, any_model.test))
        assert_allclose(
            [f["statistic"], f["p_value"], f["df_den"]], [t["statistic"] ** 2, t["p_value"], t["df"]]
        )


def test_interval_retention_and_p_agree(any_model):
    rng = np.random.default_rng(1)
    asked = {"matrix": rng.normal(size=(200, 5)), "null": rng.normal(size=200)}
    rows, kept = any_model.estimate(**asked, level=0.9), any_model.retention(**asked, alpha=0.1)
    keeps = rows["p_value"] > 0.1
    assert 20 < keeps.sum() < 180
    assert (keeps == kept["retained"]).all()
    assert (keeps == (kept["lower"] < kept["estimate"]) & (kept["estimate"] < kept["upper"])).all()
    for alternative in ("two-sided", "less", "greater"):
        rows = any_model.estimate(**asked, level=0.9, alternative=alternative)
        assert (
            (rows["p_value"] > 0.1) == (rows["lower"] < rows["null"]) & (rows["null"] < rows["upper"])
        ).all()


def test_retention_of_a_mean_response(any_model):
    kept = any_model.retention(new={"x1": [1, None, 2], "x2": [0, 0, 3], "g": ["a", "a", "d"]}, null=1.5)
    expected = any_model.retention("Intercept + x1", "Intercept + 2*x1 + 3*x2 + g[d]", null=1.5)
    for column in ("estimate", "lower", "upper", "retained"):
        assert_allclose(kept[column][[0, 2]], expected[column])
        assert np.isnan(kept[column][1])


def test_terms_and_the_overall_test(any_model):
    assert_allclose(any_model.test()["statistic"], any_model.test("x1", "x2", "g")["statistic"])
    assert_allclose(any_model.test("g")["p_value"], any_model.test("g[a] = g[b c] = g[d]")["p_value"])


def test_a_term_inside_an_interaction_is_noted(data):
    model = lm.fit("y ~ x1 * g", data)
    assert noted(model.test("g"), "anova(type=2)")
    assert not model.test("g", "g:x1").notes


def test_adjusted_family(model):
    plain, adjusted = model.estimate("x1", "x2"), model.estimate("x1", "x2", adjust="bonferroni")
    assert_allclose(adjusted["p_value"], np.minimum(2 * plain["p_value"], 1))
    assert_allclose(adjusted["lower"], model.estimate("x1", "x2", level=0.975)["lower"])


def test_known_sigma(model, data):
    z = model.coefficients()["statistic"] * model.sigma / 2
    assert_allclose(model.coefficients(sigma=2)["p_value"], 2 * stats.norm.sf(abs(z)))
    assert_allclose(model.estimate("x1", sigma=2)["statistic"], z[1])
    assert_allclose(model.test(sigma=2)["statistic"], model.anova()["sum_sq"][0] / 4)
    saturated = lm.fit("y ~ x", {"x": [0, 1], "y": [0, 3]})
    assert_allclose(saturated.test("x", sigma=1)["statistic"], 4.5)
    assert noted(saturated.test("x"), "no test")
    with pytest.raises(lm.Error, match="HC3"):
        lm.fit("y ~ x1", data, cov="HC3").test(sigma=1)


def test_large_sample_notes(data):
    assert len(lm.fit("y ~ x1", data).coefficients(reference="asymptotic").notes) == 1
    assert noted(lm.fit("y ~ x1 * x2 * g", data).test(reference="asymptotic"), "too few rows")
    far = {**data, "x1": np.where(np.arange(60) == 7, 40, data["x1"])}
    assert noted(lm.fit("y ~ x1", far).estimate("x1", reference="asymptotic"), "leverage of row 7")


@pytest.mark.parametrize("seed", range(20))
def test_redundancy_and_contradiction_in_any_units(model, seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(3, 5)) * (np.eye(3, 5) + (rng.random((3, 5)) < 0.5))
    rows = np.vstack([rows, rng.integers(1, 4, (4, 3)) / 10 @ rows])
    nulls, size = rows @ rng.normal(size=5), 10.0 ** rng.integers(-40, 40, (7, 1))
    matrix = rows * size * 10.0 ** rng.integers(-4, 4, 5) ** 3
    assert model.test(matrix=matrix, null=nulls * size[:, 0])["df_num"] == 3
    assert_allclose(*(model.test(matrix=rows[:k], null=nulls[:k])["statistic"] for k in (3, 7)))
    nulls[-1] += 1e-7
    with pytest.raises(lm.Error, match="contradictory"):
        model.test(matrix=rows * size, null=nulls * size[:, 0])


def test_a_contradiction_is_not_hidden_by_a_large_null(model):
    assert model.test("x1 = 0.1", "x2 = 0.2", "x1 + x2 = 0.3", "Intercept = 1e20")["df_num"] == 3
    with pytest.raises(lm.Error, match=r"satisfy 'x1 = 0' and 'x1 = 1e-09'"):
        model.test("Intercept = 1e20", "x1 = 0", "x1 = 1e-9")


@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_wild_units(data, unit):
    scaled = lm.fit("y ~ x1 + x2", {**data, "x1": data["x1"] * unit, "x2": data["x2"] / unit})
    found = scaled.test(matrix=[[0, unit, 1 / unit], [0, unit, -1 / unit], [0, unit, 0]], null=[1, 0, 0.5])
    assert_allclose(found["statistic"], lm.fit("y ~ x1 + x2", data).test("x1 = x2 = 0.5")["statistic"])


@pytest.mark.parametrize("cov", ["classical", "HC3"])
@pytest.mark.parametrize("origin", [1.7e9, 1.7e12])
def test_timestamps(data, cov, origin):
    time = np.arange(60.0) % 17
    near, far = (lm.fit("y ~ t*g + I(t^2)", {**data, "t": time + shift}, cov=cov) for shift in (0, origin))
    for asked in (["g", "t:g"], ["t", "t^2", "t:g"]):
        assert_allclose(far.test(*asked)["statistic"], near.test(*asked)["statistic"], rtol=1e-9)
    near, far = (lm.fit("y ~ t", {**data, "t": time + shift}, cov=cov) for shift in (0, origin))
    on_a_line = [f"Intercept + {origin + k}*t = {1 + k / 8}" for k in range(3)]
    assert_allclose(far.test(*on_a_line)["statistic"], near.test("Intercept = 1", "t = 1/8")["statistic"])
    with pytest.raises(lm.Error, match="contradictory"):
        far.test(*on_a_line[:2], f"Intercept + {origin + 2}*t = 5")


def test_nearly_collinear_columns_against_fractions(data):
    x, z, y = data["x1"], data["x1"] + 1e-9 * data["x2"], data["y"]
    found = lm.fit("y ~ 0 + x + z", {"x": x, "z": z, "y": y}).test("x = 0.25", "z = 0.25")
    x, z, y = (np.array([Fraction(value) for value in column]) for column in (x, z, y))
    rest, restricted = z - x * (x @ z / (x @ x)), y - (x + z) / 4
    sse = y @ y - (x @ y) ** 2 / (x @ x) - (rest @ y) ** 2 / (rest @ rest)
    assert_allclose(found["statistic"], float((restricted @ restricted - sse) / 2 / (sse / 58)), rtol=1e-11)


def test_what_is_not_estimable(data):
    model = lm.fit("y ~ x1 + x2 + both", {**data, "both": data["x1"] + data["x2"]})
    plain, rows = lm.fit("y ~ x1 + x2", data), model.estimate("x1", "x1 + both")
    assert np.isnan(rows["estimate"][0]) and noted(rows, "'x1' is not estimable")
    assert_allclose(rows["p_value"][1], plain.estimate("x1")["p_value"][0])
    assert_allclose(model.test("x1 + both", "x2 + both")["statistic"], plain.test()["statistic"])
    joint = model.test("x1", "x2", "both")
    assert np.isnan(joint["p_value"][0]) and noted(joint, "not estimable")
    assert np.isnan(model.retention("x1")["retained"][0])
    assert all(
        "cannot be worked out" in t.explain() for t in (rows, joint, model.power("x1"), model.retention("x1"))
    )


def test_more_restrictions_than_clusters(data):
    model = lm.fit("y ~ x1 + x2 + g", {**data, "site": data["site"] % 3}, cov="CR1", cluster="site")
    assert np.isnan(model.test()["statistic"][0]) and noted(model.test(), "too few clusters")


def test_explanations_survive_pickling_and_show_the_numbers(any_model):
    tables = [any_model.estimate("x1 = 1"), any_model.coefficients(), any_model.test("g"), any_model.stats()]
    for table in tables:
        text = pickle.loads(pickle.dumps(table)).explain()
        assert f"{table['statistic'][0]:.5g}" in text
        assert all(word in text for word in ("Null", "Alternative", "Critical value", "Decision", "Meaning"))
        assert "accept" not in text.lower() and "@" not in text._repr_markdown_()


@pytest.mark.parametrize(
    "call",
    [
        lambda m: m.estimate("x1", level=95),
        lambda m: m.estimate("x1", alternative="both"),
        lambda m: m.estimate("x1", adjust="best"),
        lambda m: m.estimate("x1 = 1", null=2),
        lambda m: m.estimate("x1", matrix=L),
        lambda m: m.coefficients(reference="normal"),
        lambda m: m.test(sigma=0),
        lambda m: m.test(null=1),
        lambda m: m.test([]),
        lambda m: m.retention(new={"x1": [1]}),
        lambda m: m.retention("x1", new={"x1": [1]}, null=0),
    ],
)
def test_bad_options(model, call):
    with pytest.raises(lm.Error):
        call(model)


def test_a_loaded_model_takes_its_rows(data, tmp_path, monkeypatch):
    monkeypatch.setattr("lminfer.covariance.working.SAVED_RANK", 1)  # as for a model of many coefficients
    model = lm.fit("y ~ x1 + x2", data, cluster="site")
    model.save(tmp_path / "saved")
    loaded = lm.load(tmp_path / "saved")
    with pytest.raises(lm.Error, match="data="):
        loaded.test("x1 = x2")
    assert_allclose(loaded.test("x1 = x2", data=data)["p_value"], model.test("x1 = x2")["p_value"])
    assert noted(loaded.test("x1 = x2", reference="asymptotic"), "not checked")
    assert not noted(loaded.test("x1 = x2", reference="asymptotic", data=data), "not checked")


def test_a_constant_alone_has_no_overall_test(data):
    model = lm.fit("y ~ 1", data)
    for table, column in ((model.test(), "p_value"), (model.power(), "power"), (model.sample_size(), "n")):
        assert np.isnan(table[column][0])
        assert "no overall test" in table.notes[0]
        assert "cannot be worked out" in table.explain()


def test_names_may_come_in_an_array_and_choices_as_r_spells_them(data):
    model = lm.fit("y ~ x1 + g", data)
    terms = model.coefficients()["term"][1:]
    assert model.test(terms)["statistic"] == pytest.approx(model.test()["statistic"])
    assert model.adjusted(terms).columns == ["row", *terms, "y"]
    assert model.estimate("x1", alternative="two.sided").rows() == model.estimate("x1").rows()


@pytest.mark.filterwarnings("error")
def test_a_null_beyond_all_scale_is_rejected(data):
    model = lm.fit("y ~ x1 + g", data)
    assert model.estimate("x1 = 1.7e308")["p_value"][0] == model.test("x1 = 1e200")["p_value"][0] == 0


def test_a_comma_in_a_number_never_splits_a_hypothesis(data):
    model = lm.fit("y ~ x1 + g", data)
    for text in ("Intercept = 1,500*x1", "Intercept = 0,5 + x1"):
        with pytest.raises(lm.Error, match="without one"):
            model.test(text)
    for text in ("Intercept = 1, 500*x1", "Intercept = 1 & 500*x1 = 0"):
        assert model.test(text).rows() == model.test("Intercept = 1", "500*x1").rows()


def test_a_factor_is_named_without_its_reference(data):
    model = lm.fit('y ~ x1 + factor(g, ref="d")', data)
    assert model.test("factor(g)").rows() == model.test("g").rows()
