"""The plots with a point a row, against `influence` and `adjusted`, at few rows and at many."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import lminfer as lm


def test_residuals_are_weighted_and_the_largest_named(small, picture):
    small["z"][3] = np.nan
    model = lm.fit("y ~ x + z + offset(f)", small, weights="w")
    model.plot.residuals(ax=picture.ax)
    table = model.influence()
    weighted = table["residual"] * np.sqrt(small["w"][table["row"]])
    assert_allclose(picture.points(), np.c_[table["fitted"], weighted])
    largest = table["row"][np.argsort(-np.abs(weighted))[:3]]
    assert [text.get_text() for text in picture.ax.texts] == [f"row {row}" for row in largest]


def test_the_trend_shows_a_missed_curve(small, picture):
    lm.fit("y ~ x", small | {"y": small["x"] ** 2}).plot.residuals(ax=picture.ax)
    trend = picture.one("trend").get_ydata()
    assert min(trend[0], trend[-1]) > 5 > -3 > trend[len(trend) // 2]


def test_leverage_and_the_curves_of_cooks_distance(small, picture):
    small["x"][0] = 40
    model = lm.fit("y ~ x + g", small)
    model.plot.leverage(ax=picture.ax)
    table = model.influence()
    assert_allclose(picture.points(), np.c_[table["leverage"], table["standardized"]])
    for curve, distance in zip(picture.all("cook"), (0.5, 1), strict=True):
        h, r = curve.get_xydata()[:200].T
        assert_allclose(r**2 * h / (model.rank * (1 - h)), distance)
    assert picture.ax.texts[0].get_text() == f"row {table['cooks_d'].argmax()}"


@pytest.mark.parametrize("kind", ["leverage", "qq"])
def test_a_row_of_leverage_one_is_counted(small, picture, kind):
    small["g"][0] = "d"
    getattr(lm.fit("y ~ g", small).plot, kind)(ax=picture.ax)
    assert len(picture.points()) == 59
    assert "1 row of leverage 1" in picture.words()


def test_qq_repeats_rows_by_frequency_and_follows_the_law_of_order_statistics(small, picture):
    model = lm.fit("y ~ x + z", small, frequencies="f")
    model.plot.qq(level=0.9, ax=picture.ax)
    assert_allclose(picture.points()[:, 1], np.sort(np.repeat(model.influence()["standardized"], small["f"])))
    n, df, ranks = model.n, model.df_resid, np.arange(1, model.n + 1)
    half = (df - 1) / 2
    law = stats.beta(half, half, loc=-np.sqrt(df), scale=2 * np.sqrt(df))  # of a standardized residual
    shares = [(ranks - 3 / 8) / (n + 1 / 4), *(stats.beta.ppf(p, ranks, n + 1 - ranks) for p in (0.05, 0.95))]
    assert_allclose(picture.limits("envelope"), law.ppf(shares), atol=1e-9)


def test_the_adjusted_plot_has_the_coefficient_as_its_slope(small, picture):
    model = lm.fit("y ~ x + z + g", small, weights="w", cov="HC1")
    model.plot.adjusted("z", ax=picture.ax)
    table, row = model.adjusted("z"), model.coefficients().rows()[2]
    assert_allclose(picture.points(), np.c_[table["x"], table["y"]])
    x, y = picture.one("line").get_data()
    assert_allclose(y, row["estimate"] * x)
    x, lower, upper = picture.limits("confidence")
    assert_allclose([lower[-1] / x[-1], upper[-1] / x[-1]], [row["lower"], row["upper"]])


def test_refusals(small, picture):
    model = lm.fit("y ~ x + I(2*x) + g", small)
    with pytest.raises(lm.Error, match=r"'g\[b\]' or 'g\[c\]'"):
        model.plot.adjusted("g", ax=picture.ax)
    with pytest.raises(lm.Error, match="aliased"):
        model.plot.adjusted(model.names[2], ax=picture.ax)
    exact = lm.fit("I(2*x) ~ x", small).plot
    for plot in exact.qq, exact.leverage:
        with pytest.raises(lm.Error, match="exact"):
            plot(ax=picture.ax)


def test_the_density_counts_every_row_in_its_cell_however_they_are_batched(large, picture):
    order = np.argsort(large["x"])  # so that the batches have different ranges, and different grids
    cuts = np.split(order, [3, 100, 2_000, 9_000, 30_000, 50_000, 100_000])
    batches = [{name: large[name][rows] for name in "xyf"} for rows in cuts]
    lm.fit("y ~ x", batches, frequencies="f").plot.fit(ax=picture.ax)
    image = picture.one("density")
    left, right, bottom, top = image.get_extent()
    shown = image.get_array().filled(0)
    box = [(bottom, top), (left, right)]
    assert_allclose(shown, np.histogram2d(large["y"], large["x"], shown.shape, box, weights=large["f"])[0])
    assert [large["x"][777], 60] in picture.points().tolist()


def test_partial_residuals_of_a_crowd_are_those_of_real_rows(large, picture):
    model = lm.fit("y ~ log(x) + z + g", large)
    model.plot.fit(ax=picture.ax)
    expected = model.predict(large | {"z": large["z"].mean()})["estimate"] + model.influence()["residual"]
    x, y = picture.points().T
    order = np.argsort(large["x"])
    assert_allclose(y, expected[order[np.searchsorted(large["x"][order], x)]], atol=1e-4)


def test_the_qq_points_of_a_crowd_are_exact_order_statistics(large, picture):
    model = lm.fit("y ~ x + z + g", large)
    model.plot.qq(ax=picture.ax)
    (x, y), ordered = picture.points().T, np.sort(model.influence()["standardized"])
    half, reach = (model.df_resid - 1) / 2, np.sqrt(model.df_resid)
    ranks = stats.beta.cdf(x, half, half, -reach, 2 * reach) * (model.n + 1 / 4) + 3 / 8
    assert_allclose(y, ordered[np.rint(ranks).astype(int) - 1])
    assert y[-1] == ordered[-1]
    assert "row 777" in picture.words()


def test_density_stays_visible_when_leverages_are_nearly_equal(large, picture):
    lm.fit("y ~ g", large).plot.leverage(ax=picture.ax)
    left, right, _, _ = picture.one("density").get_extent()
    assert right - left > picture.ax.get_xlim()[1] / 200


@pytest.mark.parametrize("kind", ["fit", "residuals", "qq", "leverage"])
def test_vector_files_of_a_crowd_are_small(large, picture, kind):
    getattr(lm.fit("y ~ x + z + g", large).plot, kind)(ax=picture.ax)
    picture.figure.savefig(file := io.BytesIO(), format="svg")
    assert file.tell() < 300_000


def test_an_exact_fit_on_a_huge_scale_has_residuals(small, picture):
    lm.fit("y ~ x + z", small | {"y": 1e200 * small["x"]}).plot.residuals(ax=picture.ax)
    assert_allclose(picture.points()[:, 0], 1e200 * small["x"])
