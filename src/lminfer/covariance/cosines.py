"""EWC's cosines, and the distribution of the scores' projections on them under two working models.

With c the j-th cosine, the projection for a quantity w is dᵀe, where d = c∘Qw. So Ω[j, l] = (Md)ᵀ·R·(Md′) for
errors with correlations R, and Md = d − Q·B[j]·w, where B[j] is Σ c·q·qᵀ over the rows.

Periods and cosines come first in an array that is transformed, and a stack's models after them.
"""

import copy
import math
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lminfer.arrays import Floats, Ints
from lminfer.covariance.roots import gram, gram_root, root_of, symmetric_power
from lminfer.covariance.satterthwaite import FourthMoments, MeatVariance, Whitening, pair_total
from lminfer.covariance.working import WorkingModel
from lminfer.memory import slices
from lminfer.stacks import Members
from lminfer.threads import thread_count

CORRELATION = 0.7
# Past this many lags, the working correlation cannot show in four digits.
_MOST_LAGS = 32
# Past this many numbers in all the Md, a series is long: its df are those of as many stretches as cosines.
MOST_NUMBERS = 8_000_000
# Up to this many periods, a product with a matrix is quicker than importing scipy.fft.
_FEW_PERIODS = 1000
# From this many numbers a period, a loop over the periods is quick.
_WIDE = 200


class Cosines:
    """√(2/count)·cos(πj(t − ½)/T), for j from 1 to count = ⌊0.4·T^(2/3)⌋."""

    def __init__(self, periods: int) -> None:
        near = round(0.4 * periods ** (2 / 3))
        self.periods, self.count = periods, max(near - (125 * near**3 > 8 * periods**2), 1)
        self.height = math.sqrt(2 / self.count)

    def waves(self, count: int) -> Floats:
        """Of height 1, from j = 0."""
        return np.cos(np.outer(np.arange(count), np.arange(0.5, self.periods)) * (math.pi / self.periods))

    def transform(self, values: Floats, count: int) -> Floats:
        """Along the first axis, the sums of the values times each of `waves`."""
        if self.periods <= _FEW_PERIODS:
            return np.tensordot(self.waves(count), values, 1)
        from scipy.fft import dct

        return np.asarray(dct(values, axis=0, workers=thread_count())[:count] / 2)

    def project(self, scores: Floats) -> Floats:
        return self.transform(scores, self.count + 1)[1:] * self.height

    def is_long(self, rank: int) -> bool:
        return self.periods > _FEW_PERIODS and self.periods * self.count * rank > MOST_NUMBERS

    def stretches(self) -> Ints:
        """Each period's place among `count` stretches of equal length."""
        return np.arange(self.periods) * self.count // self.periods


def _whitened(values: Floats) -> Floats:
    """U·values along the first axis, where UᵀU = R."""
    result, factor, reach = values.copy(), CORRELATION, 1
    if values[0].size > _WIDE:
        for period in range(len(values) - 2, -1, -1):
            result[period] += CORRELATION * result[period + 1]
    else:  # doubling the reach at each step spares a long loop
        while reach < len(values) and factor > 1e-17:
            result[:-reach] += factor * result[reach:]
            factor, reach = factor**2, 2 * reach
    result[1:] *= math.sqrt(1 - CORRELATION**2)
    return np.asarray(result)


class _PairVariance(MeatVariance):
    """For Ω that are few enough to form. A stack's models come first in `values`."""

    def __init__(self, values: Floats, numbers: int) -> None:
        self.values, self.numbers = values, numbers  # that one quantity takes

    @abstractmethod
    def pairs(self, q_coords: Floats) -> Floats:
        """From sets × q × rank to sets × pairs × q × q."""

    def total(self, q_coords: Floats) -> Floats:
        *models, sets, q, _ = q_coords.shape
        steps = slices(sets, math.prod(models) * self.numbers * q**2)
        return np.concatenate([pair_total(self.pairs(q_coords[..., some, :, :])) for some in steps], axis=-1)

    def moments(self, mean: Floats) -> FourthMoments:
        basis = Whitening.of(mean)
        pairs = self.pairs(basis.rows[..., None, :, :])
        return FourthMoments(gram(pairs.reshape(*mean.shape[:-2], -1, mean.shape[-1] ** 2)), basis.inverse)

    def take(self, members: Members) -> MeatVariance:
        taken = copy.copy(self)
        taken.values = self.values[members]
        return taken


def _as_pairs(products: Floats, count: int) -> Floats:
    """From sets × (cosine, q) × (cosine, q)."""
    sets, q = products.shape[:-2], products.shape[-1] // count
    return products.reshape(*sets, count, q, count, q).swapaxes(-3, -2).reshape(*sets, count**2, q, q)


class _Stretches(_PairVariance):
    """`values` has the covariance of each stretch of periods. They are taken as independent."""

    def pairs(self, q_coords: Floats) -> Floats:
        pairs: Floats = q_coords[:, None] @ self.values @ q_coords[:, None].mT
        return pairs


class _Serial(_PairVariance):
    """`values` is periods × cosines × rank: U·Md, summed by period."""

    def pairs(self, q_coords: Floats) -> Floats:
        *models, periods, count, rank = self.values.shape
        factors = self.values.reshape(*models, 1, -1, rank) @ np.ascontiguousarray(q_coords.mT)
        return _as_pairs(gram(factors.reshape(*q_coords.shape[:-2], periods, -1)), count)


