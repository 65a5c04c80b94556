"""CR2, whose degrees of freedom depend on what is asked."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.covariance.sandwich import Meat, Sandwich, coefficient_q_coords
from lminfer.covariance.satterthwaite import Block, most_exact, wishart_df
from lminfer.errors import Error, counted
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import Rows
from lminfer.inference.wald import overall_directions, unit_rows
from lminfer.numerics.matrices import row_norms

# A cosine tells directions apart no better than this, and degrees of freedom vary smoothly with them.
_SAME_DIRECTION = 3e-7


class Known(NamedTuple):
    """The degrees of freedom that are worked out with the fit, and saved with it."""

    coefficient_df: Floats
    overall_df: float  # the overall test's η


class CR2(Sandwich):
    """Without `blocks`, as after loading, it answers only what is `known`."""

    def __init__(self, meat: Meat, known: Known, blocks: list[Block] | None) -> None:
        super().__init__("CR2", meat)
        self.known, self.blocks = known, blocks

    @classmethod
    def of(cls, fit: Estimates, meat: Meat, blocks: list[Block]) -> "CR2":
        fresh, overall = cls(meat, Known(np.empty(0), math.nan), blocks), overall_directions(fit)
        eta = wishart_df(blocks, overall[None])[0] if fresh._can_test(overall) else math.nan
        return cls(meat, Known(fresh.df(fit, coefficient_q_coords(fit)), float(eta)), blocks)

    def _rows(self) -> list[Block]:
        if self.blocks is None:
            raise Error(
                "With CR2 errors, a new hypothesis or prediction has its own degrees of freedom, which "
                "need the model's rows. A saved model has none: pass them as data=, here or to lm.load."
            )
        return self.blocks

    def of_coefficients(self, fit: Estimates) -> tuple[Floats, Floats]:
        return self._coefficient_errors(fit), self.known.coefficient_df.copy()

    def of_means(self, fit: Estimates, rows: Rows) -> tuple[Floats, Floats]:
        return self._of_q_rows(fit, rows)

    def df(self, fit: Estimates, q_coords: Floats) -> Floats:
        unit, df = unit_rows(q_coords), np.full(len(q_coords), np.nan)
        wanted = (row_norms(unit) > 0) & ~self.rests_alone(unit)
        if wanted.any():
            saved = self._saved_df(fit, unit[wanted]) if self.blocks is None else None
            df[wanted] = wishart_df(self._rows(), unit[wanted, None]) if saved is None else saved
        return df

    def _saved_df(self, fit: Estimates, unit: Floats) -> Floats | None:
        """None unless each quantity is a multiple of a coefficient."""
        defined = ~np.isnan(self.known.coefficient_df)
        if not defined.any():
            return None
        cosines = np.abs(unit @ unit_rows(coefficient_q_coords(fit)[defined]).T)
        same = cosines.max(axis=1).min() > 1 - _SAME_DIRECTION**2 / 2
        return self.known.coefficient_df[defined][cosines.argmax(axis=1)] if same else None

    def _can_test(self, q_coords: Floats) -> bool:
        defined = np.isfinite(q_coords).all() and not self.rests_alone(q_coords).any()
        return bool(defined and 0 < len(q_coords) <= self.meat.clusters)

    def _wishart_df(self, fit: Estimates, q_coords: Floats) -> float:
        if not self._can_test(q_coords):
            return math.nan
        directions, solution = np.linalg.qr(unit_rows(q_coords).T)[0].T, fit.solution
        leaning = row_norms(unit_rows(solution.constant_effects[None]) @ directions.T)[0]
        if len(q_coords) == fit.rank - solution.centred and (not solution.centred or leaning < 1e-9):
            return self.known.overall_df
        if len(q_coords) == 1:
            return float(self.df(fit, q_coords)[0])
        return float(wishart_df(self._rows(), directions[None])[0])

    def joint(self, fit: Estimates, q_coords: Floats) -> tuple[float, float]:
        """The approximate Hotelling test: (η − q + 1)/η · Wald/q is F on q and η − q + 1."""
        eta = self._wishart_df(fit, q_coords)
        df = eta - len(q_coords) + 1
        return (df / eta, df) if df > 0 else (math.nan, math.nan)

    def _warnings(self, fit: Estimates) -> Iterator[str]:
        yield from super()._warnings(fit)
        most = most_exact(self.meat.clusters, fit.rank)
        if most < min(fit.rank - len(self.meat.lone), self.meat.clusters):
            yield (
                f"A joint test of more than {counted(most, 'restriction')} uses a lower bound on its "
                "degrees of freedom, as the exact ones would take too long. Its p-value errs high."
            )
