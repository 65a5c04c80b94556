"""The axes of a model's reference grid: each factor with its levels, each covariate with its values."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from lminfer.arrays import Ints
from lminfer.columns import Column, Labels, Numbers, absent, taken, time_text
from lminfer.data.opening import open_source
from lminfer.errors import Error, quoted, suggestion
from lminfer.fitting.estimates import Estimates
from lminfer.formula.conforming import as_fitted
from lminfer.formula.functions import names_in, relabellings, unwrapped
from lminfer.formula.schema import Factor
from lminfer.formula.syntax import Node, display, label
from lminfer.inference.given_rows import temporal_of
from lminfer.inference.marginal_means.typical import typical_value
from lminfer.table import format_number
from lminfer.text.catalogue import arguments, marginal
from lminfer.times import TICKS_PER_DAY, sorted_levels

Names: TypeAlias = str | Sequence[str]

# A name runs up to a colon or a star that is outside backticks, quotes and brackets.
_NAME = re.compile(r"""(?:`[^`]*`|"[^"]*"|\((?:[^()]|\([^()]*\))*\)|[^:*])+""")
_LATEST_DATE = 700_000 * TICKS_PER_DAY  # either side of 1970; the calendar starts not far beyond


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    levels: Sequence[Any]  # a factor's levels or a covariate's values, in the order shown
    column: str | None  # the data's column that it fixes, if any
    values: Column | None  # that column at each level
    factor: int = -1  # its number in the schema
    positions: Ints | None = None  # of each level among the design's, where the reference comes first
    ranks: Ints | None = None  # of each level among all of the factor's, in their own order

    def text(self, at: int) -> str:
        level = self.levels[at]
        return format_number(level, digits=6) if self.factor < 0 and isinstance(level, float) else str(level)

    @cached_property
    def _places(self) -> tuple[dict[str, int], dict[object, list[int]]]:
        """By a level's text; and by that without letter case, and by the level itself."""
        exactly, loosely = dict[str, int](), dict[object, list[int]]()
        for at, level in enumerate(self.levels):
            exactly.setdefault(str(level), at)
            for key in {str(level).casefold(), level}:
                loosely.setdefault(key, []).append(at)
        return exactly, loosely

    def find(self, wanted: object) -> int | None:
        """The place of a level, given as itself or as text."""
        (exactly, loosely), text = self._places, str(wanted).strip().removesuffix(" 00:00:00")
        if text in exactly:
            return exactly[text]
        alike = loosely.get(text.casefold()) or loosely.get(
            wanted if isinstance(wanted, int | float) else None, []
        )
        return alike[0] if len(alike) == 1 else None

    def place(self, wanted: object) -> int:
        if (found := self.find(wanted)) is None:
            hint = suggestion(str(wanted), list(map(str, self.levels)), "levels")
            raise Error(marginal.unknown_level(self.name, wanted, hint))
        return found


def column_set(node: Node) -> set[str]:
    return {name.value for name in names_in(node)}


def resolve(fit: Estimates, names: object, option: str) -> list[str]:
    """The axes that an argument names, as "a", "a:b" or a list."""
    listing = [names] if isinstance(names, str) else names
    if not isinstance(listing, list | tuple) or not all(isinstance(name, str) for name in listing):
        raise Error(marginal.not_factors(option, quoted(names)))
    known = _spellings(fit)
    found = []
    for text in listing:
        for name in [text] if _squeezed(text) in known else _NAME.findall(text) or [text]:
            found.append(_known(known, name))
    return list(dict.fromkeys(found))


def predictor(fit: Estimates, name: str) -> str:
    """The one axis that a name means."""
    return _known(_spellings(fit), name)


def factor_named(fit: Estimates, name: str) -> Factor | None:
    axis = _spellings(fit).get(_squeezed(name))
    return next(
        (factor for factor in fit.schema.factors if (_column_of(factor) or factor.name) == axis), None
    )


def _squeezed(name: str) -> str:
    return "".join(name.replace("`", "").replace("'", '"').split())


def _spellings(fit: Estimates) -> dict[str, str]:
    known = {_squeezed(name): name for name in fit.schema.predictor_columns}
    for factor in fit.schema.factors:
        spellings = (factor.name, label(factor.node), display(factor.node))
        known |= dict.fromkeys(map(_squeezed, spellings), _column_of(factor) or factor.name)
    return known


def _known(known: Mapping[str, str], name: str) -> str:
    if _squeezed(name) not in known:
        hint = suggestion(name.strip(), list(dict.fromkeys(known.values())), "predictors")
        raise Error(marginal.unknown_predictor(name.strip(), hint))
    return known[_squeezed(name)]


def _joins_levels(factor: Factor) -> bool:
    return any(call.value != "factor" for call in relabellings(factor.node)[0])


def _column_of(factor: Factor) -> str | None:
    """The column whose values are a factor's levels; None for one worked out from columns, as I(x > 3) is."""
    node = unwrapped(relabellings(unwrapped(factor.node))[1])
    return str(node.value) if node.kind == "name" else None


