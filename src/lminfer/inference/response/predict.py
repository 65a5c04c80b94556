"""The response at given predictors: its mean, a new case, or most of the population."""

from collections.abc import Iterator
from typing import get_args

from lminfer.choices import Alternative, PredictionAdjustment, PredictionInterval, Scale
from lminfer.data.opening import ColumnOrValues, Data
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.inference.given_rows import given_rows
from lminfer.inference.kept_columns import Keep
from lminfer.inference.response.intervals import IntervalSpec
from lminfer.inference.response.points import At
from lminfer.inference.response.predict_pass import ResponsePass
from lminfer.options import check_choice, check_count, check_probability
from lminfer.stacks import Uneven, vectorised
from lminfer.table import Table
from lminfer.text.catalogue import prediction

_USUAL_CONTENT = 0.95


def _checked_spec(
    fit: Estimates,
    interval: str,
    level: float,
    content: float | None,
    mean_of: int | None,
    adjust: str | None,
    alternative: str,
) -> IntervalSpec:
    interval = check_choice(interval, "interval", get_args(PredictionInterval))
    spec = IntervalSpec(
        "prediction" if interval == "confidence" and mean_of is not None else interval,
        check_probability(level, "level"),
        _USUAL_CONTENT if content is None else check_probability(content, "content"),
        1 if mean_of is None else check_count(mean_of, "mean_of"),
        "none" if adjust is None else check_choice(adjust, "adjust", get_args(PredictionAdjustment)),
        check_choice(alternative, "alternative", get_args(Alternative)),
    )
    fit.require(spec.interval)
    if spec.interval != "tolerance":
        if content is not None:
            raise Error(prediction.content_alone())
    elif fit.stacked:
        raise Uneven
    elif spec.adjust == "scheffe":
        raise Error(prediction.scheffe_tolerance())
    elif fit.covariance.own_df:
        raise Error(prediction.robust_tolerance(fit.covariance.name))
    return spec


@vectorised("new", "interval", "level", "weights", "null", "mean_of")
def predict(
    fit: Estimates,
    new: Data = None,
    *,
    at: At | None = None,
    interval: PredictionInterval = "confidence",
    level: float = 0.95,
    content: float | None = None,
    weights: ColumnOrValues = None,
    null: ColumnOrValues = None,
    mean_of: int | None = None,
    adjust: PredictionAdjustment | None = None,
    alternative: Alternative = "two-sided",
    scale: Scale = "formula",
    keep: Keep = None,
    data: Data = None,
) -> Table:
    """The response at each row of `new`, or at the fitted rows, with an interval. With h = xᵀ(XᵀX)⁻¹x:

    - "confidence" is for the mean response: `std_error` is s·√h.
    - "prediction" is for one new case of weight w, or the mean of `mean_of` = m: `std_error` is
      s·√(1/(mw) + h). A weighted model needs `weights`, unless `new` has the model's weight column.
      `mean_of` alone asks for this interval.
    - "tolerance" holds the share `content` (0.95 unless given) of all such cases, with confidence `level`:
      estimate ± `factor`·s/√(mw). `std_error` is that of the mean.

    `at` gives new rows as every combination of some values, and `keep` names columns of the rows to show.
    `null` tests the mean response, whatever the interval. `alternative="less"` gives an upper limit only,
    and "greater" a lower one.
    `scale="response"` undoes the formula's transform of y, for `null` too; estimates are then medians.
    `weights` and `null` are one number, a value a row, or a column's name. `adjust`, "bonferroni" or
    "scheffe", makes the intervals hold together. A row with a missing value, or that is not estimable, is
    NaN. The fitted rows get a `row` column. `data` gives them to a model that has no source.

    >>> import lminfer as lm
    >>> model = lm.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [2.1, 3.9, 6.2, 7.8]})
    >>> model.predict({"x": [2.5]}, interval="prediction")["upper"].round(3)
    array([5.974])
    """
    spec = _checked_spec(fit, interval, level, content, mean_of, adjust, alternative)
    return ResponsePass(
        given_rows(fit, data), spec, new, at=at, keep=keep, weights=weights, null=null, scale=scale
    ).table()


def predict_batches(
    fit: Estimates,
    new: Data = None,
    *,
    at: At | None = None,
    interval: PredictionInterval = "confidence",
    level: float = 0.95,
    content: float | None = None,
    weights: ColumnOrValues = None,
    null: ColumnOrValues = None,
    mean_of: int | None = None,
    adjust: PredictionAdjustment | None = None,
    alternative: Alternative = "two-sided",
    scale: Scale = "formula",
    keep: Keep = None,
    data: Data = None,
) -> Iterator[Table]:
    """As `predict`, but a table for each batch as it is read, in flat memory. The last table has the notes.

    With `adjust`, the rows are read twice; those of an iterator, which cannot be, come as one table.

    >>> import lminfer as lm
    >>> model = lm.fit("mpg ~ weight + hp", "examples/cars.csv")
    >>> sum(len(table) for table in model.predict_batches("examples/cars.csv"))
    200
    """
    spec = _checked_spec(fit, interval, level, content, mean_of, adjust, alternative)
    return ResponsePass(
        given_rows(fit, data), spec, new, at=at, keep=keep, weights=weights, null=null, scale=scale
    ).tables()
