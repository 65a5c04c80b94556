"""The first pass for many models. Those that hold the same cells are summed as one stack."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Bools, Floats, Ints
from lminfer.columns import Numbers, absent, merged_order
from lminfer.data.in_memory import InMemorySource
from lminfer.errors import Error
from lminfer.fitting.many.grouped_rows import GroupedRows, SortedRows
from lminfer.fitting.sufficient import SufficientStatistics, Weighting, bind, encode
from lminfer.formula.encoding import Encoding, crossed
from lminfer.formula.request import Request, all_columns
from lminfer.numerics.layout import Cells, basis_of
from lminfer.numerics.merging import merge
from lminfer.numerics.moments import Moments
from lminfer.numerics.numbering import paired, ranked
from lminfer.numerics.sorting import runs_of
from lminfer.numerics.spans import span_moments, spans_between
from lminfer.numerics.tiles import ABSENT, Columns
from lminfer.threads import map_in_order

_MOST_CELLS = 500  # in a model of a stack
_BLOCK_ROWS, _ROWS_A_MODEL = 200_000, 16  # a block's size, and what a model adds to it beyond its rows
# Rows of `BlockSums.accounts`. After them come the rows in which each column is missing.
_REPRESENTED, _USED, _WEIGHTLESS, _LOG_WEIGHTS, _MISSING = range(5)


class Stack(NamedTuple):
    members: Ints
    moments: Moments


class BlockSums(NamedTuple):
    """What some rows give of a block of models. A model with no usable row is in no stack."""

    members: Ints
    stacks: list[Stack]
    accounts: Floats
    irregular: Ints  # to be fitted alone, which also finds the words for a failure
    encoding: Encoding | None = None


def _usable(encoding: Encoding, rows: int) -> Bools:
    usable = np.ones(rows, np.bool_)
    for values in encoding.arrays:
        if values is not None and values.dtype.kind == "f":
            usable &= ~np.isnan(values)
    for factor in encoding.factors:
        usable &= factor.codes >= 0
    return usable


def _patterns(encoding: Encoding, bounds: Ints) -> tuple[Ints, list[tuple[Cells, Ints]]]:
    """Each row's cell among those of its own model, and each set of cells with the models that hold it."""
    groupings, rows, count = encoding.schema.layout.groupings, bounds[-1], len(bounds) - 1
    if not groupings:
        return np.zeros((0, 0), np.int32), [((), np.arange(count))]
    model = np.where(_usable(encoding, rows), np.repeat(np.arange(count), np.diff(bounds)), -1)
    codes, names, held_cells = np.empty((len(groupings), rows), np.int32), [], []
    for at, grouping in enumerate(groupings):
        cells = crossed([encoding.factors[factor] for factor in grouping])
        width = max(len(cells.levels), 1)
        distinct, places = ranked(paired(model, cells.codes, width), count * width)
        firsts = np.searchsorted(distinct, np.arange(count + 1) * width)
        codes[at] = np.where(model < 0, -1, places - firsts[model])
        flat = tuple((distinct % width).tolist())
        held_cells.append([flat[start:stop] for start, stop in pairwise(firsts.tolist())])
        names.append(cells.levels)
    holders: dict[tuple[tuple[int, ...], ...], list[int]] = {}
    for at, pattern in enumerate(zip(*held_cells, strict=True)):
        if all(pattern):
            holders.setdefault(pattern, []).append(at)
    return codes, [
        (
            tuple([every[at] for at in some] for every, some in zip(names, pattern, strict=True)),
            np.array(models),
        )
        for pattern, models in holders.items()
    ]


def _accounts(
    request: Request, rows: InMemorySource, bounds: Ints, usable: Bools, weighting: Weighting
) -> Floats:
    weights, counts, _ = weighting
    by_row = np.zeros((_MISSING, rows.rows))
    by_row[_REPRESENTED], by_row[_USED] = 1.0, usable
    if request.frequencies and isinstance(given := rows.columns[request.frequencies], Numbers):
        by_row[_REPRESENTED] = np.nan_to_num(given.values, nan=1.0)
    if request.weights and weights is not None:
        by_row[_WEIGHTLESS] = rows.columns[request.weights][0] == 0
        logs = np.log(weights, dtype=float) * (1 if counts is None else counts)
        by_row[_LOG_WEIGHTS] = np.where(usable, logs, 0.0)
    missing, filled = [absent(rows.columns[name]) for name in all_columns(request)], np.diff(bounds) > 0
    accounts = np.zeros((_MISSING + len(missing), len(filled)))
    accounts[:, filled] = [
        np.add.reduceat(row, bounds[:-1][filled], dtype=float) for row in (*by_row, *missing)
    ]
    return accounts


