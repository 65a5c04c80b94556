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
        ("x + h", "The mean of y is @ when h is “v” rather than “u”.", {}, {"h": "u"}),
        ("log(z)", "is @ when z is twice as large.", {"z": 6}, {"z": 3}),
        ("log10(z)", "is @ when z is twice as large.", {"z": 6}, {"z": 3}),
        ("x * g", "Where g is “b”, the slope is #", {"x": 4, "g": "b"}, {"g": "b"}),
        ("g / x", "Where g is “b”, the slope is #", {"x": 4, "g": "b"}, {"g": "b"}),
        ("poly(x, 2)", "Where x is 6.4, the slope is #", {"x": 6.9}, {"x": 5.9}),
        ("x * z", "Where z is 2.6, the slope is #", {"x": 4, "z": 2.6}, {"z": 2.6}),
    ],
)
def test_a_sentence_states_a_difference_of_predictions(rows, report, formula, template, to, start):
    model = lm.fit(f"y ~ {formula}", rows)
    expected = mean_at(model, **to) - (0 if start is None else mean_at(model, **start))
    assert_says(report(model).text("findings"), template, expected)


def test_an_interaction_is_a_difference_of_differences(rows, report):
    model = lm.fit("y ~ x * h", rows)
    slopes = [mean_at(model, x=4, h=h) - mean_at(model, h=h) for h in "uv"]
    template = "The slope of y on x differs by # where h is “v” rather than “u”"
    assert_says(report(model).text("findings"), template, slopes[1] - slopes[0])


@pytest.mark.parametrize(
    ("formula", "template"),
    [
        ("y ~ a * b", "when a is 1 rather than 0 differs by # where b is 1 rather than 0"),
        ("y ~ a:b | h + late", "The mean of y is @ when a and b are 1 together"),
    ],
)
def test_a_difference_in_differences(rows, report, formula, template):
    a, b = rows["h"] == "v", rows["x"] > 5
    y = [[rows["y"][(a == i) & (b == j)].mean() for j in (0, 1)] for i in (0, 1)]
    model = lm.fit(formula, rows | {"a": 1 * a, "b": 1 * b, "late": b})
    assert_says(report(model).text("findings"), template, y[1][1] - y[1][0] - y[0][1] + y[0][0])


def test_a_factorial_gets_cell_means_and_its_blocks_one_last_line(rows, report):
    y = rows["noise"] + 9 * (rows["g"] == "b") * (rows["h"] == "v")
    model = lm.fit("y ~ factor(block) + g * h", rows | {"y": y, "block": np.arange(120) % 4})
    text, table = report(model).text("findings"), model.means("g", by="h", letters=True)
    for row in table.rows():
        assert re.search(
            rf"{row['h']}\s*{row['g']}\s*−?{abs(row['estimate']):.3f}[\s\d.−]*{row['letters']}", text
        )
    assert "c - b" in text and "rather than" not in text
    assert text.index("There is an interaction") < text.index("also allows for block (4 levels)")
    assert "also allows for g (3 levels)" in report(model, controls="g").text("findings")
    assert "also allows" not in report(model, controls=[]).text("findings")


def test_panels_and_mixed_models_say_what_they_rest_on(rows, report):
    rows = rows | {"firm": np.arange(120) % 12}
    panel = lm.fit("y ~ x | firm", rows, cluster="firm")
    text = report(panel).text("findings")
    assert f"{panel.stats()['within_r_squared'][0]:.0%} (within R²)" in text
    assert "absorbed effects of firm" in text and "12 clusters of firm" in text and "no constant" not in text
    assert "Satterthwaite" in report(lm.fit("y ~ x + (1 | firm)", rows)).text("findings")
    assert "classical, on 118 degrees of freedom" in report(lm.fit("y ~ x", rows)).text("findings")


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


def test_two_forms_of_a_column_share_a_slope_and_aliased_ones_have_none(rows, report):
    model = lm.fit("y ~ z + log(z) + x + twice", rows)
    text, slope = (
        report(model).text("findings"),
        model.coef["z"] + model.coef["log(z)"] * np.mean(1 / rows["z"]),
    )
    assert_says(text, "On average over the rows, the slope of y on z is #", slope)
    assert " when " not in text and text.count("There is no estimate") == 2


@pytest.mark.parametrize("terms", ["x * g", "x * z", "x + x^2", "spline(x, 3)", "sqrt(x)"])
def test_every_place_is_within_the_data(rows, report, terms):
    x = rows["x"] + 100
    text = report(lm.fit(f"y ~ {terms}", rows | {"x": x})).text("findings")
    assert "the slope of y on x" in text and "Intercept" not in text
    assert all(x.min() < float(place) < x.max() for place in re.findall(rf"Where x is {N}", text))


def test_alarms_and_many_dropped_rows_come_before_the_estimates(rows, report):
    bent = np.where(np.arange(120) < 20, np.nan, rows["y"] + rows["x"] ** 2)
    text = report(lm.fit("y ~ x", rows | {"y": bent})).text("findings")
    first = text.index("The mean of y")
    assert text.index("Curvature. Power 2 of x") < first
    assert text.index("20 of 120 rows (17%) were dropped") < first
    assert "Read with care" not in report(lm.fit("y ~ x + log(z) + g", rows)).text("findings")


def test_a_note_on_a_column_called_dropped_is_shown(rows, report):
    model = lm.fit("y ~ x + Dropped", rows | {"Dropped": rows["twice"]})
    assert "Dropped is aliased" in report(model).text("data")


def test_a_nested_factor_is_compared_within_its_parent(rows, report):
    model = lm.fit("y ~ g / h", rows)
    text = report(model).text("findings")
    for g in "abc":
        assert re.search(rf"{g}\s*v - u\s*−?{abs(model.coef[f'g[{g}]:h[v]']):.2f}", text)
    assert "interaction" not in text


def test_a_note_is_only_on_what_it_affects(rows):
    def notes(table):
        return " ".join(table.notes)

    model = lm.fit("sqrt(y) ~ g + x + h", rows)
    assert "x =" in notes(model.means("g")) and "x =" not in notes(model.contrasts("g"))
    assert "x =" in notes(model.contrasts("g", custom={"sum": {"a": 1, "b": 1}}))
    assert "x =" in notes(model.contrasts("g", scale="response"))
    assert "x =" in notes(lm.fit("y ~ g * x", rows).contrasts("g"))
    clustered = lm.fit("y ~ x + z + noise + h", rows, cluster="g")
    assert "overall F" in notes(clustered.stats())
    assert "overall F" not in notes(clustered.coefficients()) + notes(clustered.contrasts("h"))


@pytest.mark.parametrize("formula", ["{}(y{}) ~ x", "y ~ {}(z{})", "y ~ {}(z{}) * h"])
def test_a_logarithm_reads_the_same_however_its_base_is_written(rows, report, no_plots, formula):
    named, given = (
        re.findall(r"\d+\.\d+", report(lm.fit(formula.format(*call), rows)).text("findings"))
        for call in (("log10", ""), ("log", ", 10"))
    )
    assert len(named) > 3 and named == given


@pytest.mark.parametrize(
    "formula", ["numeric(code)", "numeric(code) * x", "numeric(code) * g", "factor(wait)"]
)
def test_text_as_numbers_and_durations_as_levels_have_findings(rows, report, formula):
    codes = np.arange(120) % 5
    more = {"code": codes.astype(str), "wait": codes.astype("timedelta64[h]"), "y": rows["y"] * codes}
    assert re.search(
        "slope of y on code|means of y at its 5 levels",
        report(lm.fit(f"y ~ {formula}", rows | more)).text("findings"),
    )
