"""How unusual each row is, and how far it moves the fit, without fitting again."""

import math
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.data.opening import Data
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates, user_units
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import map_rows
from lminfer.fitting.whole_columns import result_column, whole_columns
from lminfer.inference.given_rows import given_rows
from lminfer.inference.kept_columns import Keep, keep_in, keeping, labelled_parts, with_kept_columns
from lminfer.table import Step, Table
from lminfer.table.maths import formula
from lminfer.text.catalogue import absorbed, diagnostics, fitting
from lminfer.text.message import only

_TITLE = "Influence of each row"
# A leverage this near to 1 is 1, and what is left of the residual is rounding.
LEAST_ONE_LESS_H = 1e-11


def influence(fit: Estimates, *, keep: Keep = None, data: Data = None) -> Table:
    """A row for each row used: its fitted value, residual, leverage, and what leaving it out would change.

    With weight w, leverage h, rank k and ν residual degrees of freedom, `standardized` is
    r = √w·residual / (s·√(1 − h)), `studentized` is t = r·√((ν − 1) / (ν − r²)), `cooks_d` is
    r²·h / (k·(1 − h)) and `dffits` is t·√(h / (1 − h)). `residual` itself is not weighted.
    `keep` names columns of the data to show, such as an identifier.

    >>> import lminfer as lm
    >>> table = lm.fit("mpg ~ weight + hp", "examples/cars.csv").influence()
    >>> round(float(table["leverage"].sum()), 6)
    3.0
    """
    names, data = keep_in(fit, keep, data)
    whole, data = with_whole_leverage(fit, data)
    run = partial(map_rows, whole, data=data, leverage=True, extra=names)
    columns = whole_columns(run, partial(keeping, names, influence_columns))
    kept = columns.pop("kept")
    return with_kept_columns(_table(fit, columns), names, kept)


def influence_batches(fit: Estimates, *, keep: Keep = None) -> Iterator[Table]:
    """The same rows a batch at a time, in flat memory."""
    names, data = keep_in(fit, keep, None)
    whole, data = with_whole_leverage(fit, data)
    for columns in map_rows(
        whole, partial(keeping, names, influence_columns), data=data, leverage=True, extra=names
    ):
        kept = columns.pop("kept")
        yield from labelled_parts(_table(fit, columns), kept)


def with_whole_leverage(fit: Estimates, data: Data) -> tuple[Estimates, Data]:
    if not fit.effects.absorbed:
        return fit, data
    fit = given_rows(fit, data)
    whole, left_out = fit.effects.with_leverage(fit)
    if left_out:
        raise Error(absorbed.no_leverage(left_out))
    return whole, None


def _table(fit: Estimates, columns: Mapping[str, AnyArray]) -> Table:
    notes = _notes(fit)
    if columns["leverage"].max(initial=0) == 1:
        notes.append(diagnostics.leverage_one())
    return Table(
        columns,
        title=_TITLE,
        notes=notes,
        steps=partial(_steps, columns, fit.sigma, fit.n - fit.df_resid, fit.df_resid),
    )


def standardized(rows: FittedRows, out: Floats | None = None) -> tuple[Floats, Floats]:
    """The standardized residuals and √(1 − h), both NaN at leverage 1. The rows need their leverage."""
    residual_sd = 1 - rows.leverage
    if residual_sd.min(initial=1.0) < LEAST_ONE_LESS_H:
        residual_sd[residual_sd < LEAST_ONE_LESS_H] = np.nan
    np.sqrt(residual_sd, out=residual_sd)
    residual = np.divide(rows.residual, residual_sd, out=out)
    residual /= rows.fit.sigma or math.nan
    if rows.weight is not None:
        residual *= np.sqrt(rows.weight)
    return residual, residual_sd


def studentized(residual: Floats, df: int, out: Floats | None = None) -> Floats:
    """From standardized residuals; infinite where the other rows are fitted exactly."""
    if df < 2:
        return np.full_like(residual, np.nan)
    rest = np.square(residual, out=out)
    np.subtract(df, rest, out=rest)
    if np.fmin.reduce(rest, initial=df) < 1e-14 * df:
        rest[rest < 1e-14 * df] = 0.0
    with np.errstate(divide="ignore"):
        np.divide(df - 1, rest, out=rest)
    np.sqrt(rest, out=rest)
    rest *= residual
    return rest


