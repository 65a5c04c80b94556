"""Equal-weighted cosines, for serial correlation.

The scores of the periods are projected on a few slow cosines, as by Lazarus, Lewis, Stock and Watson (2018).
The scale and degrees of freedom are worked out for errors that correlate at 0.7 from one period to the next.
"""

from typing import Self

import numpy as np

from lminfer.arrays import Floats
from lminfer.covariance.absorbing import widened
from lminfer.covariance.cluster_rows import Retained, cluster_rows, lone_directions
from lminfer.covariance.cluster_scores import check_size
from lminfer.covariance.corrected import Corrected
from lminfer.covariance.cosines import Cosines, independent_model, serial_model
from lminfer.covariance.periods import check_periods, periods_of
from lminfer.covariance.roots import gram_root, times
from lminfer.covariance.runs import split_by_size
from lminfer.covariance.sandwich import Meat
from lminfer.covariance.summed import outer_sums, summing
from lminfer.covariance.working import moments_pay
from lminfer.fitting.covariance import SERIAL, UNEQUAL, Refitting
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.span import Span
from lminfer.memory import slices
from lminfer.stacks import alone_if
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
        cosines = Cosines(found.clusters)
        check_periods(periods_of(fit), cosines.periods)
        alone_if(np.full(fit.shape, cosines.is_long(rank)))
        split_by_size(fit, cosines.periods, cosines.count * rank)
        check_size(2 * (len(found.values) + 4 * cosines.periods + 2 * cosines.count * rank) * rank)
        parts = [(found.members(index), found.reduced(index)) for index in found.by_size()]
        lone = np.concatenate([lone_directions(rows[..., :rank]) for _, rows in parts], axis=-2)

        def products(columns: slice) -> Floats:
            """Each period's sums of some columns times the Q coordinates."""
            sums = np.empty((cosines.periods, *fit.shape, columns.stop - columns.start, rank))
            for periods, rows in parts:
                sums[periods] = np.moveaxis(times(rows[..., columns].mT, rows[..., :rank]), -3, 0)
            return sums

        scores, sums = np.moveaxis(products(slice(rank, rank + 2)), -2, 0)
        meat = Meat(gram_root(np.moveaxis(cosines.project(scores), 0, -2)), lone, cosines.periods)
        grams = np.empty((2 * cosines.count + 1, *fit.shape, rank, rank))
        for some in slices(rank, cosines.periods * rank):
            grams[..., some, :] = cosines.transform(products(some), len(grams))
        models = [independent_model(cosines, grams, [(periods, rows[..., :rank]) for periods, rows in parts])]
        # With an effect for every period, errors that are equal within a period leave no residual.
        if lone.shape[-2] < cosines.periods and rank and not period_effects:
            models.insert(0, serial_model(cosines, grams, sums))
        return cls(meat, [model.compact() for model in models] if moments_pay(fit) else models)

    def independent_pieces(self) -> tuple[int, str]:
        return Cosines(self.meat.clusters).count, "cosine"

    def refitting(self, fit: Estimates, span: Span) -> Refitting:
        cosines, scores = Cosines(self.meat.clusters), summing(span, periods_of(fit).of_span(fit, span))
        return Refitting(
            lambda residuals: self.replicates(outer_sums(cosines.project(scores(residuals)))),
            fit.n + cosines.periods * fit.rank,
        )

    def description(self, fit: Estimates) -> str:
        return words.cosines(self.independent_pieces()[0], self.meat.clusters, str(fit.dependence.time))

    def counts(self, fit: Estimates) -> dict[str, str | int]:
        return {"Periods": self.meat.clusters}
