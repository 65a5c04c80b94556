"""Saving, loading, merging and streaming a model with absorbed effects."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from panels.test_equals_dummies import assert_same

import lminfer as lm
from lminfer.storage.archive import read_archive

FORMULAS = ["y ~ x * g + log(z) | id", "y ~ fixed + x * g | firm + id", "y ~ x + z | id[t] + region:t"]


def assert_same_fit(model, expected):
    assert_same(model, expected)
    ours, theirs = model.stats(), expected.stats()
    for column in theirs.columns:
        assert_allclose(ours[column], theirs[column], rtol=1e-9, err_msg=column)


def assert_same_effects(model, expected, rows):
    assert model.effects()["level"].tolist() == expected.effects()["level"].tolist()
    assert_allclose(model.effects()["estimate"], expected.effects()["estimate"], atol=1e-7)
    assert_allclose(model.predict(rows)["estimate"], expected.predict(rows)["estimate"], rtol=1e-9)


@pytest.mark.parametrize("options", [{}, {"weights": "w", "cluster": "id"}, {"cov": "robust"}], ids=str)
@pytest.mark.parametrize("formula", FORMULAS)
def test_a_saved_model_has_its_levels_only_on_request(formula, options, panel, tmp_path):
    model, path = lm.fit(formula, panel, **options), tmp_path / "model.lm"
    rows = panel[model.predict()["row"][:20]]
    model.save(path)
    assert not {"level_means", "level_effects"} & set(read_archive(path))
    assert b"firm 3" not in path.read_bytes()
    assert_same_fit(loaded := lm.load(path), model)
    assert loaded.notes == model.notes and repr(loaded) == repr(model)
    for needs_levels in loaded.effects, lambda: loaded.predict(rows):
        with pytest.raises(lm.Error, match="effects=True"):
            needs_levels()
    assert_same_effects(lm.load(path, data=panel), model, rows)
    with pytest.raises(lm.Error, match="other rows"):
        lm.load(path, data=panel.with_columns(pl.col("y").reverse()))

    model.save(path, effects=True)
    assert_same_fit(loaded := lm.load(path), model)
    assert_same_effects(loaded, model, rows)
    assert_same_effects(lm.load(path, data=panel), model, rows)


@pytest.mark.parametrize("roles", [{}, {"weights": "w", "frequencies": "f"}], ids=str)
def test_one_factor_merges_and_singletons_find_their_partners(roles, panel, tmp_path):
    whole, (first, second) = lm.fit(FORMULAS[0], panel, **roles), (panel[:70], panel[70:])
    part = lm.fit(FORMULAS[0], first, **roles)
    assert "singleton" in part.notes[0]
    part.save(tmp_path / "part.lm", effects=True)
    merged = lm.merge([lm.load(tmp_path / "part.lm"), lm.fit("y ~ log(z) + g * x | id", second, **roles)])
    streamed = lm.fit(FORMULAS[0], panel.iter_slices(9), **roles)
    for model in merged, part.update(second), streamed:
        assert_same_fit(model, whole)
        assert_same_effects(model, whole, panel[whole.predict()["row"]])
        assert_allclose(model.contrasts("g")["estimate"], whole.contrasts("g")["estimate"], rtol=1e-9)


def test_what_cannot_be_merged(panel, tmp_path):
    one, several = lm.fit("y ~ x | id", panel), lm.fit("y ~ x | id + t", panel)
    with pytest.raises(lm.Error, match="need all the rows together"):
        several.update(panel.clone())
    with pytest.raises(lm.Error, match="the absorbed t"):
        lm.merge([one, lm.fit("y ~ x | t", panel.clone())])
    with pytest.raises(lm.Error, match="the absorbed id"):
        lm.merge([lm.fit("y ~ 0 + x", panel.clone()), one])
    one.save(tmp_path / "one.lm")
    with pytest.raises(lm.Error, match="effects=True"):
        lm.load(tmp_path / "one.lm").update(panel)


def test_a_level_of_a_term_that_only_singletons_have_is_no_coefficient(complete):
    lone = complete.head(1).with_columns(id=pl.lit(1, pl.Int64), g=pl.lit("A first level"), x=1e9)
    for absorbed in "id", "id + t":
        formula = f"y ~ x + g | {absorbed}"
        assert_same(
            lm.fit(formula, pl.concat([lone, complete]), cov="HC3"), lm.fit(formula, complete, cov="HC3")
        )


def test_several_factors_from_files_and_iterators(panel, tmp_path):
    panel.write_csv(tmp_path / "panel.csv")
    model = lm.fit(FORMULAS[1], panel)
    for data in tmp_path / "panel.csv", panel.iter_slices(11), panel.to_pandas():
        assert_same_fit(lm.fit(FORMULAS[1], data), model)


def test_each_group_has_its_own_effects(panel):
    table = lm.fit_each("y ~ x + z | id + t", panel, by="region").coefficients()
    parts = [lm.fit("y ~ x + z | id + t", panel.filter(region=name)) for name in ("north", "south")]
    assert_allclose(table["std_error"], np.concatenate([part.coefficients()["std_error"] for part in parts]))
    table = lm.fit_each("~ x | id", panel, responses=["y", "z"]).coefficients()
    assert_allclose(table["std_error"], [lm.fit(f"{y} ~ x | id", panel).se["x"] for y in "yz"])
