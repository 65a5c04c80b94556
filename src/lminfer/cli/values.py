"""Reading the values of options: numbers, lists, and NAME=VALUE."""

import re
from collections.abc import Callable, Iterable

from lminfer.errors import Error
from lminfer.text.catalogue import usage

Assignment = tuple[str, list[str]]

_ENCLOSED = r"""`[^`]*`|"[^"]*"|\([^()]*\)|\[[^\[\]]*\]"""


def split(text: str, sign: str) -> list[str]:
    """Cut at a sign that is outside quotes and brackets."""
    cuts = [match.start() for match in re.finditer(f"{_ENCLOSED}|{sign}", text) if match[0] == sign]
    return [text[start + 1 : end].strip() for start, end in zip([-1, *cuts], [*cuts, len(text)], strict=True)]


def unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in '"`' else text


def number(text: str) -> float:
    """A whole number stays one, so that messages repeat it as it was typed."""
    plain = text.strip().replace("−", "-")
    try:
        return int(plain) if re.fullmatch(r"[-+]?\d{1,18}", plain) else float(plain)
    except ValueError:
        raise Error(usage.not_a_number(text)) from None


def number_or_name(text: str) -> float | str:
    try:
        return number(text)
    except Error:
        return text


def numbers(words: Iterable[str], place: str) -> list[float]:
    try:
        return [number(word) for word in words]
    except Error as error:
        raise Error(usage.bad_value(place, error.message)) from None


def names(text: str) -> list[str]:
    return [unquoted(name) for name in split(text, ",")]


def one_of(*choices: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text.lower() not in choices:
            raise Error(usage.not_a_choice(text, choices))
        return text.lower()

    return read


def assignments(text: str) -> list[Assignment]:
    """From "a=1,2,b=3", each name with its values."""
    found: list[Assignment] = []
    for piece in split(text, ","):
        *name, value = split(piece, "=")
        if name:
            found.append((unquoted("=".join(name)), []))
        if not (found and found[-1][0] and value):
            raise Error(usage.not_an_assignment(text))
        if not name and re.fullmatch(r"-?[1-9]\d{0,2},0\d\d(\.\d*)?", f"{found[-1][1][-1]},{value}"):
            raise Error(usage.comma_in_a_number(text))
        found[-1][1].append(unquoted(value))
    return found


def single_values(given: Iterable[list[Assignment]], flag: str) -> dict[str, str]:
    """The repeats of an option that gives each name one value."""
    found: dict[str, str] = {}
    for name, values in (assignment for some in given for assignment in some):
        if name in found or len(values) > 1:
            raise Error(usage.several_values(flag, name))
        found[name] = values[0]
    return found


def single_numbers(given: Iterable[list[Assignment]], flag: str) -> dict[str, float]:
    texts = single_values(given, flag)
    return dict(zip(texts, numbers(texts.values(), flag), strict=True))


def weights_by_level(text: str) -> tuple[str, dict[str, float]]:
    """From "name: a=-1,b=1/2,c=1/2", a contrast's name and weights. With no name, the text is that too."""
    name, *rest = split(text, ":")
    name, weights = (name, ":".join(rest)) if rest and "=" not in name else (text, text)
    found = {}
    for level, weight in single_values([assignments(weights)], "--custom").items():
        above, *below = map(number, weight.split("/", 1))
        if below == [0]:
            raise Error(usage.not_a_number(weight))
        found[level] = above / below[0] if below else above
    return unquoted(name), found
