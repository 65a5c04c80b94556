"""Absorbing equals dummies, on the rows that no level's own effects fit exactly."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from panels.conftest import simulated_panel

import lminfer as lm

# What follows the bar, and for each factor its columns and its slope.
ABSORBED = {
    "id": [(["id"], None)],
    "region:t": [(["region", "t"], None)],
    "id + t": [(["id"], None), (["t"], None)],
    "firm + id": [(["firm"], None), (["id"], None)],
    "id + region^t": [(["id"], None), (["region", "t"], None)],
    "id + firm + t + region": [(["id"], None), (["firm"], None), (["t"], None), (["region"], None)],
    "id[t]": [(["id"], "t")],
    "id[t] + t": [(["id"], "t"), (["t"], None)],
    "id + firm[t]": [(["id"], None), (["firm"], "t")],
}
ROLES = [{}, {"weights": "w"}, {"frequencies": "f"}, {"weights": "w", "frequencies": "f"}]


def kept_rows(data, factors, roles):
    data = data.drop_nans().drop_nulls([name for columns, _ in factors for name in columns])
    data = data.with_columns(copies=pl.col("f") if "frequencies" in roles else 1).filter(pl.col("copies") > 0)
    while True:
        before = data.height
        for columns, slope in factors:
            rank = pl.col(slope).n_unique().clip(1, 2).over(columns) if slope else 1
            data = data.filter(pl.col("copies").sum().over(columns) > rank)
        if data.height == before:
            return data


def with_dummies(terms, data, factors, roles, **options):
    """The dummies are numeric columns, and come first, so that it is the terms that are aliased."""
    data, dummies = kept_rows(data, factors, roles), {}
    for columns, slope in factors:
        for level in data.select(pl.concat_str(columns)).to_dummies():
            dummies[f"d{len(dummies)}"] = level.cast(float)
            if slope:
                dummies[f"d{len(dummies)}"] = level * (data[slope] - 2000.0)
    data = data.with_columns(**dummies)
    return lm.fit(f"y ~ {' + '.join(dummies)} + {terms}", data, **roles, **options), data


def assert_same(model, expected, columns=("estimate", "std_error", "df", "p_value")):
    ours, theirs = model.coefficients(), expected.coefficients()
    assert model.names == expected.names[-len(model.names) :]
    for column in columns:
        assert_allclose(ours[column], theirs[column][-len(ours) :], rtol=1e-8, err_msg=column)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("absorbed", ABSORBED)
def test_estimates_errors_and_stats(absorbed, seed):
    data, roles = simulated_panel(seed), ROLES[seed]
    terms = ["x + z", "x + log(z) + g", "fixed + x * g", "x + z + I(z^2)"][(seed + len(absorbed)) % 4]
    model = lm.fit(f"y ~ {terms} | {absorbed}", list(data.iter_slices(50)) if seed % 2 else data, **roles)
    expected, kept = with_dummies(terms, data, ABSORBED[absorbed], roles)
    assert_same(model, expected)
    ours, theirs = model.stats(), expected.stats()
    for column in set(theirs.columns) - {"n_dropped"}:
        assert_allclose(ours[column], theirs[column], rtol=1e-8, err_msg=column)
    assert ours["n"] + ours["n_dropped"] == (data["f"].sum() if "frequencies" in roles else data.height)
    fitted = expected.predict(kept)["estimate"]
    assert_allclose(model.predict(kept)["estimate"], fitted, rtol=1e-8)
    assert_allclose(model.predict()["estimate"], fitted, rtol=1e-8)


@pytest.mark.parametrize(
    "absorbed", ["id + t", "firm + id", "id + region^t", "id + firm + t + region", "id[t] + t"]
)
def test_conjugate_gradients_never_give_too_many_degrees_of_freedom(absorbed, panel, monkeypatch):
    formula = f"y ~ fixed + x + z | {absorbed}"
    direct = lm.fit(formula, panel, weights="w")
    monkeypatch.setattr("lminfer.fitting.absorbed.several_factors.are_few", lambda schur, rank_known: False)
    model = lm.fit(formula, panel, weights="w")
    assert_same(model, direct, ["estimate"])
    if "[" not in absorbed and absorbed.count("+") == 1:
        assert model.df_resid == direct.df_resid
    else:
        assert direct.df_resid - 2 <= model.df_resid <= direct.df_resid
        assert "at most" in repr(model)


@pytest.mark.parametrize(
    "absorbed", ["id", "firm + id", "id + region^t", "id[t] + t", "id + firm + t + region"]
)
def test_the_effects_add_up_to_the_fitted_values(absorbed, panel):
    model = lm.fit(f"y ~ fixed * z + x | {absorbed}", panel)
    kept = kept_rows(panel, ABSORBED[absorbed], {})
    effects = {(row["factor"], row["level"]): row["estimate"] for row in model.effects().rows()}
    columns = np.column_stack([kept["fixed"], kept["z"], kept["x"], kept["fixed"] * kept["z"]])
    fitted = columns @ np.nan_to_num(model.coefficients()["estimate"])
    for names, slope in ABSORBED[absorbed]:
        name, levels = ":".join(names), kept.select(pl.concat_str(names, separator=":")).to_series()
        fitted += [effects[name, level] for level in levels]
        if slope:
            fitted += (
                np.array([effects[f"{name}[{slope}]", level] for level in levels]) * kept[slope].to_numpy()
            )
    assert_allclose(fitted, model.predict()["estimate"], atol=1e-8)
