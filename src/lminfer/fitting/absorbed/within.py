"""From tables of effects to the cross-products within them, and from those to a solved model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from lminfer.arrays import Floats
from lminfer.errors import Error
from lminfer.fitting.absorbed.effects import AbsorbedEffects
from lminfer.fitting.absorbed.factors import AbsorbedFactor
from lminfer.fitting.estimates import PointEstimates, solve_statistics
from lminfer.fitting.sufficient import SufficientStatistics
from lminfer.numerics.by_level import LevelRows, new_table
from lminfer.numerics.cholesky import NOISE
from lminfer.numerics.doubles import Doubles, add
from lminfer.numerics.moments import Moments, Within, filled_columns
from lminfer.numerics.solution import MOST_AMPLIFICATION
from lminfer.text.catalogue import absorbed as words
from lminfer.threads import map_in_order, thread_count

# Below this many products the precise tier costs no more than finding out whether the fast one would do.
_FEW_PRODUCTS = 1e6
# By how much a column's sum of squares may shrink as the effects are taken out, for the fast tier to do.
_MOST_CANCELLATION = 1e4
MOST_NUMBERS = 500_000_000  # in a table: 4 GB


def is_small(rows: int, moments: Moments) -> bool:
    return rows * moments.basis.size**2 < _FEW_PRODUCTS


def checked_table(rows: int, size: int) -> Floats:
    if rows * size > MOST_NUMBERS:
        raise Error(words.too_large(rows, size, MOST_NUMBERS))
    return new_table(rows, size)


def _sums(rows: int, less: Floats | None, blocks: Sequence[LevelRows]) -> Floats:
    table = checked_table(rows, blocks[0].columns.basis.size)
    for block in blocks:
        block.add_sums(table, less)
    return table


def level_sums(blocks: Sequence[LevelRows], rows: int, less: Floats | None = None) -> Floats:
    """The table of the weighted sums by level; of the rows `less` some effects, if those are given."""
    # Each thread has a table of its own, which must not outweigh its rows.
    threads = min(
        thread_count(), len(blocks), max(sum(block.columns.rows for block in blocks) // (2 * rows), 1)
    )
    shares = [
        blocks[len(blocks) * at // threads : len(blocks) * (at + 1) // threads] for at in range(threads)
    ]
    total, *others = map_in_order(partial(_sums, rows, less), shares)
    for other in others:
        total += other
    return total


def within_products(blocks: Sequence[LevelRows], table: Floats, precise: bool) -> Doubles:
    return np.array(reduce(add, map_in_order(lambda block: block.within(table, precise), blocks)))


def loses_digits(solved: PointEstimates, whole: SufficientStatistics) -> bool:
    """`whole` is of the rows from which the shifts were chosen."""
    moments = solved.moments
    assert moments.within and whole.moments
    if moments.precise:
        return False
    if solved.solution.amplification > MOST_AMPLIFICATION:
        return True
    count = moments.layout.monomial_count
    before, after = (np.diagonal(gram[0])[:count] for gram in (whole.moments.gram, moments.within.gram))
    return bool((before > _MOST_CANCELLATION * after).any())


def check_levels_left(rows: int, factors: Sequence[AbsorbedFactor]) -> None:
    if not rows:
        raise Error(words.only_singletons([factor.name for factor in factors]))


def less_singletons(whole: SufficientStatistics, kept: Moments, weights: Floats) -> SufficientStatistics:
    """`weights` are those of the singletons."""
    return whole._replace(
        moments=kept,
        rows=whole.rows - len(weights),
        dropped=whole.dropped + len(weights),
        log_weights=whole.log_weights - float(np.log(weights).sum()),
        singletons=len(weights),
    )


def solve_within(
    sufficient: SufficientStatistics, within: Within, precise: bool, effects: AbsorbedEffects
) -> PointEstimates:
    """`sufficient` is of the rows that were kept."""
    assert sufficient.moments and effects.levels
    moments, gram = sufficient.moments, within.gram.copy()
    gram[:, 0] = gram[:, :, 0] = 0.0
    gram[:, 0, 0] = moments.gram[:, 0, 0]
    cells, kept = filled_columns(moments.basis, moments.cells, moments.gram)
    if len(kept) < moments.basis.size:  # some cells held only singletons
        raw, gram = (np.ascontiguousarray(some[:, kept[:, None], kept]) for some in (moments.gram, gram))
        moments, table = (
            replace(moments, cells=cells, gram=raw),
            new_table(len(effects.levels.table), len(kept)),
        )
        table[:, : len(kept)] = effects.levels.table[:, kept]
        effects = replace(effects, levels=replace(effects.levels, table=table))
    moments = replace(moments, within=within._replace(gram=gram), precise=precise)
    return solve_statistics(sufficient._replace(moments=moments))._replace(effects=effects)


def check_response(solved: PointEstimates) -> PointEstimates:
    moments, schema = solved.moments, solved.design.schema
    assert moments.within is not None
    squares = moments.within.gram[0, schema.response_column, schema.response_column]
    if squares <= solved.solution.work.columns[NOISE, -1] ** 2:
        raise Error(words.response_spanned(schema.response_name))
    return solved
