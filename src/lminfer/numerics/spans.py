"""The moments of many runs of rows, as a stack."""

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.numerics.doubles import Doubles
from lminfer.numerics.jit import Kernel
from lminfer.numerics.layout import Cells
from lminfer.numerics.matrices import ROW_SECONDS, clear
from lminfer.numerics.moments import Moments
from lminfer.numerics.products import FAST, PRECISE, SURVEY, CellScratch, new_cell_scratch, scan
from lminfer.numerics.scaling import MOST_RECENTRINGS, recentre
from lminfer.numerics.tiles import ROUNDING, SCALE, TILE_ROWS, Columns, Feed, Tile
from lminfer.stacks import models_first


def _scan_spans(
    feed: Feed,
    spans: Ints,
    steps: tuple[int, int, int],
    variables: int,
    tile: Tile,
    by_cell: CellScratch,
    scalings: Floats,
    summaries: Floats,
    grams: Floats,
) -> None:
    """Step 0 chooses a span's scaling, step 1 sums in a tier, and any later one recentres and sums again."""
    first, stop, tier = steps
    for model in range(len(spans)):
        scaling, gram, span = scalings[model], grams[model], (spans[model, 0], spans[model, 1], TILE_ROWS)
        # One call of `scan` serves every step, since each call is compiled in place.
        for step in range(first, stop):
            if step > 1:
                if not recentre(scaling, gram, variables):
                    break
                clear(gram.reshape(gram.size))
            scan(feed, scaling, span, tier if step else SURVEY, tile, by_cell, summaries[model], gram)


_scan = Kernel(_scan_spans)


def _run(
    columns: Columns, spans: Ints, steps: tuple[int, int, int], scalings: Floats
) -> tuple[Floats, Doubles]:
    basis, layout, count = columns.basis, columns.basis.layout, len(spans)
    summaries, grams = np.empty((count, 6, layout.column_count)), np.zeros((count, 2, basis.size, basis.size))
    rows, split = int(np.diff(spans).sum()), len(basis.slots) - layout.monomial_count
    work = (rows // TILE_ROWS + count) * (4 * layout.column_count + layout.monomial_count**2)
    run = _scan.for_job((work + rows * split * len(basis.slots) / 10) * ROW_SECONDS)
    tile = columns.new_tile()
    run(
        columns.feed,
        spans,
        steps,
        layout.variables,
        tile,
        new_cell_scratch(basis, tile),
        scalings,
        summaries,
        grams,
    )
    return summaries.swapaxes(0, 1), grams.swapaxes(0, 1)


def spans_between(bounds: Ints) -> Ints:
    """The start and stop of each run, a row each."""
    return np.column_stack([bounds[:-1], bounds[1:]]).astype(np.int64)


def span_moments(columns: Columns, cells: Cells, spans: Ints, rounding: Floats) -> Moments:
    """Each span in a scaling of its own, and in double-double."""
    scalings = np.zeros((len(spans), 3, len(rounding)))
    scalings[:, SCALE], scalings[:, ROUNDING] = 1.0, rounding
    steps = 2 + (MOST_RECENTRINGS if columns.feed.weight_column else 0)
    summary, gram = _run(columns, spans, (0, steps, PRECISE), scalings)
    return Moments(columns.basis.layout, cells, scalings.swapaxes(0, 1), summary, gram, True)


def span_products(columns: Columns, bounds: Ints, scaling: Floats, *, precise: bool) -> Doubles:
    """The cross-products of the rows from each bound to the next, in given scalings."""
    steps = (1, 2, PRECISE if precise else FAST)
    return _run(columns, spans_between(bounds), steps, models_first(scaling, 2))[1]
