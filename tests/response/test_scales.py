"""Results on the response's own scale, on simulated data."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import lminfer as lm

RNG, N = np.random.default_rng(3), 60
DATA = {"x": RNG.uniform(1, 9, N), "g": np.array(list("abc"))[np.arange(N) % 3], "n": RNG.uniform(1, 2, N)}
DATA["y"] = np.exp(0.1 * DATA["x"] + 0.3 * (DATA["g"] == "b") + RNG.normal(0, 0.1, N)) / 6
NEW = {"x": [2.0, 7.0], "g": ["a", "b"]}
TRANSFORMS = {
    "log(y)": np.log,
    "log(y, 2)": np.log2,
    "I(1 / y)": lambda y: 1 / y,
    "I(-log(y + 1))": lambda y: -np.log1p(y),
    "asin(sqrt(y))": lambda y: np.arcsin(np.sqrt(y)),
    "log(y / (1 - y))": lambda y: np.log(y / (1 - y)),
    "I((y^-0.5 - 1) / -0.5)": lambda y: (y**-0.5 - 1) / -0.5,
    "I(sqrt(y) + sqrt(y + 1))": lambda y: np.sqrt(y) + np.sqrt(y + 1),
    "scale(y)": lambda y: (y - DATA["y"].mean()) / DATA["y"].std(ddof=1),
    "log(y / n)": np.log,
}


@pytest.mark.parametrize("response", TRANSFORMS)
def test_results_go_forward_to_those_on_the_formulas_scale(response, tmp_path):
    lm.fit(f"{response} ~ x + g", DATA, cov="HC3").save(tmp_path / "model.lm")
    model, forward = lm.load(tmp_path / "model.lm"), TRANSFORMS[response]
    for ask in (
        lambda **scale: model.predict(NEW, interval="prediction", **scale),
        lambda **scale: next(model.predict_batches(NEW, **scale)),
        lambda **scale: model.band(NEW, **scale),
        lambda **scale: model.means("g", **scale),
    ):
        plain, back = ask(), ask(scale="response")
        assert forward(back["estimate"]) == pytest.approx(plain["estimate"])
        assert (back["lower"] < back["upper"]).all()
        ends = np.sort(forward(np.array([back["lower"], back["upper"]])), axis=0)
        assert ends == pytest.approx(np.array([plain["lower"], plain["upper"]]))
        slope = (forward(back["estimate"] + 1e-6) - forward(back["estimate"] - 1e-6)) / 2e-6
        assert back["std_error"] * abs(slope) == pytest.approx(plain["std_error"])
        assert 'scale="response"' in " ".join(plain.notes) and "Turned back" in back.explain()
        assert ("median" in back.title.lower() + " ".join(back.notes)) == (response != "scale(y)")


def test_sides_and_nulls_are_those_of_the_response():
    model, point = lm.fit("I(1 / y) ~ x", DATA), {"x": 4}
    limit = model.predict(point, alternative="greater", scale="response").row()
    assert limit["lower"] == pytest.approx(1 / model.predict(point, alternative="less")["upper"][0])
    assert limit["upper"] == np.inf
    test = model.predict(point, alternative="greater", null=limit["lower"], scale="response").row()
    assert test["p_value"] == pytest.approx(0.05) and test["statistic"] > 0 and test["null"] == limit["lower"]


def test_a_limit_beyond_the_range_is_its_end():
    for response, x, end, value in (("I(1 / y)", 14, "upper", np.inf), ("sqrt(y)", -13, "lower", 0)):
        model = lm.fit(f"{response} ~ x", DATA)
        assert model.predict({"x": x}, interval="prediction")["lower"][0] < 0
        table = model.predict({"x": x}, interval="prediction", scale="response")
        assert table[end][0] == value and table["lower"] < table["upper"] and "beyond" in table.notes[-1]


@pytest.mark.parametrize("response", ["log(y)", "log10(y)", "I(3 - 2 * log(y, 5))"])
def test_differences_of_logs_are_ratios(response):
    plain = lm.fit("log(y) ~ x + g", DATA)
    for options in ({}, {"method": "mean"}, {"alternative": "less"}, {"custom": {"b alone": {"b": 1}}}):
        logs = plain.contrasts("g", **options)
        ratios = lm.fit(f"{response} ~ x + g", DATA).contrasts("g", scale="response", **options)
        for name in ("estimate", "lower", "upper"):
            assert ratios[name] == pytest.approx(np.exp(logs[name]), rel=1e-4)
        assert ratios["p_value"] == pytest.approx(logs["p_value"], rel=1e-3, abs=1e-9)
    ratios = plain.contrasts("g", scale="response", margin=1.25)
    assert ratios["term"].tolist() == ["b / a", "c / a", "c / b"]
    assert ratios["p_value"] == pytest.approx(plain.contrasts("g", margin=np.log(1.25))["p_value"])


def test_other_transforms_compare_medians():
    model = lm.fit("sqrt(y) ~ g", DATA)
    ours = model.contrasts("g", adjust="none", scale="response").row("b - a")
    direct = model.estimate("(Intercept + g[b])^2 - (Intercept)^2").row()
    for name in ("estimate", "std_error", "lower", "upper", "p_value"):
        assert ours[name] == pytest.approx(direct[name])


@pytest.mark.parametrize(
    "response",
    ["I((y - 0.3)^2)", "I(1 / (y - 0.3))", "floor(1000 * y)", "I(y > 0.3)", "I(y - n)", "sin(20 * y)"],
)
def test_a_transform_with_no_inverse_is_refused(response):
    with pytest.raises(lm.Error, match="no inverse"):
        lm.fit(f"{response} ~ x", DATA).predict({"x": 1}, scale="response")


def test_a_plain_response_is_left_alone():
    model = lm.fit("y ~ x", DATA)
    assert model.predict(NEW, scale="response").to_text() == model.predict(NEW).to_text()


@pytest.mark.parametrize("response", ["log(y)", "I(1 / y^4)"])
def test_the_plot_shows_the_data_and_the_median(response):
    model = lm.fit(f"{response} ~ x", DATA)
    ax = model.plot.fit(scale="response", ax=Figure().add_subplot())
    x, y = next(line for line in ax.lines if line.get_label() == "_mean").get_data()
    assert y == pytest.approx(model.predict({"x": x}, scale="response")["estimate"], nan_ok=True)
    low, high = ax.get_ylim()
    assert ax.get_ylabel() == "y" and low < DATA["y"].min() and DATA["y"].max() < high < 10
