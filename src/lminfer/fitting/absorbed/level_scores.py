"""The scores of clusters that are the levels of an absorbed factor, in one fused pass.

This is the commonest clustering of a panel, and it needs neither the rows less their effects nor new labels.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.data.source import Batch
from lminfer.fitting.absorbed.effects import AbsorbedEffects
from lminfer.fitting.absorbed.level_table import coded_batch
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import Rows, fitted_encoding
from lminfer.fitting.second_pass import check_witness, own_source
from lminfer.fitting.sufficient import copied_bytes
from lminfer.formula.request import all_columns
from lminfer.memory import merging
from lminfer.numerics.by_level import Dummies, new_table
from lminfer.numerics.solution import Q_COORDS
from lminfer.numerics.tiles import SQUARES, SUM


class _Scores(NamedTuple):
    first: int  # level
    values: Floats  # a row for each level from there: Σ w·r², then the Q coordinates of Σ w·r·z
    summary: Floats


def _of_batch(fit: Estimates, factor: int, batch: Batch) -> list[_Scores]:
    assert isinstance(fit.effects, AbsorbedEffects)
    encoding, known, solution = fitted_encoding(fit, batch)[0], fit.effects.known(), fit.solution
    columns = encoding.with_cells(fit.design.places, batch.rows)
    block, codes, _ = coded_batch(known, Rows(fit, batch, encoding), columns, new=False)
    first, last = max(int(codes[factor].min()), 0), max(int(codes[factor].max()), 0)
    sums, size = new_table(last - first + 1, columns.basis.size), columns.basis.size
    form = solution.residual_form[0] / solution.residual_norm
    summary = block.add_scores(known.table, form, Dummies(codes[factor], None, -first), sums)
    forms = np.zeros((sums.shape[1], 1 + fit.rank))
    forms[0, 0], forms[1:size, 1:] = 1.0, solution.row_forms[0, Q_COORDS:, 1:].T
    return [_Scores(first, sums @ (forms / solution.weight_root**2), summary[[SUM, SQUARES]])]


def _joined(lists: list[list[_Scores]]) -> list[_Scores]:
    return merging(_total, lists, lambda part: len(part.values))


def _total(parts: list[_Scores]) -> _Scores:
    if len(parts) == 1:
        return parts[0]
    first = min(part.first for part in parts)
    values = np.zeros(
        (max(part.first + len(part.values) for part in parts) - first, parts[0].values.shape[1])
    )
    for part in parts:
        values[part.first - first :][: len(part.values)] += part.values
    return _Scores(first, values, np.sum([part.summary for part in parts], axis=0))


def level_scores(fit: Estimates, columns: tuple[str, ...]) -> tuple[AnyArray, Floats] | None:
    """The labels in order, and the scores from residuals over √SSE; None where this pass does not serve."""
    if not isinstance(fit.effects, AbsorbedEffects) or fit.moments.precise or fit.solution.delicate:
        return None
    absorbed = fit.effects.known().absorbed
    same = (at for at, some in enumerate(absorbed) if some.factor.plain_columns == set(columns))
    factor = next((at for at in same if len(absorbed[at].factor.nodes) == 1), None)
    if factor is None or (labels := absorbed[factor].levels.values[0]).dtype.hasobject:
        return None
    source, work = own_source(fit), partial(_of_batch, Estimates(fit.solved, fit.covariance), factor)
    request = fit.schema.request
    parts = source.sized_for(copied_bytes(request)).reduce(all_columns(request), work, _joined)
    found = _total(parts) if parts else None
    check_witness(fit, found and np.append(found.summary, found.values[:, 0].sum()), source)
    assert found is not None
    order = slice(None) if (labels[1:] > labels[:-1]).all() else np.argsort(labels)
    return labels[order], found.values[order, 1:]
