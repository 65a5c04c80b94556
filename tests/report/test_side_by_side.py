import pickle
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

import lminfer as lm
from lminfer.table.digits import rounded


def grid(html):
    table = ElementTree.fromstring(re.search("<table.*</table>", html, re.S)[0])
    return [["".join(cell.itertext()).replace("−", "-") for cell in row] for row in table.iter("tr")]


def by_label(table):
    return {row[0]: row[1:] for row in grid(table.to_html())}


def test_the_cells_are_the_models_numbers(rows):
    models = [lm.fit("y ~ x", rows), lm.fit("log(y) ~ g + x + twice", rows, cov="HC3", weights="w")]
    table = lm.side_by_side(*models)
    lines = grid(table.to_html())
    at = [line[0] for line in lines].index("x")
    for column, model in enumerate(models, 1):
        own = model.coefficients().rows()[model.names.index("x")]
        assert float(lines[at][column]) == pytest.approx(own["estimate"], abs=own["std_error"] / 200)
        assert float(lines[at + 1][column][1:-1]) == pytest.approx(own["std_error"], rel=0.005)
        exact = table[f"({column})"][table["term"] == "x"]
        assert exact.tolist() == [own["estimate"], own["std_error"], own["p_value"]]
    shown = by_label(table)
    assert shown["Response"] == ["y", "log(y)"] and shown["n"] == ["120", "120"]
    assert shown["R²"] == [f"{model.stats()['r_squared'][0]:.3f}" for model in models]
    assert shown["Covariance"] == ["classical", "HC3"] and shown["Weights"] == ["", "w"]
    assert shown["twice"] == ["", "aliased"] and "*" not in table.to_text()
    assert pickle.loads(pickle.dumps(table)).to_latex() == table.to_latex()


def test_every_format_has_the_same_cells_and_keeps_names_as_text(rows):
    name = "<b>a|b_ & $5%*"
    model = lm.fit(f"y ~ `{name}` + g", rows | {name: rows["x"]})
    table = lm.side_by_side([model, lm.fit("y ~ g", rows)], names=["[{0}]", "<i>"], stars=True, title=name)
    cells = grid(table.to_html())
    assert cells[0] == ["", "[{0}]", "<i>"] and cells[4][0] == name
    assert grid(MarkdownIt("commonmark").enable("table").render(table.to_markdown())) == cells
    lines = [line for line in table.to_text().splitlines() if set(line) != {"-"}][1 : 1 + len(cells)]
    assert [re.split(r"\s{2,}", line.strip()) for line in lines] == [list(filter(None, row)) for row in cells]
    latex = table.to_latex()
    assert r"\textless{}b\textgreater{}a\textbar{}b\_ \& \$5\%* & $" in latex
    assert [row.count(" & ") for row in latex.splitlines() if row.endswith(r"\\")] == [2] * len(cells)


def test_stars_count_the_thresholds_passed(rows):
    model = lm.fit("y ~ noise", rows)
    p = model.coefficients()["p_value"][1]
    table = lm.side_by_side(model, stars=[p * 0.99, p * 1.02, p * 1.01])
    assert by_label(table)["noise"][0].count("*") == 2
    assert by_label(table)["Intercept"][0].count("*") == 3


def test_a_term_has_one_row_however_it_is_written(rows):
    table = lm.side_by_side(lm.fit("y ~ x * h + x^2", rows), lm.fit("y ~ h * x + I(x^2) + z", rows))
    assert list(dict.fromkeys(table["term"])) == ["Intercept", "x", "h[v]", "x^2", "z", "x:h[v]", ""]
    assert not np.isnan(table["(2)"]).any()


def test_references_are_named_and_terms_can_be_omitted(rows):
    models = [lm.fit(f"y ~ {terms}", rows) for terms in ("g + h", "factor(g, ref='b')")]
    table = lm.side_by_side(*models, omit="h")
    assert table.notes[1:] == ["The reference level of g is a in (1); b in (2)."]
    assert by_label(table)["h"] == ["yes", "no"] and "h[v]" not in table.to_text()


def test_many_models_stay_within_the_terminal(rows):
    text = lm.side_by_side(*[lm.fit("y ~ x", rows)] * 12).to_text()
    assert max(map(len, text.splitlines())) <= 80 and "(12)" in text


