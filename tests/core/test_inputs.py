"""Every form of table gives the same fit, and bad ones get one clear error. The data is simulated."""

import datetime
import decimal
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import lminfer as lm

rng = np.random.default_rng(0)
COLUMNS = {
    "x": [None if i == 3 else float(v) for i, v in enumerate(rng.integers(0, 99, 40))],
    "k": [None if i == 5 else int(v) for i, v in enumerate(rng.integers(0, 9, 40))],
    "g": [None if i == 7 else str(v) for i, v in enumerate(rng.choice(["u", "v", "w"], 40))],
    "on": [None if i == 9 else bool(v) for i, v in enumerate(rng.integers(0, 2, 40))],
    "day": [None if i == 11 else datetime.date(2025, 1, 1) + datetime.timedelta(i * i) for i in range(40)],
    "y": rng.normal(size=40).tolist(),
}
FORMULA, FRAME = "y ~ x + k + g + on + day", pl.DataFrame(COLUMNS)
FORMS = {
    "lists": lambda: COLUMNS,
    "records": FRAME.to_dicts,
    "numpy": lambda: {name: FRAME[name].to_numpy() for name in COLUMNS},
    "reversed views": lambda: {name: FRAME[name].to_numpy()[::-1] for name in COLUMNS},
    "series": FRAME.to_dict,
    "chunks": lambda: pl.concat(FRAME.iter_slices(7), rechunk=False),
    "small types": lambda: FRAME.cast(
        {"x": pl.Float32, "k": pl.UInt8, "g": pl.Categorical, "day": pl.Datetime("ms")}
    ),
    "decimals": lambda: FRAME.cast(
        {"x": pl.Decimal(9, 2), "g": pl.Enum(list("uvwz")), "day": pl.Datetime("ns")}
    ),
    "python decimals": lambda: COLUMNS | {"k": [k and decimal.Decimal(k) for k in COLUMNS["k"]]},
    "masked": lambda: COLUMNS | {"k": np.ma.masked_equal(FRAME["k"].fill_null(-9).to_numpy(), -9)},
    "lazy": FRAME.lazy,
    "arrow": FRAME.to_arrow,
    "arrow batch": lambda: pa.RecordBatch.from_pydict(COLUMNS),
    "pandas": lambda: pd.DataFrame(COLUMNS, index=np.arange(40)[::-1]),
    "pandas objects": lambda: pd.DataFrame(COLUMNS, dtype=object),
    "pandas nullable": lambda: FRAME.to_pandas().convert_dtypes(),
    "pandas python strings": lambda: pd.DataFrame(COLUMNS).astype({"g": "string[python]", "on": "category"}),
    "pandas arrow": lambda: FRAME.to_pandas(use_pyarrow_extension_array=True),
    "pandas time zone": lambda: FRAME.to_pandas().assign(day=lambda d: d["day"].dt.tz_localize("UTC")),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_agrees_with_statsmodels(form):
    complete = FRAME.drop_nulls().with_columns(pl.col("day").cast(pl.Int32)).to_pandas()
    peer = smf.ols(FORMULA, complete).fit()
    order = ["Intercept", "x", "k", "g[T.v]", "g[T.w]", "on[T.True]", "day"]
    model = lm.fit(FORMULA, FORMS[form]())
    assert model.names == [name.replace("T.", "") for name in order]
    assert_allclose(model.coefficients()["estimate"], peer.params[order], rtol=1e-8)
    assert_allclose(model.vcov(), peer.cov_params().loc[order, order], rtol=1e-8)
    assert model.stats()["n_dropped"][0] == 5
    assert all(name in model.notes[0] for name in ("x", "k", "g", "on", "day"))


def test_ordered_types_keep_their_order():
    order = ["w", "z", "u", "v"]
    pandas = pd.DataFrame(COLUMNS).assign(g=pd.Categorical(COLUMNS["g"], order, ordered=True))
    for data in (FRAME.cast({"g": pl.Enum(order)}), pandas, pa.Table.from_pandas(pandas)):
        assert lm.fit("y ~ g", data).names == ["Intercept", "g[u]", "g[v]"]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i4", "u1", ">f8"])
def test_arrays_in_any_order_and_type(order, dtype):
    X = np.array(rng.integers(0, 200, (1500, 3)), dtype, order=order)
    y = rng.normal(size=1500)
    model = lm.fit_arrays(X, y, intercept=False, names=["y", "a b", "c`d"])
    assert model.names == ["y", "a b", "c`d"]
    assert_allclose(model.coefficients()["estimate"], np.linalg.lstsq(X.astype(float), y)[0], rtol=1e-10)


@pytest.mark.parametrize("kernels", ["compiled"], indirect=True)
@pytest.mark.parametrize("order", "CF")
def test_arrays_are_not_copied(order, kernels):
    X, y = np.array(rng.normal(size=(400_000, 8)), order=order), rng.normal(size=400_000)
    lm.fit_arrays(X, y)
    tracemalloc.start()
    lm.fit_arrays(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 20


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        ({"x": [], "y": []}, {}, "no rows"),
        ({"x": [1, None], "y": [None, 2]}, {}, "no usable rows"),
        ({"x": [None, None], "y": [1, 2]}, {}, "2 missing x"),
        ({"x": [1, 2, 3], "y": [1, 2]}, {}, "differ in length"),
        ({"x": [1, np.inf, 3], "y": [1, 2, 3]}, {}, "'x' is infinite at row 1"),
        ({"x": [1, "two", 3], "y": [1, 2, 3]}, {}, "mixes"),
        ({"x": [[1], [2, 3], [4]], "y": [1, 2, 3]}, {}, "lists"),
        ({"x": np.array([1j, 2, 3]), "y": [1, 2, 3]}, {}, "complex"),
        ({"x": [1, 2, 3], "y": [1, 2, 4]}, {"weights": [1, -1, 1]}, "-1 at row 1"),
        ({"x": [1, 2, 3], "y": [1, 2, 4]}, {"weights": [1, 1]}, "2 values"),
        ({"x": [1, 2, 3], "y": [1, 2, 4]}, {"weights": 2}, "list or an array"),
        ({"x": [1, 2, 3], "y": [1, 2, 4]}, {"weights": [0, 0, 0]}, "weight of zero"),
        ({"x": [1, 2, 3], "y": [1, 2, 4]}, {"frequencies": [1, 0.5, 1]}, "whole numbers"),
        (pd.DataFrame([[1, 2, 3]], columns=["x", "x", "y"]), {}, "2 columns"),
        ({"x": [f"id{i}" for i in range(50_000)], "y": np.ones(50_000)}, {}, "'x' has 50,000 levels"),
        ("no-such-file.csv", {}, "no-such-file.csv"),
        (np.ones((3, 2)), {}, "fit_arrays"),
        (None, {}, "must be a table"),
    ],
)
def test_bad_data_names_its_cause(data, options, words):
    with pytest.raises(lm.Error) as caught:
        lm.fit("y ~ x", data, **options)
    assert words in str(caught.value)


