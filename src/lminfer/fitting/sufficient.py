"""All that one pass keeps of the rows: their moments, and an account of those that were dropped."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.columns import Column, Kind, Labels, Numbers, absent, is_blank, merged_order
from lminfer.data.conversion import is_never_missing
from lminfer.data.source import Batch
from lminfer.errors import Error
from lminfer.fitting.mixed.sums import GroupSums, batch_sums, merge_sums
from lminfer.formula.design import check_coefficient_count, design_of, observed_levels
from lminfer.formula.encoding import Encoding, Stored
from lminfer.formula.functions import columns_in
from lminfer.formula.request import Request, formula_columns, outline, parsed
from lminfer.formula.schema import Schema, schema_of
from lminfer.numerics.layout import Cells
from lminfer.numerics.merging import merge
from lminfer.numerics.moments import Moments, accumulate, survey
from lminfer.numerics.solution import MOST_AMPLIFICATION
from lminfer.numerics.solving import solve
from lminfer.numerics.tiles import ABSENT, Columns
from lminfer.stacks import Members, of_members
from lminfer.text.catalogue import data, fitting

# Below this many products the precise tier costs no more than finding out whether the fast one would do.
_FEW_PRODUCTS = 4e6
_CELLS_TRIAL_COST = 4  # against a trial with no factors
# With more columns, a trial costs too much. With under half as many monomials, sums by cell outweigh what the
# fast tier saves.
_WIDE = 64
_RANDOM_TERM_BYTES = 32


class SufficientStatistics(NamedTuple):
    schema: Schema | None  # None, as are the moments, while some column has shown no value
    moments: Moments | None
    origin: str  # where the rows came from, for messages
    rows: int  # used, each counted once
    dropped: float  # counted by frequency
    missing: dict[str, int]  # rows, by column
    weightless: int  # rows with a weight of zero
    log_weights: float  # Σ log w
    orders: dict[int, Sequence[Any]]  # the declared order of levels, by factor
    groups: GroupSums | None = None  # for random terms
    singletons: int = 0  # of the dropped rows, those that their own absorbed effects fit exactly

    def take(self, members: Members) -> "SufficientStatistics":
        """Some models of a stack, whose counts are arrays."""
        assert self.moments
        counts = {name: of_members(value, members) for name, value in self._asdict().items()}
        missing = {name: of_members(count, members) for name, count in self.missing.items()}
        return SufficientStatistics(**counts)._replace(moments=self.moments.take(members), missing=missing)


def positive_values(batch: Batch, name: str, role: str) -> tuple[AnyArray, int]:
    """A column of weights or frequencies with NaN in place of zero, and the number of zeros."""
    column = batch.column(name)
    if isinstance(column, Labels) and column.kind == "boolean":
        column = Numbers(np.where(column.codes < 0, np.nan, column.codes))
    if column.kind != "number":
        raise Error(fitting.role_not_numbers(role, name, column.kind))
    values = column.entries
    least, most = np.fmin.reduce(values), np.fmax.reduce(values)
    fractions = role == "frequencies" and values.dtype.kind == "f" and bool((values > np.floor(values)).any())
    if least < 0 or most == np.inf or fractions:
        row = int(np.argmax((values < 0) | np.isinf(values) | (fractions and values > np.floor(values))))
        raise Error(fitting.bad_weight(role, name, float(values[row]), batch.locate(row), fractions))
    if least > 0:
        return values, 0
    return np.where(values == 0, np.nan, values), int(np.count_nonzero(values == 0))


class Weighting(NamedTuple):
    weights: AnyArray | None
    counts: AnyArray | None
    weightless: int


@lru_cache(maxsize=256)
def _labelling_columns(request: Request) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*request.dependence.columns, *parsed(request.formula).grouping_columns)))


def encode(
    schema: Schema, batch: Batch, column: Callable[[str], Column], stored: Stored | None = None
) -> tuple[Encoding, Weighting]:
    """A batch of the rows to be fitted."""
    request, layout = schema.request, schema.layout
    encoding = Encoding(schema, column, batch.locate, stored=stored)
    weights, weightless = positive_values(batch, request.weights, "weights") if request.weights else (None, 0)
    counts = positive_values(batch, request.frequencies, "frequencies")[0] if request.frequencies else None
    if weights is not None and request.dependence.weight_unit != 1:
        weights = np.divide(weights, request.dependence.weight_unit, dtype=float)
    both = weights
    if counts is not None:
        both = counts if weights is None else np.multiply(weights, counts, dtype=float)
    encoding.arrays[layout.weight_column], encoding.arrays[layout.count_column] = both, counts
    labelling = (name for name in _labelling_columns(request) if not is_never_missing(batch.raw[name]))
    candidates = (*map(batch.missing, labelling), batch.left_out)
    if masks := [mask for mask in candidates if mask is not None and mask.any()]:
        encoding.arrays[layout.variable_columns[-1]] = np.where(np.any(masks, axis=0), np.nan, 0.0)
    return encoding, Weighting(weights, counts, weightless)


def _missing_counts(batch: Batch, schema: Schema | None, moments: Moments | None) -> dict[str, int]:
    numbers = schema.column_numbers if schema else {}
    counts = {
        name: int(
            moments.summary[ABSENT, numbers[name]]
            if moments and name in numbers
            else absent(batch.column(name)).sum()
        )
        for name in batch.raw
    }
    excluded = batch.excluded_count
    return {name: count - excluded for name, count in counts.items() if count > excluded}


def _represented(batch: Batch, request: Request) -> float:
    """The rows that a batch stands for; one whose frequency is missing counts once."""
    if request.frequencies and isinstance(counts := batch.column(request.frequencies), Numbers):
        return float(np.nan_to_num(counts.values, nan=1.0).sum(dtype=float)) - batch.excluded_count
    return batch.rows - batch.excluded_count


def _needs_precise_tier(encoding: Encoding, columns: Columns, cells: Cells, scaling: Floats) -> bool:
    """A guess, which the whole fit's conditioning confirms afterwards."""
    schema, count = encoding.schema, encoding.schema.layout.monomial_count
    if (
        columns.rows * count**2 < _FEW_PRODUCTS * (_CELLS_TRIAL_COST if cells else 1)
        or columns.rows < 4 * count
    ):
        return True
    if columns.basis.size > _WIDE:
        return count < _WIDE // 2
    trial = accumulate(columns, cells, scaling, encoding.rounding, precise=False, sample=True, surveyed=True)
    if not trial.count:
        return True
    plan = design_of(schema, trial.cells, encoding.orders).plan
    return solve(plan, trial, schema.units).amplification > MOST_AMPLIFICATION / 2


