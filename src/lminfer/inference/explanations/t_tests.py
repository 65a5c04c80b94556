"""The steps of a t test and its interval."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lminfer.distributions.multiplicity import BY_P_VALUE
from lminfer.fitting.covariance import Method
from lminfer.inference.explanations.common import (
    UNDEFINED,
    cells_at,
    critical_step,
    decision,
    decision_meaning,
    degrees_text,
    first_rows,
    interval_meaning,
    method_steps,
    t_quantile,
)
from lminfer.inference.wald import TRows
from lminfer.table import Step, format_number
from lminfer.table.maths import Maths, formula, maths, number
from lminfer.text.catalogue import contrasts as words
from lminfer.text.message import without

RowValues = Mapping[str, float]  # one row of a table, by column

_RELATIONS = {"two-sided": "≠", "less": "<", "greater": ">"}
SIGNS = {"two-sided": Maths("±", r"\pm"), "less": Maths("+", "+"), "greater": Maths("−", "-")}


@dataclass
class TExplanation:
    """A table's `steps`. `working` says where a row's estimate and error come from, given its number."""

    rows: TRows
    terms: Sequence[str]
    working: Sequence[Step] | Callable[[int], Sequence[Step]] = ()
    meaning: str = ""
    introduction: Callable[[], Sequence[Step]] = tuple
    method: Method | None = None  # of the standard errors and their degrees of freedom

    def __call__(self) -> list[Step]:
        return [*self.introduction(), *first_rows(len(self.terms), self.of_row)]

    def shared_steps(self) -> list[Step]:
        """Those that follow each row's working."""
        steps = method_steps(self.method) if self.method and not self.rows.resampling else []
        adjusted = without(self.rows.notes, words.margin)
        return [*steps, Step("Family", " ".join(adjusted))] if adjusted else steps

    def of_row(self, at: int) -> list[Step]:
        rows, name, cells = self.rows, self.terms[at], cells_at(self.rows.columns, at)
        working = [*(self.working(at) if callable(self.working) else self.working), *self.shared_steps()]
        if rows.resampling:
            return resampled_steps(name, cells, 1 - rows.level, rows.resampling, working, rows.alternative)
        multiplier_name = None
        if rows.adjust != "none":
            multiplier_name = f"{'Bonferroni' if rows.adjust in BY_P_VALUE else 'the family'}'s multiplier"
        steps = t_steps(
            name,
            {key: cell for key, cell in cells.items() if key != "p_value" or not rows.margin_tests},
            float(np.broadcast_to(rows.multiplier, len(self.terms))[at]),
            level=rows.level,
            alternative=rows.alternative,
            multiplier_name=multiplier_name,
            working=working,
            meaning=self.meaning,
        )
        if rows.margin_tests and not math.isnan(cells["p_value"]):
            steps[-1:] = _margin_steps(name, cells, rows, at)
        return [Step(name, ""), *steps]


def undefined_steps(estimate: float) -> list[Step]:
    known = [Step("Estimate", format_number(estimate))] if math.isfinite(estimate) else []
    return [*known, Step("Inference", UNDEFINED)]


def t_steps(
    name: str,
    cells: RowValues,
    multiplier: float,
    *,
    level: float,
    alternative: str = "two-sided",
    multiplier_name: Maths | str | None = None,
    interval: str = "Interval",
    working: Sequence[Step] = (),
    meaning: str = "",
) -> list[Step]:
    """A row's test, if it has a `p_value`, and its interval, under that label, if it has limits."""
    estimate, std_error, df = cells["estimate"], cells["std_error"], cells["df"]
    if not (math.isfinite(estimate) and std_error > 0 and df > 0):
        return undefined_steps(estimate)
    critical = maths("@ = @", "@ = @", multiplier_name or t_quantile(level, df, alternative), multiplier)
    if "p_value" in cells:
        null = number(cells.get("null", 0.0), std_error / 100)
        symbol = "z" if df == math.inf else "t"
        extreme = {"two-sided": f"|{symbol}|", "less": f"−{symbol}", "greater": symbol}[alternative]
        reference = "The standard normal" if df == math.inf else f"t with {degrees_text(df)}"
        steps = [
            formula("Null", "@ = @", "@ = @", name, null),
            formula("Alternative", "@ @ @", r"@ \mathrel{@} @", name, _RELATIONS[alternative], null),
            *working,
            _statistic_step(symbol, cells),
            Step("Reference", f"{reference}, {'two' if alternative == 'two-sided' else 'one'}-sided"),
            critical_step(Maths(extreme, extreme.replace("−", "-")), critical),
            decision(cells["p_value"], 1 - level),
        ]
        meaning = meaning or decision_meaning(cells["p_value"], 1 - level)
    else:
        steps = [*working, Step("Multiplier", *critical)]
    if not math.isnan(cells.get("lower", math.nan)):
        steps.append(interval_step(interval, estimate, multiplier, std_error, cells, alternative))
    return [*steps, Step("Meaning", meaning or interval_meaning(level))]


