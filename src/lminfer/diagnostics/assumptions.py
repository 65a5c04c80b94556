"""A finding for each assumption, from the sums over the residuals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Bools, Floats
from lminfer.diagnostics.columns import FITTED, RADIUS, Bend
from lminfer.diagnostics.order import FittedBend, Order
from lminfer.diagnostics.shape import Shape
from lminfer.diagnostics.vif import error_inflation
from lminfer.distributions.t_and_f import f_tail, t_two_sided
from lminfer.fitting.covariance import UNEQUAL
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.submodels import with_intercept
from lminfer.formula.syntax import label
from lminfer.inference.anova.lack_of_fit import Split
from lminfer.text.catalogue import checks

# For each of five tests, so that together they fault about one sound data set in twenty.
ALPHA = 0.01
_SUSPECT = 0.05  # the p-value below which a large departure is unclear
_FEWEST_FOR_SHAPE = 8


class Finding(NamedTuple):
    statistic: float = math.nan
    p_value: float = math.nan
    effect: float = math.nan
    verdict: str = "not checked"
    detail: str = ""  # what was found, or why it could not be checked
    remedy: str = ""  # in place of the usual one
    endangers: str = ""  # likewise
    measure: str = ""  # likewise


def verdict_of(evident: bool, matters: bool) -> str:
    return "ok" if not evident else "alarm" if matters else "minor"


def unproven(finding: Finding, large: bool) -> Finding:
    """A large departure that is not evident is not "ok" either."""
    if finding.verdict == "ok" and large:
        return finding._replace(verdict="unclear", detail=checks.unproven(finding.detail))
    return finding


def unequal_variance(fit: Estimates, shape: Shape, df_resid: float) -> Finding:
    """Glejser's regression of |r|, made robust to skew as by Machado and Santos Silva."""
    n, total, squares, _, _, sizes, signed, signs = shape.powers.tolist()
    size, lean = sizes / n, signs / n
    noise = (squares * (1 + lean**2) - 2 * lean * signed) / n - (size - lean * total / n) ** 2
    # Residuals vary in only ν directions, so their sizes agree more than n independent ones would.
    noise *= n / df_resid
    tests = []
    names = ("the fitted value", "distance from the centre of the data", "the weights")
    for name, (first, second, with_size) in zip(names, shape.drivers.T.tolist(), strict=True):
        if (sum_sq := second - first**2 / n) > 1e-9 * max(second, n):
            tests.append((name, (with_size - first * size) ** 2 / sum_sq, 1))
    if fit.rank - fit.solution.centred > 1:
        first, with_size = shape.columns
        gram = shape.gram if shape.gram.size else np.eye(fit.rank)
        eigenvalues, axes = np.linalg.eigh(gram - np.outer(first, first) / n)
        varied = eigenvalues > 1e-9 * np.diagonal(gram).max()
        explained = np.sum(((with_size - first * size) @ axes[:, varied]) ** 2 / eigenvalues[varied])
        tests.append(("the predictors", float(explained), int(varied.sum())))
    if not tests or not noise > 1e-12:
        return Finding(detail=checks.nothing_varies())
    p_values = [float(f_tail(explained / noise / df, df, math.inf)) for _, explained, df in tests]
    effects = [math.sqrt(max(explained - df * noise, 0) / n) / size for _, explained, df in tests]
    best = min(range(len(tests)), key=lambda at: (p_values[at], -effects[at]))
    p_value = min(p_values[best] * len(tests), 1)
    verdict = verdict_of(p_value < ALPHA, effects[best] >= 0.15)
    detail = checks.variance_varies(effects[best], tests[best][0])
    finding = Finding(tests[best][1] / noise, p_value, effects[best], verdict, detail)
    if UNEQUAL not in fit.covariance.robust_to:
        return unproven(finding, effects[best] >= 0.5 and p_value < _SUSPECT)
    return finding._replace(
        verdict="handled" if verdict == "alarm" else verdict,
        detail=checks.variance_allowed_for(detail, fit.covariance.name),
        endangers="prediction intervals",
        remedy=checks.use_weights(),
    )


