"""The names that a hypothesis may use, and how each is recognised in running text.

A name may hold any character, so it is matched against the model's own names, word by word and sign by sign.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from lminfer.columns import tidy
from lminfer.errors import Error, suggestion
from lminfer.formula.design import Design
from lminfer.formula.syntax import WORD, spelling
from lminfer.text.catalogue import testing

# The position of a reference level, whose coefficient is 0 by definition.
REFERENCE = -1

_TOKEN = re.compile(rf"[\s`]*+(?:(?:np|numpy)\.)?({WORD}+|\*\*|[^\s`])")
_SAME_TOKEN = {"**": "^", "−": "-", "ln": "log", "C": "factor"}
_OPERATOR_NEXT = re.compile(r"\s*[-−+*/=,;]")
_END = ""


class Found(NamedTuple):
    position: int
    end: int


def _tokens(text: str, start: int = 0) -> Iterator[tuple[str, int]]:
    while match := _TOKEN.match(text, start):
        start = match.end()
        token = match[1]
        yield (
            _SAME_TOKEN.get(token, token) if not token.isalpha() or text[start : start + 1] == "(" else token,
            start,
        )


def _piece(text: str) -> str:
    return " ".join(token for token, _ in _tokens(text))


def _key(name: str) -> tuple[str, ...]:
    """The same for any spacing, and any order of an interaction's parts."""
    return tuple(sorted(map(_piece, name.split(":"))))


def _other_spellings(piece: str) -> list[str]:
    """How R and patsy, or another formula for the same model, would write it."""
    if power := re.fullmatch(r"I\((\w+\^\d+)\)|(.+\^\d+)", piece):
        return [power[1] or f"I({piece})"]
    name, bracket, level = piece.partition("[")
    return [f"{name}[T.{level}", f"C({name})[T.{level}", f"C({name})[{level}"] if bracket else []


class Vocabulary:
    """`terms` has each term's positions. `references` takes g[a] to another level of g."""

    def __init__(
        self,
        names: Sequence[str],
        terms: Mapping[str, Sequence[int]] | None = None,
        references: Mapping[str, str] | None = None,
    ) -> None:
        self.names = list(names)
        self._spelt = {spelling(name): at for at, name in enumerate(names)}
        self._spelt |= {name: at for at, name in enumerate(names)}
        self._terms = {_key(label): span for label, span in (terms or {}).items()}
        self._references = references or {}

    @cached_property
    def _keyed(self) -> dict[tuple[str, ...], list[int]]:
        positions: dict[tuple[str, ...], list[int]] = {}
        for at, name in enumerate(self.names):
            positions.setdefault(_key(name), []).append(at)
        return positions

    @cached_property
    def _other_level(self) -> dict[str, str]:
        return {_piece(reference): _piece(other) for reference, other in self._references.items()}

    @cached_property
    def _tree(self) -> dict[str, Any]:
        """A trie, by token, of every spelling of the pieces that colons join."""
        pieces = dict.fromkeys(
            piece for name in (*self.names, *self._references) for piece in name.split(":")
        )
        spellings = [(piece, piece) for piece in pieces]
        spellings += [(other, piece) for piece in pieces for other in _other_spellings(piece)]
        tree: dict[str, Any] = {}
        for spelt, piece in spellings:
            node = tree
            for token, _ in _tokens(spelt):
                node = node.setdefault(token, {})
            node.setdefault(_END, _piece(piece))
        return tree

    def term(self, text: str) -> Sequence[int] | None:
        """The positions of a term's coefficients."""
        return self._terms.get(_key(text))

    def _candidates(self, text: str, start: int) -> Iterator[tuple[tuple[str, ...], int]]:
        """The keys of the runs of known pieces that begin at `start`, shortest first, and their ends."""
        node, pieces = self._tree, list[str]()
        for token, end in _tokens(text, start):
            if token == ":" and _END in node and len(pieces) < 64:
                pieces.append(node[_END])
                node = self._tree
            elif token in node:
                node = node[token]
            else:
                return
            if _END in node:
                yield tuple(sorted([*pieces, node[_END]])), end

    def find(self, text: str, start: int) -> Found | None:
        """The longest name that begins at `start`."""
        found = None
        for key, end in self._candidates(text, start):
            if text.count("`", start, end) % 2 and text[start:end] not in self._spelt:
                rest = text[end:].lstrip()
                if not rest.startswith("`"):
                    continue
                end = len(text) - len(rest) + 1
            if text[start:end] in self._spelt:
                found = Found(self._spelt[text[start:end]], end)
            elif found and _OPERATOR_NEXT.match(text, found.end):
                continue  # "a - b" is a difference, even beside a column called "a-b"
            elif positions := self._keyed.get(key):
                if len(positions) > 1:
                    choices = [self.names[at] for at in positions]
                    raise Error(testing.ambiguous_name(text[start:end], choices))
                found = Found(positions[0], end)
            elif tuple(sorted(self._other_level.get(piece, piece) for piece in key)) in self._keyed:
                found = Found(REFERENCE, end)
        return found

    def position(self, name: object) -> int:
        """The position of the coefficient that is the whole of `name`."""
        text = tidy(str(name))
        text = "Intercept" if text == "(Intercept)" and text not in self._spelt else text
        found = self.find(text, 0)
        if found is None or found.end < len(text):
            raise Error(self.unknown(text))
        if found.position == REFERENCE:
            raise Error(testing.reference_level(text))
        return found.position

    def unknown(self, name: str) -> str:
        """Why a name is not a coefficient, and what to write."""
        if span := self.term(name):
            return testing.term_for_coefficient(name, [self.names[at] for at in span])
        return testing.unknown_coefficient(name, suggestion(name, self.names, "coefficients"))


_vocabularies: WeakKeyDictionary[Design, Vocabulary] = WeakKeyDictionary()


def vocabulary_of(design: Design) -> Vocabulary:
    if (known := _vocabularies.get(design)) is None:
        known = _vocabularies[design] = _vocabulary(design)
    return known


def _vocabulary(design: Design) -> Vocabulary:
    factors, terms = design.schema.factors, list(zip(design.schema.terms, design.spans, strict=True))
    short = {
        ":".join(
            spelt.format(factors[part.factor].name) if part.factor >= 0 else part.label for part in term.parts
        ): span
        for spelt in ("factor({})", "{}")
        for term, span in terms
        if term.parts
    }
    references = {
        f"{factor.name}[{levels[0]}]": f"{factor.name}[{levels[1]}]"
        for factor, levels in zip(factors, design.levels, strict=True)
        if len(levels) > 1
    }
    return Vocabulary(design.names, short | {term.label: span for term, span in terms}, references)


def term_number(design: Design, name: str) -> int | None:
    """Which term a name means, as in a hypothesis: "b:dose" finds factor(dose):b."""
    span = vocabulary_of(design).term(name)
    # By identity, since the spans of terms with no coefficients are all equal.
    return next((at for at, other in enumerate(design.spans) if other is span), None)
