"""Variance inflation factors."""

import math
from functools import partial

import numpy as np

from lminfer.arrays import Floats
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.submodels import Submodels, coded_columns, with_intercept
from lminfer.formula.design import Design
from lminfer.inference.anova.squares import AnovaColumns
from lminfer.inference.explanations.common import UNDEFINED, first_rows
from lminfer.numerics.solution import Solution
from lminfer.table import Step, Table, format_number
from lminfer.table.maths import formula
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
    labels = [term.label for term in design.schema.terms if term.parts]
    if not labels:
        raise Error(diagnostics.no_predictors())
    terms = [[j for j in span if solution.kept[j]] for span in design.spans[design.schema.intercept :]]
    factors, df = error_inflation(fit, design, solution, terms), np.array(list(map(len, terms)))
    with np.errstate(over="ignore"):
        columns = {"term": labels, "vif": factors ** (2 * np.maximum(df, 1)), "df": df, "se_factor": factors}
    notes: list[str] = []
    if not solution.kept.all():
        aliased = [name for name, used in zip(design.names, solution.kept, strict=True) if not used]
        notes.append(diagnostics.without_aliased(aliased))
    if not design.schema.intercept:
        notes.append(diagnostics.from_zero())
    if any(len(c.monomial) + len(c.indicator) > 1 for c in design.coefficients):
        notes.append(diagnostics.powers_inflate())
    if fit.covariance.robust:
        notes.append(diagnostics.ignores_covariance(fit.covariance.name))
    title = "Variance inflation factors"
    return Table(
        columns,
        title=title,
        notes=(*notes, *affecting(fit.notes, fit.design.names)),
        steps=partial(_steps, columns),
    )


def error_inflation(fit: Estimates, design: Design, solution: Solution, terms: list[list[int]]) -> Floats:
    """What the others multiply each term's standard errors by (Fox and Monette's GVIF^(1/2df)).

    A term is given by the numbers of its columns, none of them aliased. Columns in no term are left out.
    """
    models, constant = Submodels(fit.schema, fit.moments), [0] if design.schema.intercept else []
    chosen = [*constant, *(j for term in terms for j in term)]

    def log_volume(some: list[int]) -> float:
        # With the most cells first the factorisation stays sparse, and the order does not change a volume.
        columns = coded_columns(design, some)
        cells = {c.grouping: -len(models.members(c.monomial, c.grouping)) for c in columns}
        part = models.solve(sorted(columns, key=lambda column: cells[column.grouping]))
        return part.log_volume if part.kept.all() else math.nan

    places = {j: j for j in chosen}
    if len(chosen) < solution.rank or solution is not solution.in_order:
        solution, places = models.solve(coded_columns(design, chosen)), {j: at for at, j in enumerate(chosen)}
    whole, base, logs = solution.log_volume, log_volume(constant), []
    for term in terms:
        if len(term) == 1:
            adjusted = solution.log_height(places[term[0]])
        else:
            adjusted = whole - log_volume(sorted(set(chosen) - set(term))) if term else math.nan
        logs.append((log_volume(constant + term) - base - adjusted) / max(len(term), 1))
    factors: Floats = np.exp(np.maximum(logs, 0.0))
    return factors


def _steps(columns: AnovaColumns) -> list[Step]:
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
