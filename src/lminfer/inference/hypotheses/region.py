"""The confidence ellipsoid of several coefficients."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lminfer.arrays import Floats
from lminfer.data.opening import Data
from lminfer.errors import Error, listed
from lminfer.fitting.estimates import Estimates
from lminfer.formula.hypotheses import check_coefficients, finite_numbers, named_positions, named_values
from lminfer.formula.vocabulary import Vocabulary, vocabulary_of
from lminfer.inference.explanations.common import f_quantile
from lminfer.inference.given_rows import given_rows
from lminfer.inference.hypotheses.joint import undefined_covariance
from lminfer.inference.hypotheses.restrictions import Orthonormalised, basis_of, not_estimable
from lminfer.inference.wald import f_test
from lminfer.lineage import Derived, tracked
from lminfer.numerics.matrices import row_norms
from lminfer.numerics.solution import Linear
from lminfer.options import check_count, check_probability
from lminfer.table import Explanation, Step, Table
from lminfer.table.digits import percent
from lminfer.table.maths import formula, number
from lminfer.text.catalogue import testing
from lminfer.text.message import affecting


@dataclass(frozen=True, eq=False, repr=False)
class Region(Derived):
    """The values of some coefficients that the joint test keeps. It holds none of the model's rows."""

    _names: tuple[str, ...]
    level: float
    df_den: float
    critical: float  # of the F test
    _basis: Orthonormalised
    _sphering: Floats  # takes the basis's distances to a vector that is shorter than 1 inside the region
    _shape: Floats  # takes the unit sphere to the boundary, less the centre
    _notes: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        """The coefficients, in the order of every point."""
        return list(self._names)

    @property
    def notes(self) -> list[str]:
        return list(self._notes)

    @property
    def center(self) -> Floats:
        """The estimates."""
        centre: Floats = self._basis.values[0].copy()
        return centre

    @property
    def axes(self) -> Floats:
        """The semi-axes, a row each and the longest first: `center + axes[i]` is on the boundary."""
        directions, lengths, _ = np.linalg.svd(self._shape)
        axes: Floats = (directions * lengths).T
        axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
        return axes

    def contains(self, point: Mapping[str, float] | Sequence[float] | Floats | float) -> bool:
        """Whether the region holds a point: values in the order of `names`, or a mapping from the names."""
        values: Any = point
        if hasattr(values, "keys"):
            given = named_values(Vocabulary(self._names), values, "A point")
            values = [given[at] for at in sorted(given)]
        values = finite_numbers(values, "A point").ravel()
        if len(values) != len(self._names):
            raise Error(testing.point_size(self._names, len(values)))
        with np.errstate(over="ignore", invalid="ignore"):
            return bool(row_norms(self._basis.distances(values) @ self._sphering) < 1)

    def boundary(self, points: int = 200) -> Floats:
        """Points on the edge, a row each.

        For two coefficients they go once round the ellipse and end where they began; for one they are the
        interval's two ends; for more they are scattered over the surface, the same each time.
        """
        points, size = check_count(points, "points", most=10**7 // len(self._names)), len(self._names)
        if size == 1:
            sphere = np.array([[-1.0], [1.0]]) * np.sign(self._shape)
        elif size == 2:
            angles = np.linspace(0, 2 * np.pi, points) % (2 * np.pi)
            sphere = np.column_stack([np.cos(angles), np.sin(angles)])
        else:
            sphere = np.random.default_rng(0).standard_normal((points, size))
            sphere /= row_norms(sphere)[:, None]
        edge: Floats = self.center + sphere @ self._shape.T
        return edge

    @tracked
    def to_table(self) -> Table:
        """A row a coefficient: its estimate, and the least and greatest values that it has in the region."""
        centre, reach = self.center, row_norms(self._shape)
        return Table(
            {"term": self._names, "estimate": centre, "lower": centre - reach, "upper": centre + reach},
            title=f"{percent(self.level)} confidence region, and its extent in each coefficient",
            notes=self._notes,
            steps=self._steps,
        )

    def explain(self) -> Explanation:
        """How the region is defined, and what it means."""
        return Explanation(self._steps())

    def _steps(self) -> list[Step]:
        count, level = len(self._names), percent(self.level)
        centre = listed(
            f"{name} = {number(value, reach).text}"
            for name, value, reach in zip(self._names, self.center, row_norms(self._shape), strict=True)
        )
        quantile = f_quantile(self.level, count, self.df_den)
        place, verb = ("inside", "keeps") if self.contains([0] * count) else ("outside", "rejects")
        verdict = f"Zero is {place}, so at α = {1 - self.level:g} the test {verb} the null that all are 0."
        return [
            Step(f"{level} confidence region for {listed(self._names)}", ""),
            Step("Centre", f"The estimates b: {centre}"),
            Step(
                "Statistic", "F(β) is the joint test's statistic for the null that these coefficients are β."
            ),
            formula(
                "Region",
                "All β with F(β) < @ = @",
                r"\{\beta : F(\beta) < @ = @\}",
                *(quantile, self.critical),
            ),
            Step("Decision", verdict),
            Step(
                "Meaning",
                f"If the model is true, regions made this way hold all the true values at once in {level} of "
                "repeated data sets; a point within each coefficient's own range may still be outside.",
            ),
        ]

    def __repr__(self) -> str:
        return repr(self.to_table())

    def _repr_html_(self) -> str:
        return self.to_table()._repr_html_()


def region(fit: Estimates, *terms: str | Sequence[str], level: float = 0.95, data: Data = None) -> Region:
    """The confidence ellipsoid {β: (β − b)ᵀV⁻¹(β − b) < q·F} of q coefficients: the nulls that `test` keeps.

    Name coefficients or whole terms; with none, it is the region of all the coefficients.

    >>> import lminfer as lm
    >>> region = lm.fit("mpg ~ weight + hp", "examples/cars.csv").region("weight", "hp")
    >>> region.contains({"weight": 0, "hp": 0}), region.contains(region.center)
    (False, True)
    """
    level, fit = check_probability(level, "level"), given_rows(fit, data)
    check_coefficients(fit.names)
    positions = named_positions(vocabulary_of(fit.design), terms)
    names = [fit.design.names[at] for at in positions]
    linear = Linear(fit.solution.coefficient_forms[:, positions])
    if (basis := basis_of(linear)) is None:
        raise Error(testing.unbounded_region(*not_estimable(fit, names, linear)))
    at_centre = f_test(fit, basis.directions, np.zeros(len(names)))
    critical = at_centre.critical(1 - level)
    if math.isnan(at_centre.statistic + critical):
        raise Error(undefined_covariance(fit, len(names), "region"))
    scale, _ = fit.covariance.joint(fit, basis.directions)
    turn, lengths, _ = np.linalg.svd(fit.covariance.joint_root(fit, basis.directions), full_matrices=False)
    lengths *= math.sqrt(len(names) * critical / scale)
    shape = linear.q_coords @ basis.directions.T @ (turn * lengths)
    return Region(
        tuple(names),
        level,
        at_centre.df_den,
        critical,
        basis,
        turn / lengths,
        shape,
        affecting(fit.notes, names),
    )
