"""`x %in% [...]` is a look-up, which must agree with the comparisons that it stands for."""

import numpy as np
import polars as pl
import pytest

import lminfer as lm

RNG = np.random.default_rng(0)
CODES = pl.Series(RNG.integers(0, 12, 200)).scatter([3, 50], None)
DATA = pl.DataFrame(
    {
        "y": RNG.normal(size=200),
        "whole": CODES,
        "tenths": CODES * 0.1,
        "single": (CODES * 0.1).cast(pl.Float32),
        "long": CODES + 2**60,
        "text": CODES.cast(pl.String),
        "day": CODES.cast(pl.Int32).cast(pl.Date),
    }
)


@pytest.mark.parametrize(
    ("column", "items"),
    [
        ("whole", ["7", "3", "3", "40", "4.5"]),
        ("tenths", ["0.7", "0.3", "0.45"]),
        ("single", ["0.7", "0.3", "0.45"]),
        ("long", [str(2**60 + 7), str(2**60 + 3)]),
        ("text", ["'7'", "'3'", "'03'"]),
        ("text", ["7", "3"]),
        ("text", ["7", "'3'"]),
        ("day", ["'1970-01-08'", "'1970-01-04'"]),
        ("day", ["7", "3"]),
    ],
)
def test_a_list_chooses_the_rows_that_equal_one_of_its_items(column, items):
    listed, expected = f"{column} %in% [{', '.join(items)}]", CODES.is_in([3, 7])
    assert lm.fit("y ~ 1", DATA, where=listed).n == expected.sum()
    assert lm.fit("y ~ 1", DATA, where=f"!({listed})").n == 198 - expected.sum()
    model = lm.fit(f"y ~ 0 + I({listed})", DATA)
    assert model.n == 198
    assert list(model.coef.values())[1] == pytest.approx(DATA["y"].filter(expected).mean())
