import numpy as np
import pandas as pd
import polars as pl
import pytest
from pieces import FORMULAS, assert_same, cut, simulated

import lminfer as lm

DATA = simulated()
HEAD, TAIL = DATA[:50], DATA[50:]


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("seed", range(3))
def test_any_split_into_models_or_updates_gives_the_whole_fit(formula, seed, tmp_path):
    roles = [{}, {"weights": "w"}, {"weights": "w", "frequencies": "count"}][seed]
    whole, parts = lm.fit(formula, DATA, **roles), cut(DATA, 2 + 2 * seed, seed, least=10)
    models = [lm.fit(formula, part, **roles) for part in parts]
    for at, model in enumerate(models):
        model.save(tmp_path / f"{at}.lm")
    updated = models[0]
    for part in cut(DATA[len(parts[0]) :], 6, seed):
        updated = updated.update(part)
    nested = lm.merge([lm.merge(models[1:]), models[0]])
    for combined in (lm.merge(reversed(models)), nested, lm.merge(tmp_path / "*.lm"), updated):
        assert_same(combined, whole)
        assert combined.notes == whole.notes
        np.testing.assert_allclose(
            combined.predict(data=DATA)["estimate"], whole.predict()["estimate"], 1e-10
        )


def test_the_parts_are_left_as_they_were():
    model = lm.fit("y ~ x * g", HEAD)
    model.update(TAIL)
    lm.merge([model, lm.fit("y ~ x * g", TAIL)])
    assert_same(model, lm.fit("y ~ x * g", HEAD), rtol=0)


def test_spacing_order_and_dots_do_not_make_another_formula():
    columns = ["y", "x", "g", "z"]
    models = [
        lm.fit("y ~ .", DATA[:30].select(columns)),
        lm.fit("y ~ .", DATA[30:60].select(columns[::-1])),
        lm.fit("y~g+z  +x", DATA[60:]),
    ]
    whole = lm.fit("y ~ x + g + z", DATA)
    assert_same(lm.merge(models), whole)
    assert_same(models[0].update(DATA[30:]), whole)
    assert_same(lm.merge([lm.fit("y ~ g * h", HEAD), lm.fit("y ~ h * g", TAIL)]), lm.fit("y ~ g * h", DATA))


@pytest.mark.parametrize(
    ("formula", "data", "options", "words"),
    [
        ("y ~ x + z", TAIL, {}, r"formulas differ.*only models\[1\] has z"),
        ("y ~ 0 + x", TAIL, {}, r"only models\[0\] has Intercept"),
        ("z ~ x", TAIL, {}, "the response z"),
        ("y ~ x + offset(z)", TAIL, {}, r"offset\(z\)"),
        ("y ~ x", TAIL, {"weights": "w"}, r"weights differ: models\[0\] has none and models\[1\] has 'w'"),
        ("y ~ x", TAIL, {"weights": TAIL["w"]}, "weights differ"),
        ("y ~ x", TAIL, {"frequencies": "count"}, "frequencies differ"),
        ("y ~ x", TAIL, {"cov": "HC1"}, r"models\[1\].*robust errors \(HC1\)"),
        ("y ~ x", TAIL.with_columns(x="g"), {}, r"'x' holds numbers in models\[0\], but text in models\[1\]"),
        ("y ~ x", TAIL.with_columns(x="day"), {}, "but dates"),
    ],
)
def test_different_models_are_refused(formula, data, options, words):
    with pytest.raises(lm.Error, match=words):
        lm.merge([lm.fit("y ~ x", HEAD), lm.fit(formula, data, **options)])


def test_levels_of_different_types_are_refused():
    frames = [pd.DataFrame({"y": [1.0, 2, 4], "g": pd.Categorical(g)}) for g in ([1, 2, 2], ["1", "2", "2"])]
    with pytest.raises(lm.Error, match=r"text in models\[1\], but numbers in models\[0\]"):
        lm.merge([lm.fit("y ~ g", frame) for frame in frames])


@pytest.mark.parametrize("given", [[], [DATA], None, lm.fit("y ~ x", DATA), "absent.lm"], ids=range(5))
def test_what_is_no_list_of_models_is_refused(given):
    with pytest.raises(lm.Error):
        lm.merge(given)


def test_a_transform_inside_an_expression_must_not_change():
    model = lm.fit("y ~ exp(scale(z))", HEAD)
    for combine in (lambda: model.update(TAIL), lambda: lm.merge([model, lm.fit(model.formula, TAIL)])):
        with pytest.raises(lm.Error, match=r"scale\(z\) is inside another expression"):
            combine()
    centred = lm.fit("y ~ abs(center(z))", HEAD)
    assert_same(centred.update(HEAD), lm.fit(centred.formula, [HEAD, HEAD]))


def test_weights_as_values_or_under_another_name():
    whole, by_values = lm.fit("y ~ x", DATA, weights="w"), lm.fit("y ~ x", HEAD, weights=HEAD["w"])
    assert_same(by_values.update(TAIL, weights=TAIL["w"]), whole)
    assert_same(lm.fit("y ~ x", HEAD, weights="w").update(TAIL.rename({"w": "v"}), weights="v"), whole)
    assert_same(lm.merge([by_values, lm.fit("y ~ x", TAIL, weights="w")]), whole)
    with pytest.raises(lm.Error, match="weights="):
        by_values.update(TAIL)
    with pytest.raises(lm.Error, match="has no weights"):
        lm.fit("y ~ x", HEAD).update(TAIL, weights="w")
    with pytest.raises(lm.Error, match="weights differ"):
        lm.merge([whole, lm.fit("y ~ x", TAIL, weights="count")])


