"""Checks of a model with random effects: of the residuals, and of each set of effects."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.data.opening import Data
from lminfer.diagnostics.checks import assumptions, error_distribution, specification
from lminfer.diagnostics.checks.assumptions import ALPHA, Assumption, Diagnosis, verdict_of
from lminfer.diagnostics.checks.bends import Bend, bent, root_weights, scaled_fitted, values_of, weight_unit
from lminfer.diagnostics.checks.residual_sums import ResidualSums
from lminfer.distributions.t_and_f import t_two_sided
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.mixed.blocks import EffectColumns
from lminfer.fitting.mixed.criterion import Criterion
from lminfer.fitting.mixed.effects import RandomEffects
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_rows
from lminfer.inference.variance_components import effect_name, standardized_effects
from lminfer.text.catalogue import checks
from lminfer.text.catalogue import mixed as words

_FEWEST_LEVELS = 4


def _random(fit: Estimates) -> tuple[RandomEffects, Criterion]:
    assert isinstance(fit.effects, RandomEffects) and fit.effects.optimum
    return fit.effects, fit.effects.optimum.point


def _bend_sums(bends: Sequence[Bend], rows: FittedRows) -> EffectColumns:
    fit, (effects, point) = rows.fit, _random(rows.fit)
    variables = [*(values_of(rows, variable) for variable in range(fit.schema.modelled)), scaled_fitted(rows)]
    weights = root_weights(rows) ** 2 / weight_unit(fit) * (1.0 if rows.count is None else rows.count)
    columns = np.array([bent(fit, bend, variables) for bend in bends]) * weights
    return point.problem.blocks.sums_of(*effects.grouped(rows).known(), columns)


def _added(parts: list[EffectColumns]) -> EffectColumns:
    return EffectColumns(*(np.sum(some, axis=0) for some in zip(*parts, strict=True)))


def _curvature(fit: Estimates, bends: Sequence[Bend], sums: ResidualSums, data: Data) -> Diagnosis:
    """The t of an added power in GLS, with the variances as they are."""
    if bends:
        point, rank = _random(fit)[1], fit.rank
        of_bends = reduce_rows(fit, partial(_bend_sums, bends), _added, data=data)
        both = EffectColumns(*map(np.concatenate, zip(point.problem.blocks.right, of_bends, strict=True)))
        explained = point.factor.solve(both)[1][:, rank + 1 :]
        sums = sums._replace(
            bend_squares=sums.bend_squares - np.diagonal(explained[rank + 1 :]),
            bend_projections=sums.bend_projections - np.linalg.solve(point.root[:-1, :-1], explained[:rank]),
        )
    return specification.curvature(fit, *specification.best_curve(bends, sums), None, 0.0)


def residual_findings(
    fit: Estimates, bends: Sequence[Bend], sums: ResidualSums, data: Data
) -> dict[Assumption, Diagnosis]:
    df, unchecked = _random(fit)[0].variances.degrees.of_residual, Diagnosis(detail=words.no_simple_test())
    variance = error_distribution.unequal_variance(fit, sums, df)
    return dict.fromkeys(assumptions.OF_RESIDUALS, unchecked) | {
        assumptions.UNEQUAL_VARIANCE: variance._replace(remedy=checks.use_weights()),
        assumptions.NON_NORMALITY: error_distribution.non_normality(fit, sums, df),
        assumptions.CURVATURE: _curvature(fit, bends, sums, data),
        assumptions.OUTLIERS: error_distribution.outliers(fit, sums),
    }


def _outlying(scores: Floats, levels: AnyArray) -> Diagnosis:
    """Bonferroni's test of the furthest level, against the mean and the spread of the others."""
    at = int(np.argmax(abs(scores)))
    others = np.delete(scores, at)
    deviation = float(others.std(ddof=1))
    t = abs(scores[at] - others.mean()) / (deviation * math.sqrt(1 + 1 / len(others)) or 1e-150)
    p_value = min(len(scores) * float(t_two_sided(t, len(others) - 1)), 1.0)
    fall, detail = max(1 - deviation / scores.std(ddof=1), 0.0), words.far_group(str(levels[at]), float(t))
    return Diagnosis(
        t, p_value, fall, verdict_of(p_value < ALPHA, fall >= 0.02), detail, "look at that level's rows"
    )


def effect_findings(fit: Estimates) -> Iterator[tuple[Assumption, Diagnosis]]:
    """For each set of effects, the findings on non-normality and on outliers."""
    for group, effect, levels, scores in standardized_effects(fit):
        name = effect_name(group, effect)
        normality = outlier = Diagnosis(detail=words.no_spread(name))
        if len(scores) >= _FEWEST_LEVELS:
            powers = np.array([np.sum(scores**power) for power in range(5)])
            normality = error_distribution.shape_finding(powers, len(scores), "predicted effects")
            outlier = _outlying(scores, levels)
        found = {assumptions.NON_NORMAL_EFFECTS: normality, assumptions.OUTLYING_EFFECTS: outlier}
        yield from ((kind._replace(name=f"{kind.name} in {name}"), one) for kind, one in found.items())
