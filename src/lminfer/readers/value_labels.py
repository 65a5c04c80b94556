"""Codes with labels, as Stata, SPSS and SAS keep a factor."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import polars as pl

from lminfer.readers.cells import tidy_cell
from lminfer.text.catalogue import formats


def spelt_code(code: object) -> str:
    return str(code).removesuffix(".0")


class ValueLabels:
    """A column is a factor if all its codes have labels. A scale labelled at its ends stays numeric."""

    def __init__(self, name: str, labels: Mapping[Any, str]) -> None:
        self.name = name
        # Among numbers, a letter is a code for missing, such as Stata's .a.
        codes = [code for code in labels if not isinstance(code, str) and code == code] or list(labels)
        self._labels = {code: tidy_cell(str(labels[code])) for code in sorted(codes)}
        self._seen: set[Any] = set()
        self._complete = True

    def see(self, values: pl.Series) -> None:
        """Take account of some rows. All must be seen before any is labelled."""
        codes = {code for code in values.unique().to_list() if code not in (None, "") and code == code}
        self._complete &= codes <= self._labels.keys()
        self._seen |= codes & self._labels.keys()

    def applied(self, values: pl.Series) -> pl.Series:
        """The levels are all the labels in the order of their codes, so that files with few rows agree."""
        if not (self._seen and self._complete):
            return values
        repeats = Counter(self._labels.values())
        levels = {
            code: label if label and repeats[label] == 1 else f"{label} ({spelt_code(code)})".strip()
            for code, label in self._labels.items()
        }
        dtype = pl.Enum(list(dict.fromkeys(levels.values())))
        if values.null_count() == len(values):
            return values.cast(pl.String).cast(dtype)
        used = {code: levels[code] for code in self._seen}
        return values.replace_strict(used, default=None, return_dtype=dtype)

    def notes(self) -> list[str]:
        if not self._seen:
            return []
        if self._complete:
            return [formats.read_by_labels(self.name)]
        return [
            formats.partly_labelled(self.name, {spelt_code(c): self._labels[c] for c in sorted(self._seen)})
        ]