def test_an_update_without_usable_rows_only_counts_them(tmp_path):
    model = lm.fit("y ~ x + g", HEAD)
    gaps = TAIL[:2].with_columns(x=pl.Series([None, 1.0]), y=pl.Series([1.0, None]))
    for unusable in (gaps, TAIL.with_columns(y=pl.lit(None, pl.Float64)), TAIL.clear()):
        assert_same(model.update(unusable), lm.fit("y ~ x + g", pl.concat([HEAD, unusable])))
    TAIL.clear().write_csv(tmp_path / "quiet day.csv")
    assert_same(model.update(tmp_path / "quiet day.csv"), model)


def test_an_update_names_what_is_wrong():
    model = lm.fit("y ~ x + g", HEAD)
    with pytest.raises(lm.Error, match="no column 'g' in the new data"):
        model.update(TAIL.drop("g"))
    with pytest.raises(lm.Error, match="'g' holds text in the model, but numbers in the new data"):
        model.update(TAIL.with_columns(g="site"))
    with pytest.raises(lm.Error, match="robust"):
        lm.fit("y ~ x", HEAD, cluster="site").update(TAIL)


@pytest.mark.parametrize("unit", [1.0, 1e200])
def test_summaries_merge_with_each_other_and_with_rows(unit):
    def summary(frame):
        means, sds = ({c: getattr(frame[c], f)() * unit for c in "zy"} for f in ("mean", "std"))
        corr = np.corrcoef(frame["z"], frame["y"])[0, 1]
        return lm.from_summary(n=len(frame), means=means, sds=sds, corr=corr, response="y")

    scaled = DATA.select(pl.col("y", "z") * unit)
    assert_same(lm.merge([summary(HEAD), summary(TAIL)]), lm.fit("y ~ z", scaled))
    assert_same(summary(HEAD).update(scaled[50:]), lm.fit("y ~ z", scaled))


def far_apart(part, rows=30_000):
    """Well conditioned alone, but the parts together lie almost on one line."""
    values = np.random.default_rng(part).normal(size=(12, rows))
    values[0] += values[1:].sum(axis=0)
    return {f"x{j}" if j else "y": column + part * 1e7 for j, column in enumerate(values)}


def test_ill_conditioning_that_comes_only_from_merging_costs_no_digits():
    parts = [far_apart(part) for part in range(3)]
    models = [lm.fit("y ~ .", part) for part in parts]
    merged, exact = lm.merge(models), lm.fit("y ~ .", iter(parts))
    assert not merged._estimates.moments.precise
    assert exact._estimates.moments.precise
    assert merged._estimates.solution.amplification > 1e13
    assert_same(merged, exact, rtol=1e-12)
    assert_same(models[0].update(parts[1:]), exact, rtol=1e-12)


@pytest.mark.parametrize(
    "formula",
    ["y ~ 0 + scale(x)", "y ~ center(x):z", "y ~ scale(x):g", "scale(y) ~ 0 + center(x):scale(day)"],
)
def test_learnt_transforms_follow_all_rows_without_lower_order_terms(formula):
    rows = simulated().sort("x")
    first, whole = lm.fit(formula, rows[:50]), lm.fit(formula, rows)
    assert_same(lm.merge([first, lm.fit(formula, rows[50:])]), whole)
    assert_same(first.update(rows[50:]), whole)


def test_offsets_may_come_in_any_order():
    rows, formula = simulated(), "y ~ x + offset(z) + offset(log(w))"
    parts = [lm.fit(formula, rows[:50]), lm.fit("y ~ offset(log(w)) + x + offset(z)", rows[50:])]
    assert_same(lm.merge(parts), lm.fit(formula, rows))


def test_the_models_of_groups_merge_into_that_of_all_rows():
    rows = simulated()
    models = lm.fit_each("y ~ x", rows, by="h")
    for given in models, dict(models.items()):
        assert_same(lm.merge(given), lm.fit("y ~ x", rows))


@pytest.mark.parametrize("name", ["mass", "m" * 70])
@pytest.mark.parametrize("under_header", [False, True])
def test_saved_models_in_two_units_do_not_merge(name, under_header, tmp_path):
    for stem, unit in ("a", "kg"), ("b", "kg"), ("c", "g"):
        rows = [f"{k * k % 7},{k}.5{'' if under_header else ' ' + unit}" for k in range(12)]
        head = [f"y,{name}", f"(cm),({unit})"] if under_header else [f"y,{name}"]
        (tmp_path / f"{stem}.csv").write_text("\n".join([*head, *rows]))
        lm.fit(f"y ~ {name}", tmp_path / f"{stem}.csv").save(tmp_path / f"{stem}.lm")
    a, b, c = (tmp_path / f"{stem}.lm" for stem in "abc")
    assert lm.merge([a, b]).n == 24
    assert lm.merge([a, b]).notes == lm.load(a).notes
    for combine in (
        lambda: lm.merge([a, c]),
        lambda: lm.merge([a, lm.fit(f"y ~ {name}", tmp_path / "c.csv")]),
        lambda: lm.load(a).update(tmp_path / "c.csv"),
    ):
        with pytest.raises(lm.Error, match=r"is in '\(?kg.* but is in '\(?g"):
            combine()


def test_saved_models_with_two_orders_of_day_and_month_do_not_merge(tmp_path):
    for stem, date in ("a", "{day}/03/2024"), ("b", "03/{day}/2024"):
        rows = [f"{day * day % 7},{date.format(day=f'{day:02}')}" for day in range(1, 20)]
        (tmp_path / f"{stem}.csv").write_text("\n".join(["y,t", *rows]))
        lm.fit("y ~ t", tmp_path / f"{stem}.csv").save(tmp_path / f"{stem}.lm")
    with pytest.raises(lm.Error, match=r"day-first dates in .* month-first dates"):
        lm.merge(tmp_path / "*.lm")
