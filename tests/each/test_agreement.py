"""Every stacked table holds what `fit` gives on each model's own rows."""

from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from rational import least_squares

import lminfer as lm
from lminfer import memory
from lminfer.fitting.many import fitted_parts, grouped_rows, responses
from lminfer.text.catalogue import fitting, many, prediction
from lminfer.text.message import is_kind, without

NEW = {"x": [0.5, None, -2.0], "z": [1.0, 0.0, 3.0], "t": [1.7e9, 1.7e9, 1.7e9 + 50], "a": "r", "b": True}
CASES = [
    ("x + z", {}),
    ("z + x * a", {}),
    ("z + a * b", {"weights": "w"}),
    ("0 + z + a", {"frequencies": "f"}),
    ("0 + z + x", {"weights": "w", "frequencies": "f"}),
    ("z + poly(t, 3)", {}),
    ("z + scale(x) + center(t):a", {}),
    ("z + I(scale(x) + 1)", {}),
    ("z + a + offset(2 * x)", {"weights": "w"}),
    ("z + x + I(2 * x + 1)", {}),
    ("z + x + a", {"cov": "robust"}),
    ("0 + z + x", {"cov": "robust", "weights": "w", "frequencies": "f"}),
    ("z + x + I(2 * x + 1)", {"cov": "robust"}),
    ("z + x + I(2 * x + 1)", {"cluster": "c", "weights": "w"}),
    ("z + x * b", {"cluster": "c", "cov": "CR2"}),
    ("z + b", {"cluster": "c", "cov": "CR2", "weights": "w", "frequencies": "f"}),
    ("z + x + a", {"cov": "HC3"}),
    ("z + x * b", {"cov": "HC1", "weights": "w", "frequencies": "f"}),
    ("z + x", {"cluster": "c"}),
    ("z + b", {"cluster": "c", "cov": "CR1", "weights": "w", "frequencies": "f"}),
]


def assert_same(stacked, column, key, single):
    rows = stacked[column] == key
    assert rows.sum() == len(single)
    shared = [name for name in single if name in stacked and name != "row"]
    assert len(shared) >= 4 and set(single.columns) <= set(stacked.columns)
    for name in shared:
        if single[name].dtype == object:
            assert stacked[name][rows].tolist() == single[name].tolist()
        else:
            np.testing.assert_allclose(
                stacked[name][rows], single[name], rtol=1e-9, atol=1e-300, err_msg=name
            )


def assert_same_notes(stacked, singles):
    """The whole table has each kind of note that a model's own table has, and no stray kind."""
    said = [note.facts["note"] if is_kind(note, many.said_of) else note for note in stacked.notes]
    kinds = {note.kind for note in said if note.kind.__module__ != many.__name__}
    own = [
        note
        for table, _ in singles
        for note in without(table.notes, fitting.dropped, prediction.leaves_out_dropped)
    ]
    assert (
        {note.kind for note in own}
        <= kinds
        <= {note.kind for note in own} | {n.kind for _, m in singles for n in m.notes}
    )
    for note in own:
        if all(note in table.notes for table, _ in singles) and not is_kind(note, prediction.extrapolation):
            assert note in stacked.notes or note.facts.keys() == {"rows"}


def assert_all_same(models, column, singles):
    other = next(name for name in ("Intercept", "x", "a[r]") if name in models.names)
    calls = [
        lambda m: m.coefficients(level=0.9),
        lambda m: m.coefficients("z"),
        lambda m: m.stats(),
        lambda m: m.anova(alpha=0.1),
        lambda m: m.estimate("z = 1", "2*z", alternative="less"),
        lambda m: m.estimate("z = 1", other, adjust="scheffe"),
        lambda m: m.test(),
        lambda m: m.test("z = 1", "2*z = 2", f"{other} = 0.5"),
        lambda m: m.predict(NEW),
        lambda m: m.predict(NEW, null=[1, 2, 3]),
        lambda m: m.predict(NEW, interval="prediction", weights=2),
        lambda m: m.predict(NEW, interval="prediction", weights=2, null=1, mean_of=3),
        lambda m: m.predict(interval="prediction"),
        *(lambda m, type=type: m.anova(type=type) for type in (1, 2, 3)),
    ]
    for call in calls:
        stacked, tables = call(models), {key: call(single) for key, single in singles.items()}
        for key, table in tables.items():
            assert_same(stacked, column, key, table)
        assert_same_notes(stacked, [(tables[key], singles[key]) for key in singles])
        heading, *steps = stacked.explain().steps
        key = next(key for key in singles if f"{column} = {key!r};" in heading.label)
        assert steps == list(tables[key].explain().steps)
    for key, single in singles.items():
        np.testing.assert_allclose(models[key].vcov(), single.vcov(), rtol=1e-9, atol=1e-20)


