"""What is to be fitted: the rows in groups, the formula, and the responses."""

from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.columns import Numbers
from lminfer.each.groups import fit_groups
from lminfer.each.held import InMemorySource
from lminfer.each.responses import fit_responses
from lminfer.each.stack import Outcome, quietly, stack_of_one
from lminfer.errors import Error
from lminfer.fitting.covariance import CLASSICAL, Classical, Estimator
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.first_pass import gather
from lminfer.formula.request import Request, all_columns
from lminfer.formula.syntax import spelling
from lminfer.threads import map_in_order


class Study(NamedTuple):
    """Models are numbered group after group, and within a group by response."""

    request: Request  # with `responses`, its formula starts with a stand-in for them
    held: InMemorySource  # sorted into groups
    bounds: Ints  # where each group starts, and the last one stops
    responses: list[str]  # none if the formula has its own
    estimator: Estimator

    @property
    def groups(self) -> int:
        return len(self.bounds) - 1

    @property
    def width(self) -> int:
        """The number of models in a group."""
        return max(len(self.responses), 1)

    def request_of(self, response: int) -> Request:
        if not self.responses:
            return self.request
        formula = self.request.formula
        return self.request._replace(
            formula=f"{spelling(self.responses[response])} {formula[formula.index('~') :]}"
        )

    def rows_of(self, model: int) -> tuple[Request, InMemorySource]:
        group, response = divmod(model, self.width)
        request = self.request_of(response)
        rows = self.held.only(all_columns(request)).between(*self.bounds[group : group + 2].tolist())
        rows.origin = "the group" if self.groups > 1 else rows.origin
        return request, rows

    def fit_alone(self, model: int) -> Estimates:
        request, rows = self.rows_of(model)
        fit = Estimates(gather(request, rows), CLASSICAL, rows)
        return Estimates(fit.solved, self.estimator.estimate(fit), rows)

    def represented(self) -> Floats:
        """The rows that each model's data stands for; one whose frequency is missing counts once."""
        sizes = np.diff(self.bounds).astype(float)
        if isinstance(counts := self.held.columns.get(self.request.frequencies or ""), Numbers):
            sound = np.where(np.isfinite(counts.values) & (counts.values >= 0), counts.values, 1.0)
            sizes = np.add.reduceat(sound, self.bounds[:-1], dtype=float)
        return sizes.repeat(self.width)


def _batched(study: Study) -> Outcome:
    """With both groups and responses, the more numerous are batched."""
    outcome, numbers = Outcome([], {}, []), np.arange(study.groups * study.width).reshape(study.groups, -1)
    if study.responses and study.width >= study.groups:
        for group, (start, stop) in enumerate(zip(study.bounds[:-1], study.bounds[1:], strict=True)):
            held = study.held.between(int(start), int(stop))
            outcome.add(fit_responses(study.request, held, study.responses), numbers[group])
        return outcome
    for response in range(study.width):
        request = study.request_of(response)
        try:
            part = fit_groups(request, study.held.only(all_columns(request)), study.bounds)
        except Error as error:
            part = Outcome([], dict.fromkeys(range(study.groups), str(error)), [])
        outcome.add(part, numbers[:, response])
    return outcome


def fit_study(study: Study) -> Outcome:
    """Every model: in a stack, or among the failures."""

    @quietly
    def alone(model: int) -> Estimates | str:
        try:
            return study.fit_alone(model)
        except Error as error:
            return str(error)

    robust = study.estimator is not Classical
    everyone = Outcome([], {}, list(range(study.groups * study.width))) if robust else None
    stacks, failures, irregular = everyone or _batched(study)
    for model, result in zip(irregular, map_in_order(alone, irregular), strict=True):
        if isinstance(result, str):
            failures[model] = result
        else:
            stacks.append(stack_of_one(result.solved, model)._replace(fit=result if robust else None))
    return Outcome(stacks, dict(sorted(failures.items())), [])
