"""Confidence bands: limits that hold for the mean response at every point at once."""

import math
from functools import partial
from typing import Any

import numpy as np

from lminfer.arrays import Floats
from lminfer.choices import Scale
from lminfer.columns import Numbers
from lminfer.data.conversion import convert, sliceable
from lminfer.data.frames import is_scalar
from lminfer.data.opening import Data
from lminfer.distributions.multipliers import band_multiplier
from lminfer.errors import Error, quoted
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import Rows
from lminfer.formula.conforming import as_fitted
from lminfer.formula.evaluation import Evaluation
from lminfer.inference.given_rows import given_rows
from lminfer.inference.kept_columns import Keep
from lminfer.inference.response.intervals import IntervalSpec, Simultaneous, joint_reference, scheffe
from lminfer.inference.response.points import At
from lminfer.inference.response.predict_pass import ResponsePass
from lminfer.inference.response.straight_line import StraightLine, straight_line
from lminfer.numerics.matrices import row_norms
from lminfer.options import check_probability
from lminfer.table import Table
from lminfer.text.catalogue import prediction

# A point may be this share of the range beyond its end, as rounding in a grid can put it.
_SLACK = 1e-9


def band(
    fit: Estimates,
    new: Data = None,
    *,
    at: At | None = None,
    level: float = 0.95,
    over: tuple[Any, Any] | None = None,
    scale: Scale = "formula",
    keep: Keep = None,
    data: Data = None,
) -> Table:
    """The Working-Hotelling band at each row of `new`, or at the fitted rows: estimate ± W·`std_error`.

    W² = k·F(level; k, ν) with k the rank, so the band holds the whole true surface with chance `level`.
    For a straight line, `over=(lo, hi)` gives the exact and narrower band for that range of the predictor.
    `at`, `scale` and `keep` are as in `predict`.

    >>> import lminfer as lm
    >>> model = lm.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [2.1, 3.9, 6.2, 7.8]})
    >>> model.band({"x": [2.5]})["upper"].round(3)
    array([5.624])
    """
    fit.require("band")
    spec, fit = IntervalSpec("band", check_probability(level, "level")), given_rows(fit, data)
    joint = scheffe(1, max(fit.rank, 1), spec.level, *joint_reference(fit))
    over_rows = partial(ResponsePass, fit, spec, new, at=at, keep=keep, scale=scale)
    if over is None:
        return over_rows(joint=joint).table()
    line = straight_line(fit, "band")
    if line.column is None or line.column not in fit.schema.column_numbers:
        raise Error(prediction.range_needs_column(line.name))
    ends = _range(fit, line.column, over)
    span = "{} from {} to {}".format(line.column, *over)
    return over_rows(
        joint=_over_range(fit, line, ends, joint, spec.level),
        remarks=[prediction.band_range(span)],
        check=partial(_refuse_outside, line.column, ends.values, span),
    ).table()


def _range(fit: Estimates, column: str, over: Any) -> Numbers:
    if not is_scalar(over) and len(given := sliceable(over, "over")) == 2:
        ends = as_fitted(fit.schema, column, convert(given, "over"), prediction.range_end)
        if isinstance(ends, Numbers) and -math.inf < ends.values[0] < ends.values[1] < math.inf:
            return ends._replace(values=ends.values.astype(float))
    raise Error(prediction.bad_range(column, quoted(over)))


def _over_range(
    fit: Estimates, line: StraightLine, ends: Numbers, whole: Simultaneous, level: float
) -> Simultaneous:
    values = Evaluation(lambda name: ends, prediction.range_end, fit.schema.learnt).finite(line.node)
    if fit.rank == 1:  # through the origin, one t statistic serves every point
        return whole._replace(angle=0.0)
    q_coords = line.at((values - line.origin) / line.unit).q_coords
    root = q_coords if fit.covariance.spherical else fit.covariance.root(fit, q_coords)
    with np.errstate(invalid="ignore"):
        low, high = root / row_norms(root)[:, None]
    angle = 2 * math.atan2(np.linalg.norm(low - high), np.linalg.norm(low + high))
    multiplier = band_multiplier(angle, whole.df, level=level) / math.sqrt(whole.scale)
    return whole._replace(angle=angle, multiplier=multiplier)


def _refuse_outside(column: str, ends: Floats, span: str, rows: Rows) -> None:
    values, slack = rows.encoding.evaluation.column(column)[0], _SLACK * (ends[1] - ends[0])
    outside = rows.places[rows.of_batch((values < ends[0] - slack) | (values > ends[1] + slack))]
    if len(outside):
        raise Error(prediction.outside_band(span, rows.batch.locate(int(outside[0]))))
