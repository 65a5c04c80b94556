"""The fitted line, its intervals and its points, against `predict`, `band` and `means`."""

import datetime

import numpy as np
import pytest
from matplotlib import dates
from numpy.testing import assert_allclose

import lminfer as lm


def by_x(points):
    return points[np.argsort(points[:, 0])]


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"cov": "HC3"}, {"cluster": "firm"}])
def test_the_three_intervals_are_those_of_the_tables(small, picture, options):
    model = lm.fit("log(w) ~ log(x) + z", small, **options)
    assert model.plot.fit(at={"z": 0.5}, level=0.9, weight=2, ax=picture.ax) is picture.ax
    x, mean = picture.one("mean").get_data()
    new = {"x": x, "z": 0.5}
    assert_allclose(mean, model.predict(new)["estimate"])
    assert (x[0], x[-1]) == (small["x"].min(), small["x"].max())
    for kind, table in {
        "confidence": model.predict(new, level=0.9),
        "band": model.band(new, level=0.9),
        "prediction": model.predict(new, interval="prediction", level=0.9, weights=2),
    }.items():
        assert_allclose(picture.limits(kind), [x, table["lower"], table["upper"]])
    assert picture.one("band").get_linestyle() != picture.one("prediction").get_linestyle()


def test_points_are_the_data_when_nothing_is_held(small, picture):
    lm.fit("y ~ x * g", small).plot.fit(ax=picture.ax)
    assert_allclose(by_x(picture.points()), by_x(np.c_[small["x"], small["y"]]))
    assert len(picture.all("mean")) == 3
    assert "partial" not in picture.words()


def test_points_are_partial_residuals_about_their_own_line(small, picture):
    model = lm.fit("y ~ log(x) * g + z + h + offset(w)", small)
    model.plot.fit(ax=picture.ax)
    held = {"x": small["x"], "g": small["g"], "z": small["z"].mean(), "w": small["w"].mean()}
    line = np.mean([model.predict(held | {"h": h})["estimate"] for h in "uv"], axis=0)
    expected = np.c_[small["x"], line + model.influence()["residual"]]
    assert_allclose(by_x(picture.points()), by_x(expected))
    assert "partial residuals" in picture.words()
    assert "Averaged over the levels of h" in picture.words()


def test_lines_at_chosen_values_of_a_covariate(small, picture):
    model = lm.fit("y ~ x * z", small)
    model.plot.fit(at={"z": [1, -1], "x": [2, 12]}, ax=picture.ax)
    for line, z in zip(picture.all("mean"), (1, -1), strict=True):
        x, mean = line.get_data()
        assert_allclose(mean, model.predict({"x": x, "z": z})["estimate"])
    assert len(picture.points()) == (small["x"] >= 2).sum()
    assert "beyond the data's range of x" in picture.words()


def test_along_a_factor_gives_its_adjusted_means(small, picture):
    model = lm.fit("y ~ x + g", small)
    model.plot.fit("g", ax=picture.ax)
    assert_allclose(picture.one("mean").get_ydata()[::3], model.means("g")["estimate"])
    assert [label.get_text() for label in picture.ax.get_xticklabels()] == ["a", "b", "c"]


def test_rows_of_a_line_that_is_not_estimable_are_counted_and_not_drawn(small, new_picture):
    kept = (small["g"] != "c") | (small["h"] != "v")
    model = lm.fit("y ~ x + g * h", {name: values[kept] for name, values in small.items()})
    for along, by in ("x", "g"), ("g", []):
        picture = new_picture()
        model.plot.fit(along, by=by, ax=picture.ax)
        assert len(picture.points()) == 40
        assert "Not shown: 10 rows" in picture.words()


def test_dates_are_on_a_date_axis(small, picture):
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(10 * at) for at in range(60)]
    model = lm.fit("y ~ day", small | {"day": days})
    model.plot.fit(ax=picture.ax)
    assert_allclose(picture.points()[:, 0], dates.date2num(days))
    assert_allclose(picture.one("mean").get_ydata()[0], model.predict({"day": days[:1]})["estimate"])
    assert "2025" in [label.get_text() for label in picture.ax.get_xticklabels()]


def test_a_summary_has_a_line_and_no_points(picture):
    model = lm.from_summary(n=30, means={"x": 10, "y": 4}, sds={"x": 3, "y": 1}, corr=0.8, response="y")
    model.plot.fit(ax=picture.ax)
    x, lower, _ = picture.limits("band")
    assert_allclose(x[[0, -1]], [4, 16])
    assert_allclose(lower, model.band({"x": x})["lower"])
    assert not picture.all("points")


def test_a_loaded_model_takes_its_points_from_data(small, new_picture, tmp_path):
    lm.fit("y ~ x + z", small).save(tmp_path / "model.lm")
    model, bare, full = lm.load(tmp_path / "model.lm"), new_picture(), new_picture()
    model.plot.fit(ax=bare.ax)
    model.plot.fit(data=small, ax=full.ax)
    assert (len(bare.all("points")), len(full.points())) == (0, 60)
    with pytest.raises(lm.Error, match="data="):
        model.plot.residuals(ax=bare.ax)
    with pytest.raises(lm.Error, match="other rows"):
        model.plot.fit(data=small | {"y": small["w"]}, ax=bare.ax)


def test_an_exact_fit_has_a_line_and_no_intervals(picture):
    lm.fit("y ~ x", {"x": [1, 2], "y": [3, 5]}).plot.fit(ax=picture.ax)
    assert_allclose(picture.one("mean").get_ydata()[[0, -1]], [3, 5])
    assert not picture.all("confidence")
    assert "exact" in picture.words()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ 1", {}, "no line to draw"),
        ("y ~ x + I(2*x) + z", {"along": "zz"}, "Did you mean 'z'"),
        ("y ~ x + twice", {}, "collinear"),
        ("y ~ x + g", {"along": "g", "by": "g"}, "both along and by"),
        ("y ~ x + z", {"by": "z"}, "at="),
        ("y ~ x", {"at": {"x": 3}}, "one value"),
        ("y ~ x", {"intervals": "tolerance"}, "intervals must be"),
        ("y ~ x", {"level": 95}, "level=0.95"),
        ("y ~ x", {"along": 3}, "one predictor"),
        ("y ~ x", {"ax": "left"}, "Axes"),
    ],
)
def test_refusals(small, picture, formula, options, message):
    with pytest.raises(lm.Error, match=message):
        lm.fit(formula, small | {"twice": 2 * small["x"]}).plot.fit(**{"ax": picture.ax} | options)
