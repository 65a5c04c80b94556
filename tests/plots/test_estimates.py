"""The plots of estimates and hypotheses, against their tables."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import lminfer as lm
from lminfer.simulation.simulate import simulated_intervals


@pytest.fixture
def model(small):
    return lm.fit("y ~ x + z + g * h", small)


def bars(artist, axis):
    return np.array([segment[:, axis] for segment in artist.get_segments()])


def ends(table):
    return np.c_[table["lower"], table["upper"]]


def test_coefficients(model, picture):
    model.plot.coefficients(level=0.8, ax=picture.ax)
    table = model.coefficients(level=0.8)
    assert_allclose(bars(picture.one("intervals"), 0), ends(table)[1:])
    assert_allclose(picture.one("estimates").get_xdata(), table["estimate"][1:])
    assert [label.get_text() for label in picture.ax.get_yticklabels()] == model.names[1:]


def test_chosen_and_aliased_coefficients(small, picture):
    lm.fit("y ~ x + twice + g", small | {"twice": 2 * small["x"]}).plot.coefficients(
        "twice", "g", ax=picture.ax
    )
    assert [label.get_text() for label in picture.ax.get_yticklabels()] == ["twice", "g[b]", "g[c]"]
    assert picture.ax.texts[0].get_text() == "aliased"


def test_means_by_another_factor(model, picture):
    model.plot.means("g", by="h", at={"x": 2}, ax=picture.ax)
    table = model.means("g", by="h", at={"x": 2})
    for level, intervals, marks in zip("uv", picture.all("intervals"), picture.all("estimates"), strict=True):
        assert_allclose(bars(intervals, 1), ends(table)[table["h"] == level])
        assert_allclose(marks.get_ydata(), table["estimate"][table["h"] == level])
    assert "x = 2" in picture.words()


def test_region(model, picture):
    model.plot.region("x", "z", null={"z": -1, "x": 0.5}, level=0.9, ax=picture.ax)
    for x, z in picture.one("region").get_xy()[::40].tolist():
        assert_allclose(model.test(f"x = {x}", f"z = {z}")["p_value"], 0.1)
    assert_allclose(
        picture.one("intervals").get_bbox().get_points().T, ends(model.coefficients(level=0.9))[1:3]
    )
    assert picture.one("null").get_xydata().tolist() == [[0.5, -1]]
    assert ("inside" in picture.words()) == model.region("x", "z", level=0.9).contains([0.5, -1])


def test_a_distant_zero_is_told_and_not_drawn(small, picture):
    lm.fit("I(y + 50*x) ~ x + z", small).plot.region(ax=picture.ax)
    assert not picture.all("null")
    assert "off the plot" in picture.words()


@pytest.mark.parametrize(
    ("alternative", "shares"), [("two-sided", [0.05, 0.95]), ("less", [0.1]), ("greater", [0.9])]
)
def test_a_t_test(model, picture, alternative, shares):
    model.plot.test("x = 0.4", alpha=0.1, alternative=alternative, ax=picture.ax)
    [row], law = model.estimate("x = 0.4", alternative=alternative).rows(), stats.t(model.df_resid)
    x, density = picture.one("density").get_data()
    assert_allclose(density, law.pdf(x))
    assert_allclose([line.get_xdata()[0] for line in picture.all("critical")], law.ppf(shares))
    assert picture.one("observed").get_xdata()[0] == row["statistic"]
    assert ("not rejected" in picture.words()) == (row["p_value"] > 0.1)
    shaded = [picture.limits("rejection", at) for at in range(len(shares))]
    assert sum(np.trapezoid(top, x) for x, _, top in shaded) == pytest.approx(0.1, abs=0.002)


@pytest.mark.parametrize("reference", ["exact", "asymptotic"])
def test_a_joint_test(model, picture, reference):
    model.plot.test("g:h", reference=reference, ax=picture.ax)
    [row] = model.test("g:h", reference=reference).rows()
    x, density = picture.one("density").get_data()
    assert_allclose(density, (stats.f(2, model.df_resid) if reference == "exact" else stats.chi2(2)).pdf(x))
    assert picture.one("critical").get_xdata()[0] == row["critical"]
    assert picture.one("observed").get_xdata()[0] == row["statistic"]


def test_a_bare_numeric_term_is_a_t_and_a_huge_statistic_an_arrow(small, picture):
    lm.fit("I(y - 50*x) ~ x", small).plot.test("x", ax=picture.ax)
    assert picture.one("beyond").get_xdata()[0] == picture.ax.get_xlim()[0]
    assert picture.words().startswith("t test")


def test_coverage(model, picture):
    model.plot.coverage("z", runs=80, level=0.8, seed=3, ax=picture.ax)
    table = simulated_intervals(model._estimates, "z", runs=80, level=0.8, seed=3)
    held, missed = (bars(artist, 1) for artist in picture.all("intervals"))
    truth = picture.one("truth").get_ydata()[0]
    assert_allclose(held, ends(table)[table["covered"]])
    assert len(held) + len(missed) == 80
    assert ((missed[:, 0] > truth) | (missed[:, 1] < truth)).all()
    assert f"{len(held)} of 80" in picture.words()


@pytest.mark.parametrize(
    ("kind", "terms", "options", "message"),
    [
        ("region", ["x"], {}, "two coefficients"),
        ("region", ["x", "z"], {"null": [1]}, "value"),
        ("test", ["g"], {"alternative": "less"}, "no direction"),
        ("means", ["x"], {}, "numeric"),
        ("coefficients", ["xx"], {}, "Did you mean"),
        ("coverage", [], {"runs": 10**5}, "2,000"),
    ],
)
def test_refusals(model, picture, kind, terms, options, message):
    with pytest.raises(lm.Error, match=message):
        getattr(model.plot, kind)(*terms, ax=picture.ax, **options)


def test_an_estimate_with_no_error_is_not_drawn_as_certain():
    rng = np.random.default_rng(0)
    model = lm.fit("y ~ g", {"y": rng.normal(size=21), "g": ["a", "b"] * 10 + ["c"]}, cov="HC2")
    for ax in (model.plot.coefficients(), model.plot.means("g")):
        [hollow] = [line for line in ax.lines if line.get_label() == "_bare"]
        assert len(hollow.get_xdata()) == 1
        assert "hollow mark has no interval" in " ".join(ax.get_legend().get_title().get_text().split())
    assert "Bars" not in model.plot.coefficients("g[c]").get_legend().get_title().get_text()
