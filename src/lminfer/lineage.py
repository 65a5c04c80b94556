"""The files that each result was made from, so that writing the result never destroys one of them."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import wraps
from types import FunctionType
from typing import Any, ParamSpec, TypeVar

from lminfer.errors import Error
from lminfer.text.catalogue import files

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Holder = TypeVar("Holder", bound="Derived")

# The files behind the call that is running: those of its arguments, and those that it has opened.
_behind_call: ContextVar[set[str] | None] = ContextVar("behind_call", default=None)


class Derived:
    """A model or a table, which remembers its files. The path "-" is standard input."""

    _inputs: frozenset[str] = frozenset()


def record_input(path: "str | os.PathLike[str]") -> None:
    """Called wherever a file is opened for reading."""
    if (inputs := _behind_call.get()) is not None:
        name = os.fsdecode(path)
        with suppress(OSError, ValueError):  # whoever opens it says what is wrong with the name
            inputs.add(name if name == "-" else os.path.abspath(os.path.expanduser(name)))


def check_not_input(target: "str | os.PathLike[str]") -> None:
    """Refuse to write over a file behind the running call, under any name or link."""
    for path in _behind_call.get() or ():
        with suppress(OSError):
            written = os.path.expanduser(target)
            if os.path.isfile(written) and os.path.samestat(
                os.stat(0 if path == "-" else path), os.stat(written)
            ):
                raise Error(files.would_overwrite(os.fsdecode(target)))


def _inputs_of(values: Iterable[Any]) -> set[str]:
    inputs: set[str] = set()
    for value in values:
        if isinstance(value, Derived):
            inputs |= value._inputs
        elif isinstance(value, (list, tuple)) and value and isinstance(value[0], Derived):
            inputs |= _inputs_of(value)
    return inputs


def inherit(*sources: object) -> None:
    """Count the files behind some results among those of the running call."""
    if (inputs := _behind_call.get()) is not None:
        inputs.update(_inputs_of(sources))


def _marked(result: Result, inputs: frozenset[str]) -> Result:
    if isinstance(result, Derived):
        object.__setattr__(result, "_inputs", result._inputs | inputs)  # some results are frozen
    elif isinstance(result, tuple):
        for part in result:
            _marked(part, inputs)
    return result


def tracked(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A public function whose result inherits the files of its arguments, and those that it reads."""

    @wraps(function)
    def call(*args: Arguments.args, **options: Arguments.kwargs) -> Any:
        outer = _behind_call.get()
        inputs = _inputs_of((*args, *options.values()))
        if outer:
            inputs |= outer
        token = _behind_call.set(inputs)
        try:
            result = function(*args, **options)
        finally:
            _behind_call.reset(token)
        if outer is not None:
            outer |= inputs
        if not inputs:
            return result
        behind = frozenset(inputs)
        return (
            (_marked(item, behind) for item in result)
            if isinstance(result, Iterator)
            else _marked(result, behind)
        )

    return call


def tracked_methods(cls: type[Holder]) -> type[Holder]:
    """Track every public method of a class, and its indexing."""
    for name, member in list(vars(cls).items()):
        if isinstance(member, FunctionType) and (name == "__getitem__" or not name.startswith("_")):
            setattr(cls, name, tracked(member))
    return cls
