"""The scalar formulas of a first course, with their numbers, for a straight line in one predictor."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lminfer.arrays import Floats
from lminfer.fitting.estimates import Estimates
from lminfer.table import Step, format_number
from lminfer.table.maths import Maths, formula, maths, number

_SXX, _SXX_LATEX = "Σ(xᵢ − x̄)²", r"\sum (x_i - \bar x)^2"


class OnePredictor(NamedTuple):
    x: str
    y: str
    n: int
    x_mean: float  # NaN, like the intercept, for a summary without means
    y_mean: float
    sxx: float
    intercept: float
    slope: float
    sse: float

    @property
    def syy(self) -> float:
        return self.sse + self.slope * self.slope * self.sxx

    @property
    def x_deviation(self) -> float:
        return math.sqrt(self.sxx / (self.n - 1))


def one_predictor(fit: Estimates) -> OnePredictor | None:
    """None unless the textbook's formulas are this model's: unweighted, and with some scatter."""
    schema, solution = fit.schema, fit.solution
    if len(fit.design.names) != 2 or fit.stacked or not schema.intercept or fit.rank < 2 or fit.perfect:
        return None
    if schema.factors or schema.offsets or schema.learning or schema.trends or schema.request.weights:
        return None
    if not fit.effects.one_error or len(monomial := fit.design.coefficients[1].monomial) > 1:
        return None
    (intercept, slope), error = solution.estimates.tolist(), float(solution.unscaled_errors[1])
    columns = schema.layout.variable_columns[monomial[0]], schema.response_column
    x_mean, y_mean = (math.nan if math.isnan(intercept) else float(fit.moments.mean(at)) for at in columns)
    norm = float(solution.residual_norm)
    sxx, sse = 1 / error / error, norm * norm
    line = OnePredictor(
        fit.design.names[1], schema.response_name, fit.n, x_mean, y_mean, sxx, intercept, slope, sse
    )
    return line if 0 < sxx < math.inf and 0 < sse <= line.syy < math.inf else None


def _data_steps(line: OnePredictor) -> list[Step]:
    n, sx, sy = line.n, line.x_deviation, math.sqrt(line.syy / (line.n - 1))
    steps = [
        Step("The line", ""),
        formula(
            "Symbols",
            "x: the predictor, @; y: the response, @; ŷ: the line's height; i counts the n = @ rows",
            r"x = @,\ y = @,\ \hat y = \text{the line's height};\ i = 1, \dots, n = @",
            *(line.x, line.y, n),
        ),
        formula("Std. deviations", "sx = @, sy = @", r"s_x = @,\ s_y = @", sx, sy),
        formula("Correlation", "r = @", "r = @", line.slope * sx / sy),
    ]
    if not math.isnan(line.x_mean):
        means = number(line.x_mean, sx / 100), number(line.y_mean, sy / 100)
        steps.insert(2, formula("Means", "x̄ = @, ȳ = @", r"\bar x = @,\ \bar y = @", *means))
    else:
        steps.insert(
            2, formula("Means", "x̄ and ȳ, which were not given", r"\bar x, \bar y \text{, not given}")
        )
    spread = formula(
        "Spread of x",
        f"{_SXX} = (n − 1) sx² = @ × @² = @",
        _SXX_LATEX + r" = (n - 1) s_x^2 = @ \times @^2 = @",
        *(n - 1, sx, line.sxx),
    )
    return [*steps, spread]


def _line_steps(line: OnePredictor) -> list[Step]:
    n, slope, sx, sy = line.n, line.slope, line.x_deviation, math.sqrt(line.syy / (line.n - 1))
    steps = [
        formula(
            "Slope",
            f"b₁ = Σ(xᵢ − x̄)(yᵢ − ȳ) / {_SXX} = r sy / sx = @ × @ / @ = @",
            rf"b_1 = \frac{{\sum (x_i - \bar x)(y_i - \bar y)}}{{{_SXX_LATEX}}} = r \frac{{s_y}}{{s_x}}"
            r" = @ \times \frac{@}{@} = @",
            *(slope * sx / sy, sy, sx, slope),
        ),
        Step(
            "In words",
            f"Where {line.x} is 1 higher, the fitted mean of {line.y} is {format_number(abs(slope))} "
            f"{'lower' if slope < 0 else 'higher'}. The slope is in units of {line.y} per unit of {line.x}.",
        ),
    ]
    if not math.isnan(line.intercept):
        text, latex = "b₀ = ȳ − b₁x̄ = @ − @ × @ = @", r"b_0 = \bar y - b_1 \bar x = @ - @ \times @ = @"
        steps.append(formula("Intercept", text, latex, line.y_mean, slope, line.x_mean, line.intercept))
    scatter = formula(
        "Residual SD",
        "s = √(Σ(yᵢ − ŷᵢ)² / (n − 2)) = √(@ / @) = @",
        r"s = \sqrt{\frac{\sum (y_i - \hat y_i)^2}{n - 2}} = \sqrt{\frac{@}{@}} = @",
        *(line.sse, n - 2, math.sqrt(line.sse / (n - 2))),
    )
    return [*steps, scatter]


def introduction(line: OnePredictor | None) -> list[Step]:
    """The symbols and the estimates."""
    return [*_data_steps(line), *_line_steps(line)] if line else []


def with_squares(line: OnePredictor | None, steps: Callable[[], Sequence[Step]]) -> list[Step]:
    """That of the analysis of variance, after its three sums of squares."""
    if line is None:
        return list(steps())
    n, regression = line.n, line.slope * line.slope * line.sxx
    squares = [
        formula(
            "Total",
            "SST = Σ(yᵢ − ȳ)² = (n − 1) sy² = @ × @² = @",
            r"SST = \sum (y_i - \bar y)^2 = (n - 1) s_y^2 = @ \times @^2 = @",
            *(n - 1, math.sqrt(line.syy / (n - 1)), line.syy),
        ),
        formula(
            "Fitted",
            f"SSR = Σ(ŷᵢ − ȳ)² = b₁² {_SXX} = @² × @ = @, where b₁ is the slope",
            rf"SSR = \sum (\hat y_i - \bar y)^2 = b_1^2 {_SXX_LATEX} = @^2 \times @ = @,"
            r"\ b_1 = \text{the slope}",
            *(line.slope, line.sxx, regression),
        ),
        formula("Residual", "SSE = Σ(yᵢ − ŷᵢ)² = @", r"SSE = \sum (y_i - \hat y_i)^2 = @", line.sse),
    ]
    return [*_data_steps(line), *squares, *steps()]


def mean_error_step(
    line: OnePredictor, x: float, sigma: Maths, s: float, error: float, scatter: float = 0
) -> Step:
    """The standard error of the line's height at `x`, or of new cases there of variance `scatter`·σ²."""
    first = maths("@ + ", "@ + ", scatter) if scatter else Maths("", "")
    return formula(
        "Standard error",
        f"SE = @ √(@1/n + (x − x̄)² / {_SXX}) = @ × √(@1/@ + (@ − @)² / @) = @",
        rf"SE = @ \sqrt{{@ \frac{{1}}{{n}} + \frac{{(x - \bar x)^2}}{{{_SXX_LATEX}}}}}"
        r" = @ \sqrt{@ \frac{1}{@} + \frac{(@ - @)^2}{@}} = @",
        *(sigma, first, s, first, line.n),
        *(number(x, line.x_deviation / 100), number(line.x_mean, line.x_deviation / 100), line.sxx, error),
    )


def error_step(line: OnePredictor, weights: Floats, sigma: Maths, s: float, error: float) -> Step | None:
    """For the slope or the line's height, given the weights on b₀ and b₁. None for any other quantity."""
    on_intercept, on_slope = weights.tolist()
    if on_intercept == 1:
        return mean_error_step(line, on_slope, sigma, s, error)
    if on_intercept or not on_slope:
        return None
    times = Maths("", "") if abs(on_slope) == 1 else maths("@ × ", r"@ \times ", abs(on_slope))
    return formula(
        "Standard error",
        f"SE = @@ / √{_SXX} = @@ / √@ = @",
        rf"SE = @\frac{{@}}{{\sqrt{{{_SXX_LATEX}}}}} = @\frac{{@}}{{\sqrt{{@}}}} = @",
        *(times, sigma, times, s, line.sxx, error),
    )
