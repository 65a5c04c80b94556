"""Where the standard error of a combination of the coefficients comes from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from lminfer.arrays import Floats
from lminfer.fitting.covariance import Method
from lminfer.fitting.estimates import Estimates
from lminfer.inference.explanations.one_predictor import OnePredictor, error_step, introduction, one_predictor
from lminfer.inference.explanations.t_tests import TExplanation
from lminfer.inference.wald import TRows
from lminfer.table import Step
from lminfer.table.maths import Maths, formula


@dataclass
class _ErrorWorking:
    std_errors: Floats
    method: Method
    symbol: Maths  # s or σ
    sigma: float
    line: OnePredictor | None
    weights: Floats  # of each row, on the coefficients of any line

    def __call__(self, row: int) -> list[Step]:
        error, method, symbol, sigma = float(self.std_errors[row]), self.method, self.symbol, self.sigma
        if method.own_df:
            text = "SE = √(cᵀVc) = @, with the @ covariance V"
            latex = r"SE = \sqrt{c^T V c} = @, \quad V = V_{@}"
            return [formula("Standard error", text, latex, error, method.name)]
        if self.line and (step := error_step(self.line, self.weights[row], symbol, sigma, error)):
            return [step]
        text = "SE = @ × √(cᵀ(XᵀX)⁻¹c) = @ × @ = @"
        latex = r"SE = @\sqrt{c^T (X^T X)^{-1} c} = @ \times @ = @"
        return [formula("Standard error", text, latex, symbol, sigma, error / (sigma or math.nan), error)]


def explained_by_coefficients(
    fit: Estimates,
    rows: TRows,
    terms: Sequence[str],
    weights: Floats | list[int] | slice,
    known_sigma: float | None,
) -> TExplanation:
    """`weights` has each row's weights on the coefficients, or chooses coefficients."""
    line, symbol, sigma = one_predictor(fit), Maths("s", "s"), fit.sigma
    if known_sigma is not None:
        symbol, sigma = Maths("σ", r"\sigma"), float(known_sigma)
    if not isinstance(weights, np.ndarray):
        weights = np.eye(2)[weights] if line else np.empty(0)
    working = _ErrorWorking(
        rows.columns["std_error"], fit.covariance.method(fit), symbol, sigma, line, weights
    )
    return TExplanation(rows, terms, working, introduction=partial(introduction, line), method=working.method)