def bind(request: Request, batch: Batch) -> Schema | None:
    """The schema that a batch's columns give, or None if one of them is blank."""
    kinds: list[tuple[str, Kind]] = []
    zones: list[tuple[str, str]] = []
    for name in formula_columns(request):
        column, gaps = batch.stored(name)
        if gaps is not None and (gaps[first := gaps.argmin()] or np.isnan(column.entries[first])):
            column = batch.column(name)
        if is_blank(column):
            return None
        kinds.append((name, column.kind))
        if isinstance(column, Numbers) and column.zone:
            zones.append((name, column.zone))
    return schema_of(
        request._replace(zones=tuple(zones)) if zones or request.zones else request, tuple(kinds)
    )


class Read(NamedTuple):
    """A batch as its statistics were taken from it."""

    encoding: Encoding
    weighting: Weighting
    columns: Columns
    cells: Cells


def copied_bytes(request: Request) -> float:
    """What encoding a row holds beside its columns: any number of new ones, if the formula has functions."""
    if outline(request.formula).has_calls:
        return math.inf
    return _RANDOM_TERM_BYTES * len(parsed(request.formula).random)


def read_batch(request: Request, batch: Batch, *, precise: bool) -> tuple[SufficientStatistics, Read | None]:
    """One batch's statistics. Unless `precise`, it may take the fast tier."""
    schema = bind(request, batch)
    if schema is None:
        missing = _missing_counts(batch, None, None)
        dropped = _represented(batch, request)
        return SufficientStatistics(None, None, batch.origin, 0, dropped, missing, 0, 0.0, {}), None
    encoding, weighting = encode(schema, batch, batch.column, batch.stored)
    weights, counts, weightless = weighting
    columns, cells = encoding.with_own_cells(batch.rows)
    scaling = survey(columns, encoding.rounding)
    random = parsed(request.formula).random  # whose sums of squares are small differences of these
    precise = precise or bool(random) or _needs_precise_tier(encoding, columns, cells, scaling)
    moments = accumulate(columns, cells, scaling, encoding.rounding, precise=precise, surveyed=True)
    if moments.summary[ABSENT, 0] and (error := encoding.infinity()):
        raise error

    used = columns.feed.used
    rows = int(moments.count if counts is None else np.count_nonzero(used))
    complete, log_weights = rows == batch.rows, 0.0
    if weights is not None:
        logs = np.log(weights if complete else weights[used], dtype=float)
        log_weights = float(np.sum(logs if counts is None else logs * counts[used]))
    groups = None
    if random and rows:
        groups = batch_sums(random, encoding, columns, cells, moments)
    sufficient = SufficientStatistics(
        schema,
        moments,
        batch.origin,
        rows,
        0.0 if complete else _represented(batch, request) - moments.count,
        {} if complete else _missing_counts(batch, schema, moments),
        weightless,
        log_weights,
        encoding.orders,
        groups,
    )
    return sufficient, Read(encoding, weighting, columns, cells)


