import datetime
import pickle
from itertools import product

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lminfer as lm


def whole_grid(model, trial, **values):
    """Predictions at every combination of the factors."""
    axes = {name: sorted(set(trial[name])) for name in ("a", "b", "dose", "flag")}
    axes |= {"x": [trial["x"].mean()], "w": [trial["w"].mean()]} | values
    grid = pl.DataFrame(list(product(*axes.values())), schema=list(axes), orient="row")
    return grid.with_columns(mean=model.predict(grid)["estimate"])


def averaged(grid, *names):
    return grid.group_by(names).agg(pl.col("mean").mean()).sort(names[::-1])["mean"]


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ a * b + log(x)",
        "y ~ 0 + a:x + b",
        "y ~ a * poly(x, 3) + factor(dose) * flag",
        "y ~ a + factor(dose) + dose:x + offset(2 * w)",
        "y ~ a * scale(x) + I(x > 3) + I(flag * x) + flag",
        "y ~ lower(a) * center(x) + factor(dose) + offset(dose)",
    ],
)
def test_means_are_averages_over_the_whole_grid(trial, formula):
    model = lm.fit(formula, trial, weights="w")
    assert_allclose(model.means("a")["estimate"], averaged(whole_grid(model, trial), "a"), rtol=1e-11)


@pytest.mark.parametrize("formula", ["y ~ a + x", "y ~ a + w"])
def test_an_offset_is_at_its_own_mean_unless_its_column_is_chosen(trial, formula, tmp_path):
    model = lm.fit(f"{formula} + offset(log(w))", trial)
    at_mean = averaged(whole_grid(model, trial), "a")
    expected = at_mean - np.log(trial["w"].mean()) + trial["w"].log().mean()
    assert_allclose(model.means("a")["estimate"], expected, rtol=1e-11)
    assert_allclose(model.means("a", at={"w": trial["w"].mean()})["estimate"], at_mean, rtol=1e-11)
    model.save(tmp_path / "model")
    assert_allclose(lm.load(tmp_path / "model").means("a")["estimate"], expected, rtol=1e-11)


def test_a_date_as_an_offset_counts_in_days(trial):
    data = trial.with_columns(day=pl.date(2024, 1, 1) + pl.duration(days=pl.col("copies")))
    by_date, by_count = (lm.fit(f"y ~ a + offset({name})", data).means("a") for name in ("day", "copies"))
    assert_allclose(by_date["estimate"], by_count["estimate"], rtol=1e-9)


def test_combinations_groups_and_chosen_values(trial):
    model = lm.fit("y ~ a * b + a * x + flag", trial)
    table = model.means("a:flag", by="b", at={"x": [2, 7], "b": ["u", "w"]})
    grid = whole_grid(model, trial, x=[2.0, 7.0], b=["u", "w"])
    assert table.columns[:4] == ["b", "x", "a", "flag"]
    assert_allclose(table["estimate"], averaged(grid, "a", "flag", "b", "x"), rtol=1e-11)
    assert model.means(["a", "flag"]).rows() == model.means("a:flag").rows()


@pytest.mark.parametrize("options", [{}, {"cov": "HC3"}, {"cluster": "subject"}])
def test_a_mean_with_nothing_to_average_is_a_prediction(trial, options):
    model = lm.fit("y ~ b + x", trial, **options)
    table, expected = model.means("b", at={"x": 3}), model.predict({"b": list("uvw"), "x": [3] * 3})
    for column in ("estimate", "std_error", "lower", "upper"):
        assert_allclose(table[column], expected[column], rtol=1e-9)


def test_frequencies_are_repeated_rows(trial):
    repeated = trial[np.repeat(np.arange(len(trial)), trial["copies"])]
    table = lm.fit("y ~ a * x", trial, frequencies="copies").means("a")
    assert_allclose(table["upper"], lm.fit("y ~ a * x", repeated).means("a")["upper"], rtol=1e-11)


@pytest.mark.parametrize("formula", ["y ~ a / k", "y ~ a / subject"])
def test_nested_factors_are_averaged_over_their_own_cells(trial, formula):
    cells = trial.group_by("a", "k").agg(mean=pl.col("y").mean())
    table = lm.fit(formula, trial).means("a")
    assert_allclose(table["estimate"], averaged(cells, "a"), rtol=1e-11)
    assert "nested in a" in " ".join(table.notes)