class _Independent(_PairVariance):
    """`values` has the transform of the periods' Σ q·qᵀ, to twice the count of cosines."""

    def pairs(self, q_coords: Floats) -> Floats:
        (*sets, q, rank), count = q_coords.shape, self.values.shape[-3] // 2
        along = q_coords[..., None, :, :] @ self.values[..., None, :, :, :]
        j: Ints = np.arange(1, count + 1, dtype=np.intp)
        plain = (along.reshape(*sets, -1, rank) @ np.ascontiguousarray(q_coords.mT)).reshape(*sets, -1, q, q)
        # The product of two cosines is half the sum of those of their sum and their difference.
        direct = plain.take((j[:, None] + j).ravel(), axis=-3) + plain.take(
            abs(j[:, None] - j).ravel(), axis=-3
        )
        fitted = along[..., 1 : count + 1, :, :].reshape(*sets, count * q, rank)
        pairs: Floats = (direct - 2 * _as_pairs(gram(fitted.mT), count)) / count
        return pairs


def _by_stretch(
    cosines: Cosines, rank: int, parts: Sequence[tuple[Ints, Floats]], mean: Floats
) -> MeatVariance:
    """From rows whose squares make up each period's covariance. The total is made the meat's mean."""
    sums, stretches = np.zeros((cosines.count, rank, rank)), cosines.stretches()
    for periods, rows in parts:
        places = stretches[periods]
        starts = np.flatnonzero(np.diff(places, prepend=-1))
        for place, part in zip(places[starts], np.split(rows, starts[1:]), strict=True):
            flat = part.reshape(part.shape[0] * part.shape[1], rank)
            sums[place] += flat.T @ flat
    turn = symmetric_power(mean, 0.5) @ np.linalg.pinv(symmetric_power(sums.sum(axis=0), 0.5), 1e-7)
    return _Stretches(turn @ sums @ turn.T, sums.size)


def independent_model(cosines: Cosines, grams: Floats, parts: Sequence[tuple[Ints, Floats]]) -> WorkingModel:
    """`grams` is the transform of the periods' Σ q·qᵀ, to twice the count; `parts` has their rows."""
    count, rank, values = cosines.count, grams.shape[-1], np.ascontiguousarray(np.moveaxis(grams, 0, -3))
    direct = (count * grams[0] + grams[2::2].sum(axis=0)) / 2
    fitted = values[..., 1 : count + 1, :, :].reshape(*grams.shape[1:-2], count * rank, rank)
    mean = (direct - gram(fitted)) * cosines.height**2
    if cosines.is_long(rank):
        return WorkingModel(root_of(mean), _by_stretch(cosines, rank, parts, mean))
    return WorkingModel(root_of(mean), _Independent(values, count * (count + rank)))


def serial_model(cosines: Cosines, grams: Floats, sums: Floats) -> WorkingModel:
    """`sums` has each period's Σ q. The rows of one period share its error."""
    (periods, *models, rank), count = sums.shape, cosines.count
    fitted, whitened = grams[1 : count + 1] * cosines.height, _whitened(sums)
    target = gram_root(np.moveaxis(whitened, 0, -2))
    if cosines.is_long(rank):
        mean = _long_serial_mean(cosines, fitted, sums, target)
        variance = _by_stretch(cosines, rank, [(np.arange(periods), whitened[:, None])], mean)
        return WorkingModel(root_of(mean), variance, target=target)
    waves = (cosines.waves(count + 1)[1:].T * cosines.height).reshape(periods, *[1] * len(models), count, 1)
    factors = np.ascontiguousarray(np.moveaxis(_whitened(waves * sums[..., None, :]), 0, -3))
    side_by_side = np.moveaxis(fitted, 0, -2).reshape(*models, rank, count * rank)
    factors -= (np.moveaxis(whitened, 0, -2) @ side_by_side).reshape(factors.shape)
    mean = gram_root(factors.reshape(*models, periods * count, rank))
    return WorkingModel(mean, _Serial(factors, periods * count), target=target)


def _long_serial_mean(cosines: Cosines, fitted: Floats, sums: Floats, target: Floats) -> Floats:
    """Σ Ω[j, j], without forming each Md."""
    (periods, rank), count = sums.shape, cosines.count
    # Σ c(t)·c(s) over the cosines is a Dirichlet kernel at t − s, plus one at t + s − 1.
    halves = np.arange(1, 2 * periods) * (math.pi / periods / 2)
    kernel = np.append(1.0, (np.sin((2 * count + 1) * halves) / np.sin(halves) - 1) / (2 * count))
    decay, series = CORRELATION ** np.arange(1, _MOST_LAGS + 1), np.ascontiguousarray(sums.T)
    at_sums = sliding_window_view(np.pad(kernel[2:], (0, _MOST_LAGS)), _MOST_LAGS)[::2]
    later, correlated = series * ((1 + kernel[1::2]) / 2), np.empty_like(series)
    for column, values in enumerate(series):
        following = np.pad(values[1:], (0, _MOST_LAGS))
        later[column] += np.correlate(following, decay * kernel[1 : _MOST_LAGS + 1])
        later[column] += np.einsum("tl,tl,l->t", at_sums, sliding_window_view(following, _MOST_LAGS), decay)
        correlated[column] = np.convolve(values, [*decay[::-1], 1.0, *decay], "same")
    half = series @ later.T
    for column in range(rank):
        crossed = cosines.project((series[column] * correlated).T)
        half[column] -= np.tensordot(crossed, fitted, ((0, 1), (0, 1)))
    along = fitted @ target
    mean: Floats = half + half.T + np.tensordot(along, along, ((0, 2), (0, 2)))
    return mean
