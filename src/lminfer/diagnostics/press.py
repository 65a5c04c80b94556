"""PRESS: the sum of squared errors when each row is predicted from the others."""

import math
from functools import partial

import numpy as np

from lminfer.arrays import Floats
from lminfer.data.opening import Data
from lminfer.diagnostics.influence import LEAST_ONE_LESS_H, with_whole_leverage
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_rows
from lminfer.table import Step, Table
from lminfer.table.maths import formula
from lminfer.text.catalogue import scales as words


def press(fit: Estimates, *, data: Data = None) -> Table:
    """`press` is Σ w·(residual / (1 − h))², and `predicted_r_squared` is 1 − PRESS / SST.

    Nothing is fitted again. With frequencies, one copy of a row is left out at a time.

    >>> import lminfer as lm
    >>> lm.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [2.1, 3.9, 6.2, 7.8]}).press()["press"].round(4)
    array([0.278])
    """
    whole, data = with_whole_leverage(fit, data)
    found = reduce_rows(whole, _sums, lambda parts: np.sum(parts, axis=0), data=data, leverage=True)
    errors, alone, weight, first, second = found.tolist()
    if fit.effects.absorbed or not fit.effects.one_error:
        total = second - first**2 / weight
    else:
        total = fit.solution.total_norm**2
    errors = math.nan if alone else errors
    share = 1 - errors / total if total > 0 else math.nan
    notes: list[str] = [words.press_undefined(alone)] if alone else []
    if fit.dependence.clusters or fit.dependence.time is not None or not fit.effects.one_error:
        notes.append(words.press_leaves_one_row())
    return Table(
        {"press": np.array([errors]), "predicted_r_squared": np.array([share])},
        title=f"Errors in {fit.schema.response_name} when each row is predicted from the others",
        notes=notes,
        steps=partial(_steps, errors, total, share),
    )


def _sums(rows: FittedRows) -> Floats:
    """PRESS, the rows of leverage 1, and the response's weighted moments about its plain mean."""
    weights = rows.weights if rows.count is None else rows.weights * rows.count
    one_less_h, column = 1 - rows.leverage, rows.fit.schema.response_column
    alone = one_less_h < LEAST_ONE_LESS_H
    errors = rows.residual / np.where(alone, np.inf, one_less_h)
    about = rows.values(column) - rows.fit.row_moments.mean(column)
    return np.array([weights @ errors**2, alone.sum(), weights.sum(), weights @ about, weights @ about**2])


def _steps(errors: float, total: float, share: float) -> list[Step]:
    return [
        Step("Prediction from the other rows", ""),
        formula("PRESS", "Σ w (e / (1 − h))² = @", r"\sum w \left(\frac{e}{1 - h}\right)^2 = @", errors),
        formula("Predicted R²", "1 − @ / @ = @", r"1 - \frac{@}{@} = @", errors, total, share),
        Step(
            "Meaning", "A predicted R² far below R² says that the model fits noise, or leans on a few rows."
        ),
    ]