def shape_finding(powers: Floats, n: float, what: str) -> Finding:
    """D'Agostino's test of skewness, and Anscombe and Glynn's of kurtosis, from Σ 1, r, r², r³ and r⁴."""
    mean, second, third, fourth = (powers[1:5] / powers[0]).tolist()
    variance = second - mean**2
    if n < _FEWEST_FOR_SHAPE or not variance > 1e-12:
        return Finding(detail=checks.too_few_for_shape())
    skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    excess = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2 - 3
    tests = [
        (abs(skewness) >= 1, _skewness_z(skewness, float(n)), skewness, "skewness"),
        (not -1.5 < excess < 2, _kurtosis_z(excess, float(n)), excess, "excess kurtosis"),
    ]
    findings = []
    for matters, z, effect, name in tests:
        p_value = min(2 * float(t_two_sided(z, math.inf)), 1)
        detail = checks.residual_shape(name, effect, what)
        verdict = verdict_of(p_value < ALPHA, matters)
        findings.append(Finding(z, p_value, effect, verdict, detail, measure=name.split()[-1]))
    return max(findings, key=lambda finding: (finding.verdict == "alarm", abs(finding.statistic)))


def non_normality(fit: Estimates, shape: Shape, df_resid: float) -> Finding:
    finding = shape_finding(shape.powers, min(shape.powers[0], df_resid + 1), "residuals")
    if finding.verdict == "not checked":
        return finding
    finding = finding._replace(remedy=_cure(fit))
    if df_resid >= 100 and shape.leverage.size < 0.2:
        detail = checks.shape_matters_little(finding.detail)
        return finding._replace(detail=detail, endangers="prediction intervals")
    return finding


def _cure(fit: Estimates) -> str:
    """For non-normal errors, where the usual log of the response is undefined or can change nothing."""
    moments, column = fit.moments, fit.schema.response_column
    least, most = moments.ranges[:, column].tolist()
    share = (moments.mean(column) - least) / (most - least or math.nan)
    relative_sd = moments.deviation(column) / (most - least or math.nan)
    # Only values that all lie at the two ends of their range have this much variance.
    if math.isclose(relative_sd**2 * (fit.n - 1) / fit.n, share * (1 - share)):
        return checks.use_robust_or_logistic()
    return "" if least > 0 else "transform the response"


def _skewness_z(skewness: float, n: float) -> float:
    scaled = skewness * math.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
    # The excess kurtosis of the sample skewness, and from it the square of Johnson's w, less 1.
    excess = 36 * (n - 7) * (n * n + 2 * n - 5) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    gap = excess / (1 + math.sqrt(1 + excess / 2))
    return math.asinh(scaled * math.sqrt(gap / 2)) / math.sqrt(math.log1p(gap) / 2)


def _kurtosis_z(excess: float, n: float) -> float:
    scaled = (excess + 6 / (n + 1)) / math.sqrt(
        24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    )
    skew = (
        6
        * (n * n - 5 * n + 2)
        / ((n + 7) * (n + 9))
        * math.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    )
    a = 6 + 8 / skew * (2 / skew + math.sqrt(1 + 4 / skew**2))
    # Very light tails fall below the approximation's support.
    ratio = (1 - 2 / a) / max(1 + scaled * math.sqrt(2 / (a - 4)), 1e-3)
    return float((1 - 2 / (9 * a) - ratio ** (1 / 3)) / math.sqrt(2 / (9 * a)))


