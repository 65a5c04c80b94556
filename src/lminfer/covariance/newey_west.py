"""Newey and West's (1987) errors, which are Driscoll and Kraay's (1998) where a period has several rows."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from lminfer import saved_values
from lminfer.arrays import Floats
from lminfer.covariance.periods import check_periods, grid_places, periods_of
from lminfer.covariance.sandwich import Meat
from lminfer.covariance.summed import Summed
from lminfer.covariance.units import Clustering, UnitLabels
from lminfer.errors import Error
from lminfer.fitting.covariance import SERIAL, UNEQUAL, NoteOf
from lminfer.fitting.estimates import Estimates
from lminfer.stacks import alike, per_quantity, shared
from lminfer.text.catalogue import covariance as words


class NeweyWest(Summed):
    name = "NW"
    robust_to = frozenset({UNEQUAL, SERIAL})
    needs = frozenset({"time"})
    allows = Summed.allows | {"lags"}
    unit = "period"

    def __init__(self, meat: Meat, gaps: int) -> None:
        super().__init__(meat)
        self.gaps = gaps  # periods with no row

    @classmethod
    def grouping(cls, fit: Estimates) -> Clustering:
        return periods_of(fit)

    @classmethod
    def prepared(cls, fit: Estimates, meat: Meat, labels: UnitLabels) -> Self:
        check_periods(periods_of(fit), meat.clusters)
        made = cls(meat, int(grid_places(periods_of(fit), shared(labels[0], 1))[-1]) + 1 - meat.clusters)
        if made.lags(fit) >= meat.clusters:
            raise Error(words.too_many_lags(made.lags(fit), meat.clusters))
        return made

    def lags(self, fit: Estimates) -> int:
        """By default, statsmodels' rule."""
        given = fit.dependence.lags
        return math.floor(4 * (self.meat.clusters / 100) ** (2 / 9)) if given is None else given

    def adjusted(self, fit: Estimates, labels: UnitLabels, scores: Floats) -> Floats:
        """Bartlett's weights are those of the squares of moving sums of lags + 1 periods."""
        window, periods = self.lags(fit) + 1, len(scores)
        sums = np.zeros((periods + self.gaps + 2 * window - 1, *scores.shape[1:]))
        sums[window + grid_places(periods_of(fit), shared(labels[0], 1))] = scores
        np.cumsum(sums, axis=0, out=sums)
        moving = sums[window:] - sums[:-window]
        moving *= per_quantity(
            np.sqrt(periods / (periods - 1) * (fit.n - 1) / np.maximum(fit.df_resid, 1) / window)
        )
        return moving

    def _is_panel(self, fit: Estimates) -> bool:
        return bool(shared(self.meat.clusters < fit.n))

    def common_df(self, fit: Estimates) -> int:
        return self.meat.clusters - 1 if self._is_panel(fit) else int(shared(fit.df_resid))

    def description(self, fit: Estimates) -> str:
        column, periods = str(fit.dependence.time), self.meat.clusters
        return words.newey_west(self.lags(fit), periods, column, self._is_panel(fit), self.common_df(fit))

    def counts(self, fit: Estimates) -> dict[str, str | int]:
        return {"Periods": self.meat.clusters, "Lags": self.lags(fit)}

    def warnings(self, fit: Estimates) -> Iterator[NoteOf]:
        yield from super().warnings(fit)
        for members, _ in alike(fit.shape, where=self.gaps > 0):
            yield NoteOf(members, words.gaps_in_time(self.gaps))

    def saved(self, fit: Estimates) -> dict[str, Any]:
        return super().saved(fit) | {"gaps": self.gaps}

    @classmethod
    def restored(cls, entries: Any, fit: Estimates) -> Self:
        return cls(Meat.restored(entries, fit.rank), saved_values.count(entries["gaps"]))
