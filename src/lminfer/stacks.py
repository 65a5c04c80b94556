"""Stacks: many models of one design, held in the classes of one model, with an axis of models in each array.

That axis comes first, or second after an axis of fields such as a double-double's two parts. So code that
indexes from the end, with `...`, serves one model and a stack alike. A stack's models all take the same
branches: where they would not, `shared` has the stack split, and each part is worked again.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np

from lminfer.arrays import AnyArray, Floats, Ints

# A number or, for a stack, an array with an entry a model.
PerModel: TypeAlias = Any
# One model of a stack, which gives a single model, or some of them, which give a stack.
Members: TypeAlias = int | slice | Ints
Procedure = TypeVar("Procedure", bound=Callable[..., Any])

_stack_options: dict[object, frozenset[str]] = {}


class Uneven(Exception):
    """A stack cannot be worked as one. It is split by `labels`; with none, into single models."""

    def __init__(self, labels: Ints | None = None) -> None:
        self.labels = labels


def shared(values: PerModel, ndim: int = 0) -> Any:
    """The value, of `ndim` axes, that every model has."""
    if not isinstance(values, np.ndarray) or values.ndim == ndim:
        return values
    if (values != values[0]).any():
        raise Uneven(np.unique(values.reshape(len(values), -1), axis=0, return_inverse=True)[1].ravel())
    return values[0] if ndim else values[0].item()


def alike(shape: tuple[int, ...], *values: PerModel, where: PerModel = True) -> Iterator[tuple[Ints, Any]]:
    """The models that meet a condition, grouped by their values; with the index of one model in each group.

    For a single model, whose `shape` is (), that index is () too. A plain number is that of all the models.
    """
    if not shape:
        yield from [(np.zeros(1, np.intp), ())] if where else []
        return
    members = np.flatnonzero(np.broadcast_to(where, shape))
    keys = [key for value in values if np.ndim(value) for key in np.atleast_2d(value[members].T)]
    if keys:
        order = np.lexsort(keys)
        changes = np.flatnonzero(np.diff(np.array(keys, float)[:, order]).any(axis=0))
    for group in np.split(members[order], changes + 1) if keys else [members]:
        if len(group):
            yield group, int(group[0])


def alone_if(needed: PerModel) -> None:
    """Split off, as single models, those of a stack that need a step which only one model can take."""
    if isinstance(needed, np.ndarray) and needed.ndim and shared(needed):
        raise Uneven


def vectorised(*options: str) -> Callable[[Procedure], Procedure]:
    """Mark a procedure that takes stacks. With any option but these, it is given one model at a time."""

    def marked(procedure: Procedure) -> Procedure:
        _stack_options[procedure] = frozenset(options)
        return procedure

    return marked


def works_on_stacks(procedure: Callable[..., Any], options: Mapping[str, Any]) -> bool:
    given = {name for name, value in options.items() if value is not None}
    return procedure in _stack_options and given <= _stack_options[procedure]


def per_model(values: Any) -> PerModel:
    """A result without axes as a plain number, and any other as it is."""
    return values if np.ndim(values) else np.asarray(values).item()


def per_quantity(values: PerModel, axes: int = 1) -> Floats | float:
    """Each model's number, shaped to broadcast against that model's vector or matrix."""
    shaped: Floats | float = (
        values.reshape(values.shape + (1,) * axes) if isinstance(values, np.ndarray) else values
    )
    return shaped


def of_members(values: PerModel, members: Members) -> PerModel:
    """Some models' entries. A plain number is that of them all."""
    return per_model(values[members]) if isinstance(values, np.ndarray) else values


def fields_of(array: AnyArray, members: Members) -> AnyArray:
    """`of_members`, for an array whose first axis is of fields."""
    taken: AnyArray = array.swapaxes(0, 1)[members]
    return np.ascontiguousarray(taken) if isinstance(members, int) else taken.swapaxes(0, 1)


def models_first(array: AnyArray, ndim: int) -> AnyArray:
    """For a kernel that loops over models. `ndim` is the number of axes that one model's array has."""
    return np.require(array[None] if array.ndim == ndim else array.swapaxes(0, 1), float, ["C", "W"])
