"""REML against the dense formulas and the classical strata."""

import numpy as np
import polars as pl
import pytest
from mixed.designs import FORMULAS, covariance_of, growth, random_design, reml_log_lik, split_plot
from numpy.testing import assert_allclose
from scipy import stats

import lminfer as lm
from lminfer.fitting.mixed import blocks
from lminfer.text.catalogue import mixed
from lminfer.text.message import is_kind


@pytest.fixture(params=["dense", "chain"])
def path(request, monkeypatch):
    """Small designs through the code of large ones too."""
    monkeypatch.setattr(blocks, "_FEW_EFFECTS", 0 if request.param == "chain" else 10**6)


@pytest.mark.parametrize(
    "random",
    ["(1 | a)", "(1 | a / b)", "(1 + x | a) + (1 | b)", "(1 + x || a) + (1 | a:b) + (1 | b)", "(1 + t | a)"],
)
def test_the_fit_is_gls_and_its_predictions_are_hendersons(path, random):
    frame = random_design(np.random.default_rng(3), 12, 150, deviations=(1.5, 2))
    model = lm.fit(f"y ~ x + u + {random}", frame, weights="w")
    X, y, G = (
        np.column_stack([np.ones(150), frame["x"], frame["u"]]),
        frame["y"].to_numpy(),
        covariance_of(model, frame),
    )
    V = G + np.diag(model.sigma**2 / frame["w"].to_numpy())
    inverse = np.linalg.inv(V)
    vcov = np.linalg.inv(X.T @ inverse @ X)
    beta = vcov @ X.T @ inverse @ y
    assert_allclose(model.coefficients()["estimate"], beta, 1e-9)
    assert_allclose(model.vcov(), vcov, 1e-9)
    assert_allclose(model.stats()["log_lik"], reml_log_lik(V, X, y), 1e-10)
    assert all(reml_log_lik(V + step * G, X, y) < reml_log_lik(V, X, y) for step in (-1e-4, 1e-4))

    left = X - G @ inverse @ X
    error = np.diag(G - G @ inverse @ G + left @ vcov @ left.T)
    predicted = model.predict(frame)
    assert_allclose(predicted["estimate"], X @ beta + G @ inverse @ (y - X @ beta), 1e-8)
    assert_allclose(predicted["std_error"] ** 2, error, 1e-8)
    assert_allclose(model.influence()["leverage"], error * frame["w"].to_numpy() / model.sigma**2, 1e-8)
    unknown = model.predict(frame.drop("a", "b"), interval="prediction")
    assert_allclose(unknown["estimate"], X @ beta, 1e-9)
    assert_allclose(unknown["std_error"] ** 2, np.diag(X @ vcov @ X.T + V), 1e-8)


def test_degrees_of_freedom_are_those_of_the_observed_information(path):
    frame = random_design(np.random.default_rng(5), 9, 60, deviations=(1, 2))
    model = lm.fit("y ~ x + (1 | a) + (1 | b)", frame)
    X, y = np.column_stack([np.ones(60), frame["x"]]), frame["y"].to_numpy()
    parts = [*(frame[g].to_numpy()[:, None] == frame[g].to_numpy() for g in "ab"), np.eye(60)]
    inverse = np.linalg.inv(np.tensordot(model.variance_components()["variance"], parts, 1))
    vcov = np.linalg.inv(X.T @ inverse @ X)
    P, weights = inverse - inverse @ X @ vcov @ X.T @ inverse, vcov @ X.T @ inverse
    observed = [[y @ P @ A @ P @ B @ P @ y - np.trace(P @ A @ P @ B) / 2 for A in parts] for B in parts]
    slopes = np.array([np.diag(weights @ part @ weights.T) for part in parts])
    expected = 2 * np.diag(vcov) ** 2 / np.sum(slopes * np.linalg.solve(observed, slopes), axis=0)
    assert_allclose(model.coefficients()["df"], expected, 1e-7)


