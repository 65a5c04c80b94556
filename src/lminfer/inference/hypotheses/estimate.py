"""Functions of the coefficients, one at a time: t tests, confidence and retention intervals."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, get_args

import numpy as np

from lminfer.arrays import Floats
from lminfer.choices import Adjustment, Alternative, Reference
from lminfer.data.opening import Data
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.formula.hypotheses import read_hypotheses
from lminfer.formula.vocabulary import vocabulary_of
from lminfer.inference.explanations.common import first_rows
from lminfer.inference.explanations.standard_errors import explained_by_coefficients
from lminfer.inference.explanations.t_tests import interval_step, t_steps
from lminfer.inference.families import check_adjust
from lminfer.inference.given_rows import given_rows
from lminfer.inference.hypotheses.nonlinear import Nonlinear
from lminfer.inference.hypotheses.restrictions import not_estimable, notes_on, simple_effects
from lminfer.inference.references import BlockColumns, chosen_reference
from lminfer.inference.response.points import At
from lminfer.inference.response.predict import predict
from lminfer.inference.response.row_labels import labelled_like
from lminfer.inference.wald import interval, t_multiplier, table_columns
from lminfer.options import check_choice, check_positive, check_probability
from lminfer.stacks import vectorised
from lminfer.table import Step, Table
from lminfer.table.digits import percent
from lminfer.table.maths import number
from lminfer.text.catalogue import testing


@vectorised("matrix", "null", "level", "alternative", "sigma")
def estimate(
    fit: Estimates,
    *hypotheses: str | Sequence[str],
    matrix: Any = None,
    null: Any = None,
    level: float = 0.95,
    alternative: Alternative = "two-sided",
    margin: float | None = None,
    adjust: Adjustment | None = None,
    reference: Reference = "exact",
    sigma: float | None = None,
    runs: int | None = None,
    seed: int | None = None,
    blocks: BlockColumns = None,
    data: Data = None,
) -> Table:
    """A t test and a confidence interval for each hypothesis: t = (cᵀb − null) / √(cᵀVc).

    `estimate` is the side with the coefficients, and `null` the constant; a bare expression means "= 0".
    `alternative` is "two-sided", "less" or "greater". `adjust` treats the rows as one family, as in
    `contrasts`. `reference` and its options are as in `coefficients`.

    With a `margin`, the test is of equivalence, by two one-sided tests: a small `p_value` shows that the true
    value is within the margin of the null. With an `alternative` too, it is of non-inferiority.

    Any smooth function will do, as in "100 * (exp(x) - 1)" or "a / b". `std_error` is the delta method's.
    A function of one linear quantity maps that quantity's limits, and a ratio gets Fieller's interval. Where
    that is two rays, the added columns `gap_lower` and `gap_upper` give the stretch between them.

    >>> import lminfer as lm
    >>> model = lm.fit("mpg ~ weight + hp", "examples/cars.csv")
    >>> model.estimate("hp = -0.03", "1000*weight = 100*hp")["term"].tolist()
    ['hp', '1000*weight - 100*hp']
    """
    level = check_probability(level, "level")
    alternative = check_choice(alternative, "alternative", get_args(Alternative))
    margin = None if margin is None else check_positive(margin, "margin")
    asked = read_hypotheses(vocabulary_of(fit.design), hypotheses, matrix=matrix, null=null, functions=True)
    fit = given_rows(fit, data)
    distribution = chosen_reference(fit, reference, sigma, runs, seed, blocks)
    functions = Nonlinear(distribution, asked, alternative)
    family = check_adjust("none" if adjust is None else adjust)
    functions.check(level=level, adjust=family, margin=margin is not None)
    linear = functions.pivots
    with np.errstate(over="ignore"):  # a null may be any distance away
        rows = distribution.rows(
            linear, level=level, null=functions.nulls, alternative=alternative, margin=margin, adjust=family
        )
    rows = rows._replace(columns=functions.finish(rows.columns))
    side = "" if alternative == "two-sided" else f" one-sided ({alternative})"
    return Table(
        table_columns(fit, {"term": asked.labels, **rows.columns}),
        title=f"Estimates, with{side} {percent(level)} confidence intervals",
        notes=(
            *notes_on(fit, asked.matrix),
            *asked.notes,
            *simple_effects(fit, asked.matrix, together=False),
            *distribution.notes,
            *rows.notes,
            *functions.notes,
            *not_estimable(fit, asked.labels, linear),
            *rows.resampling,
        ),
        steps=functions.explained(explained_by_coefficients(fit, rows, asked.labels, asked.matrix, sigma)),
    )


def retention(
    fit: Estimates,
    *hypotheses: str | Sequence[str],
    matrix: Any = None,
    new: Data = None,
    at: At | None = None,
    null: Any = None,
    alpha: float = 0.05,
    data: Data = None,
) -> Table:
    """The estimates that would keep each null: null ± t·SE, and whether this one is `retained`.

    With `null`, and `new` or `at` as in `predict`, the quantity is the mean response at each of those rows.

    >>> import lminfer as lm
    >>> model = lm.fit("mpg ~ weight + hp", "examples/cars.csv")
    >>> model.retention("weight = 0")["retained"].tolist()
    [False]
    """
    alpha = check_probability(alpha, "alpha")
    of_means = new is not None or at is not None
    if not of_means:
        read_hypotheses(vocabulary_of(fit.design), hypotheses, matrix=matrix, null=null)  # linear ones only
        tests = estimate(fit, *hypotheses, matrix=matrix, null=null, data=data)
    elif hypotheses or matrix is not None:
        raise Error(testing.hypotheses_and_new())
    elif null is None:
        raise Error(testing.retention_needs_null())
    else:
        tests = predict(fit, new, at=at, null=null, data=data)
    std_error, p_value = tests["std_error"], tests["p_value"]
    labels = tests.columns[: tests.columns.index("estimate")]
    columns = {name: tests[name] for name in (*labels, "estimate", "null", "std_error", "df")}
    undefined = np.isnan(p_value)
    multiplier = t_multiplier(1 - alpha, tests["df"])
    columns |= interval(tests["null"], np.where(undefined, np.nan, std_error * multiplier))
    columns["retained"] = np.where(undefined, np.nan, p_value > alpha) if undefined.any() else p_value > alpha
    return labelled_like(
        tests,
        columns,
        title=f"Retention intervals{' for the mean response' if of_means else ''}, at α = {alpha:g}",
        steps=partial(_retention_steps, tests, columns, multiplier, alpha, of_means),
    )


def _retention_steps(
    tests: Table, columns: Mapping[str, Any], multiplier: Floats, alpha: float, of_means: bool
) -> list[Step]:
    def steps_of(row: int) -> list[Step]:
        name = f"Mean response at row {row}" if of_means else columns["term"][row]
        cells = {
            key: float(tests[key][row])
            for key in ("estimate", "null", "std_error", "statistic", "df", "p_value")
        }
        steps = [Step(name, ""), *t_steps(name, cells, float(multiplier[row]), level=1 - alpha)]
        if math.isnan(cells["p_value"]):
            return steps
        limits = {end: float(columns[end][row]) for end in ("lower", "upper")}
        around = interval_step("Retention", cells["null"], float(multiplier[row]), cells["std_error"], limits)
        place = "inside" if columns["retained"][row] else "outside"
        verdict = (
            f"{number(cells['estimate'], cells['std_error']).text} is {place} this interval, which lies "
            "around the null and holds the estimates that would keep it."
        )
        return [*steps[:-2], around, Step("Estimate", verdict), *steps[-2:]]

    return first_rows(len(tests), steps_of)
