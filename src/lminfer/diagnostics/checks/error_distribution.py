"""Findings about the errors and the rows: unequal variance, non-normality, outliers and leverage."""

import math

import numpy as np

from lminfer.arrays import Floats
from lminfer.diagnostics.checks.assumptions import ALPHA, SUSPECT, Diagnosis, unproven, verdict_of
from lminfer.diagnostics.checks.residual_sums import ResidualSums
from lminfer.distributions.t_and_f import f_tail, t_two_sided
from lminfer.fitting.covariance import UNEQUAL
from lminfer.fitting.estimates import Estimates
from lminfer.inference.descriptives import is_two_valued
from lminfer.text.catalogue import checks

_FEWEST_FOR_SHAPE = 8
KURTOSIS = "kurtosis"


def unequal_variance(fit: Estimates, sums: ResidualSums, df_resid: float) -> Diagnosis:
    """Glejser's regression of |r|, made robust to skew as by Machado and Santos Silva."""
    (n, total, squares, _, _), (sizes, signed, signs) = sums.powers.tolist(), sums.sizes.tolist()
    size, mean_sign = sizes / n, signs / n
    variance = (squares * (1 + mean_sign**2) - 2 * mean_sign * signed) / n - (
        size - mean_sign * total / n
    ) ** 2
    # Residuals vary in only ν directions, so their sizes agree more than n independent ones would.
    variance *= n / df_resid
    tests = []
    names = ("the fitted value", "distance from the centre of the data", "the weights")
    for name, (first, second, with_size) in zip(names, sums.drivers.T.tolist(), strict=True):
        if (sum_sq := second - first**2 / n) > 1e-9 * max(second, n):
            tests.append((name, (with_size - first * size) ** 2 / sum_sq, 1))
    if fit.rank - fit.solution.centred > 1:
        first, with_size = sums.columns
        gram = sums.gram if sums.gram.size else np.eye(fit.rank)
        eigenvalues, axes = np.linalg.eigh(gram - np.outer(first, first) / n)
        varied = eigenvalues > 1e-9 * np.diagonal(gram).max()
        explained = np.sum(((with_size - first * size) @ axes[:, varied]) ** 2 / eigenvalues[varied])
        tests.append(("the predictors", float(explained), int(varied.sum())))
    if not tests or not variance > 1e-12:
        return Diagnosis(detail=checks.nothing_varies())
    p_values = [float(f_tail(explained / variance / df, df, math.inf)) for _, explained, df in tests]
    effects = [math.sqrt(max(explained - df * variance, 0) / n) / size for _, explained, df in tests]
    best = min(range(len(tests)), key=lambda at: (p_values[at], -effects[at]))
    p_value = min(p_values[best] * len(tests), 1)
    verdict = verdict_of(p_value < ALPHA, effects[best] >= 0.15)
    detail = checks.variance_varies(effects[best], tests[best][0])
    finding = Diagnosis(tests[best][1] / variance, p_value, effects[best], verdict, detail)
    if UNEQUAL not in fit.covariance.robust_to:
        return unproven(finding, effects[best] >= 0.5 and p_value < SUSPECT)
    finding = finding._replace(endangers="prediction intervals")
    return finding.allowed_for(checks.variance_allowed_for(detail, fit.covariance.name), checks.use_weights())


def shape_finding(powers: Floats, n: float, what: str) -> Diagnosis:
    """D'Agostino's test of skewness, and Anscombe and Glynn's of kurtosis, from Σ 1, r, r², r³ and r⁴."""
    mean, second, third, fourth = (powers[1:] / powers[0]).tolist()
    variance = second - mean**2
    if n < _FEWEST_FOR_SHAPE or not variance > 1e-12:
        return Diagnosis(detail=checks.too_few_for_shape())
    skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    excess = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2 - 3
    tests = [
        (abs(skewness) >= 1, _skewness_z(skewness, float(n)), skewness, "skewness", "skewness"),
        (not -1.5 < excess < 2, _kurtosis_z(excess, float(n)), excess, KURTOSIS, "excess kurtosis"),
    ]
    findings = []
    for matters, z, effect, measure, name in tests:
        p_value = min(2 * float(t_two_sided(z, math.inf)), 1)
        detail = checks.residual_shape(name, effect, what)
        verdict = verdict_of(p_value < ALPHA, matters)
        findings.append(Diagnosis(z, p_value, effect, verdict, detail, measure=measure))
    return max(findings, key=lambda finding: (finding.verdict == "alarm", abs(finding.statistic)))


def non_normality(fit: Estimates, sums: ResidualSums, df_resid: float) -> Diagnosis:
    finding = shape_finding(sums.powers, min(sums.count_seen, df_resid + 1), "residuals")
    if finding.verdict == "not checked":
        return finding
    finding = finding._replace(remedy=_cure(fit))
    if df_resid >= 100 and sums.leverage.size < 0.2:
        detail = checks.shape_matters_little(finding.detail)
        return finding._replace(detail=detail, endangers="prediction intervals")
    return finding


def _cure(fit: Estimates) -> str:
    """For non-normal errors, where the usual log of the response is undefined or can change nothing."""
    column = fit.schema.response_column
    if is_two_valued(fit, column):
        return checks.use_robust_or_logistic()
    return "" if fit.moments.ranges[0, column] > 0 else "transform the response"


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


def outliers(fit: Estimates, sums: ResidualSums) -> Diagnosis:
    """Bonferroni's test of the largest studentized residual."""
    (largest, row, _), (count, squares), df = sums.residual, sums.outliers.tolist(), fit.df_resid
    p_value = min(sums.count_seen * float(t_two_sided(largest, df - 1)), 1)
    if not count:
        count, squares = 1, df * largest**2 / (df - 1 + largest**2)
    without = (df - squares) / (df - count) if df > count else 0.0
    fall = 1 - math.sqrt(min(max(without, 0.0), 1.0))
    shifted = (sums.shift.row, sums.shift.size) if sums.shift.size >= 0.5 else None
    verdict = verdict_of(p_value < ALPHA, fall >= 0.02 or shifted is not None)
    detail = checks.outlying(count, row, largest, fall, shifted)
    finding = Diagnosis(largest, p_value, fall, verdict, detail, checks.look_at_row(row))
    return unproven(finding, fall >= 0.5 and p_value < SUSPECT)


def leverage(fit: Estimates, sums: ResidualSums) -> Diagnosis:
    """Evident if normal predictors would seldom give it. A row alone in its level is no fault."""
    (largest, row, residual), n, centred = sums.leverage, fit.n, fit.solution.centred
    slopes, beyond = fit.rank - centred, max(largest - centred / n, 0.0)
    chance = n * f_tail(beyond / (1 - largest) * fit.df_resid / slopes, slopes, fit.df_resid) if slopes else 1
    # A far row that agrees with the rest does no harm, until the rest are too few to tell.
    matters = largest >= 0.8 or (largest >= 0.5 and residual >= 2)
    verdict = verdict_of(bool(chance < ALPHA / 10) and largest >= 0.2, matters)
    if sums.lone_pull.size > 1e-6:
        largest, row, verdict = 1.0, sums.lone_pull.row, "alarm"
        detail = checks.row_carries_a_slope(row)
    else:
        detail = checks.high_leverage(row, largest, residual)
    ratio = largest * n / fit.rank if fit.rank else math.nan
    return Diagnosis(ratio, math.nan, largest, verdict, detail, checks.look_at_row(row))