def test_effects_and_their_errors(path):
    frame = growth(np.random.default_rng(2))
    model = lm.fit("y ~ week + (1 + week | subject)", frame)
    table, (first, second, _) = model.effects(), model.variance_components().rows()
    across = second["correlation"] * first["std_dev"] * second["std_dev"]
    X, dummies = np.column_stack([np.ones(len(frame)), frame["week"]]), np.eye(14)[frame["subject"]]
    both = np.hstack([X, dummies, dummies * X[:, 1:]])
    equations = both.T @ both / model.sigma**2
    equations[2:, 2:] += np.kron(
        np.linalg.inv([[first["variance"], across], [across, second["variance"]]]), np.eye(14)
    )
    assert table["level"][:3].tolist() == ["0", "1", "2"] and table["term"][14] == "week"
    assert_allclose(
        table["estimate"],
        np.linalg.solve(equations, both.T @ frame["y"].to_numpy())[2:] / model.sigma**2,
        1e-8,
    )
    assert_allclose(table["std_error"] ** 2, np.diag(np.linalg.inv(equations))[2:], 1e-8)


@pytest.mark.parametrize("formula", ["y ~ a * b + (1 | block / a)", "y ~ a * b + Error(block / a / b)"])
@pytest.mark.parametrize("deviations", [(3, 2), (300, 100)])
def test_a_balanced_split_plot_has_the_classical_strata(path, formula, deviations):
    frame = split_plot(np.random.default_rng(1), deviations=deviations)
    fixed = lm.fit("y ~ factor(block) * a + b + a:b", frame).anova(type=1)
    squares = dict(zip(fixed["term"], fixed["mean_sq"], strict=True))
    block, whole, error = (squares[name] for name in ("factor(block)", "factor(block):a", "Error"))
    model = lm.fit(formula, frame)
    table, components = model.anova(), model.variance_components()
    assert table["term"].tolist() == ["a", "b", "a:b"]
    assert_allclose(
        table["statistic"], [squares["a"] / whole, squares["b"] / error, squares["a:b"] / error], 1e-8
    )
    assert_allclose(table["df_den"], [8, 36, 36], 1e-8)
    assert_allclose(components["variance"], [(block - whole) / 12, (whole - error) / 4, error], 1e-8)
    assert_allclose(components["share"], components["variance"] / components["variance"].sum())
    limits = [components[end][-1] ** 2 for end in ("lower", "upper")]
    assert_allclose(limits, error * 36 / stats.chi2.ppf([0.975, 0.025], 36), 1e-3)
    assert_allclose(model.contrasts("a")["std_error"], np.sqrt(whole / 10), 1e-8)


def test_effects_that_dwarf_the_residual_keep_its_rows_recognisable():
    frame = split_plot(np.random.default_rng(1), deviations=(1e4, 1e4))
    model = lm.fit("y ~ a * b + (1 | block / a)", frame)
    assert_allclose(model.influence()["residual"].std(), model.sigma * (36 / 60) ** 0.5, 1e-4)


def test_few_rows_reach_the_higher_of_two_peaks():
    """The figure is lme4's. From the moment estimates alone, the search stops at −59.89."""
    model = lm.fit("y ~ x + (1 + x | a) + (1 | b)", random_design(np.random.default_rng(1276)))
    assert model.stats()["log_lik"][0] == pytest.approx(-54.345, abs=1e-3)


def test_a_variance_of_zero_is_an_ordinary_result(path):
    frame = random_design(np.random.default_rng(0), 8, 60)
    frame = frame.with_columns(pl.col("y") - pl.col("y").mean().over("a"))
    model, plain = lm.fit("y ~ 1 + (1 | a)", frame), lm.fit("y ~ 1", frame)
    row = model.variance_components().rows()[0]
    assert row["variance"] == row["lower"] == 0 < row["upper"]
    assert [is_kind(note, mixed.zero_variance) for note in model.notes] == [True]
    for name in ("std_error", "df"):
        assert_allclose(model.coefficients()[name], plain.coefficients()[name], 1e-12)


