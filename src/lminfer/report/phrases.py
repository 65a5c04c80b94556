"""Variables and estimates as the words of a sentence."""

import math
from functools import partial
from typing import NamedTuple

from lminfer.fitting.estimates import Estimates
from lminfer.formula.settings import log_base
from lminfer.formula.syntax import Node, display, label
from lminfer.inference.descriptives import two_values, variable_range
from lminfer.inference.marginal_means.axes import axes_of
from lminfer.table import format_number
from lminfer.table.digits import p_statement, percent, rounded
from lminfer.table.wrapping import shortened

_LOGARITHMS = {"log": 1.0, "log2": math.log(2), "log10": math.log(10)}
_YEAR = 365.25
# A ratio beyond e to this power is clearer on the log scale.
_LARGEST_LOG_RATIO = 10


clipped = partial(shortened, most=80)


def _log_of_base(node: Node) -> float:
    """The natural log of a logarithm's base; 0 for any other expression."""
    if node.is_a("call", "log") and (base := log_base(node)):
        return math.log(base)
    return _LOGARITHMS.get(node.value, 0.0) if node.kind == "call" else 0.0


def signed(number: str) -> str:
    return number.replace("-", "−")


def p_phrase(p_value: float) -> str:
    return signed(p_statement(p_value))


class IntervalEstimate(NamedTuple):
    value: float
    lower: float
    upper: float

    def times(self, factor: float) -> "IntervalEstimate":
        return IntervalEstimate(*(number * factor for number in self))

    @property
    def width(self) -> float:
        """NaN or zero where there is no interval to give."""
        return self.upper - self.lower

    def written(self, number: float) -> str:
        """With digits enough for the interval, and more for a number that would round to zero."""
        half = self.width / 2
        return signed(rounded(number, max(min(half, 10 * abs(number) or half), half / 1000), 2))


class Wording:
    """The phrases of one model at one confidence level."""

    def __init__(self, fit: Estimates, level: float) -> None:
        self.fit, self.schema = fit, fit.schema
        self.interval = f"{percent(level)} interval"
        node = self.schema.response_node
        self.response = clipped(
            " − ".join([display(node), *(f"offset({label(o)})" for o in self.schema.offsets)])
        )
        self.mean = f"the mean of {self.response}"
        self.log_base = 0.0 if self.schema.offsets else _log_of_base(node)

    def with_interval(self, estimate: IntervalEstimate, unit: str = "") -> str:
        """As in "−3.2 (95% interval: −4.1 to −2.3)"."""
        value, lower, upper = map(estimate.written, estimate)
        return value + unit + (f" ({self.interval}: {lower} to {upper})" if estimate.width > 0 else "")

    def difference(self, estimate: IntervalEstimate) -> str:
        """As in "the mean of y is 3.2 lower (95% interval: 2.3 to 4.1 lower)"."""
        subject, unit = self.mean, ""
        if self.log_base and max(map(abs, estimate)) * self.log_base < _LARGEST_LOG_RATIO:
            subject, unit = (
                f"the geometric mean of {clipped(display(self.schema.response_node.children[0]))}",
                "%",
            )
            estimate = IntervalEstimate(*(100 * math.expm1(number * self.log_base) for number in estimate))
        sizes = [estimate.written(abs(number)) + unit for number in estimate]
        ways = ["lower" if number < 0 else "higher" for number in estimate]
        text = f"{subject} is {sizes[0]} {ways[0]}" if estimate.value else f"{subject} is the same"
        if not estimate.width > 0:
            return text
        if ways[1] != ways[2]:
            return f"{text} ({self.interval}: from {sizes[1]} lower to {sizes[2]} higher)"
        near, far = sizes[1:] if ways[0] == "higher" else sizes[:0:-1]
        return f"{text} ({self.interval}: {near} to {far} {ways[0]})"

    def name(self, variable: int) -> str:
        node, learning = self.schema.variables[variable]
        return clipped(f"{learning}({label(node)})" if learning else display(node))

    def factor(self, factor: int) -> str:
        return clipped(self.schema.factors[factor].name)

    def level(self, factor: int, at: int) -> str:
        return self.value(self.fit.design.levels[factor][at])

    def value(self, value: object) -> str:
        if isinstance(value, float):
            return signed(format_number(value, digits=12))
        return f"“{clipped(value)}”" if isinstance(value, str) else str(value)

    def factor_number(self, name: str) -> int:
        return axes_of(self.fit, [name], {})[name].factor

    def _is_date(self, variable: int) -> bool:
        node = self.schema.variables[variable].node
        return node.kind == "name" and self.schema.kinds[node.value] == "date"

    def step(self, variable: int) -> tuple[str, float]:
        """A difference in a variable that is of a size found in the data, in words and in its units."""
        node, learning = self.schema.variables[variable]
        least, most, deviation = variable_range(self.fit, variable)
        if self.is_indicator(variable):
            return f"{self.name(variable)} is 1 rather than 0", 1.0
        if self._is_date(variable) and learning != "scale" and most - least > _YEAR:
            return f"{clipped(display(node))} is a year later", _YEAR
        if learning == "scale":
            return f"{clipped(display(node))} is one standard deviation higher", 1.0
        if base := _log_of_base(node):
            words, ratio = (
                ("twice as large", 2) if (most - least) * base > math.log(4) else ("1% higher", 1.01)
            )
            return f"{clipped(display(node.children[0]))} is {words}", math.log(ratio) / base
        is_unit = (deviation < 20 and 1 <= most - least < math.inf) or not 0 < deviation < math.inf
        size = 1.0 if is_unit else 10.0 ** math.floor(math.log10(deviation))
        amount = f"{size:,.0f}" if 1 <= size < 1e10 else format_number(size)
        way = ("day later" if size == 1 else "days later") if self._is_date(variable) else "higher"
        return f"{clipped(display(node))} is {amount} {way}", size

    def has_step(self, variable: int) -> bool:
        """Whether it is a column or its logarithm, so that one difference describes it everywhere."""
        node = self.schema.variables[variable].node
        return node.kind == "name" or bool(_log_of_base(node))

    def is_indicator(self, variable: int) -> bool:
        """Whether it is a column of 0 and 1."""
        node, learning = self.schema.variables[variable]
        return node.kind == "name" and not learning and two_values(self.fit, node.value) == [0, 1]
