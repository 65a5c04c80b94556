"""One model for each run of sorted rows. Groups that hold the same cells are fitted together."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from lminfer.arrays import Bools, Ints
from lminfer.each.held import InMemorySource
from lminfer.each.keys import paired, ranked
from lminfer.each.stack import Outcome, fit_stack, traits_of
from lminfer.errors import Error
from lminfer.fitting.sufficient import Weighting, bind, encode
from lminfer.formula.design import Design, check_size, design_of, observed_levels
from lminfer.formula.encoding import Encoding, crossed
from lminfer.formula.levels import check_factors
from lminfer.formula.request import Request, all_columns
from lminfer.formula.schema import Schema
from lminfer.numerics.layout import basis_of
from lminfer.numerics.moments import Cells
from lminfer.numerics.tiles import Columns

# A group this large is worth a fit of its own, which may take the fast tier.
_MANY_ROWS, _MANY_PRODUCTS, _MANY_CELLS = 30_000, 4e6, 500


def encoded(schema: Schema, held: InMemorySource) -> tuple[Encoding, Weighting]:
    batch = held.batch(all_columns(schema.request))
    return encode(schema, batch, batch.column)


def usable_rows(encoding: Encoding, rows: int) -> Bools:
    usable = np.ones(rows, np.bool_)
    for values in encoding.arrays:
        if values is not None and values.dtype.kind == "f":
            usable &= np.isfinite(values)
    for factor in encoding.factors:
        usable &= factor.codes >= 0
    return usable


def checked_design(encoding: Encoding, cells: Cells, rows: int) -> Design:
    check_size(encoding.schema, list(map(len, observed_levels(encoding.schema, cells))), rows)
    design = design_of(encoding.schema, cells, encoding.orders)
    check_factors(design)
    return design


def _refused(schema: Schema, held: InMemorySource, bounds: Ints, first: int, last: int) -> Iterator[int]:
    """The groups with a value that cannot be encoded, found by halving."""
    try:
        encoded(schema, held.between(bounds[first], bounds[last]))
    except Error:
        if last - first == 1:
            yield first
        else:
            yield from _refused(schema, held, bounds, first, (first + last) // 2)
            yield from _refused(schema, held, bounds, (first + last) // 2, last)


def _patterns(encoding: Encoding, bounds: Ints) -> tuple[Ints, list[tuple[Cells, Ints]]]:
    """Each row's cell among those of its own group, and each set of cells with the groups that hold it."""
    groupings, rows, count = encoding.schema.layout.groupings, bounds[-1], len(bounds) - 1
    if not groupings:
        return np.zeros((0, 0), np.int32), [((), np.arange(count))]
    group = np.where(usable_rows(encoding, rows), np.repeat(np.arange(count), np.diff(bounds)), -1)
    codes, names, held_cells = np.empty((len(groupings), rows), np.int32), [], []
    for at, grouping in enumerate(groupings):
        cells = crossed([encoding.factors[factor] for factor in grouping])
        width = max(len(cells.levels), 1)
        distinct, places = ranked(paired(group, cells.codes, width), count * width)
        firsts = np.searchsorted(distinct, np.arange(count + 1) * width)
        codes[at] = np.where(group < 0, -1, places - firsts[group])
        flat = tuple((distinct % width).tolist())
        held_cells.append([flat[start:stop] for start, stop in pairwise(firsts.tolist())])
        names.append(cells.levels)
    members: dict[tuple[tuple[int, ...], ...], list[int]] = {}
    for at, pattern in enumerate(zip(*held_cells, strict=True)):
        members.setdefault(pattern, []).append(at)
    return codes, [
        (
            tuple([every[at] for at in some] for every, some in zip(names, pattern, strict=True)),
            np.array(groups),
        )
        for pattern, groups in members.items()
    ]


def _fit_encoded(encoding: Encoding, weighting: Weighting, bounds: Ints, small: Bools) -> Outcome:
    outcome, layout = Outcome([], {}, []), encoding.schema.layout
    spans = np.column_stack([bounds[:-1], bounds[1:], np.zeros(len(small), np.int64)])
    traits, values = traits_of(encoding, weighting), encoding.arrays
    codes, patterns = _patterns(encoding, bounds)
    for cells, groups in patterns:
        counts = tuple(map(len, cells))
        batched = small[groups] & (all(counts) and sum(counts) < _MANY_CELLS)
        outcome.irregular.extend(groups[~batched].tolist())
        if not len(members := groups[batched]):
            continue
        try:
            design = checked_design(encoding, cells, int(np.diff(spans[members[0], :2])[0]))
        except Error as error:
            outcome.failures.update(dict.fromkeys(members.tolist(), str(error)))
            continue
        columns = Columns(basis_of(layout, counts), values, codes, int(bounds[-1]))
        values = columns.arrays  # converted once, for all the patterns
        fit_stack(design, columns, traits, spans[members], members, outcome)
    return outcome


def fit_groups(request: Request, held: InMemorySource, bounds: Ints) -> Outcome:
    """The models of the rows from each bound to the next."""
    sizes, count = np.diff(bounds), len(bounds) - 1
    schema = bind(request, held.batch(all_columns(request)))
    if schema is None or schema.inner_learning:
        return Outcome([], {}, list(range(count)))
    small = (sizes < _MANY_ROWS) & (sizes * schema.layout.monomial_count**2 < _MANY_PRODUCTS)
    if not small.any():
        return Outcome([], {}, list(range(count)))
    try:
        encoding, weighting = encoded(schema, held)
    except Error:
        outcome = Outcome([], {}, list(_refused(schema, held, bounds, 0, count)))
        if not outcome.irregular:
            raise
        sound = np.ones(count, np.bool_)
        sound[outcome.irregular] = False
        if sound.any():
            rest = held.take(np.flatnonzero(np.repeat(sound, sizes)))
            outcome.add(
                fit_groups(request, rest, np.append(0, np.cumsum(sizes[sound]))), np.flatnonzero(sound)
            )
        return outcome
    return _fit_encoded(encoding, weighting, bounds, small)
