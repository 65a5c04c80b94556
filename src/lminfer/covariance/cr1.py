"""CR1: Liang and Zeger's clustered errors, with the factor that Stata and fixest use."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import chain
from typing import Self

import numpy as np

from lminfer.arrays import Floats
from lminfer.covariance.absorbing import nested_rank
from lminfer.covariance.cluster_scores import cluster_scores
from lminfer.covariance.sandwich import Meat, Sandwich, united_directions
from lminfer.covariance.summed import Summed, plain_meat
from lminfer.covariance.units import Clustering, UnitLabels, check_clusters
from lminfer.fitting.covariance import CLUSTERED, UNEQUAL, NoteOf
from lminfer.fitting.estimates import Estimates
from lminfer.stacks import alike, per_quantity, shared
from lminfer.text.catalogue import covariance as words

_FEW_CLUSTERS = 30


def cr1_factor(fit: Estimates, meats: Sequence[Meat]) -> float:
    """G/(G − 1)·(n − 1)/(n − k), from each way's meat. Effects nested in the clusters count as one in k."""
    # Dummies that are nested in the clusters give every cluster a direction of its own.
    lone = [meat.lone for meat in meats if shared(meat.lone.shape[-2] >= meat.clusters)]
    nested = united_directions(lone).shape[-2] if lone else 0
    nested += nested_rank(fit, meats)
    clusters: int = reduce(np.minimum, (meat.clusters for meat in meats))
    df: float = np.maximum(fit.df_resid + max(nested - 1, 0), 1)
    return clusters / (clusters - 1) * (fit.n - 1) / df


def cr1_meats(fit: Estimates, groupings: Sequence[Clustering]) -> list[Meat]:
    """The groupings are the ways of clustering, and then any of their intersections."""
    meats = []
    for grouping in groupings:
        found = cluster_scores(fit, grouping)
        check_clusters(grouping, found.clusters)
        meats.append(plain_meat(fit, grouping, found))
    factor = per_quantity(cr1_factor(fit, meats[: len(fit.dependence.clusters)]) ** 0.5, 2)
    return [meat._replace(root=meat.root * factor) for meat in meats]


def cluster_counts(fit: Estimates, counts: Sequence[int]) -> dict[str, str | int]:
    number = counts[0] if len(counts) == 1 else "; ".join(f"{count:,}" for count in counts)
    return {"Clustered by": "; ".join(fit.dependence.ways), "Clusters": number}


def few_clusters(fit: Estimates, covariance: Sandwich) -> Iterator[NoteOf]:
    for members, _ in alike(fit.shape, where=covariance.meat.clusters < _FEW_CLUSTERS):
        yield NoteOf(members, words.few_clusters(covariance.name))


class CR1(Summed):
    name = "CR1"
    robust_to = frozenset({UNEQUAL, CLUSTERED})
    needs = frozenset({"cluster"})
    few_df = 0  # the note on few clusters says more

    @classmethod
    def estimate(cls, fit: Estimates) -> Self:
        """Adjusting the root of the scores spares a second look at millions of them."""
        return cls(cr1_meats(fit, [cls.grouping(fit)])[0])

    def adjusted(self, fit: Estimates, labels: UnitLabels, scores: Floats) -> Floats:
        return scores * math.sqrt(cr1_factor(fit, [self.meat]))

    def description(self, fit: Estimates) -> str:
        clusters = self.meat.clusters
        return words.clustered(self.name, [(fit.dependence.clusters[0], clusters)], clusters - 1)

    def counts(self, fit: Estimates) -> dict[str, str | int]:
        return cluster_counts(fit, [self.meat.clusters])

    def warnings(self, fit: Estimates) -> Iterator[NoteOf]:
        return chain(super().warnings(fit), few_clusters(fit, self))
