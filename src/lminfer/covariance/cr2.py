"""CR2: Bell and McCaffrey's adjustment, (I − H)^(−1/2), with weights as inverse variances."""

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.covariance.cluster_blocks import AdjustedClusters, Dense
from lminfer.covariance.cluster_rows import ClusterRows
from lminfer.covariance.cluster_scores import check_size
from lminfer.covariance.cr3 import CR3, ScoreAdjustment
from lminfer.covariance.leverage import inverse_roots
from lminfer.covariance.weighted import weighted_cr2
from lminfer.fitting.covariance import Refitting
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.span import Span

# How much longer a run takes when weights vary within clusters, for each coefficient.
_UNEVEN_SLOWNESS = 20


class CR2(CR3):
    name = "CR2"
    default, rescaled, by_weight = False, False, True
    power = 0.5
    error_method = ""

    @classmethod
    def _adjust_light(cls, grams: Floats, ratios: Floats, scores: Floats) -> Dense:
        roots = inverse_roots(grams)
        scores[:] = np.einsum("ij...,j...->i...", roots, scores)
        return Dense(grams, np.einsum("ik...,kj...->ij...", grams, roots))

    @classmethod
    def _adjust_rows(cls, found: ClusterRows, index: Ints, most_axes: int) -> AdjustedClusters:
        if (weights := found.uneven_weights(index)) is None:
            return super()._adjust_rows(found, index, most_axes)
        check_size(8 * index.size * found.coordinates.rank)
        rows = found.whole(index)
        return weighted_cr2(rows[..., :-1], weights, rows[..., -1:], most_axes)

    def adjustment(self, span: Span, index: Ints, real: Floats) -> ScoreAdjustment:
        weights = np.broadcast_to(span.root_weight, len(span.row))[index] ** 2
        if not np.ptp(weights, axis=-1).any():
            return super().adjustment(span, index, real)
        rows = span.rows(index.ravel()).reshape(*index.shape, -1) * real[..., None]
        return lambda _, residuals: weighted_cr2(rows, weights, residuals.T[index] * real[..., None]).scores

    def refitting(self, fit: Estimates, span: Span) -> Refitting:
        slowness = _UNEVEN_SLOWNESS * fit.rank if fit.schema.request.weights else 1
        return super().refitting(fit, span)._replace(slowness=slowness)
