"""Users' hypotheses, as text or as a matrix, in the one form L·β = null."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from lminfer.arrays import Floats
from lminfer.columns import tidy
from lminfer.errors import Error, quoted
from lminfer.formula.equations import Equation, NonlinearFunction, Weights, equations
from lminfer.formula.syntax import MOST_CHARACTERS
from lminfer.formula.vocabulary import Vocabulary
from lminfer.text.catalogue import arguments, formula, testing

MOST_HYPOTHESES = 10_000


class Hypotheses(NamedTuple):
    """A row a hypothesis. `labels` name the left sides, and `notes` are for the result's table."""

    labels: list[str]
    matrix: Floats
    nulls: Floats
    notes: tuple[str, ...] = ()
    functions: Mapping[
        int, NonlinearFunction
    ] = {}  # the nonlinear rows, for which `matrix` only marks coefficients

    def statement(self, row: int) -> str:
        return f"{self.labels[row]} = {self.nulls[row]:.15g}"


def read_hypotheses(
    vocabulary: Vocabulary,
    texts: Sequence[object],
    *,
    matrix: Any = None,
    null: Any = None,
    whole_terms: bool = False,
    functions: bool = False,
) -> Hypotheses:
    """What a method was given as `*hypotheses`, `matrix=` and `null=`.

    The vocabulary is `vocabulary_of(design)`, or `Vocabulary(names, terms)`. With `whole_terms`, a bare term
    stands for each of its coefficients. With `functions`, a hypothesis need not be linear.
    """
    if matrix is not None:
        if texts:
            raise Error(testing.text_and_matrix())
        rows = _checked_matrix(matrix, vocabulary)
        weights = ({int(at): float(row[at]) for at in np.flatnonzero(row)} for row in rows)
        return Hypotheses([label_of(row, vocabulary) for row in weights], rows, _nulls(null, len(rows)))
    found: list[Equation] = []
    for text in flattened(texts):
        found += _read(text, vocabulary, whole_terms, functions)
        _check_count(len(found))
    if not found:
        check_coefficients(vocabulary.names)
        raise Error(testing.none_given(vocabulary.names[-1]))
    nulls = np.array([equation.null for equation in found])
    if null is not None:
        if not all(equation.bare for equation in found):
            raise Error(testing.null_twice())
        nulls += _nulls(null, len(found))
    rows = np.zeros((len(found), len(vocabulary.names)))
    for row, equation in zip(rows, found, strict=True):
        row[list(equation.weights)] = list(equation.weights.values())
    labels = [
        equation.left
        if equation.left and (len(equation.weights) > 1 or equation.uses_reference or equation.function)
        else label_of(equation.weights, vocabulary)
        for equation in found
    ]
    notes = (
        (testing.reference_counts_as_zero(),) if any(equation.uses_reference for equation in found) else ()
    )
    nonlinear = {at: equation.function for at, equation in enumerate(found) if equation.function}
    return Hypotheses(labels, rows, nulls, notes, nonlinear)


def check_coefficients(names: Sequence[str]) -> None:
    if not names:
        raise Error(testing.no_coefficients())


def named_positions(vocabulary: Vocabulary, terms: Sequence[object]) -> list[int]:
    """The positions of some coefficients or whole terms, each once; with none, of all the coefficients."""
    positions = list[int]()
    for name in flattened(terms):
        span = None if name in vocabulary.names else vocabulary.term(name)
        positions += span or [vocabulary.position(name)]
    return list(dict.fromkeys(positions or range(len(vocabulary.names))))


def named_values(vocabulary: Vocabulary, given: Any, argument: str) -> dict[int, float]:
    """A mapping from coefficients' names to numbers, by position."""
    if not hasattr(given, "items"):
        raise Error(arguments.not_a_mapping(argument, quoted(given)))
    values = {}
    for name, value in given.items():
        at, number = vocabulary.position(name), finite_numbers(value, f"{argument} for {quoted(name)}")
        if number.size != 1 or at in values:
            raise Error(testing.not_one_number(argument, name))
        values[at] = number.item()
    return values


def _is_several(given: object) -> TypeGuard[Iterable[object]]:
    """Whether it is a collection. An iterator does not count, since it could be read only once."""
    return isinstance(given, list | tuple | Set) or len(getattr(given, "shape", ())) == 1


def flattened(texts: Sequence[object]) -> list[str]:
    """Texts given one by one, or in a list or an array."""
    items = [item for text in texts for item in (text if _is_several(text) else [text])]
    if texts and not items:
        raise Error(testing.empty_list())
    for item in items:
        if not isinstance(item, str):
            raise Error(testing.not_text(quoted(item)))
        if len(item) > MOST_CHARACTERS:
            raise Error(formula.too_long("hypothesis", MOST_CHARACTERS))
    return [tidy(str(item)) for item in items]


def _read(text: str, vocabulary: Vocabulary, whole_terms: bool, functions: bool) -> list[Equation]:
    if not text:
        raise Error(testing.empty_hypothesis())
    if text in vocabulary.names:
        return [Equation({vocabulary.names.index(text): 1.0}, 0.0, "", True, False)]
    term = re.sub(r"==?\s*0$", "", text)
    if whole_terms and not term.strip().isdigit() and (span := vocabulary.term(term)) is not None:
        if not span:
            raise Error(testing.term_without_coefficients(term))
        found = vocabulary.find(term, 0)
        if len(span) > 1 or found is None or found.end < len(term.rstrip()):
            return [Equation({at: 1.0}, 0.0, "", term == text, False) for at in span]
    return equations(text, vocabulary, functions=functions)


def _check_count(count: int) -> None:
    if count > MOST_HYPOTHESES:
        raise Error(testing.too_many(MOST_HYPOTHESES))


def label_of(weights: Weights, vocabulary: Vocabulary) -> str:
    text = ""
    for at, weight in weights.items():
        if weight:
            times = "" if abs(weight) == 1 else f"{abs(weight):.12g}*"
            text += f" {'-' if weight < 0 else '+'} {times}{vocabulary.names[at]}"
    return f"-{text[3:]}" if text.startswith(" -") else text[3:] or "0"


def finite_numbers(values: Any, name: str) -> Floats:
    try:
        array = np.asarray(values)
        numbers = array.astype(float) if array.dtype.kind in "biufO" else None
    except (TypeError, ValueError, OverflowError):
        numbers = None
    if numbers is None or not np.isfinite(numbers).all():
        raise Error(testing.not_finite(name, quoted(values)))
    return numbers


def _checked_matrix(matrix: Any, vocabulary: Vocabulary) -> Floats:
    rows, names = np.atleast_2d(finite_numbers(matrix, "matrix")), vocabulary.names
    headings = list(getattr(matrix, "columns", ()))
    if any(heading in names for heading in headings):
        named = np.zeros((len(rows), len(names)))
        np.add.at(named.T, [vocabulary.position(heading) for heading in headings], rows.T)
        rows = named
    if rows.ndim != 2 or rows.shape[1] != len(names) or not len(rows):
        raise Error(testing.matrix_shape(names, rows.shape))
    _check_count(len(rows))
    if not rows.any():
        raise Error(testing.zero_matrix())
    return rows


def _nulls(null: Any, count: int) -> Floats:
    values = finite_numbers(0.0 if null is None else null, "null").ravel()
    if len(values) not in (1, count):
        raise Error(testing.null_length(len(values), count))
    return np.broadcast_to(values, count).copy()
