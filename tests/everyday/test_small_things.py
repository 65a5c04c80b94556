"""One number, residuals that line up, matrices, quantiles and groups, each against another route."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import lminfer as lm


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(40, 2)) + 5, columns=["x", "y"])
    frame = frame.assign(g=rng.choice(list("abc"), 40), w=rng.uniform(1, 3, 40), k=rng.integers(1, 3, 40))
    frame.loc[[3, 17], "x"] = np.nan
    return frame[frame.index % 7 > 0].copy()


def test_one_number(frame):
    model = lm.fit("y ~ x + g", frame, cov="HC3")
    row = model.coefficients().row("g[b]")
    assert (model.coef["g[b]"], model.se["g[b]"]) == (row["estimate"], row["std_error"])
    assert list(model.coef) == model.names and model.r_squared == model.stats()["r_squared"][0]
    assert model.coefficients("g")["term"].tolist() == ["g[b]", "g[c]"]
    assert model.coefficients("g[b]", "x").row("g[b]") == row
    with pytest.raises(TypeError):
        model.coef["x"] = 1
    with pytest.raises(KeyError, match="Did you mean"):
        model.coef["g[B]"]
    assert "z" not in model.coef and pickle.loads(pickle.dumps(model.coef)) == model.coef


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x + offset(w)", "y ~ x | g", "y ~ x + (1 | g)"])
def test_residuals_line_up_with_a_filtered_frame_and_with_batches(frame, formula):
    model = lm.fit(formula, frame, weights="w")
    frame["e"], frame["fit"] = model.residuals(), model.fitted()
    assert frame["e"].isna().equals(frame["x"].isna())
    assert_allclose(frame["fit"] + frame["e"], frame["y"].where(frame["x"].notna()))
    assert np.nansum(frame["e"] * frame["w"] * frame["x"]) == pytest.approx(0, abs=1e-7)
    assert_allclose(lm.fit(formula, [frame[:9], frame[9:]], weights="w").residuals(), frame["e"], atol=1e-7)


@pytest.mark.parametrize("formula", ["y ~ center(x) * g", "y ~ 0 + poly(x, 2) + g", "y ~ spline(x, 3)"])
def test_the_matrices_give_the_fit(frame, formula):
    model, used = lm.fit(formula, frame, weights="w", frequencies="k"), frame.dropna()
    y, w = (np.repeat(used[name].to_numpy(), used["k"]) for name in "yw")
    x, inverse, q, hat = (np.asarray(model.matrix(name)) for name in ("X", "XtX_inv", "Q", "H"))
    assert_allclose(inverse, np.linalg.inv(x.T * w @ x), rtol=1e-8, atol=1e-12)
    assert_allclose(inverse @ x.T @ (w * y), list(model.coef.values()))
    assert_allclose(hat, x @ inverse @ x.T * w, atol=1e-10)
    assert_allclose(q, x * np.sqrt(w)[:, None] @ np.linalg.inv(np.linalg.cholesky(x.T * w @ x).T), atol=1e-9)
    assert model.matrix("X").columns == ["row", *model.names]
    assert_allclose(np.asarray(model.matrix("vcov")), model.vcov())


def test_matrices_that_are_refused(frame):
    with pytest.raises(lm.Error, match="effects"):
        lm.fit("y ~ x | g", frame).matrix("X")
    with pytest.raises(lm.Error, match="5,000"):
        lm.fit_arrays(np.arange(6000), np.arange(6000) % 3).matrix("H")


@pytest.mark.parametrize(
    ("name", "df", "peer"),
    [("t", 7, stats.t(7)), ("F", (3, 9), stats.f(3, 9)), ("chi2", 4, stats.chi2(4)), ("z", None, stats.norm)],
)
def test_quantiles_and_tails(name, df, peer):
    shares, values = [1e-9, 0.025, 0.5, 0.975], [-1, 0, 0.3, 25]
    assert_allclose(lm.quantile(name, shares, df=df)["value"], peer.ppf(shares), rtol=1e-7, atol=1e-15)
    tails = lm.quantile(name, df=df, tail=values)
    assert_allclose([tails["below"], tails["above"]], [peer.cdf(values), peer.sf(values)], rtol=1e-10)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [({"p": 0.9}, "degrees of freedom"), ({"df": 3}, "either"), ({"p": 95, "df": 3}, "p")],
)
def test_bad_quantiles(arguments, words):
    with pytest.raises(lm.Error, match=words):
        lm.quantile("t", **arguments)


@pytest.mark.parametrize("cov", [None, "HC3"])
def test_a_table_of_groups_gives_the_model_of_their_rows(frame, cov, tmp_path):
    groups = frame.groupby("g")["y"]
    lm.from_groups(n=groups.size(), means=groups.mean(), sds=groups.std(), cov=cov).save(tmp_path / "m.lm")
    found, wanted = (
        lm.load(tmp_path / "m.lm").contrasts("group"),
        lm.fit("y ~ g", frame, cov=cov).contrasts("g"),
    )
    for column in ("estimate", "std_error", "p_value"):
        assert_allclose(found[column], wanted[column], rtol=1e-9)


def test_groups_keep_their_order_and_may_have_one_row():
    model = lm.from_groups(n={"low": 2, "high": 1}, means={"low": 1, "high": 4}, sds={"low": 1})
    assert (model.names[1], model.df_resid, model.sigma) == ("group[high]", 1, pytest.approx(1))
    with pytest.raises(lm.Error, match="'high' has no number in sds"):
        lm.from_groups(n={"low": 2, "high": 3}, means={"low": 1, "high": 4}, sds={"low": 1})


def test_a_summary_without_means_gives_all_that_needs_none(tmp_path):
    figures = {"n": 30, "sds": {"x": 35, "y": 0.01}, "corr": 0.86, "response": "y"}
    lm.from_summary(**figures).save(tmp_path / "m.lm")
    model, whole = lm.load(tmp_path / "m.lm"), lm.from_summary(means={"x": 126, "y": 0.04}, **figures)
    assert model.coefficients().row("x") == pytest.approx(whole.coefficients().row("x"))
    assert model.test("x = 0.0002").rows()[0] == pytest.approx(whole.test("x = 0.0002").rows()[0])
    assert_allclose(model.anova()["sum_sq"], whole.anova()["sum_sq"])
    assert np.isnan([model.coef["Intercept"], model.se["Intercept"]]).all()
    assert np.isnan(model.estimate("Intercept + 3*x")["estimate"]).all()
    assert "intercept is unknown" in str(model)
    model.report(tmp_path / "m.html")
    for asking in (
        lambda: model.predict({"x": [1]}),
        lambda: model.calibrate(0.04),
        lambda: model.plot.fit(),
        lambda: model.update({"x": [1], "y": [2]}),
        lambda: lm.merge([model, whole]),
    ):
        with pytest.raises(lm.Error, match="means"):
            asking()
