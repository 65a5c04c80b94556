"""The same hypotheses, asked of every model."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.each.fits import Fits
from lminfer.each.quantities import errors_in, forms_of, matrix_weights
from lminfer.each.stack import Stack, quietly
from lminfer.each.tables import adjusted, check_adjust, f_columns, f_explanation, overall_columns, t_table
from lminfer.errors import Error, listed, quoted
from lminfer.formula.design import Design
from lminfer.formula.hypotheses import Hypotheses, read_hypotheses
from lminfer.formula.vocabulary import vocabulary_of
from lminfer.inference.hypotheses.estimate import estimates_title
from lminfer.inference.hypotheses.joint import restrictions_of
from lminfer.inference.hypotheses.restrictions import basis_of, independent_rows
from lminfer.inference.totals import positive
from lminfer.inference.wald import ALTERNATIVES, t_rows
from lminfer.memory import slices
from lminfer.numerics.matrices import row_norms
from lminfer.numerics.solution import VALUE, Linear
from lminfer.options import check_choice, check_probability
from lminfer.table import Coded, Table

# Hypotheses nearer to dependence than this, in the data, need more digits than float64 has.
_LEAST_INDEPENDENCE = 1e-3


class _Asked(NamedTuple):
    first: Hypotheses  # as the fullest design reads them
    by_design: dict[Design, Hypotheses]  # those that can read them
    notes: list[str]


def _renamed(asked: Hypotheses, names: list[str], design: Design) -> Hypotheses:
    """A matrix with its columns in the order of another design's coefficients."""
    places = {name: at for at, name in enumerate(design.names)}
    matrix = np.zeros((len(asked.labels), len(design.names)))
    for at in np.flatnonzero(asked.matrix.any(axis=0)):
        if names[at] not in places:
            raise Error(f"There is no coefficient {quoted(names[at])}.")
        matrix[:, places[names[at]]] = asked.matrix[:, at]
    return asked._replace(matrix=matrix)


def _read(fits: Fits, texts: Sequence[object], matrix: Any, null: Any, *, joint: bool) -> _Asked:
    """Each design reads the hypotheses for itself. They are refused only if none can."""
    fullest, found, errors = fits._fullest.design, dict[Design, Hypotheses](), dict[Design, Error]()
    for design in dict.fromkeys([fullest, *(stack.design for stack in fits._stacks)]):
        try:
            if matrix is None or design is fullest:
                asked = read_hypotheses(
                    vocabulary_of(design), texts, matrix=matrix, null=null, whole_terms=joint
                )
            elif fullest in found:
                asked = _renamed(found[fullest], fullest.names, design)
            else:
                break
            if joint and not independent_rows(asked):
                raise Error("The hypotheses say nothing of the coefficients.")
            found[design] = asked
        except Error as error:
            errors[design] = error
    if not found:
        raise errors[fullest]
    notes = list(dict.fromkeys(note for asked in found.values() for note in asked.notes))
    if errors:
        models = np.concatenate([stack.members for stack in fits._stacks if stack.design in errors])
        cause = str(next(iter(errors.values()))).partition("\n")[0]
        notes.append(
            f"The hypotheses do not apply to {fits._among(models)}, so NaN is given. In one: {cause}"
        )
    return _Asked(next(iter(found.values())), found, notes)


def _linears(stack: Stack, matrix: Floats) -> Iterator[tuple[slice, Linear]]:
    """Runs of a stack's models, with every row of the matrix for each in turn."""
    count, weights = len(matrix), matrix_weights(stack, matrix)
    for piece in slices(len(stack.members), 2 * count * (matrix.shape[1] + 2)):
        places = np.arange(len(stack.members))[piece]
        rows = np.tile(np.arange(count), len(places))
        yield piece, Linear(forms_of(stack, weights, places.repeat(count), rows))


def _not_estimable(fits: Fits, unknown: list[Any]) -> list[str]:
    if not len(models := np.unique(np.concatenate(unknown))):
        return []
    return [f"A hypothesis is not estimable in {fits._among(models)}, where columns are aliased, and is NaN."]


@quietly
def estimate(
    fits: Fits,
    *hypotheses: str | Sequence[str],
    matrix: Any = None,
    null: Any = None,
    level: float = 0.95,
    alternative: str = "two-sided",
    adjust: str | None = None,
) -> Table:
    """A t test and a confidence interval for each hypothesis in each model; see `Model.estimate`.

    The columns of `matrix` follow `names`. `adjust` works across the models, hypothesis by hypothesis.
    """
    level, adjust = check_probability(level, "level"), check_adjust(adjust)
    alternative = check_choice(alternative, "alternative", ALTERNATIVES)
    asked, unknown = _read(fits, hypotheses, matrix, null, joint=False), []
    count = len(asked.first.labels)
    results = np.full((4, len(fits), count), np.nan)
    for stack in fits._stacks:
        if (own := asked.by_design.get(stack.design)) is None:
            continue
        for piece, linear in _linears(stack, own.matrix):
            members = stack.members[piece]
            errors = errors_in(fits, stack, members.repeat(count), linear)
            found = linear.estimate, linear.minus(np.tile(own.nulls, len(members))), *errors
            results[:, members] = np.reshape(found, (4, -1, count))
            unknown.append(members.repeat(count)[~linear.estimable])
    value, difference, std_error, df = results.reshape(4, -1)
    columns = {
        "term": Coded(np.tile(np.arange(count), len(fits)), asked.first.labels),
        "estimate": value,
        "null": np.tile(asked.first.nulls, len(fits)),
        **t_rows(value, std_error, df, level=level, difference=difference, alternative=alternative),
    }
    return t_table(
        fits,
        np.arange(len(fits)).repeat(count),
        columns,
        title=estimates_title(level, alternative),
        level=level,
        adjust=adjust,
        alternative=alternative,
        notes=[*asked.notes, *_not_estimable(fits, unknown)],
    )


