"""Solved models that share one design, as arrays with a leading axis of models."""

from typing import NamedTuple

import numpy as np

from lminfer.arrays import Bools, Floats, Ints
from lminfer.fitting.estimates import Estimates, Solved, user_units
from lminfer.fitting.sufficient import Weighting
from lminfer.formula.design import Design
from lminfer.formula.encoding import Encoding
from lminfer.numerics import cholesky, many_models
from lminfer.numerics.many_models import ColumnTraits, ManySolutions
from lminfer.numerics.tiles import SCALE, Columns

# One model's results may be beyond floating point. They show as such, and must not disturb the others.
quietly = np.errstate(over="ignore", invalid="ignore")


class Factors(NamedTuple):
    """What `cholesky.Work` holds of the predictors: an entry a model, or one entry that all share."""

    user: Floats
    columns: Floats
    units: Floats
    weight_root: Floats

    @property
    def kept(self) -> Bools:
        return self.columns[:, cholesky.KEPT, :-2] > 0


class Stack(NamedTuple):
    design: Design
    members: Ints  # each model's number
    factors: Factors
    estimates: Floats
    residual_rows: Floats  # the response's row of `Work.user`
    gains: Floats  # the response's
    totals: Floats
    n: Floats
    log_weights: Floats
    fit: Estimates | None = None  # a model with a robust covariance is a stack of its own


class Outcome(NamedTuple):
    """What has become of some models so far."""

    stacks: list[Stack]
    failures: dict[int, str]
    irregular: list[int]  # to be fitted one by one, which also finds the words for a failure

    def add(self, other: "Outcome", numbers: Ints) -> None:
        """Take in the outcome of models that have other numbers here."""
        self.stacks.extend(stack._replace(members=numbers[stack.members]) for stack in other.stacks)
        self.failures.update({int(numbers[at]): cause for at, cause in other.failures.items()})
        self.irregular.extend(numbers[other.irregular].tolist())


def _stack(design: Design, members: Ints, fitted: ManySolutions) -> Stack:
    user, columns, totals, units, counts = fitted
    return Stack(
        design,
        members,
        Factors(user, columns, units, counts[:, many_models.WEIGHT_ROOT]),
        columns[:, cholesky.ESTIMATE, :-2],
        user[:, :, -1],
        columns[:, cholesky.GAIN, -1],
        totals,
        counts[:, many_models.ROWS],
        counts[:, many_models.LOG_WEIGHTS],
    )


def stack_of_one(solved: Solved, member: int) -> Stack:
    work, moments = solved.solution.work, solved.moments
    counts = np.array([moments.count, solved.sufficient.log_weights, solved.solution.weight_root])
    units = np.vstack([user_units(solved.design.schema, moments), moments.scaling[SCALE]])
    parts = (work.user, work.columns, work.totals, units, counts)
    return _stack(solved.design, np.array([member]), ManySolutions(*(part[None] for part in parts)))


def traits_of(encoding: Encoding, weighting: Weighting) -> ColumnTraits:
    schema, logs = encoding.schema, np.empty(0)
    learning = np.zeros(schema.layout.column_count, np.int64)
    for at in schema.learning:
        scaled = schema.variables[at].learning == "scale"
        learning[schema.layout.variable_columns[at]] = (
            many_models.STANDARDISE if scaled else many_models.CENTER
        )
    if weighting.weights is not None:
        logs = np.log(weighting.weights, dtype=float) * (1 if weighting.counts is None else weighting.counts)
    return ColumnTraits(encoding.rounding, schema.units, learning, logs)


def fit_stack(
    design: Design, columns: Columns, traits: ColumnTraits, spans: Ints, members: Ints, outcome: Outcome
) -> None:
    """Fit a model to each span of rows."""
    fitted = many_models.fit_spans(columns, design.plan, traits, spans)
    sound = fitted.counts[:, many_models.ROWS] > 0
    if design.schema.layout.degree > 1:
        gains = fitted.columns[:, cholesky.GAIN]
        sound &= ((gains > 0) & (gains < np.inf)).all(axis=1)
    if not sound.all():
        outcome.irregular.extend(members[~sound].tolist())
        members, fitted = members[sound], ManySolutions(*(part[sound] for part in fitted))
    if len(members):
        outcome.stacks.append(_stack(design, members, fitted))
