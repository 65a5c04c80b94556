"""A design that has no response yet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lminfer.api.fit import fit
from lminfer.choices import Errors
from lminfer.data.opening import ColumnOrValues, Data, open_source
from lminfer.data.streams import ExtendedSource
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates, estimates_of
from lminfer.formula.request import parsed, with_stand_in
from lminfer.inference.geometry.draw import Seed
from lminfer.inference.hypotheses.growth import REPLICATES, growth_of
from lminfer.inference.hypotheses.power import Study, power_table, study_of, true_values
from lminfer.inference.hypotheses.sample_size import smallest_design
from lminfer.lineage import Derived, tracked, tracked_methods
from lminfer.options import check_positive
from lminfer.simulation.simulate import simulate
from lminfer.table import Table, wrap
from lminfer.table.derived import with_notes
from lminfer.text.catalogue import fitting, planning
from lminfer.text.message import without


@tracked_methods
@dataclass(frozen=True, repr=False)
class Plan(Derived):
    """A design, with the coefficients and σ that it supposes."""

    _design: Estimates  # fitted to a response of zeros
    _truth: dict[str, float]
    _sigma: float

    @property
    def names(self) -> list[str]:
        """The coefficients' names, in order."""
        return self._design.names

    def power(
        self, *hypotheses: str | Sequence[str], matrix: Any = None, null: Any = None, alpha: float = 0.05
    ) -> Table:
        """The chance that the F test of these hypotheses rejects; with none, that of the overall test."""
        if not self._design.df_resid:
            raise Error(planning.no_residual_df())
        return power_table(self._study(hypotheses, matrix, null), alpha)

    def sample_size(
        self,
        *hypotheses: str | Sequence[str],
        matrix: Any = None,
        null: Any = None,
        power: float = 0.8,
        alpha: float = 0.05,
        grow: str | None = None,
    ) -> Table:
        """The fewest copies of the design, or levels of the factor `grow`, that give the wanted power."""
        study = self._study(hypotheses, matrix, null)
        growth = growth_of(self._design, grow, study.tested)
        if growth.unit is None:
            growth = growth._replace(unit=REPLICATES, units=1)
        return smallest_design(self._design, study, growth, power, alpha)

    def simulate(
        self, *, runs: int | None = None, errors: Errors = "normal", seed: Seed = 0, level: float = 0.95
    ) -> Table:
        """As `Model.simulate`, on this design and under this truth."""
        if not self._design.df_resid:
            raise Error(planning.no_residual_df())
        table = simulate(
            self._design,
            truth=self._truth,
            sigma=self._sigma,
            runs=runs,
            errors=errors,
            seed=seed,
            level=level,
        )
        return with_notes(table, without(table.notes, fitting.exact_fit))

    def _study(self, hypotheses: Sequence[object], matrix: Any, null: Any) -> Study:
        study = study_of(self._design, hypotheses, matrix, null, self._truth, self._sigma)
        return study._replace(notes=tuple(without(study.notes, fitting.exact_fit)))

    def __repr__(self) -> str:
        design = self._design
        supposed = ", ".join(f"{name} = {value:g}" for name, value in self._truth.items() if value)
        predictors = design.formula[design.formula.index("~") :]
        return wrap(
            f"A plan of {design.n:,} rows for {predictors}, with σ = {self._sigma:g}. {supposed}".strip()
        )


@tracked
def plan(
    formula: str,
    design: Data,
    *,
    truth: Mapping[str, float],
    sigma: float,
    weights: ColumnOrValues = None,
    frequencies: ColumnOrValues = None,
) -> Plan:
    """A design to be run, for `power`, `sample_size` and `simulate`. It needs the predictors only.

    `truth` maps coefficients to the values that are worth finding; the others are 0. `sigma` is the standard
    deviation of the errors.

    >>> import lminfer as lm
    >>> trial = lm.plan("y ~ arm", {"arm": ["control", "drug"]}, truth={"arm[drug]": 1}, sigma=2)
    >>> trial.sample_size()["replicates"].tolist()
    [64]
    """
    sigma, source = check_positive(sigma, "sigma"), open_source(design)
    if not isinstance(formula, str) or "~" not in formula:
        raise Error(planning.formula_needed())
    source.check_repeatable("a plan")
    stand_in, formula = with_stand_in(formula[formula.index("~") :], source.names)
    if parsed(formula).random:
        raise Error(planning.random_terms())
    rows = sum(source.map(source.names[:1], lambda batch: batch.rows))
    source = ExtendedSource(source, {stand_in: np.zeros(rows)})
    zeros = estimates_of(fit(formula, source, weights=weights, frequencies=frequencies))
    values = true_values(zeros, truth)
    return Plan(zeros, {name: values.get(at, 0.0) for at, name in enumerate(zeros.names)}, sigma)