def best_curve(bends: Sequence[Bend], shape: Shape) -> tuple[FittedBend | None, int]:
    """The bend that would improve the fit the most, and how many were tried."""
    squares, with_residual, projections = shape.bends[0], shape.bends[1], shape.bends[2:]
    left = squares - np.square(projections).sum(axis=0)
    curves = [
        FittedBend(
            bends[at], projections[:, at], math.sqrt(left[at]), with_residual[at] / math.sqrt(left[at])
        )
        for at in np.flatnonzero(left > 1e-9 * squares).tolist()
    ]
    # One predictor's bend has the simplest remedy, so it is preferred if nearly as good.
    best = max(curves, key=lambda c: abs(c.slope) * (0.95 if c.bend.variable < 0 else 1), default=None)
    return best, len(curves)


def _left_by(fit: Estimates, curve: FittedBend) -> float:
    """The residual sum of squares with the curve, in units of s²."""
    return max(fit.df_resid - curve.slope**2, 1e-14 * fit.df_resid)


def curvature(
    fit: Estimates, curve: FittedBend | None, tried: int, order: Order | None, correlation: float
) -> Finding:
    """The added power's t, with the larger of its classical and HC2 errors; with no `order`, the former."""
    if curve is None:
        return Finding(detail=checks.no_slope())
    df, left = fit.df_resid - 1, _left_by(fit, curve)
    # Serially correlated errors wander, and so mimic a bend in a predictor that follows the rows' order.
    echo = min(max(correlation * order.lagged[2], 0.0), 0.999) if order else 0.0
    t = curve.slope / math.sqrt(
        max(left / df * (1 + echo) / (1 - echo), order.curve_variance if order else 0.0)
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
    finding = Finding(t, p_value, share, verdict_of(p_value < ALPHA, share >= 0.02), detail, remedy)
    return unproven(finding, (share >= 0.5 and echo < 0.5) or (share >= 0.25 and p_value < _SUSPECT))


def lack_of_fit(split: Split) -> Finding:
    """The F test on replicates. The effect is the share of SSE that pure error cannot account for."""
    test = split.test
    share = (split.lack / math.hypot(split.lack, split.pure)) ** 2 * (1 - 1 / max(test.statistic, 1))
    verdict = verdict_of(test.p_value < ALPHA, share >= 0.02)
    detail = checks.replicates_miss(split.groups, share)
    finding = Finding(test.statistic, test.p_value, share, verdict, detail)
    return unproven(finding, share >= 0.5 or (share >= 0.25 and test.p_value < _SUSPECT))


def serial_correlation(fit: Estimates, order: Order, curve: FittedBend | None) -> Finding:
    """The lag-one correlation, less what fitting alone gives. `curve` is a bend to take out first."""
    if fit.solved.sufficient.rows != fit.n:
        return Finding(detail=checks.frequencies_have_no_order())
    if _sorted_by_response(fit, order):
        return Finding(detail=checks.sorted_by_response())
    plain, curved, added, *probes = order.lagged.tolist()
    df = fit.df_resid - bool(curve)
    found = curved / _left_by(fit, curve) if curve else plain / df
    correlation = min(max(found + (sum(probes) + added * bool(curve)) / df, -1.0), 1.0)
    z = correlation * math.sqrt(df + 2)
    p_value = float(t_two_sided(z, math.inf))
    verdict = verdict_of(p_value < ALPHA, abs(correlation) >= 0.15)
    finding = Finding(z, p_value, correlation, verdict, checks.neighbours_correlate(correlation))
    if order.clustered > fit.n / 2:
        return finding._replace(
            verdict="handled" if verdict == "alarm" else verdict,
            detail=checks.correlation_allowed_for(finding.detail),
            remedy="none, if it stays within clusters",
        )
    return unproven(finding, abs(correlation) >= 0.5 and p_value < _SUSPECT)


def _one_way(moves: Floats) -> Bools:
    """For each variable, whether it nearly always moves the same way, and more often than by chance."""
    steps = moves.sum(axis=0)
    one_way: Bools = (moves.min(axis=0) <= 0.05 * steps) & (steps >= 7)
    return one_way


def _sorted_by_response(fit: Estimates, order: Order) -> bool:
    """A response that rises along with a predictor, as two trends do, is taken to be in order of time."""
    y = fit.schema.response
    for at, moves in enumerate(order.moves):
        against, steps = moves.min(axis=0), moves.sum(axis=0)
        if _one_way(moves)[y] or (at == 0 and not against[y]):
            leading = (against <= steps / 4) & (steps >= steps[y] / 2) & (steps > 1)
            return not np.delete(leading, y).any()
    return False


def follows_a_predictor(fit: Estimates, order: Order) -> bool:
    return any(np.delete(_one_way(moves), fit.schema.response).any() for moves in order.moves)


def outliers(fit: Estimates, shape: Shape) -> Finding:
    """Bonferroni's test of the largest studentized residual."""
    (largest, row, _), (count, squares), df = shape.residual, shape.outliers.tolist(), fit.df_resid
    p_value = min(shape.powers[0] * float(t_two_sided(largest, df - 1)), 1)
    if not count:
        count, squares = 1, df * largest**2 / (df - 1 + largest**2)
    without = (df - squares) / (df - count) if df > count else 0.0
    fall = 1 - math.sqrt(min(max(without, 0.0), 1.0))
    shifted = (shape.shift.row, shape.shift.size) if shape.shift.size >= 0.5 else None
    verdict = verdict_of(p_value < ALPHA, fall >= 0.02 or shifted is not None)
    detail = checks.outlying(count, row, largest, fall, shifted)
    finding = Finding(largest, p_value, fall, verdict, detail, checks.look_at_row(row))
    return unproven(finding, fall >= 0.5 and p_value < _SUSPECT)


def leverage(fit: Estimates, shape: Shape) -> Finding:
    """Evident if normal predictors would seldom give it. A row alone in its level is no fault."""
    (largest, row, residual), n, centred = shape.leverage, fit.n, fit.solution.centred
    slopes, beyond = fit.rank - centred, max(largest - centred / n, 0.0)
    chance = n * f_tail(beyond / (1 - largest) * fit.df_resid / slopes, slopes, fit.df_resid) if slopes else 1
    # A far row that agrees with the rest does no harm, until the rest are too few to tell.
    matters = largest >= 0.8 or (largest >= 0.5 and residual >= 2)
    verdict = verdict_of(bool(chance < ALPHA / 10) and largest >= 0.2, matters)
    if shape.lone_pull.size > 1e-6:
        largest, row, verdict = 1.0, shape.lone_pull.row, "alarm"
        detail = checks.row_carries_a_slope(row)
    else:
        detail = checks.high_leverage(row, largest, residual)
    ratio = largest * n / fit.rank if fit.rank else math.nan
    return Finding(ratio, math.nan, largest, verdict, detail, checks.look_at_row(row))


def collinearity(fit: Estimates) -> Finding:
    """Among the main effects alone: powers and interactions resemble their own parts, and harmlessly."""
    design, solution = with_intercept(fit)
    main = [len(coefficient.monomial + coefficient.indicator) == 1 for coefficient in design.coefficients]
    spans = zip(design.schema.terms, design.spans, strict=True)
    terms = {term.label: own for term, span in spans if (own := [j for j in span if main[j]])}
    if aliased := [design.names[j] for own in terms.values() for j in own if not solution.kept[j]]:
        detail = checks.aliased_main_effects(aliased)
        return Finding(math.inf, math.nan, math.inf, "alarm", detail, "leave out the aliased terms")
    if len(terms) < 2:
        return Finding(1.0, math.nan, 1.0, "ok", checks.no_overlap())
    factors = error_inflation(fit, design, solution, list(terms.values())).tolist()
    factor = max(factors)
    worst = [name for name, own in zip(terms, factors, strict=True) if own**2 >= min(10, factor**2)]
    detail = checks.errors_inflated(worst, factor)
    return Finding(factor**2, math.nan, factor, verdict_of(factor**2 >= 10, fit.n < 100 * factor**2), detail)