def chosen_values(fit: Estimates, at: object) -> dict[str, list[Any]]:
    """The option `at`, as a list of values for each axis that it names."""
    if not isinstance(at, Mapping):
        raise Error(arguments.not_a_mapping("at", quoted(at)))
    known = _spellings(fit)
    return {_known(known, str(name)): listed_values(str(name), given) for name, given in at.items()}


def listed_values(name: str, given: Any) -> list[Any]:
    """The one or several values that `at` gives a name."""
    given = given.tolist() if getattr(given, "shape", None) == () else given
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping)
    values = list(given) if several else [given]
    if not values or any(isinstance(value, Iterable) and not isinstance(value, str) for value in values):
        raise Error(marginal.at_needs_values(name, quoted(given)))
    return values


def axes_of(fit: Estimates, named: Sequence[str], chosen: Mapping[str, list[Any]]) -> dict[str, Axis]:
    """Every axis. A factor that follows from other axes has none of its own, unless it is `named`."""
    schema, axes = fit.schema, {}
    # If both g and lower(g) are there, g comes first, as the other follows from it.
    for at, factor in sorted(enumerate(schema.factors), key=lambda pair: _joins_levels(pair[1])):
        if (column := _column_of(factor)) and column not in axes:
            axes[column] = _factor_axis(fit, at, column, chosen.get(column))
    numeric = [schema.variables[v].node for term in schema.terms for v in term.variables]
    numeric += [node for node in schema.offsets if column_set(node) & {*axes, *chosen}]
    in_numbers = set().union(*map(column_set, numeric))
    for name in schema.predictor_columns:
        if name not in axes and name in chosen:
            axes[name] = _covariate_axis(name, _given_column(fit, name, chosen[name]))
        elif name not in axes and name in in_numbers and name in schema.column_numbers:
            mean = typical_value(fit, schema.column_numbers[name])
            temporal = temporal_of(fit, name) if schema.kinds[name] == "date" else None
            zone = dict(schema.request.zones).get(name)
            axes[name] = _covariate_axis(
                name, Numbers(np.array([mean]), schema.kinds[name], temporal or "instant", zone)
            )
    fixed = set(axes)
    for at, factor in enumerate(schema.factors):
        needed = factor.name in named or factor.name in chosen or not column_set(factor.node) <= fixed
        if needed and not _column_of(factor) and factor.name not in axes:
            axes[factor.name] = _factor_axis(fit, at, None, chosen.get(factor.name))
    for name in named:
        if name not in axes or (axes[name].factor < 0 and name not in chosen):
            raise Error(marginal.numeric_has_no_levels(name))
    return axes


def _factor_axis(fit: Estimates, number: int, column: str | None, chosen: Sequence[Any] | None) -> Axis:
    places = {level: at for at, level in enumerate(fit.design.levels[number])}
    # The levels' own order, which a choice of reference does not disturb.
    levels = [level for level in fit.solved.sufficient.orders.get(number, ()) if level in places]
    levels += sorted_levels(set(places).difference(levels))
    name = column or fit.schema.factors[number].name
    whole = Axis(name, levels, None, None, number)
    ranks = np.arange(len(levels)) if chosen is None else np.array([*dict.fromkeys(map(whole.place, chosen))])
    levels = [levels[at] for at in ranks]
    labels = Labels(np.arange(len(levels), dtype=np.int32), levels)
    values = as_fitted(fit.schema, column, labels, str) if column else None
    return Axis(name, levels, column, values, number, np.array([places[level] for level in levels]), ranks)


def _given_column(fit: Estimates, name: str, values: list[Any]) -> Column:
    batch = next(open_source({name: values}).batches([name]))
    with np.errstate(over="ignore"):
        column = as_fitted(fit.schema, name, batch.column(name), lambda _: "the values chosen")
    limit = _LATEST_DATE if column.kind == "date" else np.inf
    if absent(column).any() or (np.abs(column.entries) >= limit).any():
        raise Error(marginal.impossible_value(name, quoted(values)))
    first = np.sort(np.unique(column.entries, return_index=True)[1])
    return taken(column, first)


def _covariate_axis(name: str, values: Column) -> Axis:
    if isinstance(values, Labels):
        levels = [values.levels[code] for code in values.codes.tolist()]
    else:
        levels = [
            time_text(round(v), values) if values.kind == "date" else float(v) for v in values.values.tolist()
        ]
    return Axis(name, levels, name, values)


def outside_data(fit: Estimates, axis: Axis) -> list[str]:
    """A covariate's values that lie outside its range in the data."""
    if axis.factor >= 0 or not isinstance(axis.values, Numbers):
        return []
    summary = fit.column_summary(axis.name)
    values = axis.values.values / (TICKS_PER_DAY if axis.values.kind == "date" else 1.0)
    return [
        axis.text(at) for at in np.flatnonzero((values < summary.least) | (values > summary.most)).tolist()
    ]