@pytest.mark.parametrize(("right", "options"), CASES)
def test_groups(frame, right, options):
    formula = f"y ~ {right}"
    singles = {g: lm.fit(formula, frame.filter(g=g), **options) for g in range(6)}
    assert_all_same(lm.fit_each(formula, frame, by="g", **options), "g", singles)


@pytest.mark.parametrize(
    "options", [{}, {"cov": "robust"}, *({"cluster": "c", "cov": f"CR{k}"} for k in (1, 2, 3))]
)
def test_groups_of_many_sizes_stay_stacked(options, monkeypatch):
    monkeypatch.setattr(memory, "STEP_NUMBERS", 4000)
    rng = np.random.default_rng(2)
    g = rng.permutation(np.repeat(np.arange(9), [60, 61, 62, 80, 81, 120, 200, 201, 500]))
    x, z, y = rng.normal(size=(3, len(g)))
    frame = pl.DataFrame({"g": g, "x": 1e6 * g + x, "z": z, "y": y, "b": rng.random(len(g)) < 0.5})
    frame = frame.with_columns(c=pl.int_range(pl.len()).over("g") % 25)
    models = lm.fit_each("y ~ x * b + x:z + z", frame, by="g", **options)
    assert len(models._estimates.parts.parts) < 5
    split = fitted_parts.Parts.split
    monkeypatch.setattr(
        fitted_parts.Parts,
        "split",
        lambda own, part, uneven: (
            split(own, part, uneven) if uneven.labels is not None else pytest.fail("model by model")
        ),
    )
    for call in lambda m: m.anova(type=3), lambda m: m.coefficients("z", "x"), lambda m: m.predict():
        table = call(models)
        for key in range(9):
            assert_same(table, "g", key, call(lm.fit("y ~ x * b + x:z + z", frame.filter(g=key), **options)))


@pytest.mark.parametrize("options", [{}, {"frequencies": "f"}])
def test_welch(frame, options):
    frame = frame.with_columns(y2=pl.col("y") * pl.col("w"), y3=pl.when(pl.col("b")).then("y").otherwise(1.0))
    for right in "b", "0 + a", "a * b":
        models = lm.fit_each(f"~ {right}", frame, by="g", responses=["y", "y2", "y3"], cov="welch", **options)
        assert right == "a * b" or any(part.fit.stacked for part in models._estimates.parts.parts)
        for call in lambda m: m.coefficients(), lambda m: m.anova(type=3), lambda m: m.predict():
            table = call(models)
            for g, y in models:
                single = call(lm.fit(f"{y} ~ {right}", frame.filter(g=g), cov="welch", **options))
                rows = (table["g"] == g) & (table["response"] == y)
                for name in set(single.columns) - {"term", "row"}:
                    np.testing.assert_allclose(table[name][rows], single[name], rtol=1e-9, atol=1e-14)
    with pytest.raises(lm.Error, match="cell"):
        lm.fit_each("y ~ x", frame, by="g", cov="welch")


@pytest.mark.parametrize("kind", [pl.Int64, pl.Date])
@pytest.mark.parametrize("streamed", [False, True])
def test_newey_west_stacks_the_groups_that_have_the_same_periods(kind, streamed, monkeypatch):
    """Groups 3 and 4 lack a period, 5 and 6 have two rows in each, and the times of 7 are uneven."""
    every = np.arange(20)
    times = [every] * 3 + [np.delete(every, 7)] * 2 + [every.repeat(2)] * 2 + [every**2]
    rng, g = np.random.default_rng(4), np.repeat(np.arange(8), list(map(len, times)))
    x, z, y, w = rng.uniform(1, 2, (4, len(g)))
    frame = pl.DataFrame({"g": g, "t": np.concatenate(times), "x": x, "z": z, "y": y, "w": w})
    frame, options = (
        frame.cast({"t": kind})[rng.permutation(len(g))],
        {"cov": "NW", "time": "t", "weights": "w"},
    )
    if streamed:
        monkeypatch.setattr(grouped_rows, "_MOST_HELD", 100)
        monkeypatch.setattr(grouped_rows, "_CHUNK", 200)
    models = lm.fit_each("y ~ z + x", list(frame.iter_slices(25)), by="g", **options)
    assert list(models.failures) == [7]
    assert sorted(len(part.members) for part in models._estimates.parts.parts) == [2, 2, 3]
    for key in range(7):
        single = lm.fit("y ~ z + x", frame.filter(g=key), **options)
        assert models[key].notes == single.notes
        for call in lambda m: m.coefficients(), lambda m: m.anova(type=2), lambda m: m.predict():
            assert_same(call(models), "g", key, call(single))


