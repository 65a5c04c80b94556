"""Rows seen through the random terms: their predicted effects, and the errors of those predictions."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from lminfer.arrays import AnyArray, Floats, Ints
from lminfer.errors import Error
from lminfer.fitting.levels import Keys, as_keys
from lminfer.fitting.mixed.criterion import Criterion
from lminfer.fitting.mixed.degrees import Variance
from lminfer.fitting.mixed.reml import SHORT_STEP, Optimum
from lminfer.fitting.mixed.sums import grouping_key, groupings_of, level_keys, slopes_of
from lminfer.fitting.mixed.variances import Variances
from lminfer.fitting.rows import Rows
from lminfer.formula.functions import columns_in
from lminfer.formula.grouping import RandomTerm
from lminfer.formula.syntax import Node
from lminfer.text.catalogue import effects as effects_words
from lminfer.text.catalogue import mixed as words


def columns_of(nodes: Sequence[Node]) -> list[str]:
    return columns_in(*nodes)


def _as_known(group: str, known: AnyArray, keys: Keys) -> Keys:
    """With the type of the known levels, or else "7" would pass for a new level beside 7."""
    given = keys.values
    if not len(given) or isinstance(known[0], str) == isinstance(given[0], str):
        return keys
    if isinstance(given[0], str):
        with suppress(ValueError):
            numbers = [int(text) if text.lstrip("+-").isdecimal() else float(text) for text in given]
            return keys._replace(values=as_keys([int(v) if v % 1 == 0 else v for v in numbers]))
    raise Error(words.other_type(group, str(given[0])))


class RandomRows:
    """Some rows' columns z, and their levels in each grouping that the batch names, unless `population`."""

    def __init__(
        self,
        rows: Rows,
        terms: Sequence[RandomTerm],
        variances: Variances,
        optimum: Optimum | None,
        population: bool,
    ) -> None:
        self.rows, self.terms, self.variances, self.optimum = rows, terms, variances, optimum
        self.groupings = [term for term in groupings_of(terms) if term.name in variances.counts]
        self.size = len(rows.places)
        self.codes: list[Ints] = [np.full(self.size, -1)] * len(self.groupings)  # −1 where it is not known
        self.named = [not population and self._lacking(term.factors) is None for term in self.groupings]
        for g in np.flatnonzero(self.named):
            if optimum is None:
                raise Error(effects_words.not_saved())
            term, levels = self.groupings[g], optimum.design.sums.levels[optimum.design.used[g]]
            keys = level_keys(rows.encoding.evaluation, term)
            keys = [_as_known(term.name, *pair) for pair in zip(levels.values, keys, strict=True)]
            self.codes[g] = rows.of_batch(levels.find(keys))

    def _lacking(self, nodes: Sequence[Node]) -> str | None:
        return next((name for name in columns_of(nodes) if name not in self.rows.batch.raw), None)

    def _z(self, grouping: int) -> Floats:
        """With zeros for the slopes of other groupings, which the rows need not have."""
        first, rows = self.groupings[grouping], self.rows
        own = slopes_of([term for term in self.terms if grouping_key(term) == grouping_key(first)])
        if name := self._lacking(list(own.values())):
            raise Error(words.needs_slope(name, first.name))
        parts = [np.ones((1, self.size))]
        for key, slope in self.variances.slopes.items():
            if key in own:
                parts.append(slope.columns(rows.encoding.evaluation, own[key])[:, rows.places])
            else:
                parts.append(np.zeros((slope.width, self.size)))
        return np.concatenate(parts)

    def known(self) -> tuple[list[Ints], list[Floats]]:
        """The rows of Z, with zeros where the level is not known."""
        assert self.optimum
        values = [
            np.where(codes < 0, 0.0, columns @ self._z(g))
            if self.named[g]
            else np.zeros((len(columns), self.size))
            for g, (codes, columns) in enumerate(zip(self.codes, self.optimum.design.columns, strict=True))
        ]
        return [np.maximum(codes, 0) for codes in self.codes], values

    def effects(self) -> Floats | float:
        """The sum of each row's predicted effects."""
        if self.optimum is None or not any(self.named):
            return 0.0
        found = _sums(self.optimum.point, slice(-1, None), *self.known())
        return found[0] * self.rows.fit.solution.residual_norm  # type: ignore[no-any-return]

    def error(self, q_coords: Floats, *, changes: bool = True) -> Variance:
        """Of the predicted mean, as Henderson's equations give it."""
        optimum = self.optimum
        if optimum is None or not any(self.named):
            return self.variances.degrees.variance(q_coords)
        known, root = self.known(), optimum.point.root[:-1, :-1]

        def at(point: Criterion) -> Floats:
            own = np.linalg.solve(point.root[:-1, :-1], root) @ q_coords.T
            fixed: Floats = np.sum((own - _sums(point, slice(-1), *known)) ** 2, axis=0)
            return fixed + point.factor.omega_forms(*known)

        ratio = at(optimum.point)
        moved = [(at(point) - ratio) / SHORT_STEP for point in optimum.nearby] if changes else []
        return Variance(ratio, np.reshape(moved, (len(moved), self.size)))

    def unknown(self) -> Variance:
        """Of the effects whose levels are not known."""
        variances = self.variances
        ratio, changes = np.zeros(self.size), np.zeros((len(variances.degrees.scale_errors), self.size))
        for g, codes in enumerate(self.codes):
            if (codes < 0).any():
                z = np.where(codes < 0, self._z(g), 0.0)
                ratio += np.sum(variances.psi[g] @ z * z, axis=0)
                changes += np.sum(variances.psi_errors[g] @ z * z, axis=1)
        return Variance(ratio, changes)


def _sums(point: Criterion, columns: slice, codes: Sequence[Ints], values: Sequence[Floats]) -> Floats:
    """Rows of Z times the predicted effects of some columns of T."""
    parts = zip(point.effects, codes, values, strict=True)
    return np.sum([np.einsum("mar,ar->mr", b[columns].take(at, axis=2), z) for b, at, z in parts], axis=0)  # type: ignore[no-any-return]
