"""Columns of bare numbers, typed all at once, as wide tables have too many to look at one by one."""

import numpy as np
import polars as pl

from lminfer.arrays import Bools
from lminfer.numerics.fills import CODES

FEWEST_COLUMNS = 100
_WHOLE = r"^-?(?:0|[1-9][0-9]{0,14})$"
_BARE = r"^-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?$"


def bare_numbers(block: list[pl.Series], *, points: bool) -> list[pl.Series | None]:
    """The values of each column that has nothing to be decided or noted. `points` surely mark decimals."""
    rows = len(block[0])
    cells = pl.concat(block).rechunk().replace("NA", None)

    def throughout(pattern: str) -> Bools:
        return np.asarray(cells.str.contains(pattern).fill_null(True).to_numpy().reshape(-1, rows).all(1))

    floats, integers = (cells.cast(dtype, strict=False) for dtype in (pl.Float64, pl.Int64))
    values = floats.to_numpy().reshape(-1, rows)
    plain = ~np.isnan(values).all(1) & ~np.isin(values, list(CODES)).any(1)
    whole = throughout(_WHOLE)
    plain &= throughout(_BARE) if points else whole
    return [
        (integers if whole[at] else floats).slice(at * rows, rows) if plain[at] else None
        for at in range(len(block))
    ]
