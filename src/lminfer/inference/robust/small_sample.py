"""CR2, whose degrees of freedom depend on what is asked."""

import math
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.engine.fit import Fit
from lminfer.errors import Error
from lminfer.inference.funnel import complement
from lminfer.inference.robust.freedom import Block, wishart_df
from lminfer.inference.robust.sandwich import Meat, Sandwich, coefficient_whites, unit_rows
from lminfer.inference.robust.stacks import slices
from lminfer.numerics.matrices import row_norms

_SAME_DIRECTION = 1e-12


class Known(NamedTuple):
    """The degrees of freedom that are worked out with the fit, and saved with it."""

    coefficients: Floats  # rank × rank: the unit white vectors of the coefficients that are not aliased
    coefficient_df: Floats
    overall: Floats  # orthonormal rows
    overall_df: float  # the overall test's η


class CR2(Sandwich):
    """Without `blocks`, as after loading, it answers only what is `known`."""

    def __init__(self, meat: Meat, known: Known, blocks: list[Block] | None) -> None:
        super().__init__("CR2", meat)
        self.known, self.blocks = known, blocks

    @classmethod
    def of(cls, fit: Fit, meat: Meat, blocks: list[Block]) -> "CR2":
        solution, nothing = fit._solution, np.empty((0, fit.rank))
        fresh = cls(meat, Known(nothing, np.empty(0), nothing, math.nan), blocks)
        coefficients = unit_rows(coefficient_whites(fit)[solution.kept])
        overall = complement(solution.constant_effects) if solution.centred else np.eye(fit.rank)
        known = Known(coefficients, fresh.df(fit, coefficients), overall, fresh._wishart_df(fit, overall))
        return cls(meat, known, blocks)

    def _rows(self) -> list[Block]:
        if self.blocks is None:
            raise Error(
                "With CR2 errors, a new hypothesis or prediction has its own degrees of freedom, which "
                "need the model's rows. A saved model has none: load it with lm.load(path, data=...)."
            )
        return self.blocks

    def df(self, fit: Fit, white: Floats) -> Floats:
        unit, known = unit_rows(white), self.known
        df = np.full(len(white), np.nan)
        wanted = (row_norms(unit) > 0) & ~self.rests_alone(unit)
        for some in slices(len(unit) if len(known.coefficients) else 0, fit.rank):
            cosines = unit[some] @ known.coefficients.T
            nearest = np.abs(cosines).argmax(axis=1)
            signs = np.sign(cosines[np.arange(len(nearest)), nearest])
            same = row_norms(unit[some] - signs[:, None] * known.coefficients[nearest]) < _SAME_DIRECTION
            df[some][same] = known.coefficient_df[nearest[same]]
            wanted[some] &= ~same
        if wanted.any():
            df[wanted] = wishart_df(self._rows(), unit[wanted, None])
        return df

    def _wishart_df(self, fit: Fit, white: Floats) -> float:
        count, overall = len(white), self.known.overall
        if (
            not 0 < count <= self.meat.clusters
            or not np.isfinite(white).all()
            or self.rests_alone(white).any()
        ):
            return math.nan
        if count == 1:
            return float(self.df(fit, white)[0])
        directions = np.linalg.qr(unit_rows(white).T)[0].T
        if count == len(overall) and row_norms(directions - directions @ overall.T @ overall).max() < 1e-9:
            return self.known.overall_df
        return float(wishart_df(self._rows(), directions[None])[0])

    def joint(self, fit: Fit, white: Floats) -> tuple[float, float]:
        """The approximate Hotelling test: (η − q + 1)/η · Wald/q is F on q and η − q + 1."""
        eta = self._wishart_df(fit, white)
        df = eta - len(white) + 1
        return (df / eta, df) if df > 0 else (math.nan, math.nan)