@pytest.mark.parametrize(("right", "options"), CASES)
def test_responses(frame, right, options):
    y = pl.col("y")
    made = {
        "far": y + 1e12,
        "gaps": pl.when(pl.col("c") > 0).then(y),
        "no p": pl.when(pl.col("a") != "p").then(y),
        "close": pl.col("z") + 1e-6 * y,
        "whole": y.cast(pl.Int16),
        "single": y.cast(pl.Float32),
        "flag": y > 3,
    }
    frame, names = frame.with_columns(**made), ["y", *made]
    singles = {name: lm.fit(f"`{name}` ~ {right}", frame, **options) for name in names}
    assert_all_same(lm.fit_each(f"~ {right}", frame, responses=names, **options), "response", singles)


@pytest.mark.parametrize(("right", "options"), CASES[1:7] + CASES[10:])
def test_streamed_groups(frame, right, options, monkeypatch):
    monkeypatch.setattr(grouped_rows, "_MOST_HELD", 100)
    monkeypatch.setattr(grouped_rows, "_CHUNK", 200)
    formula = f"y ~ {right}"
    models = lm.fit_each(formula, list(frame.iter_slices(25)), by="g", **options)
    tables = {name: getattr(models, name)() for name in ("coefficients", "stats")}
    assert models._estimates.parts.rows.held is None
    for g in range(6):
        single = lm.fit(formula, frame.filter(g=g), **options)
        assert models[g].notes == single.notes
        assert_same(models.influence(), "g", g, single.influence())
        for name, table in tables.items():
            assert_same(table, "g", g, getattr(single, name)())


@pytest.mark.parametrize(
    ("method", "args", "options"),
    [
        ("means", ["b"], {}),
        ("contrasts", ["a"], {"adjust": "holm"}),
        ("test", ["z"], {"sigma": 2}),
        ("coefficients", [], {"reference": "asymptotic"}),
        ("anova", [], {"type": 1, "expected": True}),
        ("predict", [NEW], {"interval": "tolerance", "content": 0.9}),
        ("predict", [NEW], {"adjust": "bonferroni"}),
        ("band", [NEW], {}),
        ("retention", ["z"], {}),
        ("vif", [], {}),
        ("influence", [], {}),
        ("vcov", [], {}),
    ],
)
def test_every_method_and_option(frame, method, args, options):
    formula = "exp(y / 9) ~ z + a + b"
    stacked = getattr(lm.fit_each(formula, frame, by="g"), method)(*args, **options)
    for g in range(6):
        single = getattr(lm.fit(formula, frame.filter(g=g)), method)(*args, **options)
        if isinstance(stacked, dict):
            np.testing.assert_allclose(stacked[g], single, rtol=1e-7)
        else:
            assert_same(stacked, "g", g, single)


def test_no_method_is_left_out():
    assert {name for name in dir(lm.Model) if name[0] != "_" and callable(getattr(lm.Model, name))} <= set(
        dir(lm.Models)
    )


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_scales(frame, scale):
    frame = frame.with_columns(y=pl.col("y") * scale, x=pl.col("x") * scale)
    by_group = lm.fit_each("y ~ x + z", frame, by="g")
    assert_same(
        by_group.estimate("x", "z"), "g", 2, lm.fit("y ~ x + z", frame.filter(g=2)).estimate("x", "z")
    )
    by_response = lm.fit_each("~ x + z", frame, responses=["y", "w"])
    for name in ("y", "w") if scale > 1 else ("y",):
        assert_same(by_response.stats(), "response", name, lm.fit(f"{name} ~ x + z", frame).stats())


def test_large_groups_and_long_responses(frame, monkeypatch):
    monkeypatch.setattr(fitted_parts, "_MANY_ROWS", 40)
    monkeypatch.setattr(responses, "_MOST_Q_COORDS", 200)
    frame = frame.with_columns(g=pl.col("g").clip(0, 3))
    table = lm.fit_each("y ~ x + a", frame, by="g").coefficients()
    for g in range(4):
        assert_same(table, "g", g, lm.fit("y ~ x + a", frame.filter(g=g)).coefficients())
    table = lm.fit_each("~ x + a", frame, responses=["y", "z"], weights="w").coefficients()
    assert_same(table, "response", "z", lm.fit("z ~ x + a", frame, weights="w").coefficients())


