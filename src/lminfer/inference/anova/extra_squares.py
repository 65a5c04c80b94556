"""Extra sums of squares, with their tests."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from lminfer.arrays import Floats
from lminfer.fitting.between_groups import between_columns
from lminfer.fitting.nested_terms import Exchanged
from lminfer.fitting.submodels import Submodels, added_by_columns, added_effects, added_length, q_basis
from lminfer.inference.null_distribution import NullDistribution
from lminfer.inference.wald import FTest, classical_f
from lminfer.numerics.solution import Solution


class Extra(NamedTuple):
    norm: float  # the root of the sum of squares
    test: FTest
    hypothesis: tuple[Floats, Floats] | None = None  # its directions and distances, if the test needed them

    def untested(self) -> "Extra":
        return self._replace(test=self.test._replace(statistic=math.nan))


def sequential(distribution: NullDistribution, solution: Solution, spans: Sequence[range]) -> list[Extra]:
    """What each run of a solution's columns adds to those before it. The runs are the fit's terms."""
    fit = distribution.fit
    basis = None if distribution.by_squares else q_basis(solution, fit.solution, fit.moments)
    extras = []
    for span in spans:
        places, norm, effects = added_by_columns(solution, span)
        if basis is None:
            extras.append(Extra(norm, classical_f(norm, effects.shape[-1], fit)))
        else:
            extras.append(Extra(norm, distribution.f_test(basis[..., places, :], effects)))
    if isinstance(fit.solution, Exchanged):  # the residual is the wrong error for a term between groups
        untestable = between_columns(fit.design, fit.solution).keys() & fit.solution.within
        for at, columns in enumerate(fit.design.spans[fit.schema.intercept :]):
            if not untestable.isdisjoint(columns):
                extras[at] = extras[at].untested()
    return extras


def between(
    distribution: NullDistribution, smaller: Solution, larger: Solution, outer: Solution, host: Submodels
) -> Extra:
    """What `larger` adds to `smaller`, tested against the errors of a fit whose Q is `outer`'s."""
    df = max(larger.rank - smaller.rank, 0)
    norm = added_length(smaller, larger) if df else 0.0
    if distribution.by_squares or not df:
        return Extra(norm, classical_f(norm, df, distribution.fit))
    hypothesis = added_effects(smaller, larger, outer, host.moments)
    return Extra(norm, distribution.f_test(*hypothesis), hypothesis)
