"""The model of all the rows, from models of some of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from lminfer.columns import unnamed
from lminfer.covariance.mixed import by_reml
from lminfer.data.agreement import check_alike, condensed
from lminfer.data.inputs import check_apart
from lminfer.data.opening import ColumnOrValues, Data, open_source, with_columns
from lminfer.data.source import Source
from lminfer.errors import Error, NoRows, listed
from lminfer.fitting.absorbed.effects import AbsorbedEffects
from lminfer.fitting.absorbed.factors import factor_key
from lminfer.fitting.absorbed.one_factor import LevelMeans, merge_means, read_means, solve_means
from lminfer.fitting.absorbed.reordering import relaid
from lminfer.fitting.estimates import Estimates, PointEstimates, learnt_units, solve_statistics
from lminfer.fitting.first_pass import request_for, source_statistics
from lminfer.fitting.labelling import basis_columns, labelled, laid_out
from lminfer.fitting.selected import selected
from lminfer.fitting.sufficient import SufficientStatistics, check_kinds
from lminfer.formula.design import observed_levels
from lminfer.formula.level_checks import check_factors
from lminfer.formula.request import GROUP_SIZES, Request, all_columns, parsed
from lminfer.formula.schema import Schema, schema_of
from lminfer.formula.syntax import label
from lminfer.formula.transforms import SPLINES
from lminfer.numerics.solution import MOST_AMPLIFICATION
from lminfer.text.catalogue import saving
from lminfer.text.catalogue.absorbed import cannot_add_rows
from lminfer.text.catalogue.effects import not_saved
from lminfer.text.catalogue.formula import knots_differ

# Learnt origins and units count as the same within this share of the variable's standard deviation.
_SAME_LEARNT = 1e-13


def _check_addable(fit: Estimates, who: str) -> None:
    if fit.covariance.robust:
        raise Error(saving.robust_errors(who, fit.covariance.name))
    if parsed(fit.formula).random and fit.solved.sufficient.groups is None:
        raise Error(not_saved())


def _roles(request: Request) -> dict[str, str | None]:
    frequencies = unnamed("frequencies") if request.frequencies == GROUP_SIZES else request.frequencies
    return {"weights": request.weights, "frequencies": frequencies}


def _parts_of(schema: Schema) -> dict[object, str]:
    """What a formula says, whatever its spacing and order, each with its words for a message."""
    parts: dict[object, str] = {("response", schema.response_name): f"the response {schema.response_name}"}
    for term in schema.terms:
        parts[frozenset(part.label for part in term.parts)] = term.label
    for absorbed in parsed(schema.request.formula).absorbed:
        parts["absorbed", factor_key(absorbed.factors)] = f"the absorbed {absorbed.name}"
    return parts | {("offset", label(node)): f"offset({label(node)})" for node in schema.offsets}


def _formula_differences(first: SufficientStatistics, other: SufficientStatistics) -> Iterator[str]:
    assert first.schema and other.schema
    ours, theirs = _parts_of(first.schema), _parts_of(other.schema)
    for parts, rest, origin in ((ours, theirs, first.origin), (theirs, ours, other.origin)):
        if only := [words for part, words in parts.items() if part not in rest]:
            yield f"only {origin} has {listed(only)}"
    if _random_terms(first.schema) != _random_terms(other.schema):
        yield "the random terms are not the same, in the same order"


def _random_terms(schema: Schema) -> list[object]:
    terms = parsed(schema.request.formula).random
    return [(term.name, term.intercept, list(map(label, term.slopes))) for term in terms]


def _aligned(first: SufficientStatistics, other: SufficientStatistics) -> SufficientStatistics:
    """The other statistics in the first one's layout, if they are of one model."""
    if other.schema is None or other.schema is first.schema:
        return other
    assert first.schema and other.moments
    if differences := list(_formula_differences(first, other)):
        formulas = first.schema.request.formula, other.schema.request.formula
        raise Error(saving.formulas_differ(*formulas, differences))
    check_kinds(first, other)
    if not other.moments.count:
        return other._replace(schema=None, moments=None, orders={})
    moments, orders = laid_out(first.schema, labelled(other.schema, other.moments, other.orders))
    groups = other.groups
    if groups:
        place_of = {column: at for at, column in enumerate(basis_columns(other.schema, other.moments.cells))}
        groups = groups.reordered([place_of[column] for column in basis_columns(first.schema, moments.cells)])
    return other._replace(schema=first.schema, moments=moments, orders=orders, groups=groups)


def _check_roles(fits: Mapping[str, Estimates]) -> None:
    for role in ("weights", "frequencies"):
        owners = {_roles(fit.schema.request)[role]: who for who, fit in reversed(list(fits.items()))}
        # Weights that were given as values have no name to disagree with.
        names = [name for name in owners if name != unnamed(role) or None in owners]
        if len(names) > 1:
            uses = {owners[name]: name for name in reversed(names)}
            raise Error(saving.roles_differ(role, uses))


def _check_level_types(parts: Sequence[SufficientStatistics], total: SufficientStatistics) -> None:
    assert total.schema and total.moments
    for at, levels in enumerate(observed_levels(total.schema, total.moments.cells)):
        if len({isinstance(level, str) for level in levels}) > 1:
            owners = {
                isinstance(level, str): part.origin
                for part in parts
                if part.moments
                for level in observed_levels(total.schema, part.moments.cells)[at]
            }
            raise Error(saving.level_types_differ(total.schema.factors[at].name, owners[True], owners[False]))