def influence_columns(rows: FittedRows) -> dict[str, AnyArray]:
    """One batch of the table, for `map_rows(fit, influence_columns, leverage=True)`."""
    fit, leverage, column = rows.fit, rows.leverage, partial(result_column, rows.batch, count=rows.size)
    residual, residual_sd = standardized(rows, column("standardized"))
    deleted = studentized(residual, fit.df_resid, column("studentized"))
    if leverage.max(initial=0.0) > 1 - 2 * LEAST_ONE_LESS_H:
        leverage[np.isnan(residual_sd)] = 1.0
        rows.residual[np.isnan(residual_sd)] = 0.0
    dffits = np.sqrt(leverage, out=column("dffits"))
    dffits /= residual_sd
    cooks_d = np.multiply(residual, dffits, out=column("cooks_d"))
    cooks_d *= cooks_d
    cooks_d *= 1 / (fit.rank + fit.effects.rank or math.nan)
    with np.errstate(invalid="ignore"):
        dffits *= deleted
    fitted = np.subtract(response(rows), rows.residual, out=column("fitted"))
    if fit.schema.offsets:
        fitted += rows.offset
    return {
        "row": rows.index,
        "fitted": fitted,
        "residual": rows.residual,
        "leverage": leverage,
        "standardized": residual,
        "studentized": deleted,
        "cooks_d": cooks_d,
        "dffits": dffits,
    }


def response(rows: FittedRows) -> AnyArray:
    """The response less any offset, in the user's units."""
    column = rows.fit.schema.response_column
    origin, unit = user_units(rows.fit.schema, rows.fit.moments)[:, column]
    return rows.values(column) if (origin, unit) == (0, 1) else (rows.values(column) - origin) / unit


def _notes(fit: Estimates) -> list[str]:
    """The notes that are known before any row is read."""
    request, notes = fit.schema.request, list[str]()
    if fit.solved.sufficient.dropped or fit.solved.sufficient.rows != fit.n:
        notes.append(diagnostics.rows_used())
    if request.weights:
        notes.append(diagnostics.residual_unweighted())
    if request.frequencies:
        notes.append(diagnostics.one_copy())
    if fit.covariance.robust:
        notes.append(diagnostics.classical_sigma(fit.covariance.name))
    if fit.perfect:
        notes += only(fit.notes, fitting.exact_fit)
    elif fit.df_resid == 1:
        notes.append(diagnostics.exact_without_a_row())
    return notes


def _steps(columns: Mapping[str, AnyArray], sigma: float, rank: int, df: int) -> list[Step]:
    if np.isnan(columns["cooks_d"]).all():
        return [
            Step(_TITLE, ""),
            Step("Measures", "No row's residual has a scale; the table's notes say why."),
        ]
    at = int(np.nanargmax(columns["cooks_d"]))
    row, _, e, h, r, t, cooks_d, dffits = (column[at].item() for column in columns.values())
    root_weight = r * math.sqrt(1 - h) / (e / sigma) if e else 1.0
    return [
        Step(f"Row {row}, which moves the fit the most", ""),
        formula(
            "Leverage",
            "h = @, against an average of @",
            r"h = @ \text{, against an average of } @",
            h,
            rank / (rank + df),
        ),
        formula(
            "Standardized",
            "r = √w × e / (s × √(1 − h)) = @ × @ / (@ × √(1 − @)) = @",
            r"r = \frac{\sqrt{w}\,e}{s\sqrt{1 - h}} = \frac{@ \times @}{@\sqrt{1 - @}} = @",
            *(root_weight, e, sigma, h, r),
        ),
        formula(
            "Studentized",
            "t = r × √((ν − 1) / (ν − r²)) = @ × √(@ / (@ − @²)) = @",
            r"t = r\sqrt{\frac{\nu - 1}{\nu - r^2}} = @\sqrt{\frac{@}{@ - @^2}} = @",
            *(r, df - 1, df, r, t),
        ),
        formula(
            "Cook's distance",
            "D = r² × h / (k × (1 − h)) = @² × @ / (@ × (1 − @)) = @",
            r"D = \frac{r^2 h}{k(1 - h)} = \frac{@^2 \times @}{@(1 - @)} = @",
            *(r, h, rank, h, cooks_d),
        ),
        formula("DFFITS", "t × √(h / (1 − h)) = @", r"t\sqrt{\frac{h}{1 - h}} = @", dffits),
        Step(
            "Meaning",
            "Leaving this row out would move its fitted value by DFFITS standard errors, and no estimate by "
            "more; that does not show that the row is wrong. The other rows are worked in the same way.",
        ),
    ]