def _block_sums(grouped: GroupedRows, chunk: SortedRows, members: Ints) -> list[BlockSums]:
    request, names = grouped.request, all_columns(grouped.request)
    rows, accounts = grouped.of_models(chunk, members, names), np.zeros((_MISSING + len(names), len(members)))
    batch, bounds = rows.batch(names), np.asarray(rows.bounds)
    try:
        if (schema := bind(request, batch)) is None:
            accounts = _accounts(
                request, rows, bounds, np.zeros(rows.rows, np.bool_), Weighting(None, None, 0)
            )
            return [BlockSums(members, [], accounts, members[:0])]
        if schema.inner_learning:
            return [BlockSums(members, [], accounts, members)]
        encoding, weighting = encode(schema, batch, batch.column)
    except Error:  # the models with a value that cannot be encoded are found by halving
        if len(members) == 1:
            return [BlockSums(members, [], accounts, members)]
        return [sums for half in np.array_split(members, 2) for sums in _block_sums(grouped, chunk, half)]

    (codes, patterns), values, spans = _patterns(encoding, bounds), encoding.arrays, spans_between(bounds)
    stacks, irregular = [], np.zeros(len(members), np.bool_)
    for cells, some in patterns:
        if sum(map(len, cells)) >= _MOST_CELLS:
            irregular[some] = True
            continue
        columns = Columns(basis_of(schema.layout, tuple(map(len, cells))), values, codes, rows.rows)
        values = columns.arrays  # converted once, for all the patterns
        moments = span_moments(columns, cells, spans[some], encoding.rounding)
        irregular[some], accounts[_USED, some] = moments.summary[ABSENT, :, 0] > 0, moments.count
        if (sound := np.flatnonzero((accounts[_USED, some] > 0) & ~irregular[some])).size:
            stacks.append(
                Stack(members[some[sound]], moments if len(sound) == len(some) else moments.take(sound))
            )
    accounts[_REPRESENTED] = accounts[_USED]
    if request.weights or request.frequencies or accounts[_USED].sum() < rows.rows:
        accounts = _accounts(request, rows, bounds, _usable(encoding, rows.rows), weighting)
    return [BlockSums(members, stacks, accounts, members[irregular], encoding)]


def _blocks(grouped: GroupedRows, chunk: SortedRows, members: Ints) -> list[Ints]:
    """The models that have rows in a chunk, in equal runs that fit the cache and share out among threads."""
    sizes = np.diff(chunk.bounds)[members // grouped.width]
    members, costs = members[sizes > 0], np.cumsum(sizes[sizes > 0] + _ROWS_A_MODEL)
    if not len(members):
        return []
    count = 1 if costs[-1] < _BLOCK_ROWS else 2 * math.ceil(costs[-1] / _BLOCK_ROWS / 2)
    return np.split(members, np.flatnonzero(np.diff((costs - 1) * count // costs[-1])) + 1)


def _by_cells(stacks: list[Stack]) -> list[Stack]:
    """One stack for each set of cells, in whatever order the chunks showed them."""
    alike: dict[Cells, list[Stack]] = {}
    for members, moments in stacks:
        orders = [np.array(sorted(range(len(some)), key=some.__getitem__)) for some in moments.cells]
        cells, columns = tuple(tuple(sorted(some)) for some in moments.cells), moments.basis.columns(orders)
        moments = replace(moments, cells=cells, gram=moments.gram[..., columns[:, None], columns])
        alike.setdefault(cells, []).append(Stack(members, moments))
    joined = []
    for same in alike.values():
        members, fields = np.concatenate([stack.members for stack in same]), ("scaling", "summary", "gram")
        arrays = {name: np.concatenate([getattr(s.moments, name) for s in same], axis=1) for name in fields}
        order = np.argsort(members)
        joined.append(Stack(members[order], replace(same[0].moments, **arrays).take(order)))  # type: ignore[arg-type]
    return joined


def _merged(old: list[Stack], new: list[Stack], count: int) -> list[Stack]:
    """The models of either list; one that is in both has the sum of its moments."""
    homes, places = np.zeros((2, 2, count), np.intp)
    for side, stacks in enumerate((old, new)):
        for at, stack in enumerate(stacks):
            homes[side, stack.members], places[side, stack.members] = at + 1, np.arange(len(stack.members))
    pairs, merged = np.where(homes.any(axis=0), homes[0] * (len(new) + 1) + homes[1], -1), []
    for members in runs_of(ranked(pairs, (len(old) + 1) * (len(new) + 1))[1]):
        sides = zip((old, new), homes[:, members[0]], places[:, members], strict=True)
        parts = [stacks[home - 1].moments.take(at) for stacks, home, at in sides if home]
        merged.append(Stack(members, merge(parts)))
    return _by_cells(merged)


def stack_statistics(grouped: GroupedRows, members: Ints) -> list[tuple[Ints, SufficientStatistics]]:
    """One pass: the statistics of some models, as stacks. Those left out must be fitted alone."""
    names, count = all_columns(grouped.request), len(grouped.keys)
    accounts, irregular = np.zeros((_MISSING + len(names), count)), np.zeros(count, np.bool_)
    stacks: list[Stack] = []
    schemas, orders = set(), dict[int, Sequence[object]]()
    for chunk in grouped.chunks(grouped.needed(members, names)):
        found: list[Stack] = []
        for block in map_in_order(partial(_block_sums, grouped, chunk), _blocks(grouped, chunk, members)):
            for sums in block:
                accounts[:, sums.members] += sums.accounts
                irregular[sums.irregular] = True
                found += sums.stacks
                if sums.encoding:
                    schemas.add(sums.encoding.schema)
                    for factor, order in sums.encoding.orders.items():
                        orders[factor] = merged_order(orders.get(factor, ()), order)
        if len({tuple(schema.kinds.items()) for schema in schemas}) > 1:
            return []  # a column changes its type, which each model then says for itself
        if grouped.held:
            stacks = found
        elif found:
            stacks = _merged(stacks, _by_cells(found), count)
    statistics = []
    for some, moments in stacks:
        if irregular[some].any():
            some, moments = some[~irregular[some]], moments.take(np.flatnonzero(~irregular[some]))
        represented, used, weightless, log_weights, *missing = accounts[:, some]
        sufficient = SufficientStatistics(
            next(iter(schemas)),
            moments,
            "the group" if grouped.by else grouped.source.origin,
            used.astype(np.int64),
            represented - moments.count,
            {name: lost.astype(np.int64) for name, lost in zip(names, missing, strict=True)},
            weightless.astype(np.int64),
            log_weights,
            dict(orders),
        )
        if len(some):
            statistics.append((some, sufficient))
    return statistics
