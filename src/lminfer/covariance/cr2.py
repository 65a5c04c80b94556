"""CR2: Bell and McCaffrey's adjustment, (I − H)^(−1/2), with weights as inverse variances."""

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.covariance.cluster_rows import ClusterRows
from lminfer.covariance.cluster_scores import check_size
from lminfer.covariance.cr3 import CR3, Adjustment
from lminfer.covariance.leverage import Axes
from lminfer.covariance.satterthwaite import Block, blocks_of
from lminfer.covariance.weighted import weighted_cr2
from lminfer.fitting.covariance import Refitting
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.span import Span

# How much longer a run takes when weights vary within clusters, for each coefficient.
_UNEVEN_SLOWNESS = 20


def _is_uneven(weights: Floats) -> bool:
    return bool((weights != weights[:, :1]).any())


class CR2(CR3):
    name = "CR2"
    default, rescaled, by_weight = False, False, True
    power = 0.5

    @classmethod
    def of_stack(
        cls, fit: Estimates, found: ClusterRows, index: Ints, most_axes: int
    ) -> tuple[Axes, Floats, list[Block]]:
        if fit.schema.request.weights:
            weights = found.keys[-1, np.where(index < 0, index[:, :1], index)].view(np.float64)
            if _is_uneven(weights):
                check_size(8 * index.size * fit.rank)
                rows = found.whole(index)
                axes, directions, own, shared, scores = weighted_cr2(
                    rows[..., :-1], weights, rows[..., -1:], most_axes
                )
                return axes, scores, blocks_of(axes, Block(directions, own, shared))
        return super().of_stack(fit, found, index, most_axes)

    def adjustment(self, span: Span, index: Ints, real: Floats) -> Adjustment:
        weights = np.broadcast_to(span.root_weight, len(span.row))[index] ** 2
        if not _is_uneven(weights):
            return super().adjustment(span, index, real)
        rows = span.rows(index.ravel()).reshape(*index.shape, -1) * real[..., None]
        return lambda _, residuals: weighted_cr2(rows, weights, residuals.T[index] * real[..., None]).scores

    def refitting(self, fit: Estimates, span: Span) -> Refitting:
        slowness = _UNEVEN_SLOWNESS * fit.rank if fit.schema.request.weights else 1
        return super().refitting(fit, span)._replace(slowness=slowness)
