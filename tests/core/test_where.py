"""Choosing rows with where=, against fits to the filtered table. The data is simulated."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lminfer as lm

rng = np.random.default_rng(4)
N = 90
DATA = pl.DataFrame(
    {
        "x": rng.normal(size=N),
        "age": pl.Series(rng.integers(10, 60, N)).scatter([3, 9], None),
        "arm": rng.choice(["a", "b", "pilot"], N),
        "site": rng.integers(0, 9, N),
        "w": rng.integers(1, 4, N),
        "y": pl.Series(rng.normal(size=N)).scatter(range(0, N, 10), None),
    }
)
WHERE, CHOSEN = "age >= 20 & arm != 'pilot'", (pl.col("age") >= 20) & (pl.col("arm") != "pilot")
SOME = DATA.filter(CHOSEN)


def assert_same(found, expected):
    assert found.names == expected.names and found.n == expected.n
    assert_allclose(found.coefficients()["lower"], expected.coefficients()["lower"], rtol=1e-9)


@pytest.mark.parametrize(
    ("right", "options"),
    [
        ("x * factor(arm, levels=['b', 'a']) + log(age - 19)", {}),
        ("spline(x, 3) + exp(scale(age))", {"frequencies": "w"}),
        ("x", {"cluster": "site", "weights": "w"}),
        ("x | site", {"cov": "HC1"}),
        ("x | site + w", {}),
        ("x + (1 | site)", {}),
    ],
)
def test_it_is_the_fit_to_those_rows(right, options, tmp_path):
    DATA.write_csv(path := tmp_path / "d.csv")
    expected = lm.fit(f"y ~ {right}", SOME, **options)
    for data in (DATA, path, [DATA[:2], DATA[3:4], DATA[2:3], DATA[4:]]):
        found = lm.fit(f"y ~ {right}", data, where=WHERE, **options)
        assert_same(found, expected)
        assert f"{SOME.height} of {N} rows" in found.notes[0] and found.notes[1:] == expected.notes


@pytest.mark.parametrize(
    ("where", "chosen"),
    [
        ("age > 30 | x < 9", (pl.col("age") > 30) | (pl.col("x") < 9)),
        ("!(age > 30)", pl.col("age") <= 30),
        ("!is.na(age)", pl.col("age").is_not_null()),
        ("site %in% c(1, 2, 3)", pl.col("site").is_in([1, 2, 3])),
    ],
)
def test_missing_values_follow_three_valued_logic(where, chosen):
    assert_same(lm.fit("y ~ x", DATA, where=where), lm.fit("y ~ x", DATA.filter(chosen)))


def test_rows_keep_their_places_also_after_loading(tmp_path):
    weights = DATA["w"].to_numpy()
    model = lm.fit("y ~ x", DATA, where=WHERE, weights=weights)
    model.save(tmp_path / "m.lm")
    used = DATA.with_row_index().filter(CHOSEN & pl.col("y").is_not_null())["index"].to_list()
    for own in (model, lm.load(tmp_path / "m.lm", DATA, weights=weights)):
        assert np.flatnonzero(~np.isnan(own.residuals())).tolist() == used
    assert len(model.influence(data=DATA)) == len(used)


def test_update_and_merge_keep_the_condition(tmp_path):
    lm.fit("y ~ x", DATA[:40], where=WHERE).save(tmp_path / "m.lm")
    assert_same(lm.load(tmp_path / "m.lm").update(DATA[40:]), lm.fit("y ~ x", SOME))
    whole = lm.merge([lm.fit("y ~ x", DATA, where=where) for where in ("x > 0", "x <= 0")])
    assert_same(whole, lm.fit("y ~ x", DATA))
    assert len(whole.influence(data=DATA)) == whole.n


def test_a_model_is_not_saved_over_its_data(tmp_path):
    DATA.write_csv(path := tmp_path / "d.csv")
    with pytest.raises(lm.Error, match="overwrite"):
        lm.fit("y ~ x", path, where=WHERE).save(path)


def test_clusters_that_look_alike():
    data = DATA.with_columns(
        town=pl.format("{}{}", pl.when(pl.col("x") > 0).then(pl.lit("T")).otherwise(pl.lit("t")), "site")
    )
    for cov in ("CR1", "CR3"):
        with pytest.raises(lm.Error, match=r'cluster="lower\(town\)"'):
            lm.fit("y ~ x", data, cluster="town", cov=cov)
    assert_same(lm.fit("y ~ x", data, cluster="lower(town)"), lm.fit("y ~ x", data, cluster="site"))
    codes = data["town"].rank("dense").to_numpy()
    assert_same(lm.fit("y ~ x", data, cluster="factor(town)"), lm.fit("y ~ x", data, cluster=codes))


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("age > 99", "in no row"),
        ("agee > 1", "Did you mean 'age'"),
        ("arm = 'a'", "write =="),
        ("age > 1 and x > 0", "write &"),
        ("age", "not true or false"),
        ("scale(x) > 0", "depends on which rows"),
        ("", "ends where"),
        (np.ones(N, bool), "is text"),
    ],
    ids=str,
)
def test_faults(where, words):
    with pytest.raises(lm.Error, match=words):
        lm.fit("y ~ x", DATA, where=where)


def test_many_models():
    by_site = lm.fit_each("y ~ x", DATA, by="w", where=WHERE)
    by_response = lm.fit_each("~ x", DATA, responses=["y", "site"], where=WHERE)
    assert_same(by_site[2], lm.fit("y ~ x", SOME.filter(w=2)))
    assert_same(by_response["y"], lm.fit("y ~ x", SOME))
    for models, options in (by_site, {"by": "w"}), (by_response, {"responses": ["y", "site"]}):
        plain = lm.fit_each("y ~ x" if "by" in options else "~ x", SOME, **options)
        assert list(models.coefficients().notes)[1:] == list(plain.coefficients().notes)


def test_groups_that_look_alike():
    data = DATA.with_columns(pl.when(pl.col("x") > 0).then(pl.col("arm").str.to_uppercase()).otherwise("arm"))
    with pytest.raises(lm.Error, match=r'by="lower\(arm\)"'):
        lm.fit_each("y ~ x", data, by="arm")
    assert len(lm.fit_each("y ~ x", data, by="factor(arm)")) == 6
    joined = lm.fit_each("y ~ x", data, by="lower(arm)")
    assert_same(joined["a"], lm.fit("y ~ x", DATA.filter(arm="a")))
    assert len(joined.predict(data)) == N