def test_units_origins_and_order_do_not_matter():
    frame = growth(np.random.default_rng(4))
    moved = frame.with_columns(y=pl.col("y") * 1e-60 + 3e-57, week=pl.col("week") * 604_800 + 1.7e9)
    first, second = (lm.fit("y ~ week * arm + (1 + week | subject)", f) for f in (frame, moved.reverse()))
    for name in ("statistic", "df_den"):
        assert_allclose(first.anova()[name], second.anova()[name], 1e-7)
        assert_allclose(first.test()[name], second.test()[name], 1e-7)
    for name in ("std_dev", "upper"):
        ratios = second.variance_components()[name] / first.variance_components()[name]
        assert_allclose(ratios[1:], [1e-60 / 604_800, 1e-60], 1e-5)


def test_frequencies_gaps_offsets_and_aliasing():
    frame = random_design(np.random.default_rng(6), 10, 80, deviations=(1, 50)).with_columns(
        k=pl.col("b") % 3
    )
    copies = frame[np.repeat(np.arange(80), frame["k"])].with_columns(pl.col("y") - pl.col("u"))
    gaps = frame.head(3).with_columns(a=None, k=pl.lit(1, pl.Int64), t=pl.lit("only here")).cast(frame.schema)
    model = lm.fit(
        "y ~ x + I(2 * x) + t + offset(u) + (1 + x | a)", pl.concat([gaps, frame]), frequencies="k"
    )
    plain = lm.fit("y ~ x + t + (1 + x | a)", copies)
    assert "3 missing a" in model.notes[0]
    for name in ("estimate", "std_error", "df"):
        assert_allclose(model.coefficients()[name], np.insert(plain.coefficients()[name], 2, np.nan), 1e-7)
    assert_allclose(model.stats()["log_lik"], plain.stats()["log_lik"], 1e-10)


def test_small_designs_converge_or_are_refused_by_cause():
    for seed in range(80):
        try:
            table = lm.fit(FORMULAS[seed % 10], random_design(np.random.default_rng(seed))).coefficients()
        except lm.Error as error:
            assert not is_kind(error.message, mixed.no_convergence)
        else:
            assert np.array_equal(table["df"] >= 1, table["std_error"] > 0)


@pytest.mark.parametrize(
    ("formula", "kind"),
    [
        ("y ~ x + (1 | one)", mixed.one_group),
        ("y ~ x + (1 | row)", mixed.level_a_row),
        ("y ~ x + (1 + between | a)", mixed.constant_slope),
        ("y ~ x + (1 + x + I(2 * x) | a)", mixed.collinear_slopes),
        ("y ~ x + (1 | a) + (1 | between)", mixed.not_identified),
        ("y ~ 1 + (1 + side | pair)", mixed.not_identified),
        ("y ~ factor(a) + (1 | a)", mixed.spanned_by_fixed),
        ("between ~ x + (1 | a)", mixed.no_residual),
        ("I(2 * x) ~ x + (1 | a)", mixed.no_residual),
        ("y ~ x + (1 + factor(row) | a)", mixed.too_many_slopes),
        ("y ~ x + (1 + scale(x) | a)", mixed.learnt_slope),
    ],
)
def test_bad_input_is_refused_by_its_cause(formula, kind):
    row = pl.int_range(pl.len())
    frame = random_design(np.random.default_rng(0), 6, 60)
    frame = frame.with_columns(one=1, row=row, between=pl.col("a") ** 2 + 0.1, pair=row // 2, side=row % 2)
    with pytest.raises(lm.Error) as caught:
        lm.fit(formula, frame)
    assert is_kind(caught.value.message, kind)


def test_large_crossings_are_refused_and_large_nests_are_not():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"y": rng.normal(size=40_000), "a": rng.integers(6000, size=40_000)})
    frame = frame.with_columns(b=rng.integers(6000, size=40_000))
    with pytest.raises(lm.Error, match="too large to factorise"):
        lm.fit("y ~ 1 + (1 | a) + (1 | b)", frame)
    assert lm.fit("y ~ 1 + (1 | a / b)", frame.with_columns(pl.col("b") % 3)).sigma == pytest.approx(1, 0.02)
