"""Rows as the units: the wild bootstrap, and Freedman and Lane's permutation of the residuals."""

from abc import abstractmethod
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Floats, Ints
from lminfer.covariance.cluster_scores import unit_residuals
from lminfer.covariance.units import Clustering, Units
from lminfer.fitting.covariance import RowMultiplier
from lminfer.fitting.directions import FULL_LEVERAGE
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import map_rows
from lminfer.memory import check_memory
from lminfer.resampling.draws import Draws, Settings, Shuffles, Signs, kinds_of, ranks_of
from lminfer.resampling.dummies import constant_in, with_dummies
from lminfer.resampling.scheme import DrawnFits, Hypothesis, Prepared, Scheme, Untestable, covariances_of
from lminfer.text.catalogue import resampling as words


class HeldRows(NamedTuple):
    """A row with a frequency is repeated."""

    values: Floats  # [Q, e]
    leverage: Floats
    root_weight: Floats
    number: Ints  # in the source
    block: Ints


def _of_batch(blocks: Clustering, rows: FittedRows) -> list[tuple[HeldRows, Units]]:
    if not rows.size:
        return []
    units, roots = blocks.units(rows), np.ones(rows.size) if rows.weight is None else np.sqrt(rows.weight)
    values = np.column_stack([rows.q_coords() * roots[:, None], unit_residuals(rows)])
    held = HeldRows(values, rows.leverage, roots, rows.index, units.codes)
    if rows.count is not None:
        copies = np.repeat(np.arange(rows.size), rows.count.astype(np.intp))
        held = HeldRows._make(field[copies] for field in held)
    return [(held, units)]


def held_rows(fit: Estimates, blocks: tuple[str, ...]) -> HeldRows:
    check_memory(fit.n * (3 * fit.rank + 40), words.ROWS, words.FEWER_ROWS)
    grouping = Clustering(blocks)
    batches = map_rows(fit, partial(_of_batch, grouping), leverage=True, extra=blocks)
    parts, units = zip(*(part for found in batches for part in found), strict=True)
    labels, places = grouping.united([some.labels for some in units])
    ranks = ranks_of(labels)
    renumbered = (part._replace(block=ranks[at][part.block]) for part, at in zip(parts, places, strict=True))
    return HeldRows(*map(np.concatenate, zip(*renumbered, strict=True)))


def check_not_level(fit: Estimates, directions: Floats) -> None:
    """No shuffle changes the mean of the residuals, so none can tell what is usual for it."""
    if fit.solution.centred and not fit.effects.absorbed:
        constant = fit.solution.constant_effects
        if np.linalg.norm(directions @ constant) > 1e-8 * np.linalg.norm(constant):
            raise Untestable(words.level_not_shuffled())


class _ByRow(Scheme):
    draws: Draws
    note: str

    def __init__(self, wide: Estimates, multiplier: RowMultiplier | None, blocks: tuple[str, ...]) -> None:
        self.rows = held_rows(wide, blocks)
        self.q_coords = np.asfortranarray(self.rows.values[:, :-1])
        self.stretch = np.sqrt(multiplier(self.rows.leverage, wide.n, wide.df_resid)) if multiplier else None

    @abstractmethod
    def _drawn(self, responses: Floats, block: AnyArray) -> Floats:
        """Draws × responses × rows."""

    def prepare(self, hypothesis: Hypothesis) -> Prepared:
        directions, scaled, responses = hypothesis.widened(self.q_coords.shape[1])
        weights = None if self.stretch is None else scaled @ self.q_coords.T * self.stretch
        refit = partial(self._refit, directions, weights, responses @ self.rows.values.T)
        width = len(responses) * (len(self.q_coords) * (4 if weights is None else 3 + len(scaled)))
        return Prepared(self.draws, refit, width + len(scaled) ** 2, self.note)

    def _refit(
        self, directions: Floats, weights: Floats | None, responses: Floats, block: AnyArray
    ) -> DrawnFits:
        count, rows = block.shape
        drawn = self._drawn(responses, block).reshape(-1, rows)
        effects = drawn @ self.q_coords
        estimates = (effects @ directions.T).reshape(count, -1)
        drawn -= effects @ self.q_coords.T
        residuals = drawn.reshape(count, -1, rows)
        if weights is None:
            return DrawnFits(
                estimates, np.asarray(np.kron(covariances_of(residuals), np.eye(len(directions))))
            )
        return DrawnFits(
            estimates, covariances_of((residuals[:, :, None] * weights).reshape(count, -1, rows))
        )


class WildRows(_ByRow):
    def __init__(self, fit: Estimates, multiplier: RowMultiplier | None, settings: Settings) -> None:
        super().__init__(with_dummies(fit, "bootstrap"), multiplier, ())
        signs = self.draws = Signs(fit.n, settings)
        self.note = words.bootstrap(None, signs.count, signs.enumerated, signs.webb, settings.seed)

    def _drawn(self, responses: Floats, block: Floats) -> Floats:
        return block[:, None] * responses


class FreedmanLane(_ByRow):
    def __init__(self, fit: Estimates, multiplier: RowMultiplier | None, settings: Settings) -> None:
        wide = with_dummies(fit, "permutation", constant_in(fit, settings.blocks))
        super().__init__(wide, multiplier, settings.blocks)
        self.fit, self.blocks = fit, settings.blocks
        self.draws = Shuffles(self.rows.block, kinds_of(self.q_coords), settings)
        self.note = words.permutation(settings.blocks, self.draws.count, self.draws.enumerated, settings.seed)

    @cached_property
    def _block_means(self) -> Floats:
        """The directions whose columns are constant in each block, whose effects no shuffle changes."""
        block, roots = self.rows.block, self.rows.root_weight
        sums = np.array([np.bincount(block, roots * column) for column in self.q_coords.T])
        shares, axes = np.linalg.eigh(sums / np.bincount(block, roots**2) @ sums.T)
        directions: Floats = axes[:, shares >= FULL_LEVERAGE]
        return directions

    def check(self, directions: Floats) -> None:
        check_not_level(self.fit, directions)
        if self.blocks and np.linalg.norm(directions @ self._block_means[-self.fit.rank :]) > 1e-6:
            raise Untestable(words.between_blocks(self.blocks))

    def prepare(self, hypothesis: Hypothesis) -> Prepared:
        self.check(hypothesis.directions)
        return super().prepare(hypothesis)

    def _drawn(self, responses: Floats, block: Ints) -> Floats:
        drawn = np.empty((len(block), *responses.shape))
        places = block + np.arange(len(block))[:, None] * responses.size
        for at, response in enumerate(responses):
            drawn.reshape(-1)[at * len(response) :][places] = response
        return drawn