def _statistic_step(symbol: str, cells: RowValues) -> Step:
    std_error = cells["std_error"]
    return formula(
        "Statistic",
        f"{symbol} = (estimate − null) / SE = (@ − @) / @ = @",
        symbol + r" = \frac{\text{estimate} - \text{null}}{\text{SE}} = \frac{@ - @}{@} = @",
        number(cells["estimate"], std_error),
        number(cells.get("null", 0.0), std_error / 100),
        std_error,
        cells["statistic"],
    )


def interval_step(
    label: str,
    centre: float,
    multiplier: float,
    unit: float,
    cells: RowValues,
    alternative: str = "two-sided",
) -> Step:
    """centre ± multiplier × unit, and the limits that it gives."""
    lower, upper = (number(cells[end], multiplier * unit) for end in ("lower", "upper"))
    return formula(
        label,
        "@ @ @ × @, from @ to @",
        r"@ @ @ \times @, \text{ from } @ \text{ to } @",
        *(number(centre, unit), SIGNS[alternative], multiplier, unit, lower, upper),
    )


def _margin_steps(name: str, cells: RowValues, rows: TRows, at: int) -> list[Step]:
    std_error, p_value, steps, edges = cells["std_error"], cells["p_value"], [], {}
    for test in rows.margin_tests:
        edges[test.alternative] = cells.get("null", 0.0) + test.margin
        steps.append(
            formula(
                "Above the lower margin" if test.alternative == "greater" else "Below the upper margin",
                "t = (@ − @) / @ = @, one-sided p = @",
                r"t = \frac{@ - @}{@} = @, \quad p = @",
                *(number(cells["estimate"], std_error), edges[test.alternative], std_error),
                *(float(test.statistic[at]), float(test.p_value[at])),
            )
        )
    claim = words.margin_claim(name, edges.get("greater"), edges.get("less"))
    return [
        *steps,
        Step("Null", words.margin_null(claim, both=len(edges) > 1)),
        decision(p_value, 1 - rows.level),
        Step("Meaning", words.margin_verdict(claim, shown=p_value <= 1 - rows.level)),
    ]


def resampled_steps(
    name: str,
    cells: RowValues,
    alpha: float,
    method: Sequence[str],
    working: Sequence[Step] = (),
    alternative: str = "two-sided",
) -> list[Step]:
    """A t row or, with no estimate, an F row. `method` tells of the draws that give its p-value."""
    steps, is_t, p_value = [Step(name, "")], "estimate" in cells, cells["p_value"]
    if math.isnan(p_value):
        return [*steps, Step("Inference", "This row has no test; the notes say why.")]
    if not math.isnan(cells["statistic"]):
        f_step = formula("Statistic", "F = @", "F = @", cells["statistic"])
        steps += [*working, _statistic_step("t", cells) if is_t else f_step]
    symbol = {"two-sided": "|t|", "greater": "t", "less": "−t"}[alternative] if is_t else "F"
    share = f"The share of draws, the observed one among them, whose {symbol} is at least the observed one."
    steps += [Step("Reference", " ".join(method)), Step("P-value", share), decision(p_value, alpha)]
    if is_t:
        limits = f"from {format_number(cells['lower'])} to {format_number(cells['upper'])}"
        steps.append(Step("Interval", f"The nulls that the same draws keep, {limits}"))
    return [*steps, Step("Meaning", decision_meaning(p_value, alpha))]
