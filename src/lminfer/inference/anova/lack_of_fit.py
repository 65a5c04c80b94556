"""The lack-of-fit test, from rows that share their predictors' values."""

import math
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.columns import Labels
from lminfer.data.opening import Data
from lminfer.errors import Error
from lminfer.fitting.covariance import Method
from lminfer.fitting.design_points import TooManyPoints, columns_of_terms, key_of
from lminfer.fitting.estimates import Estimates, user_units
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_rows
from lminfer.inference.anova.squares import AnovaColumns, f_columns, range_notes, square_columns
from lminfer.inference.anova.steps import row_steps
from lminfer.inference.wald import FTest
from lminfer.memory import merging
from lminfer.numerics.matrices import row_norms
from lminfer.options import check_probability
from lminfer.table import Step, Table
from lminfer.text.catalogue import anova as words
from lminfer.text.message import affecting

if TYPE_CHECKING:
    import polars as pl

_FEW_GROUPS = 10_000


class Groups(NamedTuple):
    """Rows with the same predictors. A group's mean response is `anchor` + `beyond`."""

    keys: "pl.DataFrame"
    weight: Floats
    anchor: Floats  # one of the group's own responses, so that differences from it keep their digits
    beyond: Floats
    residual: Floats  # the mean
    pure_norm: float  # the root of the sum of squares within the groups


class Split(NamedTuple):
    """SSE in two parts, each given by its square root."""

    groups: int
    lack: float
    pure: float
    test: FTest


def lack_of_fit(fit: Estimates, *, alpha: float = 0.05, data: Data = None) -> Table:
    """Split SSE into lack of fit and pure error, the scatter among rows with the same predictor values.

    With c such groups, F = (SS lack of fit / (c − rank)) / (SS pure error / (n − c)). A large F says that the
    mean response has a shape that the model lacks. The rows are read again, from the source or from `data`.

    >>> import lminfer as lm
    >>> data = {"x": [1, 1, 2, 2, 3, 3], "y": [1.0, 1.2, 4.1, 3.9, 8.8, 9.2]}
    >>> lm.fit("y ~ x", data).lack_of_fit()["df"].tolist()
    [1, 3]
    """
    fit.require("lack_of_fit")
    alpha, shared = check_probability(alpha, "alpha"), columns_of_terms(fit.schema)
    count, lack, pure, test = _split(fit, reduce_rows(fit, _groups_of, _combined, data=data))
    df_lack, df_pure = test.df_num, int(test.df_den)
    if not df_pure:
        raise Error(words.no_replicates(shared))
    columns = square_columns(["Lack of fit", "Pure error"], [df_lack, df_pure], [lack, pure])
    columns |= f_columns(None, [test, None], alpha)

    notes = [words.replicate_groups(count, shared)]
    if df_lack <= 0:
        notes.append(words.cannot_lack_fit())
    elif not pure:
        notes.append(words.no_pure_error())
    if fit.covariance.own_df:
        notes.append(words.test_is_classical(fit.covariance.name))
    return Table(
        columns,
        title="Lack of fit",
        notes=(*notes, *range_notes(fit), *affecting(fit.notes, ())),
        steps=partial(_steps, columns, alpha),
    )


def _split(fit: Estimates, parts: list[Groups]) -> Split:
    groups = _joined(parts)
    unit = float(user_units(fit.schema, fit.moments)[1, fit.schema.response_column])
    count, pure = len(groups.weight), groups.pure_norm / unit
    df_lack, df_pure = count - fit.rank, fit.n - count
    exact = fit.solution.residual_norm == 0
    lack = _norm(groups.residual, groups.weight) if df_lack > 0 and not exact else 0.0
    ratio = lack / pure if df_lack > 0 and pure > 0 and not exact else math.nan
    return Split(count, lack, pure, FTest(ratio * ratio * df_pure / max(df_lack, 1), df_lack, df_pure))


