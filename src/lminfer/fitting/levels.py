"""The levels of a factor, or of a combination of factors, held as arrays so that there may be millions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Bools, Floats, Ints
from lminfer.columns import Column, Labels, absent, as_identifiers, recode
from lminfer.formula.level_checks import check_spellings
from lminfer.formula.syntax import Node
from lminfer.numerics.numbering import Numbering, new_codes, numbered, paired, recode_into, sums_by_level


class Keys(NamedTuple):
    """A column as integers or objects. With `codes`, a row has the value at its code, or none at −1."""

    values: AnyArray
    codes: Ints | None = None

    def of_rows(self, numbers: Ints) -> Ints:
        """From a number for each value to one for each row."""
        return numbers if self.codes is None else recode(self.codes, numbers)


def _present(values: AnyArray, missing: AnyArray) -> Keys:
    if not missing.any():
        return Keys(values)
    return Keys(values[~missing], np.where(missing, -1, np.cumsum(~missing, dtype=np.int32) - 1))


def _whole(column: Column) -> Keys | None:
    """A column of whole numbers that int64 holds exactly."""
    if isinstance(column, Labels) or column.kind != "number":
        return None
    if (exact := column.as_integers) is None:
        floats, codes = _present(column.values, absent(column))
        if not np.abs(floats).max(initial=0) < 2.0**53:
            return None
        values = floats.astype(np.int64)
        return Keys(values, codes) if np.array_equal(values, floats) else None
    if exact.dtype.kind == "u":
        if exact.max(initial=0) >= 2**63:
            return None
        exact = exact.astype(np.int64)
    return Keys(exact) if column.integers is None else _present(exact, absent(column))


def as_keys(levels: Sequence[Any]) -> AnyArray:
    whole = all(type(level) is int and abs(level) < 2**63 for level in levels)
    return np.fromiter(levels, np.int64 if whole else object, len(levels))


def keys_of(column: Column, name: str) -> Keys:
    """Levels are the values that `as_identifiers` gives."""
    if (whole := _whole(column)) is not None:
        return whole
    labels = as_identifiers(column, name)
    return Keys(as_keys(labels.levels), labels.codes)


def _pairs(first: Ints, second: Ints, width: int) -> Keys:
    joint = paired(first, second, width)
    return _present(joint, joint < 0)


def _find(numbering: Numbering, keys: Keys) -> Ints:
    values = keys.values
    if values.dtype.hasobject and not numbering.distinct.dtype.hasobject:
        whole = np.array([type(value) is int and abs(value) < 2**63 for value in values], np.bool_)
        return keys.of_rows(np.where(whole, numbering.find(np.where(whole, values, 0).astype(np.int64)), -1))
    return keys.of_rows(numbering.find(values))


def _spelt_as(keys: Keys, levels: AnyArray) -> Keys:
    if not len(keys.values) or isinstance(keys.values[0], str) == isinstance(levels[0], str):
        return keys
    by_text = {str(level): level for level in levels.tolist()}
    return keys._replace(values=as_keys([by_text.get(str(value), value) for value in keys.values.tolist()]))


class _Index:
    """The numbering of each factor, and of its pairs with the combinations of those before it."""

    def __init__(self) -> None:
        self.steps: list[tuple[Numbering, Numbering | None]] = []

    def build(self, factors: Sequence[Keys]) -> tuple[list[AnyArray], Ints]:
        """Each factor's value in each combination, and each row's combination."""
        values: list[AnyArray] = []
        codes: Ints = np.empty(0, np.int32)
        for keys in factors:
            own, numbers = numbered(keys.values)
            joint, width = None, max(len(own.distinct), 1)
            if values:
                pairs = _pairs(codes, keys.of_rows(numbers), width)
                joint, numbers = numbered(pairs.values)
                earlier, last = np.divmod(joint.distinct, width)
                values, codes = (
                    [*(some[earlier] for some in values), own.distinct[last]],
                    pairs.of_rows(numbers),
                )
            else:
                values, codes = [own.distinct], keys.of_rows(numbers)
            self.steps.append((own, joint))
        return values, codes

    def find(self, factors: Sequence[Keys]) -> Ints:
        codes: Ints = np.empty(0, np.int32)
        for (own, joint), keys in zip(self.steps, factors, strict=True):
            numbers = _find(own, keys)
            codes = (
                numbers if joint is None else _find(joint, _pairs(codes, numbers, max(len(own.distinct), 1)))
            )
        return codes


class Levels:
    """`values` has an array for each factor in the combination, with an entry a level."""

    def __init__(self, values: Sequence[AnyArray]) -> None:
        self.values = tuple(values)
        self._lookup: tuple[_Index, Ints | None] | None = None

    def __len__(self) -> int:
        return len(self.values[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return Levels, (self.values,)

    @classmethod
    def of(cls, factors: Sequence[Keys]) -> tuple["Levels", Ints]:
        """Some rows' levels, and each row's number among them, or −1. Text may bring levels with no row."""
        values, codes = _Index().build(factors)
        return cls(values), codes

    @classmethod
    def union(cls, parts: Sequence["Levels"]) -> tuple["Levels", list[Ints]]:
        """All the parts' levels, and where each part's are among them."""
        columns = zip(*(part.values for part in parts), strict=True)
        levels, codes = cls.of([Keys(np.concatenate(arrays)) for arrays in columns])
        return levels, np.split(codes, np.cumsum([len(part) for part in parts[:-1]]))

    def find(self, factors: Sequence[Keys]) -> Ints:
        """Each row's number among these levels; −1 if it is missing or not one of them."""
        if self._lookup is None:
            index = _Index()
            _, codes = index.build([Keys(values) for values in self.values])
            in_order = (codes[1:] > codes[:-1]).all()
            self._lookup = index, None if in_order else np.argsort(codes)
        index, places = self._lookup
        codes = index.find(factors)
        return codes if places is None else recode(codes, places)

    def spelt_alike(self, factors: Sequence[Keys]) -> list[Keys]:
        """Typed values in these levels' types: "3" is the level 3, and 3 the level "3"."""
        return [_spelt_as(keys, values) for keys, values in zip(factors, self.values, strict=True)]

    def take(self, chosen: AnyArray) -> "Levels":
        return Levels([values[chosen] for values in self.values])

    @property
    def mixes_text_and_numbers(self) -> bool:
        """As when one file gives a column as text, and another as numbers."""
        objects = (values for values in self.values if values.dtype.hasobject)
        return any(len({issubclass(kind, str) for kind in set(map(type, values))}) > 1 for values in objects)

    def check_spellings(self, nodes: Sequence[Node]) -> None:
        """Refuse text levels that look alike. There is a node for each factor in the combination."""
        for node, values in zip(nodes, self.values, strict=True):
            if values.dtype.hasobject:
                check_spellings(node, list(dict.fromkeys(values)) if len(nodes) > 1 else values.tolist())

    def sorting(self) -> Ints:
        """The order that sorts the levels by their values."""
        return np.lexsort([np.unique(values, return_inverse=True)[1] for values in reversed(self.values)])

    def labels(self) -> AnyArray:
        """As tables show them: "north:2020" for a combination."""
        texts = zip(*(map(str, values.tolist()) for values in self.values), strict=True)
        return np.fromiter(map(":".join, texts), object, len(self))


