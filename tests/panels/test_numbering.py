"""Levels are numbered as a dict would number them, whatever their type and range."""

import numpy as np
import pytest

from lminfer.data.conversion import convert
from lminfer.fitting.levels import Levels, keys_of

KINDS = {
    "narrow": lambda codes: codes * 2 - 7,
    "wide": lambda codes: (codes - 20) * (2**57 + 1),
    "bytes": lambda codes: codes.astype(np.uint8),
    "unsigned": lambda codes: codes.astype(np.uint64) + np.uint64(2**63),
    "floats with gaps": lambda codes: np.where(codes == 3, np.nan, codes * 1e6),
    "halves": lambda codes: codes / 2,
    "text": lambda codes: np.array([None if code == 3 else f"level {code}" for code in codes], object),
}


def keys(columns):
    return [keys_of(convert(values, "g"), "g") for values in columns]


def spelt(levels, codes):
    rows = list(zip(*(values.tolist() for values in levels.values), strict=True))
    assert len(set(rows)) == len(rows)
    return [None if code < 0 else rows[code] for code in codes]


def rows_of(columns):
    rows = zip(*(values.tolist() for values in columns), strict=True)
    return [None if any(value is None or value != value for value in row) else row for row in rows]


@pytest.mark.parametrize(
    "kinds", [*([kind] for kind in KINDS), ["wide", "text"], ["narrow", "halves", "wide"]]
)
def test_numbering_finding_and_joining(kinds):
    rng = np.random.default_rng(0)
    first, second = ([KINDS[kind](rng.integers(0, top, 300)) for kind in kinds] for top in (6, 40))
    levels, codes = Levels.of(keys(first))
    assert spelt(levels, codes) == rows_of(first)

    shuffled = levels.take(rng.permutation(len(levels))[1:])
    known = set(spelt(shuffled, range(len(shuffled))))
    expected = [row if row in known else None for row in rows_of(second)]
    assert spelt(shuffled, shuffled.find(keys(second))) == expected

    more, _ = Levels.of(keys(second))
    whole, places = Levels.union([levels, more])
    for part, place in zip((levels, more), places, strict=True):
        assert spelt(whole, place) == spelt(part, range(len(part)))


def test_a_whole_number_is_one_level_in_any_type():
    levels, _ = Levels.of(keys([np.array([3, 5])]))
    assert levels.find(keys([np.array([5.0, 3.5, 3.0])])).tolist() == [1, -1, 0]
    assert levels.find(keys([np.array(["5"], object)])).tolist() == [-1]
