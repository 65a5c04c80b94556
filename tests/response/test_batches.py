"""Results do not depend on how the rows are split, and can be had as they are read."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lminfer as lm
from lminfer.data.opening import open_source
from lminfer.data.source import Batch, Source
from lminfer.fitting.whole_columns import whole_columns
from lminfer.passes import StartAgain

_rng = np.random.default_rng(3)
DATA = pl.DataFrame(_rng.normal(size=(30, 3)), ["x", "z", "y"])
NEW = pl.DataFrame({"x": [0.0, 9, None, 1, 0.5, -9], "z": [0, 1, 0, 1, -1, 0]})
PARTS = [NEW[:2], NEW[2:3], NEW[3:]]


class Pieces(Source):
    """A batch a frame, however small. Like a file whose types change, it may give `first` and start again."""

    def __init__(self, parts, *, first=(), repeatable=True):
        self.names, self.parts, self.first, self.repeatable = DATA.columns, parts, first, repeatable

    def batches(self, columns):
        first, self.first, start = self.first, (), 0
        for part in first or self.parts:
            yield Batch({name: part[name] for name in columns}, len(part), start, str, self.origin)
            start += len(part)
        if first:
            raise StartAgain


@pytest.mark.parametrize(
    "options",
    [
        {"null": [1, 2, 3, 4, 5, 6]},
        {"adjust": "scheffe"},
        {"adjust": "bonferroni", "interval": "tolerance"},
        {"interval": "prediction", "weights": [1, 2, 3, 4, 5, 6]},
    ],
)
@pytest.mark.parametrize("repeatable", [True, False])
def test_batches_equal_the_whole(options, repeatable):
    model, pieces = lm.fit("y ~ x + z", DATA), Pieces(PARTS, repeatable=repeatable)
    whole, tables = model.predict(NEW, **options), list(model.predict_batches(pieces, **options))
    assert str(model.predict(pieces, **options)) == str(whole)
    assert [note for table in tables for note in table.notes] == whole.notes
    for name in whole:
        assert_allclose(np.concatenate([table[name] for table in tables]), whole[name])


def test_the_fitted_rows_come_in_batches_too():
    model = lm.fit("y ~ x", Pieces([DATA[:10], DATA[10:]]))
    first, last = model.predict_batches(adjust="bonferroni")
    assert_array_equal(last["row"], np.arange(10, 30))
    assert_allclose([*first["upper"], *last["upper"]], model.predict(adjust="bonferroni")["upper"])


def test_the_first_table_comes_long_before_the_last_row_is_read():
    parts = iter([NEW] * 500)
    next(lm.fit("y ~ x", DATA).predict_batches(Pieces(parts)))
    assert len(list(parts)) > 300


def test_a_pass_that_starts_again_gives_each_row_once(monkeypatch):
    monkeypatch.setenv("LMINFER_THREADS", "1")
    model = lm.fit("y ~ x", DATA)
    expected = model.predict(NEW)["upper"]
    assert_allclose(model.predict(Pieces(PARTS, first=[NEW, NEW]))["upper"], expected)
    tables = model.predict_batches(Pieces(PARTS, first=PARTS[:2]))
    assert_allclose(np.concatenate([table["upper"] for table in tables]), expected)
    with pytest.raises(lm.Error, match="so far are wrong"):
        list(model.predict_batches(Pieces(PARTS, first=[NEW[4:], NEW[4:]])))


def test_stacking_closes_the_gaps_of_dropped_rows_and_lists_other_values():
    def work(batch):
        values = batch.column("x").values
        return {
            "kept": values[values % 3 > 0],
            "pairs": np.column_stack([values, -values]),
            "rows": batch.rows,
        }

    x = np.arange(400_000)
    for data in ({"x": x}, [{"x": x[:9]}, {"x": x[9:]}]):
        found = whole_columns(partial(open_source(data).map, ["x"]), work)
        assert_array_equal(found["kept"], x[x % 3 > 0])
        assert_array_equal(found["pairs"][:, 1], -x)
        assert sum(found["rows"]) == len(x)


def test_a_long_table_is_right_in_every_batch():
    x = np.linspace(-1, 1, 300_000)
    x[250_000] = 50
    model = lm.fit("y ~ x", DATA)
    table = model.predict({"x": x}, interval="prediction")
    assert_allclose(table["upper"][::1000], model.predict({"x": x[::1000]}, interval="prediction")["upper"])
    assert "at row 250000, x is outside" in table.notes[0]