def split_among_few_groups(fit: Estimates, data: Data) -> Split | None:
    """None, and soon, if the groups are so many that they would not fit in flat memory."""
    if fit.effects.refusal("lack_of_fit"):
        return None
    try:
        return _split(fit, reduce_rows(fit, _few_groups_of, lambda parts: _few(_combined(parts)), data=data))
    except TooManyPoints:
        return None


def _few(parts: list[Groups]) -> list[Groups]:
    if any(len(part.weight) > _FEW_GROUPS for part in parts):
        raise TooManyPoints
    return parts


def _few_groups_of(rows: FittedRows) -> list[Groups]:
    for column in map(rows.encoding.evaluation.column, columns_of_terms(rows.fit.schema)):
        sample = () if isinstance(column, Labels) else rows.of_batch(column.values)[: 2 * _FEW_GROUPS]
        if len(np.unique(sample)) > _FEW_GROUPS:
            raise TooManyPoints
    return _few(_groups_of(rows))


def _norm(values: Floats, weights: Floats) -> float:
    return float(row_norms(values * np.sqrt(weights)))


def _groups_of(rows: FittedRows) -> list[Groups]:
    import polars as pl

    schema, encoding = rows.fit.schema, rows.encoding
    if not rows.size:
        return []
    columns = list(map(encoding.evaluation.column, columns_of_terms(schema)))
    # Codes too long for a float are still levels of their own.
    columns += [
        labels for labels, f in zip(encoding.factors, schema.factors, strict=True) if f.node.kind != "name"
    ]
    keys = [key_of(rows, column) for column in columns] or [pl.Series(np.zeros(rows.size))]
    single = Groups(
        pl.DataFrame({str(at): key for at, key in enumerate(keys)}),
        rows.weights * rows.frequencies,
        rows.values(schema.response_column),
        np.zeros(rows.size),
        rows.residual,
        0.0,
    )
    return [_pooled(single)]


def _sums(codes: Ints, values: Floats) -> Floats:
    return np.bincount(codes, values).astype(float, copy=False)


def _pooled(groups: Groups) -> Groups:
    """Join the groups that have the same keys."""
    import polars as pl

    keys = groups.keys
    leaders = keys.with_row_index().select(pl.col("index").first().over(keys.columns)).to_series().to_numpy()
    leads = leaders == np.arange(len(leaders))
    if leads.all():
        return groups
    codes = (np.cumsum(leads) - 1)[leaders]
    weight, anchor = _sums(codes, groups.weight), groups.anchor[leads]
    share, beyond = groups.weight / weight[codes], groups.anchor - anchor[codes] + groups.beyond
    mean = _sums(codes, share * beyond)
    pure_norm = math.hypot(groups.pure_norm, _norm(beyond - mean[codes], groups.weight))
    residual = _sums(codes, share * groups.residual)
    return Groups(keys.filter(pl.Series(leads)), weight, anchor, mean, residual, pure_norm)


def _joined(parts: list[Groups]) -> Groups:
    import polars as pl

    if len(parts) == 1:
        return parts[0]
    keys, *arrays, norms = zip(*parts, strict=True)
    weight, anchor, beyond, residual = map(np.concatenate, arrays)
    return _pooled(Groups(pl.concat(keys), weight, anchor, beyond, residual, math.hypot(*norms)))


def _combined(lists: list[list[Groups]]) -> list[Groups]:
    return merging(_joined, lists, lambda part: len(part.weight))


def _steps(columns: AnovaColumns, alpha: float) -> list[Step]:
    hypotheses = "The mean response has the model's form.", "Each group has a mean of its own, of any form."
    before = [
        Step("Lack of fit", "SS sums, over the rows, the squared distance of the group's mean from the fit."),
        Step("Pure error", "SSE here sums each row's squared distance from its group's mean."),
    ]
    meaning = (
        "The groups' means lie further from the fit than their own scatter explains; that does not say "
        "which form would fit, or that the gap matters in practice."
        if columns["p_value"][0] <= alpha
        else "The groups' means lie as near the fit as their own scatter suggests; that does not show that "
        "the model's form is right."
    )
    return row_steps(columns, 0, 1, hypotheses, alpha, Method("classical", own_df=False), before, meaning)
