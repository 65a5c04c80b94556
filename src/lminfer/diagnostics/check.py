"""The model's assumptions, checked in one table."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from lminfer.data.opening import Data
from lminfer.diagnostics.checks import assumptions, error_distribution, serial, specification
from lminfer.diagnostics.checks.assumptions import ALPHA, Assumption, Diagnosis
from lminfer.diagnostics.checks.bends import Bend, bends_of
from lminfer.diagnostics.checks.periods import correlation_in_time
from lminfer.diagnostics.checks.random_effects import effect_findings, residual_findings
from lminfer.diagnostics.checks.residual_sums import ResidualSums, residual_sums
from lminfer.distributions.t_and_f import t_critical
from lminfer.errors import Error, counted
from lminfer.fitting.covariance import CLUSTERED, SERIAL
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.fill_values import fill_values
from lminfer.fitting.second_pass import own_source
from lminfer.inference.anova.lack_of_fit import split_among_few_groups
from lminfer.inference.given_rows import given_rows
from lminfer.table import Step, Table, format_number, format_p
from lminfer.table.columns import TableColumn
from lminfer.text.catalogue import checks, fitting
from lminfer.text.catalogue.absorbed import checked_within
from lminfer.text.catalogue.data import read_once
from lminfer.text.message import only

_FEWEST_DF = 3
_FAILING = ("alarm", "handled", "unclear")


_VERDICTS = {
    "ok": "No departure is evident; with few rows, that does not show that there is none.",
    "minor": "A departure is evident, but too small to matter.",
    "alarm": "A departure is evident, and large enough to matter; another fault can be its cause.",
    "handled": "A departure is evident and large, but the model's standard errors allow for it.",
    "unclear": "A departure is large, but another fault could account for it, or chance in so few rows.",
}


def check(fit: Estimates, *, data: Data = None) -> Table:
    """A row an assumption, with a statistic, an effect size, a verdict, what it endangers and a remedy.

    The verdict is "alarm" only if a departure is both evident (p < 0.01) and large enough to matter. It is
    "minor" if evident but small, and "handled" if the model's robust errors allow for it.

    >>> import lminfer as lm
    >>> lm.fit("mpg ~ weight + hp", "examples/cars.csv").check()["check"][:3].tolist()
    ['unequal variance', 'non-normality', 'curvature']
    """
    fit = fit if isinstance(data, Iterator) else given_rows(fit, data)
    whole, left_out = (fit, []) if fit.perfect else fit.effects.with_leverage(fit, dummies=True)
    findings, notes = _of_residuals(whole, data if whole is fit else None)
    if whole.effects.absorbed:
        notes.append(checked_within(left_out))
    findings[assumptions.COLLINEARITY] = specification.collinearity(fit)
    pairs = [(kind, findings[kind]) for kind in assumptions.IN_ORDER if kind in findings]
    pairs += effect_findings(fit)
    rows = fit.source if data is None or isinstance(data, Iterator) else own_source(fit, data)
    if rows is not None and (coded := fill_values(fit.solved, rows)):
        alarm = Diagnosis(len(coded), verdict="alarm", detail=checks.fill_values(list(coded)))
        pairs.append((assumptions.FILL_VALUES, alarm))
    columns: dict[str, TableColumn] = {
        "check": [kind.name for kind, _ in pairs],
        "verdict": [finding.verdict for _, finding in pairs],
        "statistic": np.array([finding.statistic for _, finding in pairs], float),
        "p_value": np.array([finding.p_value for _, finding in pairs], float),
        "effect": np.array([finding.effect for _, finding in pairs], float),
        "measure": [finding.measure or kind.measure for kind, finding in pairs],
        "endangers": [
            finding.endangers or kind.endangers if finding.verdict in _FAILING else ""
            for kind, finding in pairs
        ],
        "remedy": [
            finding.remedy or kind.remedy if finding.verdict in _FAILING else "" for kind, finding in pairs
        ],
    }
    reasons: dict[str, list[str]] = {}
    for kind, finding in pairs:
        if finding.verdict != "ok":
            reasons.setdefault(finding.detail, []).append(kind.name)
    found = [checks.found(names, detail) for detail, names in reasons.items()]
    alarms = sum(finding.verdict == "alarm" for _, finding in pairs)
    if alarms > 1:
        notes.append(checks.several_alarms())
    return Table(
        columns,
        title=f"Checks of the model's assumptions: {counted(alarms, 'alarm') if alarms else 'no alarm'}",
        notes=[*found, *notes],
        steps=partial(_steps, pairs),
    )


def _of_residuals(fit: Estimates, data: Data) -> tuple[dict[Assumption, Diagnosis], list[str]]:
    """Every finding but that on collinearity, and notes on them all."""
    if fit.df_resid < _FEWEST_DF:
        return dict.fromkeys(assumptions.OF_RESIDUALS, Diagnosis(detail=checks.too_few_df(_FEWEST_DF))), []
    if fit.perfect:
        unchecked = Diagnosis(detail=checks.no_errors())
        return dict.fromkeys(assumptions.OF_RESIDUALS, unchecked), [*only(fit.notes, fitting.exact_fit)]
    if isinstance(data, Iterator):
        raise Error(read_once("the checks"))
    bends = bends_of(fit)
    cutoff = float(t_critical(ALPHA / fit.n / 2, fit.df_resid - 1))
    sums = residual_sums(fit, bends, cutoff, data)
    if not fit.effects.one_error:
        return residual_findings(fit, bends, sums, data), []
    curvature, correlation = _bend_or_correlation(fit, bends, sums, data)
    variance = error_distribution.unequal_variance(fit, sums, fit.df_resid)
    normality = error_distribution.non_normality(fit, sums, fit.df_resid)
    outliers = error_distribution.outliers(fit, sums)
    if variance.verdict in ("alarm", "handled"):
        # Normal errors whose SD varies by a share c have an excess kurtosis of about 12c².
        if (
            normality.measure == error_distribution.KURTOSIS
            and 0 < normality.effect < 2 + 12 * variance.effect**2
        ):
            normality = normality.doubted(checks.tails_from_variance())
        if outliers.statistic < cutoff * (1 + 2 * variance.effect):
            outliers = outliers.doubted(checks.tails_from_variance())

    notes: list[str] = []
    if alone := fit.n - sums.count_seen:
        notes.append(checks.rows_unseen(alone))
    if CLUSTERED in fit.covariance.robust_to:
        notes.append(checks.rows_taken_as_independent())
    if fit.dependence.sampling:
        notes.append(checks.residuals_weighted())
    findings = {
        assumptions.UNEQUAL_VARIANCE: variance,
        assumptions.NON_NORMALITY: normality,
        assumptions.CURVATURE: curvature,
        assumptions.SERIAL_CORRELATION: correlation,
        assumptions.OUTLIERS: outliers,
        assumptions.LEVERAGE: error_distribution.leverage(fit, sums),
    }
    if (split := split_among_few_groups(fit, data)) and split.test.statistic >= 0:
        misfit = specification.lack_of_fit(split)
        if CLUSTERED in fit.covariance.robust_to:
            misfit = misfit.doubted(checks.misfit_from_errors())
        findings[assumptions.LACK_OF_FIT] = misfit
    return findings, notes


def _bend_or_correlation(
    fit: Estimates, bends: Sequence[Bend], sums: ResidualSums, data: Data
) -> tuple[Diagnosis, Diagnosis]:
    """In sorted rows a bend looks like serial correlation, and the reverse, so each allows for the other."""
    curve, tried = specification.best_curve(bends, sums)
    neighbours = serial.neighbours_of(fit, curve, data)
    curvature_given = partial(specification.curvature, fit, curve, tried, neighbours)
    bent = curvature_given(0.0).p_value < ALPHA
    correlation = serial.serial_correlation(fit, neighbours, curve if bent else None)
    curvature = curvature_given(correlation.effect if correlation.p_value < 0.1 else 0.0)
    if SERIAL in fit.covariance.robust_to:
        return curvature, correlation_in_time(fit, data)
    if bent and curvature.verdict == "ok":
        correlation = serial.serial_correlation(fit, neighbours, None)
    if curvature.verdict == "alarm" and serial.follows_a_predictor(fit, neighbours):
        correlation = correlation.doubted(checks.sorted_by_predictor())
    return curvature, correlation


def _steps(pairs: Sequence[tuple[Assumption, Diagnosis]]) -> list[Step]:
    steps = []
    for kind, finding in pairs:
        steps.append(Step(kind.name.capitalize(), ""))
        if finding.verdict == "not checked":
            steps.append(Step("Not checked", f"The reason: {finding.detail}."))
            continue
        if kind.null:
            steps.append(Step("Null", kind.null))
        steps.append(Step("Statistic", f"{kind.statistic}: {format_number(finding.statistic)}."))
        if kind.null:
            rule = f"allowing for all that was tried; a departure is evident below {ALPHA}"
            steps.append(Step("P-value", f"{format_p(finding.p_value)}, {rule}."))
        steps.append(Step("Size", f"Here {finding.detail}."))
        steps.append(Step("Matters if", f"{kind.matters[0].upper()}{kind.matters[1:]}."))
        steps.append(Step("Verdict", f"{finding.verdict}. {_VERDICTS[finding.verdict]}"))
    return steps
