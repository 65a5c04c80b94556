"""Findings about the model's terms: curvature, lack of fit and collinearity."""

import math
from collections.abc import Sequence

import numpy as np

from lminfer.diagnostics.checks.assumptions import ALPHA, SUSPECT, Diagnosis, unproven, verdict_of
from lminfer.diagnostics.checks.bends import FITTED, RADIUS, Bend, FittedBend
from lminfer.diagnostics.checks.residual_sums import ResidualSums
from lminfer.diagnostics.checks.serial import ADDED, Neighbours
from lminfer.diagnostics.vif import error_inflation
from lminfer.distributions.t_and_f import t_two_sided
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.submodels import with_intercept
from lminfer.formula.syntax import label
from lminfer.inference.anova.lack_of_fit import Split
from lminfer.text.catalogue import checks


def best_curve(bends: Sequence[Bend], sums: ResidualSums) -> tuple[FittedBend | None, int]:
    """The bend that would improve the fit the most, and how many were tried."""
    with_residual, projections = sums.bend_residuals, sums.bend_projections
    left = sums.bend_squares - np.square(projections).sum(axis=0)
    curves = [
        FittedBend(
            bends[at], projections[:, at], math.sqrt(left[at]), with_residual[at] / math.sqrt(left[at])
        )
        for at in np.flatnonzero(left > 1e-9 * sums.bend_squares).tolist()
    ]
    # One predictor's bend has the simplest remedy, so it is preferred if nearly as good.
    best = max(curves, key=lambda c: abs(c.slope) * (0.95 if c.bend.variable < 0 else 1), default=None)
    return best, len(curves)


def curvature(
    fit: Estimates, curve: FittedBend | None, tried: int, neighbours: Neighbours | None, correlation: float
) -> Diagnosis:
    """The added power's t, by the larger of its classical and HC2 errors; the former without `neighbours`."""
    if curve is None:
        return Diagnosis(detail=checks.no_slope())
    df, left = fit.df_resid - 1, curve.sse(fit.df_resid)
    # Serially correlated errors wander, and so mimic a bend in a predictor that follows the rows' order.
    autocorrelation = min(max(correlation * neighbours.lagged[ADDED], 0.0), 0.999) if neighbours else 0.0
    t = curve.slope / math.sqrt(
        max(
            left / df * (1 + autocorrelation) / (1 - autocorrelation),
            neighbours.curve_variance if neighbours else 0.0,
        )
    )
    p_value, share = min(tried * float(t_two_sided(t, df)), 1), 1 - left / fit.df_resid
    variable, power = curve.bend
    if variable == FITTED:
        name, remedy = "the fitted value", "transform y, or add interactions"
    elif variable == RADIUS:
        name, remedy = None, "add the predictors' squares"
    else:
        node = fit.schema.variables[variable].node
        name = label(node)
        base = name if node.kind in ("name", "call") else f"({name})"
        remedy = f"add I({base}^2)" if power == 2 else f"use poly({name}, {power})"
    detail = checks.bend_explains(name, power, share)
    finding = Diagnosis(t, p_value, share, verdict_of(p_value < ALPHA, share >= 0.02), detail, remedy)
    return unproven(
        finding, (share >= 0.5 and autocorrelation < 0.5) or (share >= 0.25 and p_value < SUSPECT)
    )


def lack_of_fit(split: Split) -> Diagnosis:
    """The F test on replicates. The effect is the share of SSE that pure error cannot account for."""
    test = split.test
    share = (split.lack / math.hypot(split.lack, split.pure)) ** 2 * (1 - 1 / max(test.statistic, 1))
    verdict = verdict_of(test.p_value < ALPHA, share >= 0.02)
    detail = checks.replicates_miss(split.groups, share)
    finding = Diagnosis(test.statistic, test.p_value, share, verdict, detail)
    return unproven(finding, share >= 0.5 or (share >= 0.25 and test.p_value < SUSPECT))


def collinearity(fit: Estimates) -> Diagnosis:
    """Among the main effects alone: powers and interactions resemble their own parts, and harmlessly."""
    design, solution = with_intercept(fit)
    main = [len(coefficient.monomial + coefficient.indicator) == 1 for coefficient in design.coefficients]
    spans = zip(design.schema.terms, design.spans, strict=True)
    terms = {term.label: columns for term, span in spans if (columns := [j for j in span if main[j]])}
    if aliased := [design.names[j] for columns in terms.values() for j in columns if not solution.kept[j]]:
        detail = checks.aliased_main_effects(aliased)
        return Diagnosis(math.inf, math.nan, math.inf, "alarm", detail, "leave out the aliased terms")
    if len(terms) < 2:
        return Diagnosis(1.0, math.nan, 1.0, "ok", checks.no_overlap())
    factors = error_inflation(fit, design, solution, list(terms.values())).tolist()
    factor = max(factors)
    worst = [name for name, each in zip(terms, factors, strict=True) if each**2 >= min(10, factor**2)]
    detail = checks.errors_inflated(worst, factor)
    return Diagnosis(
        factor**2, math.nan, factor, verdict_of(factor**2 >= 10, fit.n < 100 * factor**2), detail
    )
