"""Levels that look alike, and terms that are constant within levels. The data is simulated."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lminfer as lm

rng = np.random.default_rng(2)
x, y = rng.normal(size=(2, 48))
person = np.arange(48) // 4
PANEL = pl.DataFrame(
    {
        "x": x,
        "y": y,
        "person": [f"p{at:02}" for at in person],
        "team": [f"t{at // 2}" for at in person],
        "site": [f"s{at // 4}" for at in person],
        "trait": rng.normal(size=12)[person],
        "born": 1.7e15 + rng.integers(0, 999, 12)[person],
    }
)


def typed(*levels):
    return pl.DataFrame({"g": [*levels, "other"] * (48 // (len(levels) + 1)), "x": x, "y": y})


@pytest.mark.parametrize(
    ("first", "second", "join"),
    [
        ("Europe", "EUROPE", "lower"),
        ("New York", "New-York", "clean"),
        ("St. Louis", "St Louis", "clean"),
        ("U.S.A.", "USA", "clean"),
        ("O'Brien", "O’Brien", "clean"),
        ("Zürich", "Zurich", "clean"),
        ("10 mg", "10mg", "clean"),
        ("site_1", "Site 1", "clean"),
        ("A", "<b>A</b>", "clean"),
        ("low dose", '<span style="color:red">low</span>&nbsp;dose<br/>', "clean"),
        ("pass", "\x1b[32mpass\x1b[0m", "clean"),
        ("R&D", "R&amp;D", "clean"),
        ("Control", "**Control**", "clean"),
    ],
)
def test_lookalikes_are_refused_with_ways_out(first, second, join):
    data = typed(first, second)
    with pytest.raises(lm.Error, match=rf"{join}\(g\) joins.*factor\(g\) keeps"):
        lm.fit("y ~ g", data)
    assert lm.fit("y ~ factor(g)", data).rank == 3
    joined = lm.fit(f"y ~ {join}(g)", data)
    assert joined.sigma == pytest.approx(lm.fit("y ~ g", typed(first, first)).sigma)
    assert len(set(joined.predict({"g": [first, second]})["estimate"])) == 1


@pytest.mark.parametrize(
    "pair",
    ["A+ A-", "C C++", "C C#", "A A*", "1.5 15", "1-2 12", "-1 1", "<5 >5", "か が", "и й", "- .", "1,5 15"],
)
def test_distinct_levels_pass(pair):
    assert lm.fit("y ~ g", typed(*pair.split())).rank == 3


def test_update_and_merge_refuse_what_fit_refuses():
    first, second = typed("Europe"), typed("EUROPE")
    with pytest.raises(lm.Error, match="letter case"):
        lm.fit("y ~ g", first).update(second)
    with pytest.raises(lm.Error, match="letter case"):
        lm.merge([lm.fit("y ~ g", first), lm.fit("y ~ g", second)])
    numerals = pl.DataFrame({"g": [*map(str, range(47)), "oops"], "y": y})
    with pytest.raises(lm.Error, match="oops"):
        lm.fit("y ~ g", numerals[:3]).update(numerals)


def test_numbers_that_differ_in_their_last_bits_are_one_level():
    model = lm.fit("y ~ factor(g)", {"g": [0.3, 0.1 * 3, 1.0, 8.2 - 7.2, 1 / 3, 1 - 2 / 3] * 8, "y": y})
    assert model.names == ["Intercept", "g[0.33333333333333]", "g[1]"]
    assert model.predict({"g": [0.1 + 0.2]})["estimate"][0] == pytest.approx(y[np.arange(48) % 6 < 2].mean())
    assert lm.fit("y ~ factor(g)", {"g": 4e15 + np.arange(48) % 2 + [0.5] * 48, "y": y}).rank == 2


@pytest.mark.parametrize("terms", ["trait", "born + trait", "team", "site + team", "team + site + trait"])
@pytest.mark.parametrize("cov", ["classical", "HC1"])
def test_what_is_constant_within_levels_has_no_estimate_in_any_order(terms, cov):
    early, late = (
        lm.fit(f"y ~ {right}", PANEL, cov=cov) for right in (f"{terms} + x + person", f"person + x + {terms}")
    )
    order = [late.names.index(name) for name in early.names]
    for name in ("estimate", "std_error"):
        assert_allclose(early.coefficients()[name], late.coefficients()[name][order], rtol=1e-9)
    assert_allclose(early.vcov(), late.vcov()[order][:, order], atol=1e-12)
    assert_allclose(early.predict(PANEL)["lower"], late.predict(PANEL)["lower"])
    assert any("constant within the levels of person" in note for note in early.notes)


def test_sequential_sums_of_squares_keep_the_written_order():
    assert lm.fit("y ~ site + person", PANEL).anova(type=1)["df"][:2].tolist() == [2, 9]


def test_other_routes_agree_on_what_has_no_estimate(tmp_path):
    model, late = lm.fit("y ~ trait + x + person", PANEL), lm.fit("y ~ person + x + trait", PANEL)
    expected = model.coefficients()["estimate"]
    model.save(tmp_path / "m.lm")
    halves = pl.concat([PANEL.with_columns(half=half) for half in (0, 1)])
    for other in (
        lm.load(tmp_path / "m.lm"),
        lm.fit_each("~ trait + x + person", PANEL.with_columns(z=x + y), responses=["y", "z"]),
        lm.fit_each("y ~ trait + x + person", halves, by="half"),
    ):
        assert_allclose(other.coefficients()["estimate"][: len(expected)], expected)
    assert_allclose(model.vif()["vif"][1:], late.vif()["vif"][1::-1])


@pytest.mark.parametrize("levels", [["'ctrl'", "ctrl"], ["“Clay”", "Clay"], ["low (wet)", "low, wet"]])
def test_quotes_and_brackets_round_words_make_no_new_level(levels):
    data = {"g": [*levels, "A'", "A"] * 2, "y": [1, 2, 4, 3, 7, 5, 2, 9]}
    with pytest.raises(lm.Error, match=r"clean\(g\)"):
        lm.fit("y ~ g", data)
    assert lm.fit("y ~ clean(g)", data).rank == 3
