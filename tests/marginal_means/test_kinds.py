"""Kinds of contrast, observed averages, margins and letters, on simulated data."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import lminfer as lm
from lminfer.distributions import common_factor, max_normal
from lminfer.distributions.max_t import MaxT
from lminfer.inference.marginal_means.letters import cliques


@pytest.fixture(scope="module")
def rows():
    random, n = np.random.default_rng(5), 120
    dose, x = random.choice([0, 1, 2, 8], n, p=[0.4, 0.3, 0.2, 0.1]), random.uniform(1, 5, n)
    site = random.integers(0, 12, n)
    y = 0.3 * dose + np.log(x) * (1 + dose / 4) + random.normal(size=12)[site] + random.normal(size=n)
    sex, w = random.choice(["f", "m"], n), random.uniform(1, 4, n)
    return {
        "y": y,
        "dose": dose,
        "x": x,
        "sex": sex,
        "site": site,
        "w": w,
        "g": np.array(list("abcdefghi"))[dose],
    }


@pytest.mark.parametrize("options", [{}, {"sampling_weights": "w"}, {"weights": "w"}, {"cluster": "site"}])
def test_observed_means_are_mean_predictions(rows, options):
    model = lm.fit("y ~ g * (log(x) + sex)", rows, **options)
    weights = rows["w"] if "sampling_weights" in options else np.ones(120)

    def mean(level, chosen=slice(None), **fixed):
        new = rows | {name: np.full(120, value) for name, value in {"g": level, **fixed}.items()}
        return np.average(model.predict(new)["estimate"][chosen], weights=weights[chosen])

    assert_allclose(model.means("g", average="observed")["estimate"], list(map(mean, "abci")))
    within = model.contrasts("g", control="a", by="sex", at={"x": 2.0}, average="observed")
    groups = [rows["sex"] == sex for sex in "fm"]
    assert_allclose(
        within["estimate"], [mean(g, s, x=2.0) - mean("a", s, x=2.0) for s in groups for g in "bci"]
    )


@pytest.mark.parametrize("effects", ["", "| site", "+ (1 | site)"])
def test_the_treatment_effect_is_the_coefficient_after_centring(rows, effects, tmp_path):
    centred = lm.fit(f"y ~ sex * z {effects}", rows | {"z": rows["x"] - rows["x"].mean()}).estimate("sex[m]")
    lm.fit(f"y ~ sex * x {effects}", rows).save(tmp_path / "m.lm")
    found = lm.load(tmp_path / "m.lm").contrasts("sex", average="observed", data=rows if effects else None)
    for name in ("estimate", "std_error", "df"):
        assert_allclose(found[name], centred[name], rtol=1e-5)


def test_each_kind_is_its_weights_on_the_means(rows):
    model = lm.fit("y ~ factor(dose) * sex + x", rows)
    means, doses = model.means("dose")["estimate"], np.array([0, 1, 2, 8.0])
    q, r = np.linalg.qr(np.vander(doses, increasing=True))
    expected = {
        "consecutive": np.diff(means),
        "mean": means - means.mean(),
        "trend": (means @ q * np.sign(np.diag(r)))[1:],
    }
    for method, estimates in expected.items():
        assert_allclose(model.contrasts("dose", method=method)["estimate"], estimates)
    custom = model.contrasts("dose", custom={"any": {0: -1, "1": 1 / 3, 2: 1 / 3, 8: 1 / 3}, "top": {8: 1}})
    assert_allclose(custom["estimate"], [means[1:].mean() - means[0], means[3]])
    assert sum("add up to 1, not 0" in note for note in custom.notes) == 1


def test_named_levels_keep_their_positions_in_a_trend(rows):
    model = lm.fit("y ~ g", rows)
    means = model.means("g")["estimate"][[0, 1, 3]]
    scores = np.array([0, 1, 3]) - 4 / 3
    found = model.contrasts("g", method="trend", at={"g": ["a", "b", "i"]})
    assert_allclose(found["estimate"][0], means @ scores / np.linalg.norm(scores))


def test_scheffe_covers_all_contrasts_among_the_levels(rows):
    model = lm.fit("y ~ g + x", rows)
    found = model.contrasts("g", custom={"one": {"a": -1, "b": 0.5, "c": 0.5}}, adjust="scheffe")
    assert_allclose(found["p_value"], stats.f.sf(found["statistic"] ** 2 / 3, 3, model.df_resid))
    assert_allclose(
        (found["upper"] - found["estimate"]) / found["std_error"], (3 * stats.f.isf(0.05, 3, 115)) ** 0.5
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"custom": {"k": {"a": -1, "z": 1}}}, "not a level"),
        ({"custom": {"k": {"a": "x"}}}, "finite number"),
        ({"custom": {"k": {"a": 0}}}, "no level a weight"),
        ({"custom": {"a": -1, "b": 1}}, "a name and weights"),
        ({"custom": {"k": {"a": 1, "A": -1}}}, "two weights"),
        ({"custom": {"k": {"a": 1}}, "method": "mean"}, "Leave out method"),
        ({"method": "trend", "control": "a"}, "no meaning"),
        ({"margin": -1}, "margin"),
        ({"average": "median"}, "average"),
    ],
)
def test_bad_contrasts_are_refused(rows, options, cause):
    with pytest.raises(lm.Error, match=cause):
        lm.fit("y ~ g", rows).contrasts("g", **options)


def test_absorbed_effects_allow_only_weights_that_cancel(rows):
    absorbed, dummies = lm.fit("y ~ g + x | site", rows), lm.fit("y ~ g + x + factor(site)", rows)
    found, expected = (
        m.contrasts("g", custom={"k": {"a": -1, "b": 0.3, "c": 0.7}}) for m in (absorbed, dummies)
    )
    assert_allclose(found["upper"], expected["upper"])
    with pytest.raises(lm.Error, match="add up to 1"):
        absorbed.contrasts("g", custom={"k": {"a": 1}})


def test_numbered_levels_are_named_in_equations(rows):
    text = str(lm.fit("y ~ factor(dose)", rows).contrasts("dose").explain())
    assert "dose[2] - dose[1] = 0" in text and "2 - 1 = 0" not in text


def test_one_sided_dunnett_agrees_with_scipy(rows):
    samples = [rows["y"][rows["g"] == level] for level in "abci"]
    expected = stats.dunnett(*samples[1:], control=samples[0], alternative="greater", rng=1)
    found = lm.fit("y ~ g", rows).contrasts("g", control="a", alternative="greater")
    assert_allclose(found["p_value"], expected.pvalue, atol=5e-4)
    assert np.isposinf(found["upper"]).all()


def test_a_margin_gives_two_one_sided_tests(rows):
    model = lm.fit("y ~ g + x", rows)
    plain = model.contrasts("g", adjust="none")
    above, below = (stats.t.sf((1.5 + s * plain["estimate"]) / plain["std_error"], 115) for s in (1, -1))
    for side, expected in {"two-sided": np.maximum(above, below), "greater": above, "less": below}.items():
        found = model.contrasts("g", adjust="none", margin=1.5, alternative=side)
        assert_allclose(found["p_value"], expected)
        adjusted = model.contrasts("g", margin=1.5, alternative=side)
        assert (adjusted["p_value"] >= expected).all() and (adjusted["p_value"] <= 6.000001 * expected).all()
        assert "margin" in str(adjusted.explain())


@pytest.mark.parametrize("seed", range(8))
def test_letters_agree_with_contrasts(seed):
    random = np.random.default_rng(seed)
    count, adjust = random.integers(3, 9), ["exact", "none", "holm", "tukey"][seed % 4]
    g = np.repeat(np.arange(count), random.choice([2, 3, 10, 40], count))
    data = {"g": [f"v{at:02}" for at in g], "y": random.normal(size=count)[g] + random.normal(size=len(g))}
    model = lm.fit("y ~ g", data, cov="welch" if seed > 5 else None)
    letters = model.means("g", letters=True, adjust=adjust)["letters"]
    shared = [bool(set(one) & set(other)) for one, other in combinations(letters, 2)]
    assert shared == (model.contrasts("g", adjust=adjust)["p_value"] > 0.05).tolist()


def test_letters_stay_few_where_the_maximal_sets_are_legion():
    alike = np.arange(90)[:, None] // 3 != np.arange(90) // 3  # it has 3**30 maximal sets
    sets = cliques(alike | np.eye(90, dtype=bool))
    assert ((sets.T.astype(int) @ sets > 0) == alike | np.eye(90, dtype=bool)).all() and len(sets) < 300


@pytest.mark.parametrize("cov", [None, "robust"])
def test_families_along_a_covariate_match_those_worked_alone(rows, cov):
    model, values = lm.fit("y ~ g * x + sex", rows, cov=cov), np.linspace(-2, 9, 120)
    together = model.contrasts("g", at={"x": values})
    for at in (13, 58, 101):
        alone, some = model.contrasts("g", at={"x": values[at]}), slice(6 * at, 6 * at + 6)
        assert_allclose(together["p_value"][some], alone["p_value"], rtol=5e-4)
        assert_allclose(
            together["upper"][some] - together["lower"][some], alone["upper"] - alone["lower"], rtol=5e-5
        )


def test_large_families_against_a_control(monkeypatch):
    random = np.random.default_rng(2)
    errors = random.choice(np.linspace(0.7, 1.2, 70), 250)
    root = np.column_stack([np.ones(250), np.diag(errors)])
    t, quick = np.array([2.0, 3.5, 6]), MaxT.of(root)
    two_factors = np.column_stack([root, random.normal(size=250) / 5])
    assert common_factor.fitted_loadings(two_factors / np.linalg.norm(two_factors, axis=1)[:, None]) is None
    monkeypatch.setattr(common_factor, "FEWEST_ROWS", 1000)
    monkeypatch.setattr(max_normal, "_MOST_LOADINGS", 1000)
    assert_allclose(quick.tail(t, 500), MaxT.of(root).tail(t, 500), rtol=1e-6)
