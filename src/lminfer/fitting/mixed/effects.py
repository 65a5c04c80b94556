"""Random effects, as a fit holds them."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.data.source import Source
from lminfer.errors import Error
from lminfer.fitting.effects import NO_EFFECTS, Effects
from lminfer.fitting.estimates import Estimates, PointEstimates
from lminfer.fitting.first_pass import gather
from lminfer.fitting.mixed.design import RandomDesign
from lminfer.fitting.mixed.reml import Optimum, generalised, log_likelihood
from lminfer.fitting.mixed.rows import RandomRows, columns_of
from lminfer.fitting.mixed.sums import groupings_of
from lminfer.fitting.mixed.variances import Component, Variances, variances_of
from lminfer.fitting.rows import FittedRows, Rows
from lminfer.fitting.second_pass import own_source, reduce_rows
from lminfer.formula.request import parsed
from lminfer.formula.schema import INTERCEPT
from lminfer.text.catalogue import effects as effects_words
from lminfer.text.catalogue import fitting
from lminfer.text.catalogue import mixed as words

_SAVED_LEVELS = (0.9, 0.95, 0.99)


@dataclass(frozen=True, eq=False)
class RandomEffects(Effects):
    """A model saved without its effects has no `optimum`, and keeps some `saved_limits` in its place."""

    ordinary: PointEstimates  # the least-squares fit of the fixed terms
    variances: Variances
    optimum: Optimum | None
    saved_limits: dict[float, Floats] | None = None

    one_error = False

    def in_predictions(self, *, population: bool) -> Effects:
        return NO_EFFECTS if population else self

    def grouped(self, rows: Rows) -> RandomRows:
        terms = parsed(rows.fit.formula).random
        return RandomRows(rows, terms, self.variances, self.optimum, rows.effects is NO_EFFECTS)

    def of_rows(self, rows: Rows) -> Floats | float:
        return self.grouped(rows).effects()

    def leverage(self, rows: FittedRows, fixed: Floats) -> Floats:
        return self.grouped(rows).error(rows.q_coords(), changes=False).ratio

    def residual_norm(self, fit: Estimates) -> float:
        return float(fit.solution.residual_norm * self.variances.residual_share)

    def residual_noise(self, fit: Estimates) -> float:
        return float(1e-6 * self.ordinary.solution.residual_norm / self.residual_norm(fit))

    def columns_in(self, fit: Estimates, new: Source) -> list[str]:
        return [name for name in parsed(fit.formula).grouping_columns if new.matches(name)]

    def prediction_notes(self, fit: Estimates, columns: list[str]) -> list[str]:
        groupings = [
            term for term in groupings_of(parsed(fit.formula).random) if term.name in self.variances.counts
        ]
        lacking = [term.name for term in groupings if not set(columns_of(term.factors)) <= set(columns)]
        return [words.for_population(lacking, len(lacking) == len(groupings))] if lacking else []

    def flags(self, rows: Rows) -> dict[Any, AnyArray]:
        grouped = self.grouped(rows)
        new = [codes < 0 for codes, named in zip(grouped.codes, grouped.named, strict=True) if named]
        return {words.new_level: np.any(new, axis=0)} if new else {}

    def for_saving(self, solved: PointEstimates, *, levels: bool) -> PointEstimates:
        if self.optimum is None and levels:
            raise Error(effects_words.not_saved())
        if self.optimum is None or levels:
            return solved
        limits = {level: self.optimum.limits(level) for level in _SAVED_LEVELS}
        effects = replace(self, optimum=None, saved_limits=limits)
        return super().for_saving(solved, levels=False)._replace(effects=effects)

    def with_rows(self, fit: Estimates) -> PointEstimates:
        if self.optimum:
            return fit.solved
        source = own_source(fit)
        reduce_rows(
            replace(fit, solved=self.ordinary), lambda rows: None, lambda _: None
        )  # refuses other rows
        solved = with_random_effects(gather(fit.schema.request, source))
        if not math.isclose(solved.solution.residual_norm, fit.solution.residual_norm, rel_tol=1e-6):
            raise Error(fitting.rows_changed(source.origin, None, fit.n))
        return solved

    def components(self) -> list[Component]:
        return self.variances.components

    def level_count(self, group: str) -> int:
        return self.variances.counts[group]

    def least_squares(self, solved: PointEstimates) -> PointEstimates:
        return self.ordinary

    def likelihood_gain(self) -> float:
        return self.variances.log_lik - log_likelihood(self.ordinary)

    def from_least_squares(self, directions: Floats, distances: Floats) -> tuple[Floats, Floats]:
        kept = np.eye(len(self.variances.explained)) - self.variances.explained
        shift = np.linalg.solve(kept[:-1, :-1], kept[:-1, -1]) * self.ordinary.solution.residual_norm
        axes, root = np.linalg.qr(np.linalg.solve(np.linalg.cholesky(kept[:-1, :-1]), directions.T))
        return axes.T, np.linalg.solve(root.T, distances + directions @ shift)

    def refusal(self, procedure: str) -> str | None:
        return words.refused(procedure) if procedure in words.REASONS else None

    def notes(self, fit: Estimates) -> list[str]:
        notes: list[str] = []
        for group, effects, _, _, rank in self.variances.components:
            if not rank:
                notes += [words.zero_variance(group, None if name == INTERCEPT else name) for name in effects]
            elif rank < len(effects):
                notes.append(words.singular(group))
        return notes

    def summary(self, fit: Estimates) -> list[str]:
        return [words.summary(list(self.variances.counts.items()))]

    def stats(self, fit: Estimates, columns: dict[str, AnyArray]) -> dict[str, AnyArray]:
        """R² is Nakagawa and Schielzeth's, with Johnson's allowance for slopes."""
        variances, count = self.variances, fit.rank + self.parameter_count + 1
        own = {
            "r_squared": variances.fixed_share,
            "adj_r_squared": np.nan,
            "log_lik": variances.log_lik,
            "aic": 2 * count - 2 * variances.log_lik,
            "bic": np.log(fit.n) * count - 2 * variances.log_lik,
            "conditional_r_squared": variances.fixed_share + variances.random_share,
        }
        return columns | {name: np.array([value]) for name, value in own.items()}

    @property
    def parameter_count(self) -> int:
        return sum(len(part.effects) * (len(part.effects) + 1) // 2 for part in self.variances.components)

    def limits(self, level: float) -> Floats:
        if self.optimum:
            return self.optimum.limits(level)
        saved = self.saved_limits or {}
        if level not in saved:
            raise Error(words.limits_not_saved(list(saved)))
        return saved[level]

    def table(self, fit: Estimates) -> tuple[dict[str, Any], list[str]]:
        if self.optimum is None:
            raise Error(effects_words.not_saved())
        point, design, parts = self.optimum.point, self.optimum.design, []
        for term in design.terms:
            g, levels = design.used.index(term.grouping), design.sums.levels[term.grouping]
            order, forms = levels.sorting(), term.to_user @ term.basis[point.problem.blocks.spans[g]].T
            effects = (forms @ point.effects[g])[:, :, order]
            omega = np.einsum("ta,abl,tb->tl", forms, point.factor.diagonals.omega[g][:, :, order], forms)
            variance = np.maximum(omega, 0.0) + np.sum(effects[:-1] ** 2, axis=0)
            parts.append(
                {
                    "factor": np.full(variance.size, term.group, object),
                    "level": np.tile(levels.labels()[order], len(forms)),
                    "term": np.repeat(np.array([effect.name for effect in term.effects], object), len(order)),
                    "estimate": effects[-1].ravel() * fit.solution.residual_norm + 0.0,
                    "std_error": np.sqrt(variance).ravel() * fit.sigma,
                }
            )
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return columns, [words.effects_errors(), *self.notes(fit)]


def with_random_effects(ordinary: PointEstimates) -> PointEstimates:
    """The REML fit. It is the fit given if the only stratum of an Error() turns out to be the residual."""
    sums = ordinary.sufficient.groups
    assert sums is not None
    terms = parsed(ordinary.design.schema.request.formula).random
    design = RandomDesign(terms, sums, round(ordinary.moments.count))
    if not design.terms:
        return ordinary
    optimum = Optimum(ordinary, design)
    solved = generalised(ordinary, optimum.point.explained)
    return solved._replace(effects=RandomEffects(ordinary, variances_of(optimum, ordinary, solved), optimum))
