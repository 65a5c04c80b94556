"""Long polars columns, read where they are stored, give what the same values give through NumPy."""

import numpy as np
import polars as pl
import pytest

import lminfer as lm
from lminfer.data.polars_columns import codes_and_levels
from lminfer.numerics.numbering import numbered

ROWS = 30_000


def hidden(values, nulls):
    """A column whose null rows still hold the values."""
    return pl.select(pl.when(pl.Series(~nulls)).then(pl.Series(values))).to_series()


@pytest.mark.parametrize("where", [None, "z > -1"])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i4"])
def test_nulls_are_missing_whatever_is_stored_under_them(dtype, where):
    rng = np.random.default_rng(0)
    x, z, y = (100 * rng.standard_normal(ROWS)).astype(dtype), *rng.standard_normal((2, ROWS))
    no_x, no_y = rng.random((2, ROWS)) < 0.05
    no_x[:9] = True
    y[no_y] = rng.choice([np.inf, np.nan, 1e300], no_y.sum())
    y[[20, 21]] = np.nan
    if where is None:
        z[np.flatnonzero(no_x)[10]] = np.inf
    g = rng.choice(["a", "b"], ROWS)
    frame = pl.DataFrame({"x": hidden(x, no_x), "y": hidden(y, no_y), "z": z, "g": g})[3:]
    arrays = {"x": np.where(no_x, np.nan, x)[3:], "y": np.where(no_y, np.nan, y)[3:], "z": z[3:], "g": g[3:]}
    found, expected = (lm.fit("y ~ x * g + z", data, where=where) for data in (frame, arrays))
    assert (found.n, found.notes) == (expected.n, expected.notes)
    for column in ("estimate", "std_error"):
        np.testing.assert_allclose(found.coefficients()[column], expected.coefficients()[column], rtol=1e-13)


def test_a_column_of_nulls_and_nans_is_blank():
    nulls = np.arange(ROWS) % 2 == 0
    frame = pl.DataFrame({"x": hidden(np.where(nulls, 1.0, np.nan), nulls), "y": np.ones(ROWS)})
    with pytest.raises(lm.Error, match="30,000"):
        lm.fit("y ~ x", frame)


def test_strings_of_every_length_are_told_apart():
    rng = np.random.default_rng(0)
    stems = ["x" * length for length in range(40)]
    texts = [*stems, *(stem[:at] + "é" + stem[at:] for stem in stems for at in range(len(stem))), None]
    drawn = [texts[at] for at in rng.integers(len(texts), size=ROWS)]
    series = pl.concat([pl.Series(drawn[:1000]), pl.Series(drawn[1000:])])[7:]
    codes, levels = codes_and_levels(series)
    assert len(set(levels)) == len(levels)
    assert [levels[code] for code in codes] == [text or "" for text in drawn[7:]]


@pytest.mark.parametrize("values", [["b", "a", "b", "c", "a"], [-1, -2, "a", -1], []])
def test_objects_are_numbered_as_they_first_come(values, kernels):
    """In CPython, −1 and −2 share a hash."""
    numbering, codes = numbered(np.array(values, object))
    distinct = list(dict.fromkeys(values))
    assert numbering.distinct.tolist() == distinct
    assert codes.tolist() == list(map(distinct.index, values))
    assert numbering.find(np.array([*values, "new"], object)).tolist() == [*codes, -1]


@pytest.mark.parametrize("blank", [None, " "])
def test_long_text_gives_the_fit_of_a_list(blank, kernels):
    rng = np.random.default_rng(0)
    texts = ["north", " north", "a name too long to be held inline", "e\u0301", "\xe9", blank]
    data = {"g": [texts[at] for at in rng.integers(len(texts), size=ROWS)], "y": rng.standard_normal(ROWS)}
    found, expected = lm.fit("y ~ g", pl.DataFrame(data)), lm.fit("y ~ g", data)
    assert (found.names, found.n, found.rank) == (expected.names, expected.n, 3)
    np.testing.assert_allclose(list(found.coef.values()), list(expected.coef.values()), rtol=1e-13)


def test_more_strings_than_the_first_guess_are_all_numbered():
    text = [f"label {number}" for number in np.random.default_rng(0).integers(40_000, size=60_000)]
    codes, levels = codes_and_levels(pl.Series(text))
    assert levels == list(dict.fromkeys(text)) and [levels[code] for code in codes] == text