def test_rounding_is_faithful_and_short_at_any_scale():
    rng = np.random.default_rng(3)
    for scale, ratio in zip(
        rng.uniform(-20, 20, 500) * rng.choice([1, 10], 500), rng.uniform(-3, 9, 500), strict=True
    ):
        error = 10.0**scale
        value = error * 10.0**ratio * rng.choice([-1, 1])
        text = rounded(value, error, 3)
        assert abs(float(text) - value) <= error / 100 and len(text) <= 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"names": ["a"]}, "2 different names"),
        ({"names": ["a", "a"]}, "2 different names"),
        ({"names": 3}, "2 different names"),
        ({"stars": [5]}, "between 0 and 1"),
        ({"stars": "yes"}, "thresholds"),
        ({"omit": "xx"}, "Did you mean 'x'"),
        ({"digits": 0}, "whole number"),
        ({"decimals": -1}, "whole number from 0"),
        ({"keep": "xx"}, "Did you mean 'x'"),
        ({"keep": "x", "omit": "x"}, "in both"),
        ({"labels": {"xx": "X"}}, "Did you mean 'x'"),
        ({"labels": ["X"]}, "must map"),
        ({"stats": "rsquared"}, "Did you mean 'r_squared'"),
        ({"rows": {"Sample": "all"}}, "one for each of 2 models"),
    ],
)
def test_bad_options_are_refused(rows, options, message):
    model = lm.fit("y ~ x", rows)
    with pytest.raises(lm.Error, match=message):
        lm.side_by_side(model, model, **options)


def test_only_models_are_taken(rows):
    with pytest.raises(lm.Error, match="at least one model"):
        lm.side_by_side()
    with pytest.raises(lm.Error, match="number 2 is a str"):
        lm.side_by_side(lm.fit("y ~ x", rows), "Model 1")


def test_a_long_term_gets_a_line_of_its_own():
    name = "x" * 75
    model = lm.fit(f"y ~ {name}", {"y": [1.0, 3.0, 2.0, 5.0], name: [1, 2, 3, 4]})
    lines = lm.side_by_side(model, model).to_text().splitlines()
    assert max(map(len, lines)) <= 80 and lines[lines.index(name) + 1].split() == ["1.100", "1.100"]


def test_a_column_is_omitted_in_whatever_form_a_model_has_it(rows):
    models = [lm.fit(f"y ~ z + {term}", rows) for term in ("x", "center(x)", "x^2 + x^3", "noise")]
    for name in ("x", "center(x)"):
        table = lm.side_by_side(*models, omit=name)
        assert by_label(table)[name] == ["yes", "yes", "yes", "no"]
        assert set(table["term"]) == {"Intercept", "z", "noise", ""}
    assert by_label(lm.side_by_side(models[1], omit="x"))["x"] == ["yes"]


def test_the_table_of_a_paper_is_cut_labelled_and_extended(rows):
    small, large = lm.fit("y ~ x + z", rows), lm.fit("y ~ z + x * h + g", rows)
    table = lm.side_by_side(
        small,
        large,
        keep=["h", "x", "x:h", "g[c]"],
        labels={"x": "Dose", "h": "Site", "g[c]": "Third", "y": "Yield", "n": "Observations"},
        stats=["n", "aic"],
        rows={"Controls": [False, True], "Mean": [1.25, None]},
        decimals=2,
    )
    lines = grid(table.to_html())
    assert [line[0] for line in lines if line[0]] == [
        *("Response", "Site: v", "Dose", "Dose × Site: v", "Third"),
        *("Controls", "Mean", "Observations", "AIC"),
    ]
    shown, slope = by_label(table), small.coefficients().row("x")
    assert shown["Response"] == ["Yield"] * 2 and shown["Dose"][0] == f"{slope['estimate']:.2f}"
    assert shown["Controls"] == ["no", "yes"] and shown["Mean"] == ["1.25", ""]
    assert table.row("aic")["(2)"] == large.stats()["aic"][0]
    assert table.row("x", "std_error")["(1)"] == slope["std_error"]


def test_a_note_is_only_on_what_is_shown(rows):
    model = lm.fit("y ~ z + x + twice + g", rows)
    assert len(lm.side_by_side(model, keep="z").notes) == 1
    assert "aliased" in lm.side_by_side(model, keep="x").notes[-1]


def test_a_survey_counts_its_strata_and_clusters(rows):
    rows = rows | {"stratum": np.arange(120) // 40, "village": np.arange(120) // 10}
    foot = by_label(lm.side_by_side(lm.fit("y ~ x", rows, strata="stratum", cluster="village")))
    assert (foot["Strata"], foot["Clusters"]) == (["3"], ["12"])