def _check_learnt(parts: Sequence[SufficientStatistics], total: SufficientStatistics) -> None:
    """A transform inside an expression is part of the sums, so all the rows must give it the same values."""
    schema, moments = total.schema, total.moments
    assert schema and moments
    for call, (function, variable) in schema.inner_learning.items():
        if function in SPLINES:
            for part in parts:
                if part.schema and part.rows and part.schema.learnt[call] != schema.learnt[call]:
                    raise Error(knots_differ(call, parts[0].origin, part.origin))
            continue
        origin, unit = learnt_units(schema, moments, function, variable)
        allowed = _SAME_LEARNT * learnt_units(schema, moments, "scale", variable)[1]
        for part in parts:
            used = part.schema.learnt[call] if part.schema and part.rows else (origin, unit)
            if max(abs(used[0] - origin), abs(used[1] - unit)) > allowed:
                raise Error(saving.learnt_differently(call, part.origin))


def _sums_of(fit: Estimates, who: str) -> LevelMeans:
    """What adds up: the sufficient statistics and, for an absorbed factor, its means."""
    sums = LevelMeans(fit.solved.sufficient, None)
    if isinstance(effects := fit.effects, AbsorbedEffects):
        if len(effects.sizes) > 1:
            raise Error(cannot_add_rows(who))
        if effects.level_means is None:
            raise Error(not_saved())
        sums = effects.level_means
    return sums._replace(sufficient=sums.sufficient._replace(origin=who))


def _read(fit: Estimates, request: Request, source: Source, *, precise: bool) -> LevelMeans:
    if fit.effects.absorbed:
        return read_means(request, source, precise=True)
    return LevelMeans(source_statistics(request, source, precise=precise), None)


def _combined(sums: Sequence[LevelMeans], origin: str) -> PointEstimates:
    parts = [part.sufficient for part in sums]
    aligned = [_aligned(parts[0], part) for part in parts]
    whole = merge_means([relaid(*pair) for pair in zip(sums, aligned, strict=True)])
    total = whole.sufficient._replace(origin=origin)
    _check_level_types(aligned, total)
    if sum(part.rows > 0 for part in parts) > 1:
        _check_learnt(parts, total)
    solved = solve_means(LevelMeans(total, whole.by_level)) if whole.by_level else solve_statistics(total)
    check_factors(solved.design)
    return solved


def _under_any_condition(first: SufficientStatistics, conditions: list[str | None]) -> SufficientStatistics:
    """Of parts that chose their rows differently, the whole has the rows that any of them chose."""
    if len(set(conditions)) == 1 or first.schema is None:
        return first
    where = None if None in conditions else " | ".join(f"({text})" for text in dict.fromkeys(conditions))
    request = first.schema.request._replace(where=where)
    return first._replace(schema=schema_of(request, tuple(first.schema.kinds.items())))


def merged(fits: Mapping[str, Estimates]) -> Estimates:
    """One model from several, each under the name by which messages call it."""
    for who, fit in fits.items():
        _check_addable(fit, who)
        fit.require("merge")
    _check_roles(fits)
    check_apart((who, fit.source) for who, fit in fits.items())
    check_alike((who, fit.source_notes) for who, fit in fits.items())
    sums = [_sums_of(fit, who) for who, fit in fits.items()]
    first = _under_any_condition(sums[0].sufficient, [fit.schema.request.where for fit in fits.values()])
    solved = _combined([sums[0]._replace(sufficient=first), *sums[1:]], "the merged models")
    notes = tuple(condensed(note for fit in fits.values() for note in fit.source_notes))
    return by_reml(replace(next(iter(fits.values())), solved=solved, source=None, source_notes=notes))


def _new_rows(fit: Estimates, data: Data, given: dict[str, ColumnOrValues]) -> tuple[Request, Source]:
    request = fit.schema.request
    for role, name in _roles(request).items():
        if name is None and given[role] is not None:
            raise Error(saving.role_unknown(role))
        if given[role] is None:
            if name == unnamed(role):
                raise Error(saving.role_needed(role))
            given[role] = name
    source, (weights, frequencies) = with_columns(open_source(data), given)
    if source.origin == Source.origin:
        source.origin = "the new data"
    source = selected(source, request.where, ())
    request_for(request.formula, source, weights, frequencies, grouped=True)
    return request._replace(weights=weights, frequencies=frequencies), source


def updated(fit: Estimates, data: Data, weights: ColumnOrValues, frequencies: ColumnOrValues) -> Estimates:
    _check_addable(fit, "this model")
    fit.require("update")
    old = _sums_of(fit, "the model")
    try:
        request, source = _new_rows(fit, data, {"weights": weights, "frequencies": frequencies})
        check_apart([("the model", fit.source), ("the new data", source)])
        new = _read(fit, request, source, precise=False)
    except NoRows:
        return fit
    solved = _combined([old, new], "the updated model")
    fast = new.sufficient.moments and not new.sufficient.moments.precise and not new.by_level
    if fast and solved.solution.amplification > MOST_AMPLIFICATION:
        solved = _combined([old, _read(fit, request, source, precise=True)], "the updated model")
    new_notes = source.notes(all_columns(request))
    check_alike([("the model", fit.source_notes), (source.origin, new_notes)])
    notes = tuple(dict.fromkeys((*fit.source_notes, *new_notes)))
    return by_reml(replace(fit, solved=solved, source=None, source_notes=notes))
