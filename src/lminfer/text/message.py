"""Notes and errors as data: a kind and its facts, worded for Python, the shell or a page that is shared.

Each kind is a function in `catalogue/`. Code that needs to know what a note says asks for its kind and facts,
and never reads its words.
"""

import inspect
import json
import shlex
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any, Literal, ParamSpec, TypeAlias

# A page is whatever leaves the author's hands: a report, or a saved model.
Audience: TypeAlias = Literal["python", "shell", "page"]
Facts = ParamSpec("Facts")

_audience: ContextVar[Audience] = ContextVar("audience", default="python")


class Message(str):
    """As a string, the wording for Python. Joining or slicing it leaves plain text."""

    _again: "partial[Message]"

    @property
    def kind(self) -> Callable[..., "Message"]:
        """The catalogue's function that made it."""
        return self._again.func

    @property
    def facts(self) -> dict[str, Any]:
        bound = inspect.signature(self.kind).bind(*self._again.args, **self._again.keywords)
        bound.apply_defaults()
        return bound.arguments

    @property
    def about(self) -> Sequence[str] | None:
        """The coefficients or statistics that a note is confined to, if its kind has the fact `about`."""
        return self._again.keywords.get("about")

    def __reduce__(self) -> tuple[Callable[[], "Message"], tuple[()]]:
        return self._again, ()

    def __str__(self) -> str:
        """A message that is a fact of another speaks to the same audience."""
        return str.__str__(self if _audience.get() == "python" else self._again())

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)


def message(wording: Callable[Facts, str]) -> Callable[Facts, Message]:
    """Make a function from facts to words a kind of message. Facts are small, plain and picklable."""

    @wraps(wording)
    def kind(*args: Facts.args, **facts: Facts.kwargs) -> Message:
        made = Message(wording(*args, **facts))
        made._again = partial(kind, *args, **facts)
        return made

    return kind


class _Fixed(str):
    """Known by its words, so that it is still the same kind after pickling."""

    def __call__(self) -> Message:
        made = Message(self)
        made._again = partial(self)
        return made


def fixed(words: str) -> Callable[[], Message]:
    """A kind of message that has no facts, and the same words for every audience."""
    return _Fixed(words)


def worded(text: str, audience: Audience) -> str:
    """A message in an audience's words. Any other text is left as it is."""
    token = _audience.set(audience)
    try:
        return str(text)
    finally:
        _audience.reset(token)


def is_kind(text: str, *kinds: Callable[..., Message]) -> bool:
    return isinstance(text, Message) and text.kind in kinds


def without(notes: Iterable[str], *kinds: Callable[..., Message]) -> list[str]:
    return [note for note in notes if not is_kind(note, *kinds)]


def only(notes: Iterable[str], *kinds: Callable[..., Message]) -> list[Message]:
    return [note for note in notes if isinstance(note, Message) and note.kind in kinds]


def affecting(notes: Sequence[str], subjects: Iterable[str]) -> tuple[str, ...]:
    """The notes for a result on some subjects: those about one of them, and those about the whole fit."""
    involved = set(subjects) if notes else set()
    return tuple(
        note
        for note in notes
        if not isinstance(note, Message) or note.about is None or not involved.isdisjoint(note.about)
    )


def either(python: str, shell: str) -> str:
    """For what `option` and `call` cannot spell."""
    return shell if _audience.get() == "shell" else python


def unless_shared(text: str, instead: str = "") -> str:
    """A path or a cell of the data, which no page may hold."""
    return instead if _audience.get() == "page" else text


def subject(name: str) -> str:
    """An option as the subject of a sentence: `mean_of` or `--mean-of`."""
    return either(name, f"--{name.replace('_', '-')}")


def option(name: str, value: object = None) -> str:
    """`cov="CR2"` or `--cov CR2`; with no value, `cov=` or `--cov`."""
    flag = f"--{name.replace('_', '-')}"
    if value is None or value is True:
        return either(f"{name}={'True' if value else ''}", flag)
    values = value if isinstance(value, list) else [value]
    in_shell = " ".join(f"{flag} {shlex.quote(str(one))}" for one in values)
    in_python = json.dumps(value, ensure_ascii=False) if isinstance(value, str | list) else repr(value)
    return either(f"{name}={in_python}", in_shell)


def call(method: str, *words: str, **options: object) -> str:
    """`anova(type=2)` or `lminfer anova --type 2`."""
    given = [option(name, value) for name, value in options.items()]
    in_python = ", ".join([*(json.dumps(word, ensure_ascii=False) for word in words), *given])
    in_shell = " ".join(["lminfer", method.replace("_", "-"), *map(shlex.quote, words), *given])
    return either(f"{method}({in_python})", in_shell)
