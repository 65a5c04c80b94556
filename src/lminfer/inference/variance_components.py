"""The variances of a model's random effects."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.mixed.variances import Component
from lminfer.formula.schema import INTERCEPT
from lminfer.inference.anova.squares import fit_columns
from lminfer.options import check_probability
from lminfer.table import Step, Table, format_number
from lminfer.table.digits import percent
from lminfer.table.maths import formula
from lminfer.text.catalogue import mixed as words


def variance_components(fit: Estimates, *, level: float = 0.95) -> Table:
    """A row a variance, the residual last, with its share of the total and confidence limits for `std_dev`.

    Where a term has several effects, `correlation` is that with its first, `correlation_2` that with its
    second, and so on.

    >>> import lminfer as lm
    >>> model = lm.fit("width ~ 1 + (1 | part) + (1 | operator)", "examples/gauge.csv")
    >>> model.variance_components()["group"].tolist()
    ['part', 'operator', 'Residual']
    """
    level, effects = check_probability(level, "level"), fit.effects
    components, (lower, upper) = effects.components(), effects.limits(level).T
    ratios = np.concatenate([*(np.diagonal(part.ratios) for part in components), [1.0]])
    parts = ratios * np.concatenate([*(part.squares for part in components), [1.0]])
    std_dev = np.sqrt(ratios) * fit.sigma
    with np.errstate(over="ignore"):
        columns: dict[str, Any] = {
            "group": [*(part.group for part in components for _ in part.effects), "Residual"],
            "term": [*(name for part in components for name in part.effects), ""],
            "variance": std_dev**2,
            "std_dev": std_dev,
            "share": parts / parts.sum(),
            "lower": lower,
            "upper": upper,
            **_correlations(components),
        }
    notes = [*effects.notes(fit)]
    if set(columns["term"]) - {INTERCEPT, ""}:
        notes.append(words.slope_shares())
    if np.isnan([lower, upper]).any():
        notes.append(words.limits_missing())
    title = f"Variance components, with {percent(level)} limits for std_dev"
    return Table(
        columns, title=title, notes=notes, steps=partial(_steps, columns, fit_columns(fit)["log_lik"].item())
    )


def effect_name(group: str, effect: str) -> str:
    return group if effect in (INTERCEPT, "") else f"{effect} by {group}"


def deviations_line(fit: Estimates) -> str:
    """The standard deviations in a line, without the wait for their limits."""
    parts = [
        f"{effect_name(part.group, effect)} {format_number(ratio**0.5 * fit.sigma)}"
        for part in fit.effects.components()
        for effect, ratio in zip(part.effects, np.diagonal(part.ratios).tolist(), strict=True)
    ]
    return f"Standard deviations: {', '.join(parts)}, residual {format_number(fit.sigma)}"


def standardized_effects(fit: Estimates) -> Iterator[tuple[str, str, AnyArray, Floats]]:
    """For each random effect: its group and name, its levels, and their predictions as z scores."""
    if fit.effects.one_error:
        return
    table, _ = fit.effects.table(fit)
    for part in fit.effects.components():
        for effect, ratio in zip(part.effects, np.diagonal(part.ratios), strict=True):
            rows = np.flatnonzero((table["factor"] == part.group) & (table["term"] == effect))
            variance = ratio - (table["std_error"][rows] / fit.sigma) ** 2
            varies = variance > 1e-9 * ratio
            scores = table["estimate"][rows][varies] / fit.sigma / np.sqrt(variance[varies])
            yield part.group, effect, table["level"][rows][varies], scores


def _correlations(components: list[Component]) -> dict[str, Any]:
    count = max(len(part.effects) for part in components) - 1
    table, first = np.full((sum(len(part.effects) for part in components) + 1, count), np.nan), 0
    for part in components:
        deviations = np.sqrt(np.diagonal(part.ratios))
        rows, columns = np.tril_indices(len(part.effects), -1)
        with np.errstate(invalid="ignore"):
            found = part.ratios[rows, columns] / deviations[rows] / deviations[columns]
        table[first + rows, columns] = np.clip(found, -1.0, 1.0)
        first += len(part.effects)
    return {f"correlation_{at + 1}" if at else "correlation": table[:, at] for at in range(count)}


def _steps(columns: dict[str, Any], log_lik: float) -> list[Step]:
    steps = [
        Step("Variance components", ""),
        Step(
            "Estimates",
            "They maximise the likelihood of the residuals (REML), which allows for the coefficients that "
            f"were fitted. Its log is then {format_number(log_lik)}.",
        ),
    ]
    for group, term, variance, std_dev in zip(
        *(columns[name] for name in ("group", "term", "variance", "std_dev")), strict=True
    ):
        steps.append(formula(effect_name(group, term), "√@ = @", r"\sqrt{@} = @", variance, std_dev))
    return [
        *steps,
        Step(
            "Limits",
            "Each is where the profile of the likelihood has fallen by the amount that would be exact for "
            "one mean square, on as many degrees of freedom as that variance's stratum has.",
        ),
        Step(
            "Meaning",
            "A standard deviation is that of the effects in the population which the groups came from. A "
            "lower limit of 0 does not show that the groups are alike.",
        ),
    ]
