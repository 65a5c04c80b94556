"""Columns and the response, each less its regression on the other terms."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.data.opening import Data
from lminfer.errors import Error, counted, listed
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import map_rows
from lminfer.fitting.whole_columns import whole_columns
from lminfer.formula.hypotheses import check_coefficients, flattened, named_positions
from lminfer.formula.vocabulary import vocabulary_of
from lminfer.memory import check_memory
from lminfer.numerics.doubles import Doubles, widen
from lminfer.numerics.matrices import product, row_norms
from lminfer.numerics.solution import Q_COORDS, VALUE
from lminfer.table import Step, Table
from lminfer.table.maths import formula
from lminfer.text.catalogue import geometry


def adjusted(fit: Estimates, *terms: str | Sequence[str], data: Data = None) -> Table:
    """Some terms or coefficients, and the response, each less its regression on the rest of the model.

    The columns are `row`, `x` and `y`; several coefficients get a column each in place of `x`. Regressing `y`
    on them, with the model's weights, gives the model's estimates and residuals. The classical standard error
    of one coefficient is s / ‖x‖.

    >>> import lminfer as lm
    >>> model = lm.fit("mpg ~ weight + hp", "examples/cars.csv")
    >>> x, y = (model.adjusted("hp")[name] for name in "xy")
    >>> bool(abs(x @ y / (x @ x) - model.coefficients()["estimate"][2]) < 1e-12)
    True
    """
    fit.require("adjusted")
    check_coefficients(fit.names)
    if not terms:
        raise Error(geometry.nothing_to_adjust(fit.names[-1]))
    chosen, solution = named_positions(vocabulary_of(fit.design), terms), fit.solution
    kept = [j for j in chosen if solution.kept[j]]
    check_memory(
        fit.n * (len(chosen) + 2),
        f"Adjusting {counted(len(chosen), 'coefficient')}",
        "Name fewer coefficients at a time.",
    )
    found = whole_columns(
        partial(map_rows, fit, data=data), partial(adjusted_columns, adjusted_forms(fit, kept))
    )
    names = [fit.design.names[j] for j in chosen]
    labels = ["x"] if len(names) == 1 else [f"`{name}`" if name in ("row", "y") else name for name in names]
    values = dict(zip(kept, found["x"].T, strict=True))
    undefined = np.broadcast_to(np.nan, len(found["y"]))
    columns = {label: values.get(j, undefined) for label, j in zip(labels, chosen, strict=True)}
    return Table(
        {"row": found["row"], **columns, "y": found["y"]},
        title=f"{listed([*flattened(terms), fit.schema.response_name])}, adjusted for the rest of the model",
        notes=_notes(fit, chosen),
        steps=partial(_steps, names, solution.estimates[chosen], solution.unscaled_errors[chosen], fit.sigma),
    )


def adjusted_forms(fit: Estimates, kept: list[int]) -> Doubles:
    """What takes a row of the basis to its adjusted columns, and last to their part of the fitted value.

    If the coefficients' Q coordinates are the rows of W, the adjusted columns are Q·Wᵀ(WWᵀ)⁻¹.
    """
    solution = fit.solution
    if not kept:
        return np.zeros_like(solution.row_forms[:, :1])
    forms = solution.coefficient_forms[:, kept]
    mixing: Floats = np.eye(len(kept))
    # Raw powers of a large number are nearly parallel; each round, in double-double, recovers 15 digits.
    for _ in range(3):
        lengths = row_norms(forms[0, :, Q_COORDS:])
        step = (
            np.linalg.inv(np.linalg.qr((forms[0, :, Q_COORDS:] / lengths[:, None]).T, mode="r")).T / lengths
        )
        forms, mixing = product(widen(step), forms), step @ mixing
    all_q_coords = np.vstack([mixing.T, forms[0, :, VALUE]]) @ forms[0, :, Q_COORDS:]
    return product(widen(all_q_coords), solution.row_forms[:, Q_COORDS:])


def adjusted_columns(forms: Doubles, rows: FittedRows) -> dict[str, AnyArray]:
    values = rows.evaluate(forms)[0]
    return {"row": rows.index, "x": values[:-1].T, "y": values[-1] + rows.residual}


def _notes(fit: Estimates, chosen: list[int]) -> list[str]:
    notes, request, kept = list[str](), fit.schema.request, fit.solution.kept
    if aliased := [fit.design.names[j] for j in chosen if not kept[j]]:
        notes.append(geometry.aliased(aliased))
    if not kept.all():
        notes.append(geometry.without_aliased())
    if request.weights:
        notes.append(geometry.weighted())
    if request.frequencies:
        notes.append(geometry.by_frequency())
    if fit.schema.offsets:
        notes.append(geometry.less_offset())
    return notes


def _steps(names: list[str], estimates: Floats, unscaled_errors: Floats, sigma: float) -> list[Step]:
    steps = [
        Step(f"Adjusting {listed(names)}", ""),
        Step(
            "Method",
            "Regress each column, and the response, on the rest of the model; keep the residuals. "
            "Any weights and frequencies count in every sum of products.",
        ),
    ]
    if len(names) == 1 and np.isfinite(estimates[0]):
        steps += [
            formula("Slope", "b = x·y / ‖x‖² = @", r"b = \frac{x \cdot y}{\|x\|^2} = @", estimates[0]),
            formula(
                "Classical error",
                "SE = s / ‖x‖ = @ / @ = @",
                r"\text{SE} = \frac{s}{\|x\|} = \frac{@}{@} = @",
                *(sigma, 1 / unscaled_errors[0], sigma * unscaled_errors[0]),
            ),
        ]
    meaning = (
        "Regressing y on the adjusted columns gives the model's estimates and residuals, so a coefficient "
        "rests only on the variation that the other terms do not share; that does not make it a cause."
    )
    return [*steps, Step("Meaning", meaning)]
