"""The model's assumptions, checked in one table."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from lminfer.data.opening import Data
from lminfer.diagnostics import assumptions
from lminfer.diagnostics.assumptions import ALPHA, Finding
from lminfer.diagnostics.columns import bends_of
from lminfer.diagnostics.order import order_of
from lminfer.diagnostics.periods import correlation_in_time
from lminfer.diagnostics.random_effects import effect_findings, residual_findings
from lminfer.diagnostics.shape import shape_of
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


class Check(NamedTuple):
    name: str
    measure: str  # what the effect is
    endangers: str
    remedy: str
    null: str
    statistic: str
    matters: str


_CHECKS = (
    Check(
        "unequal variance",
        "SD spread",
        "all tests and intervals",
        checks.use_robust_errors(),
        "The errors have one variance, after any weights.",
        "χ² for the regression of the residuals' size on the fitted value, the distance from the centre, the "
        "weights or all the predictors, whichever is the strongest",
        "the errors' standard deviation varies by 15% or more",
    ),
    Check(
        "non-normality",
        "skewness",
        "p-values, predictions",
        "transform the response, as by log()",
        "The errors are normal.",
        "z for the skewness or the kurtosis of the standardized residuals, whichever is the worse",
        "the skewness is 1 or more in size, or the excess kurtosis is outside −1.5 to 2",
    ),
    Check(
        "curvature",
        "partial R²",
        "estimates, predictions",
        "add a power, as by poly()",
        "No further power of a predictor, or of the fitted value, belongs in the model.",
        "t for the added power that improves the fit the most",
        "the power explains 2% or more of the residual variance",
    ),
    Check(
        "serial correlation",
        "correlation",
        "all tests and intervals",
        checks.use_time_or_clusters(),
        "The errors of neighbouring rows are uncorrelated.",
        "z = correlation × √(ν + 2), with the correlation taken from what fitting alone gives",
        "the correlation is 0.15 or more in size",
    ),
    Check(
        "outliers",
        "fall in σ",
        "estimates and σ",
        "",
        "Every row follows the model.",
        "The largest studentized residual in size, a t on ν − 1 degrees of freedom",
        "without the outliers σ falls by 2% or more, or one moves the fit by half a standard error",
    ),
    Check(
        "leverage",
        "leverage",
        "slopes resting on a row",
        "",
        "",
        "The largest leverage, over the average",
        "it reaches 0.8, or 0.5 in a row that is 2 standard deviations from the fit of the others",
    ),
    Check(
        "collinearity",
        "SE factor",
        "single coefficients",
        checks.test_together(),
        "",
        "The largest variance inflation among the main effects, for each degree of freedom",
        "an inflation of 10 or more leaves a term with the precision of fewer than 100 rows",
    ),
    Check(
        "lack of fit",
        "share of SSE",
        "estimates, predictions",
        "add powers or interactions",
        "The mean response has the model's form.",
        "F for the replicates' means about the fit, against their own scatter",
        "it accounts for 2% or more of the residual variance",
    ),
)
_FILL_VALUES = Check(
    "fill values",
    "",
    "everything",
    "make the code missing",
    "",
    "The number of columns with a code such as -999",
    "the code lies far from the column's other values",
)
_OF_EFFECTS = (
    _CHECKS[1]._replace(
        null="The effects are normal.",
        statistic="z for the skewness or the kurtosis of the standardized effects, whichever is the worse",
    ),
    _CHECKS[4]._replace(
        measure="fall in SD",
        endangers="estimates and variances",
        null="Every level is from one population.",
        statistic="The t of the furthest standardized effect against the others",
        matters="without it their standard deviation falls by 2% or more",
    ),
)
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
    findings.insert(6, assumptions.collinearity(fit))
    pairs = list(zip(_CHECKS, findings, strict=False))  # the last needs replicates
    for name, *found_in in effect_findings(fit):
        pairs += [
            (kind._replace(name=f"{kind.name} in {name}"), one)
            for kind, one in zip(_OF_EFFECTS, found_in, strict=True)
        ]
    rows = fit.source if data is None or isinstance(data, Iterator) else own_source(fit, data)
    if rows is not None and (coded := fill_values(fit.solved, rows)):
        alarm = Finding(len(coded), verdict="alarm", detail=checks.fill_values(list(coded)))
        pairs.append((_FILL_VALUES, alarm))
    findings = [finding for _, finding in pairs]
    columns: dict[str, TableColumn] = {
        "check": [kind.name for kind, _ in pairs],
        "verdict": [finding.verdict for finding in findings],
        "statistic": np.array([finding.statistic for finding in findings], float),
        "p_value": np.array([finding.p_value for finding in findings], float),
        "effect": np.array([finding.effect for finding in findings], float),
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
    alarms = sum(finding.verdict == "alarm" for finding in findings)
    if alarms > 1:
        notes.append(checks.several_alarms())
    return Table(
        columns,
        title=f"Checks of the model's assumptions: {counted(alarms, 'alarm') if alarms else 'no alarm'}",
        notes=[*found, *notes],
        steps=partial(_steps, pairs),
    )


def _of_residuals(fit: Estimates, data: Data) -> tuple[list[Finding], list[str]]:
    """Every finding but that on collinearity, and notes on them all."""
    if fit.df_resid < _FEWEST_DF:
        return [Finding(detail=checks.too_few_df(_FEWEST_DF))] * 6, []
    if fit.perfect:
        return [Finding(detail=checks.no_errors())] * 6, [*only(fit.notes, fitting.exact_fit)]
    if isinstance(data, Iterator):
        raise Error(read_once("the checks"))
    bends = bends_of(fit)
    cutoff = float(t_critical(ALPHA / fit.n / 2, fit.df_resid - 1))
    shape = shape_of(fit, bends, cutoff, data)
    if not fit.effects.one_error:
        return residual_findings(fit, bends, shape, data), []
    curve, tried = assumptions.best_curve(bends, shape)
    order = order_of(fit, curve, data)

    # In sorted rows a bend looks like serial correlation, and the reverse, so each allows for the other.
    bent = assumptions.curvature(fit, curve, tried, order, 0.0).p_value < ALPHA
    serial = assumptions.serial_correlation(fit, order, curve if bent else None)
    curvature = assumptions.curvature(
        fit, curve, tried, order, serial.effect if serial.p_value < 0.1 else 0.0
    )
    if bent and curvature.verdict == "ok":
        serial = assumptions.serial_correlation(fit, order, None)
    if curvature.verdict == "alarm" and assumptions.follows_a_predictor(fit, order):
        serial = _unclear(serial, checks.sorted_by_predictor())
    if SERIAL in fit.covariance.robust_to:
        serial = correlation_in_time(fit, data)

    variance = assumptions.unequal_variance(fit, shape, fit.df_resid)
    normality, outliers = (
        assumptions.non_normality(fit, shape, fit.df_resid),
        assumptions.outliers(fit, shape),
    )
    if variance.verdict in ("alarm", "handled"):
        # Normal errors whose SD varies by a share c have an excess kurtosis of about 12c².
        if normality.measure == "kurtosis" and 0 < normality.effect < 2 + 12 * variance.effect**2:
            normality = _unclear(normality, checks.tails_from_variance())
        if outliers.statistic < cutoff * (1 + 2 * variance.effect):
            outliers = _unclear(outliers, checks.tails_from_variance())

    notes: list[str] = []
    if alone := fit.n - shape.powers[0]:
        notes.append(checks.rows_unseen(alone))
    if CLUSTERED in fit.covariance.robust_to:
        notes.append(checks.rows_taken_as_independent())
    if fit.dependence.sampling:
        notes.append(checks.residuals_weighted())
    findings = [variance, normality, curvature, serial, outliers, assumptions.leverage(fit, shape)]
    if (split := split_among_few_groups(fit, data)) and split.test.statistic >= 0:
        misfit = assumptions.lack_of_fit(split)
        findings.append(
            _unclear(misfit, checks.misfit_from_errors()) if CLUSTERED in fit.covariance.robust_to else misfit
        )
    return findings, notes


def _unclear(finding: Finding, reason: str) -> Finding:
    return finding._replace(verdict="unclear", detail=reason) if finding.verdict == "alarm" else finding


def _steps(pairs: Sequence[tuple[Check, Finding]]) -> list[Step]:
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