class CodedFactor(NamedTuple):
    """A factor, or a combination, over some rows. A row that is not used has the code −1."""

    levels: Levels
    codes: Ints
    counts: Floats  # of each level, by frequency

    @classmethod
    def of(cls, factors: Sequence[Keys], used: Bools | None, frequencies: Floats | None) -> "CodedFactor":
        """`used` is None if all the rows are."""
        index = _Index()
        values, codes = index.build(factors)
        levels, counts = Levels(values), index.steps[0][0].counts
        if used is not None:
            codes = np.where(used, codes, -1)
        elif counts is not None and frequencies is None and len(factors) == 1 and factors[0].codes is None:
            return cls(levels, codes, counts.astype(float))
        return cls(levels, codes, sums_by_level(codes, frequencies, len(levels)))

    @classmethod
    def joined(cls, parts: Sequence["CodedFactor"]) -> "CodedFactor":
        """The parts' rows, end to end."""
        if len(parts) == 1:
            return parts[0]
        levels, places = Levels.union([part.levels for part in parts])
        codes, counts, start = new_codes(sum(len(part.codes) for part in parts)), np.zeros(len(levels)), 0
        for part, place in zip(parts, places, strict=True):
            recode_into(part.codes, place, codes[start : start + len(part.codes)])
            np.add.at(counts, place, part.counts)
            start += len(part.codes)
        return cls(levels, codes, counts)

    def only(self, kept: Bools, frequencies: Floats | None) -> "CodedFactor":
        codes = np.where(kept, self.codes, -1)
        return CodedFactor(self.levels, codes, sums_by_level(codes, frequencies, len(self.levels)))

    def compact(self) -> "CodedFactor":
        """Without the levels that have no rows."""
        if (filled := self.counts > 0).all():
            return self
        codes = recode_into(self.codes, np.cumsum(filled) - 1, new_codes(len(self.codes)))
        return CodedFactor(self.levels.take(filled), codes, self.counts[filled])