def test_a_factor_that_the_rows_nest_is_averaged_within_its_parent(trial):
    added, written = (lm.fit(f"y ~ b + a {sign} subject", trial) for sign in "+/")
    assert_allclose(added.means("b")["estimate"], written.means("b")["estimate"], rtol=1e-11)
    assert np.isnan(added.means("a")["estimate"]).all()


def test_a_nested_factor_is_shown_with_its_parent(trial):
    table = lm.fit("y ~ a / k", trial).means("k")
    assert (table.columns[:2], len(table)) == (["k", "a"], 11)


def test_an_empty_cell_is_named_and_spares_what_is_estimable(trial):
    model = lm.fit("y ~ a * k + b", trial)
    table = model.means("a")
    assert np.isnan(table["estimate"]).tolist() == [True, False, False, False]
    assert "a[p]:k[k2]" in table.notes[-1]
    assert np.isnan(model.means("b")["estimate"]).all()
    assert_allclose(model.contrasts("b")["estimate"][:2], model.coefficients()["estimate"][6:8], rtol=1e-11)


def test_an_empty_cell_does_not_hide_other_collinearity(trial):
    data = trial.with_columns(shadow=(pl.col("b") == "w").cast(float))
    table = lm.fit("y ~ a * k + b + shadow", data).contrasts("b")
    assert np.isnan(table["estimate"]).tolist() == [False, True, True]


def test_a_distant_origin_costs_no_digits(trial):
    near = trial.with_columns(x=(pl.col("x") * 100).round())
    tables = [
        lm.fit("y ~ 0 + b + a * poly(x, 3)", near.with_columns(pl.col("x") + origin)).means(
            "a", at={"x": origin + 400}
        )
        for origin in (0, 1e7)
    ]
    assert_allclose(tables[0]["lower"], tables[1]["lower"], rtol=1e-10)


def test_dates_as_trends_and_as_factors(trial):
    data = trial.with_columns(day=np.datetime64("2024-01-01") + trial["dose"].to_numpy())
    table = lm.fit("y ~ a * day", data).means(
        "a", at={"day": [datetime.date(2024, 1, 6), datetime.date(2024, 1, 9)]}
    )
    expected = lm.fit("y ~ a * dose", data).means("a", at={"dose": [5, 8]})
    assert_allclose(table["estimate"], expected["estimate"], rtol=1e-11)
    table = lm.fit("y ~ factor(day)", data).contrasts("day", control=datetime.date(2024, 1, 11))
    assert table["term"][0] == "2024-01-06 - 2024-01-11"


def test_many_factors_need_no_grid():
    rng = np.random.default_rng(0)
    data = {f"f{i}": rng.choice(list("abcdefghij"), 600) for i in range(10)} | {"y": rng.normal(size=600)}
    model = lm.fit("y ~ .", data)
    estimates = model.coefficients()["estimate"]
    assert_allclose(model.means("f0")["estimate"][0], estimates[0] + estimates[10:].sum() / 10)
    with pytest.raises(lm.Error, match="limit"):
        model.means([f"f{i}" for i in range(10)])


def test_notes_and_explanation(trial):
    table = lm.fit("y ~ a * b + x", trial).means("a", at={"x": 50})
    notes = " ".join(table.notes)
    assert "a interacts with b" in notes
    assert "extrapolation" in notes
    assert "a = p" in pickle.loads(pickle.dumps(table)).explain()


def test_a_factor_may_have_the_name_of_a_column(trial):
    table = lm.fit("y ~ df", trial.rename({"a": "df"})).means("df")
    assert (table["df (level)"][0], table["df"][0]) == ("p", 146)


@pytest.mark.parametrize(
    ("term", "options", "words"),
    [
        ("x", {}, "numeric"),
        ("aa", {}, "Did you mean 'a'"),
        (3, {}, "must name factors"),
        ("a", {"by": "a"}, "both"),
        ("a", {"at": [1]}, "must map"),
        ("a", {"at": {"x": 0}}, r"log\(x\) has no finite value at x = 0"),
        ("a", {"at": {"x": None}}, "missing"),
        ("a", {"at": {"x": "high"}}, "needs a number"),
        ("a", {"at": {"b": "z"}}, "no level 'z'"),
        ("a", {"level": 95}, "0.95"),
    ],
)
def test_bad_input(trial, term, options, words):
    with pytest.raises(lm.Error, match=words):
        lm.fit("y ~ a + b + log(x)", trial).means(term, **options)
