"""Long columns of polars, read from their Arrow buffers, which is quicker than through its query engine."""

from typing import Any

import numpy as np

from lminfer.arrays import AnyArray, Bools, Ints
from lminfer.numerics.string_views import numbered_strings

_FEW_LEVELS = 100  # which are quicker to read one by one than to ask the query engine for


def values_and_nulls(series: Any) -> tuple[AnyArray, Bools]:
    """A numeric column's values, which are arbitrary where it is null, and those rows. It must have some."""
    array = series.to_arrow()
    (validity, values), start, rows = array.buffers(), array.offset, len(array)
    valid = np.frombuffer(validity, np.uint8)[start // 8 : (start + rows + 7) // 8]
    null = np.unpackbits(~valid, bitorder="little")[start % 8 :][:rows].view(np.bool_)
    return np.frombuffer(values, str(series.dtype).lower(), start + rows)[start:], null


def codes_and_levels(series: Any) -> tuple[Ints, list[str]]:
    """A text column's distinct values, and each row's position among them. A null counts as empty text."""
    import polars as pl

    series = series.fill_null("") if series.null_count() else series
    array = series.to_arrow(compat_level=pl.CompatLevel.newest())
    _, views, *buffers = array.buffers()
    words = np.frombuffer(views, np.int64, 2 * len(array), 16 * array.offset).reshape(-1, 2)
    firsts, codes = numbered_strings(words, np.array([b.address if b else 0 for b in buffers], np.int64))
    few = len(firsts) <= _FEW_LEVELS
    return codes, [series[row] for row in firsts.tolist()] if few else series.gather(firsts).to_list()
