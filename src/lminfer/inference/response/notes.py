"""The titles and notes of tables about the response."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lminfer.arrays import Bools, Ints
from lminfer.columns import absent
from lminfer.errors import listed
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import Rows
from lminfer.formula.request import parsed
from lminfer.inference.response.intervals import IntervalSpec, Simultaneous
from lminfer.table import format_number
from lminfer.table.digits import percent
from lminfer.text.catalogue import fitting, prediction
from lminfer.text.message import only

_ROWS_NAMED = 5


class FlaggedRows(NamedTuple):
    """How many rows something applies to, and the numbers of the first few."""

    total: int
    first: list[int]

    def __str__(self) -> str:
        more = [f"{self.total - len(self.first):,} more"] if self.total > len(self.first) else []
        return f"{'rows' if self.total > 1 else 'row'} {listed([*self.first, *more])}"


# A kind of note that takes the rows, or else a phrase for how the rows extrapolate.
Flag: TypeAlias = Callable[[str], str] | str
Flagged: TypeAlias = dict[Flag, FlaggedRows]


def flagged_rows(flags: Mapping[Any, Bools], start: int, index: Ints | None = None) -> Flagged:
    """The flagged rows, numbered by `index` or else from `start`."""
    found = {key: np.flatnonzero(flagged) for key, flagged in flags.items()}
    return {
        key: FlaggedRows(
            len(at), (at[:_ROWS_NAMED] + start if index is None else index[at[:_ROWS_NAMED]]).tolist()
        )
        for key, at in found.items()
        if len(at)
    }


def joined_flags(parts: Iterable[Flagged]) -> Flagged:
    joined: Flagged = {}
    for part in parts:
        for key, places in part.items():
            total, first = joined.get(key, (0, []))
            joined[key] = FlaggedRows(total + places.total, [*first, *places.first][:_ROWS_NAMED])
    return joined


def unknown_means(rows: Rows) -> dict[Flag, Bools]:
    """Why each NaN among the means is so."""
    unknown, missing = np.isnan(rows.mean), np.zeros(rows.batch.rows, np.bool_)
    groups = parsed(rows.fit.formula).grouping_columns if rows.fit.effects.absorbed else ()
    for name in (*rows.fit.schema.predictor_columns, *groups):
        missing |= absent(rows.encoding.evaluation.column(name))
    missing = rows.of_batch(missing)
    return {prediction.missing_predictor: unknown & missing, prediction.not_estimable: unknown & ~missing}


def flag_notes(flagged: Flagged) -> list[str]:
    notes = [kind(str(rows)) for kind, rows in flagged.items() if not isinstance(kind, str)]
    beyond = [(str(rows), how) for how, rows in flagged.items() if isinstance(how, str)]
    return [*notes, prediction.extrapolation(beyond)] if beyond else notes


def cases_text(mean_of: int) -> str:
    return "one new case" if mean_of == 1 else f"the mean of {mean_of:,} new cases"


def title_of(response: str, centre: str, spec: IntervalSpec, tested: bool) -> str:
    level = percent(spec.level)
    if spec.alternative != "two-sided":
        level = f"one-sided ({spec.alternative}) {level}"
    if spec.interval == "prediction":
        return f"{response} of {cases_text(spec.mean_of)}, with {level} prediction intervals"
    if spec.interval == "tolerance":
        cases = "cases" if spec.mean_of == 1 else f"means of {spec.mean_of:,} cases"
        share = percent(spec.content)
        return f"Tolerance intervals for {response}: {share} of {cases}, with {level} confidence"
    if spec.interval == "band":
        return f"{centre.title()} {response}, with a {level} confidence band"
    test = ", tested against a null" if tested else ""
    return f"{centre.title()} {response}{test}, with {level} confidence intervals"


def error_notes(fit: Estimates, about_cases: bool) -> Iterator[str]:
    """What the model's errors leave undefined, or leave to be assumed."""
    if fit.perfect:
        yield from only(fit.notes, fitting.exact_fit)
    if fit.covariance.robust:
        yield prediction.robust_mean(fit.covariance.name, about_cases=about_cases)


def interval_notes(
    fit: Estimates, spec: IntervalSpec, joint: Simultaneous, tested: bool, weighted: bool
) -> Iterator[str]:
    if spec.interval == "prediction":
        yield prediction.error_of_prediction()
    elif spec.interval == "tolerance":
        yield prediction.tolerance_limits(spec.mean_of, weighted)
    if tested and spec.about_cases:
        yield prediction.test_is_of_mean()
    if joint.dimensions and np.isnan(joint.multiplier) and fit.df_resid:
        yield prediction.no_joint_test(fit.covariance.name, joint.dimensions)
    elif joint.size > 1:
        yield prediction.hold_together(joint.size, scheffe=joint.dimensions > 0, tested=tested)
    elif spec.interval == "band":
        yield prediction.band_holds(format_number(joint.multiplier), everywhere=joint.angle is None)
    yield from error_notes(fit, spec.about_cases)
