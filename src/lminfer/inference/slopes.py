"""Average slopes: the derivative of the mean response in one predictor."""

from collections.abc import Mapping, Sequence
from typing import Any

from lminfer.data.opening import Data
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.second_pass import own_source
from lminfer.formula.calculus import ZERO, derivative, uses
from lminfer.formula.request import parsed
from lminfer.formula.selection import grouping_node
from lminfer.formula.syntax import Node, label
from lminfer.inference.averaging.averages import average_rows
from lminfer.inference.explanations.t_tests import TExplanation
from lminfer.inference.given_rows import given_rows
from lminfer.inference.hypotheses.restrictions import notes_on
from lminfer.inference.marginal_means.axes import (
    axes_of,
    chosen_values,
    factor_named,
    outside_data,
    predictor,
)
from lminfer.inference.marginal_means.describing import level_heading
from lminfer.inference.marginal_means.grid import linear_of
from lminfer.inference.null_distribution import NullDistribution
from lminfer.options import check_names, check_probability
from lminfer.table import Step, Table
from lminfer.table.digits import percent
from lminfer.text.catalogue import marginal
from lminfer.text.catalogue import slopes as words


def slopes(
    fit: Estimates,
    x: str,
    *,
    by: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    data: Data = None,
) -> Table:
    """The derivative of the mean response in a numeric predictor, averaged over the rows used.

    It is exact, through logs, powers, splines and interactions, and linear in the coefficients, so its t test
    is exact too. `by` averages within each group of rows. `at` puts one or several values of any predictors
    into every row. The slope is on the formula's scale of the response, and for a date it is per day.

    >>> import lminfer as lm
    >>> model = lm.fit("mpg ~ origin * log(weight)", "examples/cars.csv")
    >>> model.slopes("weight", by="origin")["origin"].tolist()
    ['America', 'Europe', 'Japan']
    """
    level, fit = check_probability(level, "level"), given_rows(fit, data)
    x, groupings = numeric_predictor(fit, x), _groupings(fit, by)
    chosen = {} if at is None else chosen_values(fit, at)
    if twice := [name for name in groupings if name in chosen]:
        raise Error(words.in_by_and_at(twice[0]))
    axes = [axis for name, axis in axes_of(fit, list(chosen), chosen).items() if name in chosen]
    axes.sort(key=lambda axis: list(chosen).index(axis.name))
    averages = average_rows(fit, axes, by=list(groupings.values()), slope_in=x)
    linear = linear_of(fit, averages.weights)
    rows = NullDistribution(fit).rows(linear, level=level)

    texts = {name: [str(group[at]) for group in averages.groups] for at, name in enumerate(groupings)}
    texts |= {axis.name: list(map(axis.text, averages.codes[axis.name])) for axis in axes}
    values = {a.name: [a.levels[code] for code in averages.codes[a.name]] for a in axes if a.factor < 0}
    places = [", ".join(map("{} = {}".format, texts, row)) for row in zip(*texts.values(), strict=True)]
    names = [f"{x} ({place})" for place in places] or [x]
    how = words.how_a_slope_is_taken(x, list(groupings), list(chosen))
    notes: list[str] = [how]
    if steps := [label(factor.node) for factor in fit.schema.factors if uses(factor.node, x)]:
        notes.append(words.steps_left_out(x, steps))
    notes += notes_on(fit, averages.weights[0, :, :-1])
    notes += [marginal.extrapolation(a.name, outside) for a in axes if (outside := outside_data(fit, a))]
    if averages.ungrouped:
        notes.append(words.rows_in_no_group(averages.ungrouped, list(groupings)))
    if undefined := [name for name, known in zip(names, linear.estimable, strict=True) if not known]:
        notes.append(marginal.not_estimable("slope", undefined, []))
    return Table(
        {
            "term": [x] * len(names),
            **{level_heading(name): cells for name, cells in (texts | values).items()},
            **rows.columns,
        },
        title=f"Average slopes of {fit.schema.response_name}, with {percent(level)} confidence intervals",
        notes=notes,
        steps=TExplanation(rows, [f"slope in {name}" for name in names], [Step("Slope", how)]),
    )


def numeric_predictor(fit: Estimates, x: object) -> str:
    """The column that is named, if the mean has a derivative in it."""
    if not isinstance(x, str):
        raise Error(words.one_predictor(x))
    schema, name = fit.schema, predictor(fit, x)
    if any(term.slope and uses(term.slope, name) for term in parsed(fit.formula).absorbed):
        raise Error(words.absorbed_slope(name))
    nodes = [*(schema.variables[v].node for term in schema.terms for v in term.variables), *schema.offsets]
    if all(derivative(node, name, schema.learnt) == ZERO for node in nodes):
        raise Error(words.slope_in_factor(name))
    return name


def _groupings(fit: Estimates, by: object) -> dict[str, Node]:
    """A factor of the model as the model has it, or else any column of the data."""
    names = check_names(by, "by")
    found = {}
    for name in names:
        if factor := factor_named(fit, name):
            found[factor.name] = factor.node
        else:
            source = own_source(fit)
            found[name] = grouping_node(name, source.matches) or Node("name", source.header(name), (), 0)
    return found
