"""The titles and notes of tables about the response."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from lminfer.arrays import Bools, Ints
from lminfer.columns import absent
from lminfer.errors import listed
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import Rows
from lminfer.formula.functions import names_in, unwrapped
from lminfer.inference.explaining import percent
from lminfer.inference.response.extrapolation import extrapolation_note
from lminfer.inference.response.intervals import Cover, Question
from lminfer.table import format_number

_ROWS_NAMED = 5

MISSING = "A predictor is missing at {}, so the results there are NaN."
NOT_ESTIMABLE = (
    "The mean response is not estimable at {}, so it is NaN: the data have an empty cell there, "
    "or columns are aliased in a way that the new values do not follow."
)
NO_WEIGHT = "The weight is missing at {}, so the interval there is NaN."
NO_NULL = "The null is missing at {}, so the test there is NaN."
NO_ERROR = "The robust standard error is undefined at {}: the mean there rests on one row or one cluster."
_REMARKS = (MISSING, NOT_ESTIMABLE, NO_WEIGHT, NO_NULL, NO_ERROR)


class Places(NamedTuple):
    """How many rows something applies to, and the numbers of the first few."""

    total: int
    first: list[int]

    def __str__(self) -> str:
        more = [f"{self.total - len(self.first):,} more"] if self.total > len(self.first) else []
        return f"row{'s' * (self.total > 1)} {listed([*self.first, *more])}"


# Keyed by one of the remarks above, or else by a phrase for how the rows extrapolate.
Findings: TypeAlias = dict[str, Places]


def findings_of(flags: dict[str, Bools], start: int, index: Ints | None = None) -> Findings:
    """The flagged rows, numbered by `index` or else from `start`."""
    found = {key: np.flatnonzero(flagged) for key, flagged in flags.items()}
    return {
        key: Places(
            len(at), (at[:_ROWS_NAMED] + start if index is None else index[at[:_ROWS_NAMED]]).tolist()
        )
        for key, at in found.items()
        if len(at)
    }


def joined_findings(parts: Iterable[Findings]) -> Findings:
    joined: Findings = {}
    for part in parts:
        for key, places in part.items():
            total, first = joined.get(key, (0, []))
            joined[key] = Places(total + places.total, [*first, *places.first][:_ROWS_NAMED])
    return joined


def unknown_means(rows: Rows) -> dict[str, Bools]:
    """Why each NaN among the means is so."""
    unknown, missing = np.isnan(rows.mean), np.zeros(rows.batch.rows, np.bool_)
    for name in rows.fit.schema.predictor_columns:
        missing |= absent(rows.encoding.evaluation.column(name))
    missing = rows.of_batch(missing)
    return {MISSING: unknown & missing, NOT_ESTIMABLE: unknown & ~missing}


def findings_notes(findings: Findings) -> list[str]:
    notes = [remark.format(findings[remark]) for remark in _REMARKS if remark in findings]
    beyond = [f"at {places}, {how}" for how, places in findings.items() if how not in _REMARKS]
    return [*notes, extrapolation_note(beyond)] if beyond else notes


def cases_text(mean_of: int) -> str:
    return "one new case" if mean_of == 1 else f"the mean of {mean_of:,} new cases"


def title_of(response: str, question: Question, tested: bool) -> str:
    level = percent(question.level)
    if question.interval == "prediction":
        return f"{response} of {cases_text(question.mean_of)}, with {level} prediction intervals"
    if question.interval == "tolerance":
        cases = "cases" if question.mean_of == 1 else f"means of {question.mean_of:,} cases"
        share = percent(question.content)
        return f"Tolerance intervals for {response}: {share} of {cases}, with {level} confidence"
    if question.interval == "band":
        return f"Mean {response}, with a {level} confidence band"
    return f"Mean {response}{', tested against a null' * tested}, with {level} confidence intervals"


def scale_notes(fit: Estimates, what: str) -> Iterator[str]:
    """Which scale `what` is on, if the response is not a plain column of numbers."""
    schema = fit.schema
    node = unwrapped(schema.response_node)
    if node.kind != "name":
        columns = listed(dict.fromkeys(name.value for name in names_in(node)))
        yield f"{what} on the scale of {schema.response_name}, not of {columns}."
    elif schema.kinds[node.value] == "date":
        yield f"{what} in days (for a date, since 1970-01-01)."


def error_notes(fit: Estimates, about_cases: bool) -> Iterator[str]:
    """What the model's errors leave undefined, or leave to be assumed."""
    if not fit.df_resid:
        yield "The model has no residual degrees of freedom, so errors and intervals are undefined."
    elif fit.sigma == 0 or fit.solution.nearly_exact:
        yield "The fit is exact, so the intervals have no width beyond rounding, and tests mean nothing."
    if (name := fit.covariance.name) != "classical":
        yield f"The error of the fitted mean uses the {name} covariance." + about_cases * (
            " A new case's own scatter has no robust form: it is assumed normal, with the same variance "
            "everywhere, and independent of the fitted rows."
        )


def question_notes(
    fit: Estimates, question: Question, cover: Cover, tested: bool, weighted: bool
) -> Iterator[str]:
    if question.interval == "prediction":
        yield "std_error is that of the prediction: it includes the scatter of new cases about their mean."
    elif question.interval == "tolerance":
        divisors = ["mean_of"] * (question.mean_of > 1) + ["weight"] * weighted
        scatter = f"sigma / √({' × '.join(divisors)})" if divisors else "sigma"
        yield f"std_error is that of the fitted mean. The limits are estimate ± factor × {scatter}."
    if tested and question.about_cases:
        yield (
            "The test is about the mean response, and the interval about new cases, so the interval may "
            "hold a null that the test rejects."
        )
    if cover.dimensions and np.isnan(cover.multiplier) and fit.df_resid:
        yield (
            f"The {fit.covariance.name} covariance gives no joint test in {cover.dimensions} dimensions, as "
            "with too few clusters, so the limits are NaN. predict(adjust='bonferroni') needs none."
        )
    elif cover.size > 1:
        method = "Scheffé's" if cover.dimensions else "Bonferroni's"
        yield (
            f"The {cover.size:,} intervals hold together, by {method} method"
            f"{', and the p-values are adjusted likewise' * tested}."
        )
    elif question.interval == "band":
        size = format_number(cover.multiplier)
        reach = "at once (Working-Hotelling)" if cover.angle is None else "of the range at once"
        yield f"The band holds for the mean at every point {reach}, with multiplier {size}."
    yield from scale_notes(fit, "Results are")
    yield from error_notes(fit, question.about_cases)
