"""The one exception that users see, and the phrases that messages share."""

import re
from collections.abc import Iterable, Sequence

_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out control characters, newlines apart, so that a terminal shows them and obeys none."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


class Error(ValueError):
    """A fault in the input. The message names the cause, the place and what to do."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))
        self.message = message  # with its kind and facts, if it is from the catalogue


class NoRows(Error):
    """Data with no rows, which is no fault in one part of a larger whole."""


def quoted(value: object) -> str:
    """A user's name or value, in quotes and cut to fit a message."""
    text = str(value).replace("\n", "\\n")
    return f"'{text if len(text) <= 60 else text[:57] + '...'}'"


def type_of(value: object) -> str:
    """A value's type with its article: "a list", "an int"."""
    name = type(value).__name__
    return f"{'an' if name[0] in 'aeiouAEIOU' or name == 'ndarray' else 'a'} {name}"


def listed(items: Iterable[object], *, most: int = 8, last: str = "and") -> str:
    """Items as in a sentence: "a, b and c", or "a, b and 40 more"."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(count: float, noun: str) -> str:
    """A count with its noun: "1 row", "1,200 rows"."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def suggestion(name: str, known: Sequence[str], plural: str) -> str:
    """A sentence that offers the names nearest to a misspelt one, or else lists the choices."""
    import difflib

    folded = {choice.casefold(): choice for choice in known}
    near = difflib.get_close_matches(name.casefold()[:200], folded, n=3)
    if near:
        return f"Did you mean {listed((quoted(folded[choice]) for choice in near), last='or')}?"
    return f"The {plural} are {listed(map(quoted, known), most=12)}." if known else f"There are no {plural}."
