"""Functions of the coefficients, one at a time: t tests, confidence and retention intervals."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from lminfer.data.opening import Data
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.formula.hypotheses import read_hypotheses
from lminfer.formula.vocabulary import vocabulary_of
from lminfer.inference import explaining
from lminfer.inference.families import family_rows
from lminfer.inference.given_rows import given_rows
from lminfer.inference.hypotheses.nonlinear import Nonlinear
from lminfer.inference.hypotheses.restrictions import not_estimable, notes_on, simple_effects
from lminfer.inference.references import Blocks, Reference, chosen_reference
from lminfer.inference.resampled import with_reference
from lminfer.inference.response.predict import predict
from lminfer.inference.response.row_labels import labelled_like
from lminfer.inference.wald import ALTERNATIVES, interval, t_multiplier, table_columns
from lminfer.options import check_choice, check_probability
from lminfer.stacks import vectorised
from lminfer.table import Step, Table
from lminfer.text.catalogue import testing


@vectorised("matrix", "null", "level", "alternative", "sigma")
def estimate(
    fit: Estimates,
    *hypotheses: str | Sequence[str],
    matrix: Any = None,
    null: Any = None,
    level: float = 0.95,
    alternative: str = "two-sided",
    adjust: str | None = None,
    reference: Reference = "exact",
    sigma: float | None = None,
    runs: int | None = None,
    seed: int | None = None,
    blocks: Blocks = None,
    data: Data = None,
) -> Table:
    """A t test and a confidence interval for each hypothesis: t = (cᵀb − null) / √(cᵀVc).

    `estimate` is the side with the coefficients, and `null` the constant; a bare expression means "= 0".
    `alternative` is "two-sided", "less" or "greater". `adjust` treats the rows as one family, as in
    `contrasts`. `reference` and its options are as in `coefficients`.

    Any smooth function will do, as in "100 * (exp(x) - 1)" or "a / b". `std_error` is the delta method's.
    A function of one linear quantity maps that quantity's limits, and a ratio gets Fieller's interval. Where
    that is two rays, the added columns `gap_lower` and `gap_upper` give the stretch between them.

    >>> import lminfer as lm
    >>> model = lm.fit("mpg ~ weight + hp", "examples/cars.csv")
    >>> model.estimate("hp = -0.03", "1000*weight = 100*hp")["term"].tolist()
    ['hp', '1000*weight - 100*hp']
    """
    level = check_probability(level, "level")
    alternative = check_choice(alternative, "alternative", ALTERNATIVES)
    asked = read_hypotheses(vocabulary_of(fit.design), hypotheses, matrix=matrix, null=null, functions=True)
    fit = given_rows(fit, data)
    covariance, notes = chosen_reference(fit, reference, sigma, runs, seed, blocks)
    functions, adjust = Nonlinear(fit, covariance, asked, alternative), "none" if adjust is None else adjust
    functions.check(level=level, adjust=adjust, margin=False)
    linear = functions.pivots
    with np.errstate(over="ignore"):  # a null may be any distance away
        family = family_rows(
            fit,
            linear,
            adjust,
            level=level,
            null=functions.nulls,
            alternative=alternative,
            covariance=covariance,
        )
    columns: dict[str, Any] = {
        "term": asked.labels,
        "estimate": linear.estimate,
        "null": asked.nulls,
        **functions.finish(family.columns),
    }
    adjusted = [Step("Family", note) for note in family.notes]
    working = partial(
        explaining.error_working,
        family.columns["std_error"],
        fit.covariance.method(fit),
        fit.sigma,
        sigma,
        adjusted,
    )
    side = "" if alternative == "two-sided" else f" one-sided ({alternative})"
    table = Table(
        table_columns(fit, columns),
        title=f"Estimates, with{side} {explaining.percent(level)} confidence intervals",
        notes=(
            *notes_on(fit, asked.matrix),
            *asked.notes,
            *simple_effects(fit, asked.matrix, together=False),
            *notes,
            *family.notes,
            *functions.notes,
            *not_estimable(fit, asked.labels, linear),
        ),
        steps=partial(
            explaining.t_table_steps,
            columns,
            level=level,
            alternative=alternative,
            multiplier_name=None if family.adjust == "none" else "the family's multiplier",
            working=working,
        ),
    )
    return functions.explained(with_reference(table, covariance, 1 - level, alternative), level, adjusted)


def estimates_title(level: float, alternative: str) -> str:
    side = "" if alternative == "two-sided" else f" one-sided ({alternative})"
    return f"Estimates, with{side} {explaining.percent(level)} confidence intervals"


def retention(
    fit: Estimates,
    *hypotheses: str | Sequence[str],
    matrix: Any = None,
    new: Data = None,
    null: Any = None,
    alpha: float = 0.05,
    data: Data = None,
) -> Table:
    """The estimates that would keep each null: null ± t·SE, and whether this one is `retained`.

    With `new` and `null`, the quantity is the mean response at each row of `new`.

    >>> import lminfer as lm
    >>> model = lm.fit("mpg ~ weight + hp", "examples/cars.csv")
    >>> model.retention("weight = 0")["retained"].tolist()
    [False]
    """
    alpha = check_probability(alpha, "alpha")
    if new is None:
        read_hypotheses(vocabulary_of(fit.design), hypotheses, matrix=matrix, null=null)  # linear ones only
        tests = estimate(fit, *hypotheses, matrix=matrix, null=null, data=data)
    elif hypotheses or matrix is not None:
        raise Error(testing.hypotheses_and_new())
    elif null is None:
        raise Error(testing.retention_needs_null())
    else:
        tests = predict(fit, new, null=null, data=data)
    std_error, p_value = tests["std_error"], tests["p_value"]
    columns = {name: tests[name] for name in ("term", "estimate", "null", "std_error", "df") if name in tests}
    undefined = np.isnan(p_value)
    reach = np.where(undefined, np.nan, std_error * t_multiplier(1 - alpha, tests["df"]))
    columns |= interval(tests["null"], reach)
    columns["retained"] = np.where(undefined, np.nan, p_value > alpha) if undefined.any() else p_value > alpha
    return labelled_like(
        tests,
        columns,
        title=f"Retention intervals{'' if new is None else ' for the mean response'}, at α = {alpha:g}",
        steps=partial(_retention_steps, columns, alpha),
    )


def _retention_steps(columns: Mapping[str, Any], alpha: float) -> list[Step]:
    def steps_of(row: int) -> list[Step]:
        name = columns["term"][row] if "term" in columns else f"Mean response at row {row}"
        value, null, std_error, df = (float(columns[c][row]) for c in ("estimate", "null", "std_error", "df"))
        steps = explaining.t_steps(name, value, std_error, df, level=1 - alpha, null=null, interval=None)
        if math.isnan(columns["lower"][row]):
            return steps
        around = explaining.interval_step("Retention", null, float(t_multiplier(1 - alpha, df)), std_error)
        place = "inside" if columns["retained"][row] else "outside"
        verdict = (
            f"{explaining.number(value, std_error).text} is {place} this interval, which lies around the "
            "null and holds the estimates that would keep it."
        )
        return [*steps[:-2], around, Step("Estimate", verdict), *steps[-2:]]

    return explaining.first_rows(len(columns["estimate"]), steps_of)
