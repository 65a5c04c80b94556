"""Variance inflation factors."""

import math
from functools import partial

import numpy as np

from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.inference.anova.squares import Columns
from lminfer.inference.anova.submodels import Submodels, coded_columns, with_intercept
from lminfer.inference.explaining import UNDEFINED, first_rows, formula
from lminfer.numerics.cholesky import GAIN
from lminfer.numerics.solution import Solution
from lminfer.table import Step, Table, format_number
from lminfer.text.catalogue import diagnostics
from lminfer.text.message import affecting


def vif(fit: Estimates) -> Table:
    """A row a term: how much the other terms inflate the variance of its coefficients.

    For one coefficient, `vif` = 1 / (1 − R²), with R² that of its column on the others. For `df` coefficients
    it is the generalised det(R₁₁)·det(R₂₂) / det(R), from the columns' correlations R. `se_factor` =
    vif^(1 / (2·df)) is what standard errors are multiplied by, and can be compared between terms.

    >>> import lminfer as lm
    >>> lm.fit("mpg ~ weight + hp + origin", "examples/cars.csv").vif()["df"].tolist()
    [1, 1, 2]
    """
    design, solution = with_intercept(fit)
    schema, models = design.schema, Submodels(fit.schema, fit.moments)
    labels = [term.label for term in schema.terms if term.parts]
    if not labels:
        raise Error(diagnostics.no_predictors())
    kept, constant = np.flatnonzero(solution.kept).tolist(), [0] if schema.intercept else []

    def log_volume(chosen: list[int]) -> float:
        # With the most cells first the factorisation stays sparse, and the order does not change a volume.
        columns = coded_columns(design, chosen)
        cells = {
            column.grouping: -len(models.members(column.monomial, column.grouping)) for column in columns
        }
        part = models.solve(sorted(columns, key=lambda column: cells[column.grouping]))
        return _log_volume(part) if part.kept.all() else math.nan

    whole, base = _log_volume(solution), log_volume(constant)
    df, logs = [], []
    for span in design.spans[len(constant) :]:
        own = [j for j in span if solution.kept[j]]
        if len(own) == 1:
            gain = solution.work.columns[GAIN, own[0]] / solution.weight_root
            adjusted = -math.log(solution.unscaled_errors[own[0]] * gain)
        else:
            adjusted = whole - log_volume([j for j in kept if j not in span]) if own else math.nan
        df.append(len(own))
        logs.append(2 * (log_volume(constant + own) - base - adjusted))

    with np.errstate(over="ignore"):
        inflation = np.maximum(logs, 0.0)
        columns = {
            "term": labels,
            "vif": np.exp(inflation),
            "df": np.array(df),
            "se_factor": np.exp(inflation / (2 * np.maximum(df, 1))),
        }
    notes: list[str] = []
    if len(kept) < len(design.names):
        aliased = [name for name, used in zip(design.names, solution.kept, strict=True) if not used]
        notes.append(diagnostics.without_aliased(aliased))
    if not constant:
        notes.append(diagnostics.from_zero())
    if any(len(c.monomial) + len(c.indicator) > 1 for c in design.coefficients):
        notes.append(diagnostics.powers_inflate())
    if not fit.classical:
        notes.append(diagnostics.ignores_covariance(fit.covariance.name))
    title = "Variance inflation factors"
    return Table(
        columns,
        title=title,
        notes=(*notes, *affecting(fit.notes, fit.design.names)),
        steps=partial(_steps, columns),
    )


def _log_volume(solution: Solution) -> float:
    """Of the box that the kept columns span, in working units."""
    return float(np.log(np.diagonal(solution.work.factor[0])[:-2][solution.kept]).sum())


def _steps(columns: Columns) -> list[Step]:
    def steps_of(row: int) -> list[Step]:
        name, df = columns["term"][row], int(columns["df"][row])
        value, factor = float(columns["vif"][row]), float(columns["se_factor"][row])
        if math.isnan(value):
            return [Step(name, ""), Step("Inflation", UNDEFINED)]
        if df == 1:
            text = "VIF = 1 / (1 − R²) = 1 / @ = @, with R² that of this column on the others"
            latex = r"\text{VIF} = \frac{1}{1 - R^2} = \frac{1}{@} = @"
            step = formula("Inflation", text, latex, 1 / value, value)
        else:
            text = (
                "GVIF = det(R₁₁)·det(R₂₂) / det(R) = @, from the correlations of its columns and the others"
            )
            step = formula(
                "Inflation", text, r"\text{GVIF} = \frac{\det R_{11} \det R_{22}}{\det R} = @", value
            )
        meaning = (
            f"Its standard errors are {'' if df == 1 else 'on average '}{format_number(factor)} times what "
            "they would be if it were uncorrelated with the other terms; that does not bias the estimates, "
            "or make the tests wrong."
        )
        root = formula("Standard error", "@^(1/@) = @", r"{@}^{1/@} = @", value, 2 * df, factor)
        return [Step(name, ""), step, root, Step("Meaning", meaning)]

    return first_rows(len(columns["term"]), steps_of)
