"""A model's plots. Each is a function of the fit, in a module of its own kind."""

from collections.abc import Callable
from types import MethodType
from typing import Concatenate, ParamSpec

from matplotlib.axes import Axes

from lminfer.fitting.estimates import Estimates
from lminfer.plots import boxcox, diagnostics, fitted, hypotheses, intervals, qq, surface, textbook

Options = ParamSpec("Options")


def _bound(plot: Callable[Concatenate[Estimates, Options], Axes], fit: Estimates) -> Callable[Options, Axes]:
    return MethodType(plot, fit)


class Plots:
    """What `model.plot` gives. Each plot draws on `ax`, or on a new pyplot figure, and returns the axes."""

    def __init__(self, fit: Estimates) -> None:
        self.fit = _bound(fitted.fit, fit)
        self.residuals = _bound(diagnostics.residuals, fit)
        self.qq = _bound(qq.qq, fit)
        self.effects = _bound(qq.effects, fit)
        self.leverage = _bound(diagnostics.leverage, fit)
        self.adjusted = _bound(diagnostics.adjusted, fit)
        self.coefficients = _bound(intervals.coefficients, fit)
        self.region = _bound(hypotheses.region, fit)
        self.test = _bound(hypotheses.test, fit)
        self.means = _bound(intervals.means, fit)
        self.contrasts = _bound(intervals.contrasts, fit)
        self.slopes = _bound(surface.slopes, fit)
        self.contour = _bound(surface.contour, fit)
        self.retention = _bound(textbook.retention, fit)
        self.deviations = _bound(textbook.deviations, fit)
        self.boxcox = _bound(boxcox.boxcox, fit)
        self.coverage = _bound(intervals.coverage, fit)

    def __repr__(self) -> str:
        return f"Plots: {', '.join(f'{name}()' for name in vars(self))}"
