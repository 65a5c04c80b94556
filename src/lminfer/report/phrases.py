"""Variables and estimates as the words of a sentence."""

import math
from typing import NamedTuple

from lminfer.fitting.estimates import Estimates, user_units
from lminfer.formula.syntax import display, label
from lminfer.inference.explaining import percent
from lminfer.table import format_number
from lminfer.table.digits import p_statement, rounded

_LOGARITHMS = {"log": 1.0, "log2": math.log(2), "log10": math.log(10)}  # the natural log of each base
_LONGEST_NAME = 80
# A ratio beyond e to this power is clearer on the log scale.
_LARGEST_LOG_RATIO = 10


def clipped(text: object, most: int = _LONGEST_NAME) -> str:
    """Long text loses its middle, since names that start alike often differ at the end."""
    text = str(text)
    return text if len(text) <= most else f"{text[: most * 2 // 3]}…{text[-(most // 3 - 1) :]}"


def signed(number: str) -> str:
    return number.replace("-", "−")


def p_phrase(p_value: float) -> str:
    return signed(p_statement(p_value))


class Estimate(NamedTuple):
    value: float
    lower: float
    upper: float

    def times(self, factor: float) -> "Estimate":
        return Estimate(*(number * factor for number in self))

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
        self.units = user_units(self.schema, fit.moments)
        node = self.schema.response_node
        self.response = clipped(
            " − ".join([display(node), *(f"offset({label(o)})" for o in self.schema.offsets)])
        )
        self.mean = f"the mean of {self.response}"
        self.log_base = (
            _LOGARITHMS.get(node.value, 0.0) if node.kind == "call" and not self.schema.offsets else 0
        )

    def with_interval(self, estimate: Estimate) -> str:
        """As in "−3.2 (95% interval: −4.1 to −2.3)"."""
        value, lower, upper = map(estimate.written, estimate)
        return f"{value} ({self.interval}: {lower} to {upper})" if estimate.width > 0 else value

    def difference(self, estimate: Estimate) -> str:
        """As in "the mean of y is 3.2 lower (95% interval: 2.3 to 4.1 lower)"."""
        subject, unit = self.mean, ""
        if self.log_base and max(map(abs, estimate)) * self.log_base < _LARGEST_LOG_RATIO:
            subject, unit = (
                f"the geometric mean of {clipped(display(self.schema.response_node.children[0]))}",
                "%",
            )
            estimate = Estimate(*(100 * math.expm1(number * self.log_base) for number in estimate))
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
        level = self.fit.design.levels[factor][at]
        return f"“{clipped(level)}”" if isinstance(level, str) else str(level)

    def _is_date(self, variable: int) -> bool:
        node = self.schema.variables[variable].node
        return node.kind == "name" and self.schema.kinds[node.value] == "date"

    def _range(self, variable: int) -> tuple[float, float]:
        column = self.schema.layout.variable_columns[variable]
        origin, unit = self.units[:, column]
        least, most = (self.fit.moments.ranges[:, column] - origin) / unit
        return float(least), float(most)

    def varies(self, variable: int) -> bool:
        least, most = self._range(variable)
        return least < most

    def step(self, variable: int) -> tuple[str, float]:
        """A difference in a variable that is of a size found in the data, in words and in its units."""
        node, learning = self.schema.variables[variable]
        least, most = self._range(variable)
        if learning == "scale":
            return f"{clipped(display(node))} is one standard deviation higher", 1.0
        if node.kind == "call" and node.value in _LOGARITHMS:
            base = _LOGARITHMS[node.value]
            words, ratio = (
                ("twice as large", 2) if (most - least) * base > math.log(4) else ("1% higher", 1.01)
            )
            return f"{clipped(display(node.children[0]))} is {words}", math.log(ratio) / base
        line = self.schema.layout.variable_columns[variable]
        deviation = self.fit.moments.deviation(line) / self.units[1, line]
        is_unit = (deviation < 20 and 1 <= most - least < math.inf) or not 0 < deviation < math.inf
        size = 1.0 if is_unit else 10.0 ** math.floor(math.log10(deviation))
        amount = f"{size:,.0f}" if 1 <= size < 1e10 else format_number(size)
        way = ("day later" if size == 1 else "days later") if self._is_date(variable) else "higher"
        return f"{clipped(display(node))} is {amount} {way}", size

    def at_zero(self, variable: int) -> str:
        node, learning = self.schema.variables[variable]
        if learning:
            return f"{clipped(display(node))} is at its mean"
        if node.kind == "call" and node.value in _LOGARITHMS:
            return f"{clipped(display(node.children[0]))} is 1"
        return f"{self.name(variable)} is {'1970-01-01' if self._is_date(variable) else 0}"

    def zero_is_outside(self, variable: int) -> bool:
        """For a summary, which has no range, outside means three standard deviations from the mean."""
        least, most = self._range(variable)
        if math.isfinite(most):
            return not least <= 0 <= most
        line = self.schema.layout.variable_columns[variable]
        return bool(abs(self.fit.moments.mean(line)) > 3 * self.fit.moments.deviation(line))
