"""Equal-weighted cosines, for serial correlation.

The scores of the periods are projected on a few slow cosines, as by Lazarus, Lewis, Stock and Watson (2018).
The scale and degrees of freedom are worked out for errors that correlate at 0.7 from one period to the next.
"""

from typing import Self

import numpy as np

from lminfer.covariance.absorbing import widened
from lminfer.covariance.cluster_rows import Retained, cluster_rows, lone_directions
from lminfer.covariance.cluster_scores import check_size
from lminfer.covariance.corrected import Corrected
from lminfer.covariance.cosines import Cosines, independent_model, serial_model
from lminfer.covariance.groups import square_root
from lminfer.covariance.periods import check_periods, periods_of
from lminfer.covariance.sandwich import Meat
from lminfer.covariance.summed import squares, summing
from lminfer.fitting.covariance import SERIAL, UNEQUAL, Refitting
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.span import Span
from lminfer.memory import slices
from lminfer.text.catalogue import covariance as words


class EWC(Corrected):
    name = "EWC"
    robust_to = frozenset({UNEQUAL, SERIAL})
    needs = frozenset({"time"})
    default = True
    unit = "period"

    @classmethod
    def estimate(cls, fit: Estimates) -> Self:
        wide, inflation, period_effects = widened(fit, periods_of(fit))
        return cls._of_periods(wide, period_effects).narrowed(fit.rank, inflation)

    @classmethod
    def _of_periods(cls, fit: Estimates, period_effects: bool) -> Self:
        found, rank = cluster_rows(fit, Retained(periods_of(fit), ones=True)), fit.rank
        cosines = Cosines(len(found.labels[0]))
        check_periods(periods_of(fit), cosines.periods)
        check_size(2 * (len(found.values) + 4 * cosines.periods + 2 * cosines.count * rank) * rank)
        stacks = [(found.members(index), found.reduced(index)) for index in found.stacks()]
        # Each period's Σ q·r and Σ q.
        sums = np.empty((cosines.periods, 2, rank))
        for periods, rows in stacks:
            sums[periods] = np.einsum("tia,tik->tak", rows[..., rank:], rows[..., :rank])
        stacks = [(periods, rows[..., :rank]) for periods, rows in stacks]
        lone = np.concatenate([lone_directions(rows) for _, rows in stacks])
        meat = Meat(square_root(cosines.project(sums[:, 0])), lone, cosines.periods)

        # The transform of each period's Σ q·qᵀ, a few columns at a time.
        grams = np.empty((2 * cosines.count + 1, rank, rank))
        for some in slices(rank, cosines.periods * rank):
            of_periods = np.empty((cosines.periods, some.stop - some.start, rank))
            for periods, rows in stacks:
                of_periods[periods] = rows[..., some].swapaxes(1, 2) @ rows
            grams[:, some] = cosines.transform(of_periods, len(grams))
        models = [independent_model(cosines, grams, stacks)]
        # With an effect for every period, errors that are equal within a period leave no residual.
        if len(lone) < cosines.periods and rank and not period_effects:
            models.insert(0, serial_model(cosines, grams, sums[:, 1]))
        return cls(meat, models)

    def independent_pieces(self) -> tuple[int, str]:
        return Cosines(self.meat.clusters).count, "cosine"

    def refitting(self, fit: Estimates, span: Span) -> Refitting:
        cosines, scores = Cosines(self.meat.clusters), summing(span, periods_of(fit).of_span(fit, span))
        return Refitting(
            lambda residuals: self.replicates(squares(cosines.project(scores(residuals)))),
            fit.n + cosines.periods * fit.rank,
        )

    def description(self, fit: Estimates) -> str:
        return words.cosines(self.independent_pieces()[0], self.meat.clusters, str(fit.dependence.time))

    def counts(self, fit: Estimates) -> dict[str, str | int]:
        return {"Periods": self.meat.clusters}