@pytest.mark.parametrize("by", ["g", "b"])
def test_groups_with_responses(frame, by):
    models = lm.fit_each("~ x + a", frame, by=by, responses=["y", "z", "w"])
    table, predicted = models.coefficients(), models.predict(frame)
    for key, name in models:
        single, own = lm.fit(f"{name} ~ x + a", frame.filter(pl.col(by) == key)), table["response"] == name
        expected = single.coefficients()["statistic"]
        np.testing.assert_allclose(table["statistic"][own & (table[by] == key)], expected, rtol=1e-10)
        found = predicted["estimate"][(predicted["response"] == name) & (predicted[by] == key)]
        np.testing.assert_allclose(
            found, single.predict(frame.filter(pl.col(by) == key))["estimate"], rtol=1e-10
        )


def test_against_exact_fractions_on_timestamps():
    rng = np.random.default_rng(1)
    t = 1.7e15 + rng.integers(0, 1000, 40)
    y = 1e9 + 0.01 * (t - 1.7e15) + rng.normal(size=40)
    ts, ys = [Fraction(v) for v in t], [Fraction(v) for v in y]
    t_mean, y_mean = sum(ts) / 40, sum(ys) / 40
    slope = sum((a - t_mean) * b for a, b in zip(ts, ys, strict=True)) / sum((a - t_mean) ** 2 for a in ts)
    sse = sum((b - y_mean - slope * (a - t_mean)) ** 2 for a, b in zip(ts, ys, strict=True))
    data = {"t": t, "y": y, "g": 1}
    for models in lm.fit_each("y ~ t", data, by="g"), lm.fit_each("~ t", data, responses="y"):
        expected = [float(y_mean - slope * t_mean), float(slope)]
        np.testing.assert_allclose(models.coefficients()["estimate"], expected, rtol=1e-13)
        np.testing.assert_allclose(models.stats()["sigma"] ** 2, float(sse / 38), rtol=1e-13)
        mean = models.predict({"t": [t[0]]})["estimate"]
        np.testing.assert_allclose(mean, float(y_mean + slope * (ts[0] - t_mean)), rtol=1e-15)


def test_many_models_on_threads():
    rng = np.random.default_rng(2)
    x, y = rng.normal(size=(2, 3000, 30))
    order = rng.permutation(x.size)
    data = {"g": np.arange(3000).repeat(30)[order], "x": x.ravel()[order], "y": y.ravel()[order]}
    centred = x - x.mean(axis=1, keepdims=True)
    slopes = lm.fit_each("y ~ x", data, by="g").estimate("x")["estimate"]
    np.testing.assert_allclose(slopes, (centred * y).sum(axis=1) / (centred**2).sum(axis=1), atol=1e-13)

    y[::2][rng.random((1500, 30)) < 0.1] = np.nan
    columns = {f"y{at}": values for at, values in enumerate(y)}
    models = lm.fit_each("~ x", {"x": x[0], **columns}, responses=list(columns))
    own = np.where(np.isnan(y), np.nan, x[0])
    centred = own - np.nanmean(own, axis=1, keepdims=True)
    expected = np.nansum(centred * y, axis=1) / np.nansum(centred**2, axis=1)
    np.testing.assert_allclose(models.coefficients()["estimate"][1::2], expected, atol=1e-13)


def test_a_wild_row_of_little_weight_costs_a_group_no_digits():
    x, noise, w = np.random.default_rng(0).uniform(0.5, 2, (3, 60))
    y = x + noise
    x[0], y[0], w[0] = 1e15, -1e15, 1e-30
    table = lm.fit_each("y ~ x", {"x": x, "y": y, "w": w, "g": 1}, by="g", weights="w").coefficients()
    exact = least_squares([np.ones(60), x], y, w)
    np.testing.assert_allclose([table["estimate"], table["std_error"]], exact, rtol=1e-12)


def test_a_copy_of_large_float32_values_is_aliased_in_a_group():
    x = np.random.default_rng(0).uniform(1e8, 2e8, 60).astype(np.float32)
    data = {"x": x, "third": x / np.float32(3), "y": np.sin(np.arange(60)), "g": 1}
    assert lm.fit_each("y ~ x + third", data, by="g").stats()["rank"][0] == 2


def test_a_trait_that_is_constant_within_a_factor(frame):
    frame = frame.with_columns(trait=pl.col("c") ** 2, z=pl.col("z") * 2)
    right = "x + trait + factor(c)"
    for options in {}, {"cov": "HC1"}:
        by_response = lm.fit_each(f"~ {right}", frame, responses=["y", "z"], **options)
        by_group = lm.fit_each(f"y ~ {right}", frame, by="b", **options)
        for call in lambda m: m.coefficients(), lambda m: m.estimate("x", "trait"), lambda m: m.anova(type=1):
            assert_same(call(by_response), "response", "z", call(lm.fit(f"z ~ {right}", frame, **options)))
            assert_same(call(by_group), "b", True, call(lm.fit(f"y ~ {right}", frame.filter("b"), **options)))
