"""The models that users hold. Each table is a procedure, written and documented in its own module."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lminfer.each import anova, hypotheses, prediction, tables
from lminfer.each.fits import Fits
from lminfer.errors import Error, counted, listed
from lminfer.lineage import Derived, tracked_methods
from lminfer.model import Model
from lminfer.table import wrap


@tracked_methods
class Models(Fits, Derived):
    """Many fitted models, like a dict from key to `Model`: immutable, picklable and safe to share.

    The tables are those of a `Model`, stacked, with the key's columns in front.
    """

    coefficients = tables.coefficients
    stats = tables.stats
    anova = anova.anova
    estimate = hypotheses.estimate
    test = hypotheses.test
    predict = prediction.predict

    @property
    def formula(self) -> str:
        """The formula, as it was written."""
        formula = self._study.request.formula
        return formula[formula.index("~") :] if self._study.responses else formula

    @property
    def names(self) -> list[str]:
        """The coefficients' names, in the model that has the most."""
        return list(self._fullest.design.names)

    @property
    def failures(self) -> dict[Any, str]:
        """The key of each model that could not be fitted, and why."""
        keys = self._keys.values(np.array(list(self._failures), np.intp))
        return dict(zip(keys, self._failures.values(), strict=True))

    def keys(self) -> list[Any]:
        """Each model's key, in the order of the tables: a value, or a tuple if there are several columns."""
        return self._keys.values()

    def items(self) -> Iterator[tuple[Any, Model]]:
        """The key and the full model of each that could be fitted."""
        return (
            (key, Model(self._model(at))) for at, key in enumerate(self.keys()) if at not in self._failures
        )

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys())

    def __contains__(self, key: object) -> bool:
        return self._keys.find(key) is not None

    def __getitem__(self, key: Any) -> Model:
        """The full model of one group or response, as `fit` gives it on those rows."""
        if (at := self._keys.find(key)) is None:
            raise self._keys.unknown(key)
        if at in self._failures:
            raise Error(f"The model for {self._keys.name(at)} could not be fitted. {self._failures[at]}")
        return Model(self._model(at))

    def __repr__(self) -> str:
        heading = f"{counted(len(self), 'model')} of {self.formula}, by {listed(self._keys.columns)}"
        keys = listed([*map(repr, self._keys.values(slice(6))), *["others"] * (len(self) > 6)])
        lines = [wrap(heading), wrap(keys, first="Keys: "), *(wrap(n, first="Note: ") for n in self._notes)]
        return "\n".join(lines)
