"""Every covariance takes a stack of models whole, and gives each what `fit` would."""

import tracemalloc

import numpy as np
import polars as pl
import pytest
from covariance.test_seam import every
from each.test_agreement import assert_same, assert_same_notes

import lminfer as lm
from lminfer.fitting.many import fitted_parts, grouped_rows
from lminfer.text.catalogue import many
from lminfer.text.message import only

GROUPS, ROWS = 3, 60


def simulated():
    rng, row = np.random.default_rng(5), np.tile(np.arange(ROWS), GROUPS)
    x, z, y = rng.normal(size=(3, len(row)))
    columns = {"g": np.arange(GROUPS).repeat(ROWS), "y": y, "w": np.exp(rng.normal(size=len(row)))}
    # The groups share a design, or else their notes would differ, and so would their parts.
    design = {"x": x[row], "z": z[row], "far": np.where(row == 7, 300, x[row]), "once": 1.0 * (row == 9)}
    labels = {"cl": row // 3, "t": row % 29, "half": row // 30, "a": row % 3, "many": row % 14}
    return pl.DataFrame(columns | design | labels).with_columns(w=pl.col("w").gather(row))[
        rng.permutation(len(row))
    ]


SHAPES = {
    "plain": "x + z",
    "a row of nearly full leverage": "far + z",
    "a row of full leverage": "x + once",
    "many coefficients": "x + factor(many)",
}


@every
@pytest.mark.parametrize("shape", SHAPES)
def test_no_model_goes_alone(shape, options, monkeypatch):
    frame, formula = simulated(), "y ~ factor(a)" if options.get("cov") == "welch" else f"y ~ {SHAPES[shape]}"
    pieces = fitted_parts._pieces
    monkeypatch.setattr(
        fitted_parts,
        "_pieces",
        lambda uneven, count: (
            pytest.fail("model by model") if uneven.labels is None else pieces(uneven, count)
        ),
    )
    options = options | {"weights": "w"} if shape != "many coefficients" else options
    models = lm.fit_each(formula, frame, by="g", **options)
    singles = [lm.fit(formula, frame.filter(g=g), **options) for g in range(GROUPS)]
    for call in lambda m: m.coefficients(), lambda m: m.anova(type=2), lambda m: m.predict():
        table = call(models)
        for g, single in enumerate(singles):
            assert_same(table, "g", g, call(single))
    assert models[1].notes == singles[1].notes
    np.testing.assert_allclose(models[1].stats()["p_value"], singles[1].stats()["p_value"], rtol=1e-8)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("options", [{}, {"strata": "half", "cluster": "cl"}], ids=str)
def test_each_model_scales_its_own_sampling_weights(options, streamed, monkeypatch, tmp_path):
    frame = simulated().with_columns(w=pl.col("w") * 10 ** pl.col("g"))
    if streamed:
        monkeypatch.setattr(grouped_rows, "_MOST_HELD", 100)
        monkeypatch.setattr(grouped_rows, "_CHUNK", 200)
    options = options | {"sampling_weights": "w"}
    models = lm.fit_each("y ~ x + z", list(frame.iter_slices(25)), by="g", **options)
    assert any(part.fit.stacked for part in models._estimates.parts.parts)
    single = lm.fit("y ~ x + z", frame.filter(g=2), **options)
    for call in lambda m: m.stats(), lambda m: m.predict(interval="prediction"), lambda m: m.influence():
        assert_same(call(models), "g", 2, call(single))
    models[2].save(tmp_path / "model")
    loaded = lm.load(tmp_path / "model", frame.filter(g=2))
    np.testing.assert_allclose(loaded.influence()["leverage"], single.influence()["leverage"])


@pytest.mark.parametrize("cov", ["CR1", "CR2", "CR3"])
@pytest.mark.parametrize("right", ["x + z", "x * factor(a)"])
@pytest.mark.parametrize("ways", [["cl"], ["cl", "t"]], ids=len)
def test_models_with_other_clusters_and_notes_share_a_stack(cov, right, ways):
    rng, g = np.random.default_rng(1), np.arange(480) // 40
    x, z, y = rng.exponential(size=(3, len(g)))
    labels = {"cl": rng.integers(9 + g), "t": rng.integers(20, size=len(g)), "a": np.arange(len(g)) % 3}
    frame, ways = pl.DataFrame({"g": g, "x": x, "z": z, "y": y, **labels}), ways[: 1 if cov == "CR2" else 2]
    models = lm.fit_each(f"y ~ {right}", frame, by="g", cluster=ways, cov=cov)
    assert max(len(part.members) for part in models._estimates.parts.parts) > 4
    singles = [lm.fit(f"y ~ {right}", frame.filter(g=key), cluster=ways, cov=cov) for key in range(12)]
    for call in lambda m: m.coefficients(), lambda m: m.anova(type=3):
        table, tables = call(models), list(map(call, singles))
        for key, single in enumerate(singles):
            assert_same(table, "g", key, tables[key])
            assert models[key].notes == single.notes
        assert_same_notes(table, list(zip(tables, singles, strict=True)))
    for note in only(models.notes, many.said_of):
        assert any(note.facts["note"] in single.notes for single in singles)


def test_a_wide_stack_works_out_its_df_a_few_models_at_a_time():
    rng, names = np.random.default_rng(0), [f"x{at}" for at in range(24)]
    frame = pl.DataFrame(rng.normal(size=(4800, 25)), ["y", *names]).with_columns(g=np.arange(4800) // 60)
    models = lm.fit_each("y ~ .", frame, by="g", cov="robust")
    tracemalloc.start()
    table = models.test()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # the sums of all 80 at once would take 230 MB
    assert_same(table, "g", 79, lm.fit("y ~ .", frame.filter(g=79).drop("g"), cov="robust").test())


@every
def test_models_with_no_coefficient(options):
    frame = simulated()
    if options.get("cov") != "welch":
        models = lm.fit_each("y ~ 0 + I(0 * x)", frame, by="g", **options)
        assert models[0].notes == lm.fit("y ~ 0 + I(0 * x)", frame.filter(g=0), **options).notes