def test_a_fault_in_a_row_that_is_dropped_anyway_does_no_harm():
    data = {"x": [0, 1, 2, 3, -1], "y": [None, 1, 3, 2, 5], "w": [1, 1, 1, 1, 0]}
    assert lm.fit("y ~ log(x)", data, weights="w").n == 3


def test_rows_that_changed_since_the_fit_are_refused():
    data = pd.DataFrame({"x": rng.normal(size=500), "y": rng.normal(size=500)})
    for change in (lambda: data["x"].to_numpy()[::-1].copy(), lambda: data["x"] + 1e-4 * (data.index == 7)):
        model = lm.fit("y ~ x", data)
        data["x"] = change()
        with pytest.raises(lm.Error, match="changed since the fit"):
            model.predict()


def test_long_identifiers_are_never_joined():
    ids, y = [2**60, 2**60 + 1] * 3, [1, 2, 4, 3, 5, 9]
    assert lm.fit("y ~ factor(id)", pl.DataFrame({"id": ids, "y": y})).rank == 2
    assert lm.fit("y ~ factor(id)", pl.DataFrame({"id": [*ids[:5], None], "y": y})).rank == 2
    with pytest.raises(lm.Error, match="as text"):
        lm.fit("y ~ factor(id)", {"id": np.array(ids, float), "y": y})


def test_a_long_categorical_column_shares_its_dictionary_with_others():
    other = pl.Series([f"other {i}" for i in range(3000)], dtype=pl.Categorical)
    text = pl.concat([FRAME] * 50).with_columns(pl.col("g") + " of many")
    coded = text.cast({"g": other.dtype})
    assert_allclose(lm.fit("y ~ g", coded).vcov(), lm.fit("y ~ g", text).vcov(), rtol=1e-14)
    assert lm.fit("y ~ g", coded).names == lm.fit("y ~ g", text).names


def test_a_stray_word_does_not_make_a_frames_numbers_a_factor():
    text = [f"{100 + k // 2}.5" for k in range(40)]
    stray = {"hp": ["?", *text[1:]], "y": COLUMNS["y"]}
    with pytest.raises(lm.Error, match=r"but for '\?'"):
        lm.fit("y ~ hp", stray)
    assert lm.fit("y ~ factor(hp)", stray).rank == 21
    assert "numeric(hp)" in lm.fit("y ~ hp", stray | {"hp": text}).notes[0]
    assert not lm.fit("y ~ hp", stray | {"hp": pd.Categorical(np.arange(40) // 2)}).notes
    assert not lm.fit("y ~ hp", stray | {"hp": ["1", "2", "3", "4+"] * 10}).notes