def _distances(linear: Linear, nulls: Floats, shared: bool) -> Floats:
    """The root of each model's hypothesis sum of squares; NaN where the hypotheses are not estimable."""
    count = len(nulls)
    gaps = linear.minus(np.tile(nulls, len(linear) // count)).reshape(-1, count)
    q_coords = np.nan_to_num(linear.q_coords).reshape(len(gaps), count, -1)[: 1 if shared else None]
    lengths = positive(row_norms(q_coords))
    axes, sizes, _ = np.linalg.svd(np.nan_to_num(q_coords / lengths[..., None]), full_matrices=False)
    distances = row_norms(((gaps / lengths)[:, None] @ axes)[:, 0] / positive(sizes))
    delicate = (sizes[:, -1] < _LEAST_INDEPENDENCE) & ~np.isnan(gaps).any(axis=1)
    basis = None
    for at in np.flatnonzero(delicate).tolist():
        own = Linear(linear.forms[:, at * count : (at + 1) * count])
        basis = basis if shared and basis else basis_of(own)
        distances[at] = row_norms(basis.distances(nulls, own.forms[:, :, VALUE])) if basis else np.nan
    return distances


def _joint_columns(fits: Fits, asked: _Asked, alpha: float) -> tuple[dict[str, Floats], list[str]]:
    statistic, df_num, df_den = np.full((3, len(fits)), np.nan)
    unknown, sigma, df_resid = [], fits._totals.sigma, fits._totals.df_resid
    for stack in fits._stacks:
        if (own := asked.by_design.get(stack.design)) is None:
            continue
        rows = independent_rows(own)
        df_num[stack.members] = len(rows)
        if stack.fit:
            if basis := basis_of(stack.fit.solution.linear(own.matrix[rows])):
                statistic[stack.members], _, df_den[stack.members] = basis.test(stack.fit, own.nulls[rows])
            unknown.append(stack.members[: basis is None])
            continue
        for piece, linear in _linears(stack, own.matrix[rows]):
            members = stack.members[piece]
            distances = _distances(linear, own.nulls[rows], len(stack.factors.user) == 1)
            statistic[members] = (distances / positive(sigma[members])) ** 2 / len(rows)
            df_den[members] = np.where(np.isnan(distances), np.nan, df_resid[members])
            unknown.append(members[np.isnan(distances)])
    return f_columns(statistic, df_num, df_den, alpha), [*asked.notes, *_not_estimable(fits, unknown)]


def _interaction_notes(fits: Fits, hypotheses: Sequence[object], null: Any) -> list[str]:
    """What one model says of testing a term that is also part of an interaction holds for all."""
    if hypotheses and any(len(term.parts) > 1 for term in fits._fullest.design.schema.terms):
        with suppress(Error):
            asked = restrictions_of(fits._model(int(fits._fullest.members[0])), hypotheses, None, null)
            return list(asked.notes) if asked and asked.basis else []
    return []


@quietly
def test(
    fits: Fits,
    *hypotheses: str | Sequence[str],
    matrix: Any = None,
    null: Any = None,
    alpha: float = 0.05,
    adjust: str | None = None,
) -> Table:
    """A row a model: the F test that all the hypotheses hold, or with none, the overall test."""
    alpha, adjust = check_probability(alpha, "alpha"), check_adjust(adjust)
    claim, title, notes = None, "Overall F tests", list[str]()
    if hypotheses or matrix is not None:
        asked = _read(fits, hypotheses, matrix, null, joint=True)
        columns, notes = _joint_columns(fits, asked, alpha)
        notes += _interaction_notes(fits, hypotheses, null)
        claim = listed(map(asked.first.statement, range(len(asked.first.labels))), most=6)
        title = f"F tests that {claim}"
    elif null is not None:
        raise Error("null= needs hypotheses or matrix= to go with it.")
    else:
        columns = overall_columns(fits, alpha)
    columns, adjustment = adjusted(columns, np.zeros(len(fits), np.intp), adjust)
    return Table(
        fits._keys.in_front(np.arange(len(fits)), columns),
        title=f"{title}, at α = {alpha:g}",
        notes=[*fits._notes, *dict.fromkeys(notes), *adjustment],
        steps=f_explanation(fits, columns, claim, alpha, adjustment),
    )