def check_kinds(first: SufficientStatistics, other: SufficientStatistics) -> None:
    assert first.schema and other.schema
    for name, kind in first.schema.kinds.items():
        if (differing := other.schema.kinds[name]) != kind:
            raise Error(fitting.column_changes_type(name, kind, first.origin, differing, other.origin))
    zones, other_zones = dict(first.schema.request.zones), dict(other.schema.request.zones)
    if zones != other_zones:
        # A trend counts from one instant in any zone. A level or a comparison goes by the local clock.
        expressions = [part.node for part in first.schema.variables if part.node.kind != "name"]
        for node in (*expressions, *(factor.node for factor in first.schema.factors)):
            for name in columns_in(node):
                if (zone := zones.get(name, "UTC")) != (differing_zone := other_zones.get(name, "UTC")):
                    raise Error(data.zones_differ(name, zone, first.origin, differing_zone, other.origin))


def merge_statistics(parts: Sequence[SufficientStatistics]) -> SufficientStatistics:
    """The statistics of all the parts' rows. They must come from one request."""
    bound = [part for part in parts if part.schema]
    missing: Counter[str] = Counter()
    orders: dict[int, Sequence[Any]] = {}
    for part in parts:
        missing.update(part.missing)
        for factor, order in part.orders.items():
            orders[factor] = merged_order(orders.get(factor, ()), order)
    for part in bound[1:]:
        check_kinds(bound[0], part)
    first = (bound or parts)[0]
    moments = merge([part.moments for part in bound if part.moments]) if bound else None
    if first.schema and moments and moments.cells:
        check_coefficient_count(
            first.schema, list(map(len, observed_levels(first.schema, moments.cells))), moments.count
        )
    groups = None
    if first.schema and moments and any(part.groups for part in parts):
        sums = [part.groups.moved(part.moments, moments) for part in parts if part.groups and part.moments]
        groups = merge_sums(parsed(first.schema.request.formula).random, sums)
    return SufficientStatistics(
        first.schema,
        moments,
        first.origin,
        sum(part.rows for part in parts),
        sum(part.dropped for part in parts),
        dict(missing),
        sum(part.weightless for part in parts),
        sum(part.log_weights for part in parts),
        orders,
        groups,
    )
