"""Contrasts, slopes, contours and the textbook's pictures, each against a formula. The data are simulated."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import lminfer as lm

rng = np.random.default_rng(3)
x, z, period = rng.uniform(1, 5, 48), rng.uniform(-1, 1, 48), np.arange(48) % 4 * 5 - 5
g, w = np.array(["u", "v"])[np.arange(48) // 24], rng.uniform(1, 3, 48)
ROWS = {"x": x, "z": z, "period": period, "g": g, "w": w, "y": x**2 - x * z + rng.normal(size=48)}


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


def drawn(ax, label):
    return [artist for artist in ax.get_children() if artist.get_label() == label]


def test_an_event_study_is_drawn_along_its_times(ax):
    lm.fit("y ~ factor(period, ref=0)", ROWS).plot.contrasts("period", ax=ax)
    differences = [[t, ROWS["y"][period == t].mean() - ROWS["y"][period == 0].mean()] for t in (-5, 5, 10)]
    assert drawn(ax, "_estimates")[0].get_xydata() == pytest.approx(np.array(differences))
    assert drawn(ax, "_control")[0].get_xydata().tolist() == [[0, 0]]


def test_a_forest_has_the_tables_intervals(ax):
    model = lm.fit("y ~ factor(period) * g", ROWS, cov="HC3")
    model.plot.contrasts("period", method="pairwise", by="g", ax=ax)
    ends = [segment[:, 0] for bars in drawn(ax, "_intervals") for segment in bars.get_segments()]
    table = model.contrasts("period", by="g")
    assert np.array(ends) == pytest.approx(np.column_stack([table["lower"], table["upper"]]))


@pytest.mark.parametrize("along", ["x", "z"])
def test_slopes_follow_the_derivative(ax, along):
    model = lm.fit("y ~ x * z + x^2", ROWS)
    model.plot.slopes("x", None if along == "x" else along, ax=ax)
    places, slopes = drawn(ax, "_slope")[0].get_data()
    at, b = {"x": x.mean(), "z": z.mean(), along: places}, model.coef
    assert slopes == pytest.approx(b["x"] + 2 * b["x^2"] * at["x"] + b["x:z"] * at["z"])


def test_a_contour_joins_equal_predictions(ax):
    model = lm.fit("y ~ x * z + x^2", ROWS)
    lines = model.plot.contour("z", "x", ax=ax).collections[1]
    for height, path in zip(lines.levels[2:-2], lines.get_paths()[2:-2], strict=True):
        across, up = path.vertices.T
        assert model.predict({"z": across, "x": up})["estimate"] == pytest.approx(height, abs=0.05)


def test_residuals_against_a_column_that_the_model_lacks(ax):
    model = lm.fit("y ~ x", ROWS | {"z": np.where(x < 2, np.nan, z)})
    points = model.plot.residuals("z", ax=ax).collections[0].get_offsets().data
    assert points == pytest.approx(np.column_stack([z, model.residuals()])[x >= 2])
    assert f"{(x < 2).sum()} rows with no value of z" in ax.get_legend().get_title().get_text()
    ax.clear()
    assert [label.get_text() for label in model.plot.residuals("g", ax=ax).get_xticklabels()] == ["u", "v"]


def test_the_two_intervals_are_one_width_around_two_centres(ax):
    model = lm.fit("y ~ x", ROWS)
    model.plot.retention("x = 5", alpha=0.1, ax=ax)
    reach = np.array([-1, 1]) * 1.6786604135568652 * model.se["x"]  # t(0.95; 46)
    assert drawn(ax, "_around_null")[0].get_xdata() == pytest.approx(5 + reach)
    assert drawn(ax, "_around_estimate")[0].get_xdata() == pytest.approx(model.coef["x"] + reach)


@pytest.mark.parametrize("formula", ["y ~ log(x)", "y ~ x + g"])
def test_the_drawn_parts_square_to_the_sums_of_squares(ax, formula):
    model = lm.fit(formula, ROWS, weights="w")
    model.plot.deviations(ax=ax)
    order = np.argsort(model.fitted())
    lengths = [
        np.diff(drawn(ax, part)[0].get_segments(), axis=1)[:, 0, 1] for part in ("_fitted", "_residual")
    ]
    assert [w[order] @ length**2 for length in lengths] == pytest.approx(model.anova()["sum_sq"][:2])


@pytest.mark.parametrize(
    ("formula", "kind", "terms", "cause"),
    [
        ("y ~ x + g", "contour", ["x", "g"], "two different numeric"),
        ("y ~ x + g", "slopes", ["g"], "g"),
        ("y ~ x + z", "retention", ["x = 0", "z = 0"], "one hypothesis"),
        ("y ~ 0 + x", "deviations", [], "intercept"),
        ("y ~ x", "residuals", ["xx"], "xx"),
    ],
)
def test_what_cannot_be_drawn_is_refused(ax, formula, kind, terms, cause):
    with pytest.raises(lm.Error, match=cause):
        getattr(lm.fit(formula, ROWS).plot, kind)(*terms, ax=ax)


def test_the_slopes_plot_refuses_a_by_that_names_nothing(small):
    with pytest.raises(lm.Error, match="by takes a column's name"):
        lm.fit("y ~ x * g", small).plot.slopes("x", by=0)
