"""The many models that users hold. They have each method of a `Model`, with no code for it here."""

import inspect
from collections.abc import Callable, Iterator
from functools import wraps
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from lminfer.errors import Error, counted, listed
from lminfer.inference.many.at_and_keep import ask_each_keeping
from lminfer.inference.many.each import ManyEstimates, ask_each
from lminfer.lineage import Derived, tracked, tracked_methods
from lminfer.model import Model
from lminfer.table import Table, wrap
from lminfer.text.catalogue import many
from lminfer.text.foreign import refuse_foreign


@tracked_methods
class Models(Derived):
    """Many fitted models, like a dict from key to `Model`: immutable, picklable and safe to share.

    The tables are those of a `Model`, end to end, with the key's columns in front.
    """

    def __init__(self, estimates: ManyEstimates) -> None:
        self._estimates = estimates

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Callable[..., Any]: ...

    else:

        def __getattr__(self, name):
            refuse_foreign("A set of models", name)
            return super().__getattribute__(name)

    @property
    def formula(self) -> str:
        """The formula, as it was written."""
        rows = self._estimates.parts.rows
        return rows.request.formula[rows.request.formula.index("~") if rows.responses else 0 :]

    @property
    def names(self) -> list[str]:
        """The coefficients' names, in the model that has the most."""
        return self._estimates.example.fit.names

    @property
    def predictors(self) -> list[str]:
        """The columns that `predict` needs, besides those of the key."""
        return list(self._estimates.example.fit.schema.predictor_columns)

    @property
    def key_columns(self) -> list[str]:
        """The columns that hold each model's key in the tables."""
        return list(self._estimates.keys.columns)

    @property
    def notes(self) -> list[str]:
        """What a careful analyst must know about these fits, in sentences."""
        return list(self._estimates.notes)

    @property
    def failures(self) -> dict[Any, str]:
        """The key of each model that could not be fitted, and why."""
        failures = self._estimates.parts.failures
        keys = self._estimates.keys.values(np.array(list(failures), np.intp))
        return dict(zip(keys, failures.values(), strict=True))

    def keys(self) -> list[Any]:
        """Each model's key, in the order of the tables: a value, or a tuple if there are several columns."""
        return self._estimates.keys.values()

    def items(self) -> Iterator[tuple[Any, Model]]:
        """The key and the full model of each that could be fitted."""
        parts = self._estimates.parts
        for at, key in enumerate(self.keys()):
            if at not in parts.failures:
                yield key, Model(parts.model(at, len(self)))

    def predict_batches(self, *args: Any, **options: Any) -> Iterator[Table]:
        """`predict`, as one batch."""
        yield self.predict(*args, **options)

    def update(self, *args: Any, **options: Any) -> NoReturn:
        """Refused: update each model with its own rows."""
        raise Error(many.one_model_only("update(data)"))

    def __len__(self) -> int:
        return len(self._estimates.keys)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys())

    def __contains__(self, key: object) -> bool:
        return self._estimates.keys.find(key) is not None

    def __getitem__(self, key: Any) -> Model:
        """The full model of one group or response, as `fit` gives it on those rows."""
        keys, parts = self._estimates.keys, self._estimates.parts
        if (at := keys.find(key)) is None:
            raise keys.unknown(key)
        if at in parts.failures:
            raise Error(many.model_failed(keys.name(at), parts.failures[at]))
        return Model(parts.model(at))

    def __repr__(self) -> str:
        keys = self._estimates.keys
        heading = f"{counted(len(self), 'model')} of {self.formula}, by {listed(keys.columns)}"
        shown = [*map(repr, keys.values(slice(6))), *(["others"] if len(self) > 6 else [])]
        notes = (wrap(note, first="Note: ") for note in self.notes)
        return "\n".join([wrap(heading), wrap(listed(shown), first="Keys: "), *notes])


def _method(procedure: Callable[..., Any]) -> Callable[..., Any]:
    ask = ask_each_keeping if "keep" in inspect.signature(procedure).parameters else ask_each

    @wraps(procedure)
    def method(models: Models, /, *args: Any, **options: Any) -> Any:
        return ask(models._estimates, procedure, *args, **options)

    method.__doc__ = f"`Model.{procedure.__name__}`, for each model."
    return method


# Those of a Model's methods that are written in other modules are procedures.
for _name, _of_model in inspect.getmembers(Model, inspect.isfunction):
    if not (hasattr(Models, _name) or _of_model.__module__ == Model.__module__ or _name.startswith("_")):
        setattr(Models, _name, tracked(_method(inspect.unwrap(_of_model))))
