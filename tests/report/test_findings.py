"""The numbers in the sentences are checked against predictions at the places that the sentences name."""

import re

import numpy as np
import pytest

import lminfer as lm

pytestmark = pytest.mark.usefixtures("no_plots")
N = r"(−?[\d.]+(?:e[−+]\d+)?)"


def mean_at(model, **place):
    point = {"x": 3.0, "z": 2.0, "g": "c", "h": "v"} | place
    return model.predict({name: [value] for name, value in point.items()})["estimate"][0]


def assert_says(text, template, expected):
    """`@` is a number with its direction, and `#` a plain one. Each must be right to its last digit."""
    pattern = re.escape(template).replace("@", rf"{N}%? (higher|lower) \([^)]*\)")
    found = re.search(pattern.replace(r"\#", rf"{N}() \([^)]*\)"), text)
    assert found, text
    value = float(found[1].replace("−", "-")) * (-1 if found[2] == "lower" else 1)
    assert value == pytest.approx(expected, abs=0.5001 * 10.0 ** -len(found[1].partition(".")[2]))


@pytest.mark.parametrize(
    ("formula", "template", "to", "start"),
    [
        ("x + g", "The mean of y is @ when x is 1 higher.", {"x": 4}, {"x": 3}),
        ("x + g", "The mean of y is @ when g is “b” rather than “a”.", {"g": "b"}, {"g": "a"}),
        ("log(z)", "is @ when z is twice as large.", {"z": 6}, {"z": 3}),
        ("log10(z)", "is @ when z is twice as large.", {"z": 6}, {"z": 3}),
        ("x * g", "Where g is “a”, the mean of y is @ when x is 1", {"x": 4, "g": "a"}, {"g": "a"}),
        ("x * g", "Where x is 0, the mean of y is @ when g is “c”", {"x": 0}, {"x": 0, "g": "a"}),
        ("g / x", "Where g is “b”, the mean of y is @ when x is 1", {"x": 4, "g": "b"}, {"g": "b"}),
        ("g / h", "Where g is “c”, the mean of y is @ when h is “v”", {}, {"h": "u"}),
        ("x * log(z)", "Where z is 1, the mean of y is @ when x is 1", {"x": 4, "z": 1}, {"z": 1}),
        ("x:g + x:h", "Where g is “c” and h is “u”, the mean of y is @", {"x": 4, "h": "u"}, {"h": "u"}),
        ("0 + g + x", "Where g is “b” and x is 0, the mean of y is #", {"g": "b", "x": 0}, None),
        ("x + g", "Where g is “a” and x is 0, the mean of y is #", {"g": "a", "x": 0}, None),
        ("poly(x, 2)", "Where x is 0, the slope of y on x is #", {"x": 0.5}, {"x": -0.5}),
    ],
)
def test_a_sentence_states_a_difference_of_predictions(rows, report, formula, template, to, start):
    model = lm.fit(f"y ~ {formula}", rows)
    expected = mean_at(model, **to) - (0 if start is None else mean_at(model, **start))
    assert_says(report(model).text("findings"), template, expected)


def test_an_interaction_is_a_difference_of_differences(rows, report):
    model = lm.fit("y ~ x * g + g * h", rows)
    text = report(model).text("findings")
    slopes = [mean_at(model, x=4, g=g) - mean_at(model, g=g) for g in "ab"]
    assert_says(text, "The slope of y on x differs by # when g is “b” rather than “a”", slopes[1] - slopes[0])
    gaps = [mean_at(model, h=h) - mean_at(model, g="a", h=h) for h in "uv"]
    assert_says(text, "g “c” minus “a”, differs by # when h is “v” rather than “u”", gaps[1] - gaps[0])
    assert "The model lets this vary with g" in text


@pytest.mark.parametrize(("log", "base"), [("log", np.e), ("log2", 2), ("log10", 10)])
def test_a_logged_response_gives_percentages(rows, report, log, base):
    model = lm.fit(f"{log}(y) ~ x", rows)
    percent = 100 * (base ** (mean_at(model, x=4) - mean_at(model)) - 1)
    assert_says(report(model).text("findings"), "The geometric mean of y is @ when x is 1 higher", percent)


def test_the_step_and_the_interval_follow_the_units_and_the_level(rows, report):
    model = lm.fit("y ~ x", {"x": -1000 * rows["x"], "y": rows["y"]}, cov="HC3")
    pattern = rf"\(80% interval: {N} to {N} lower\) when x is 1,000 higher"
    ends = re.search(pattern, report(model, level=0.8).text("findings")).groups()
    table = model.coefficients(level=0.8)
    assert list(ends) == [f"{-1000 * table[end][1]:.2f}" for end in ("upper", "lower")]


def test_an_interval_around_zero_is_not_called_no_effect(rows, report):
    text = report(lm.fit("y ~ noise + h", rows)).text("findings")
    assert re.search(rf"from {N} lower to {N} higher\) when noise", text)
    assert "neither a direction nor that there is none" in text
    assert "does not show that there is no relation" in text


def test_what_cannot_change_alone_gets_no_story(rows, report):
    text = report(lm.fit("y ~ z + log(z) + x + twice", rows)).text("findings")
    assert " when " not in text and "Where" not in text
    assert "Other terms use z too" in text
    assert "cannot tell x from the aliased columns" in text and "no estimate for twice" in text


def test_a_zero_outside_the_data_is_flagged(rows, report):
    shifted = rows | {"x": rows["x"] + 100}
    assert "extrapolation" in report(lm.fit("y ~ x * g", shifted)).text("findings")
    assert "extrapolation" not in report(lm.fit("y ~ center(x) * g", shifted)).text("findings")


def test_alarms_and_many_dropped_rows_come_before_the_estimates(rows, report):
    bent = np.where(np.arange(120) < 20, np.nan, rows["y"] + rows["x"] ** 2)
    text = report(lm.fit("y ~ x", rows | {"y": bent})).text("findings")
    first = text.index("The mean of y")
    assert text.index("Curvature. Power 2 of x") < first
    assert text.index("20 of 120 rows (17%) were dropped") < first
    assert "Read with care" not in report(lm.fit("y ~ x + log(z) + g", rows)).text("findings")


def test_a_square_is_not_said_to_vary_with_what_only_the_slope_does(rows, report):
    def about_square(formula):
        return report(lm.fit(formula, rows)).text("findings").partition("bends")[2].partition("Intercept")[0]

    assert "lets this vary" not in about_square("y ~ x * z + x^2").partition("x:z")[0].partition("Where")[0]
    assert "lets this vary with z" in about_square("y ~ x + x^2 + z + I(x^2):z").partition("Where")[0]


def test_a_note_on_a_column_called_dropped_is_shown(rows, report):
    model = lm.fit("y ~ x + Dropped", rows | {"Dropped": rows["twice"]})
    assert "Dropped is aliased" in report(model).text("data")
