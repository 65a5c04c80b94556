"""Counts of what a column's cells look like, gathered block by block."""

import re
from collections import Counter
from itertools import islice
from typing import cast

import polars as pl

from lminfer.readers import dates, numbers
from lminfer.readers.cells import EXACT, MISSING_VALUES, UNDECODED, Example, nulled, tidy_cells
from lminfer.readers.options import DATE_ORDERS

MANY = 12  # distinct values are kept up to this count, which is enough to tell levels from measurements
MARK_NAMES = {".": "point", ",": "comma"}
NUMBER_FORMS = ("whole", "padded", "neutral", "point", "comma", "point?", "comma?")
_DECISIVE_POINT = r"^[+-]?(?:(?:0|[0-9]{4,})?\.[0-9]+|[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,}))$"


class Evidence:
    """Counts and first examples of each form of cell.

    Each cell counts as one of "word", "boolean", "time", "date" or the `NUMBER_FORMS`, where "point" proves a
    decimal point, "point?" (1.234) may hold thousands, and "neutral" has a fraction but proves nothing.
    Other forms mark traits, such as "bracket".
    """

    def __init__(self, missing: tuple[str, ...] | None, proof: Example | None = None) -> None:
        """`proof` is a cell that shows the decimal mark, in a column that may come parsed as floats."""
        self.missing = missing
        self.counts: Counter[str] = Counter()
        self.first: dict[str, Example] = {}
        if proof and (mark := numbers.decimal_mark(proof.cell)):
            self.first[MARK_NAMES[mark]] = proof
        self.markers: dict[str, Example] = {}
        self.units: dict[str, Example] = {}
        self.words: set[str] = set()
        self.numbers: set[str] = set()

    def add(self, cells: pl.Series, start: int) -> pl.Series | None:
        """Count a block that starts at this row. Bare numbers and ISO dates are returned, parsed."""
        if cells.dtype != pl.String:
            proven = next((form for form in ("point", "comma") if form in self.first), "neutral")
            if cells.dtype.is_integer():
                self._add_sign(cells)
            self._add_bare("whole" if cells.dtype.is_integer() else proven, cells, start)
            return cells
        cells = nulled(cells, self.missing or ())
        if (moments := dates.parse_iso(cells)) is not None:
            self._add_dates(cells, start)
            return moments
        if any(cell != cell.strip(" ") for cell in filter(None, cells.head(5).to_list())):
            cells = cells.str.strip_chars(" ")
            self.counts["untidy"] += 1
        form, values = self._bare_numbers(cells, start)
        if values is not None:
            if values.null_count() == cells.null_count():
                self._add_bare(form, cells, start)
                return values
            self._add_bare(form, cells.set(values.is_null(), None), start)
            cells = cells.set(values.is_not_null(), None)
        _FormCounter(self, cells, start).run()
        return None

    def _bare_numbers(self, cells: pl.Series, start: int) -> tuple[str, pl.Series | None]:
        """The form and values of the block's bare numbers, if they need no closer look."""
        if "comma" in self.first and not cells.str.contains(".", literal=True).any():
            return "comma", cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_nan(
                None
            )
        head = cells.head(100).to_list()
        if (joined := "".join(filter(None, head))) and not re.search("[0-9]", joined):
            return "", None
        if "point" not in self.first and "." in joined:
            proofs = (Example(start + row, cell) for row, cell in enumerate(head) if cell)
            if proof := next((proof for proof in proofs if re.match(_DECISIVE_POINT, proof.cell)), None):
                self.first["point"] = proof
        if "point" in self.first:
            return "point", numbers.without_codes(cells.cast(pl.Float64, strict=False), None)
        whole = cells.cast(pl.Int64, strict=False)
        if whole.null_count() == len(whole) or cells.str.contains("^0[0-9]").any():
            return "", None
        self._add_sign(whole)
        return "whole", whole

    def _add_sign(self, whole: pl.Series) -> None:
        """A sign shows that any leading zeros are only padding."""
        self.counts["signed"] += cast(int, whole.min() or 0) < 0

    def _add_dates(self, cells: pl.Series, start: int) -> None:
        row = int(cells.is_not_null().arg_max() or 0)
        for form in ("date", "clock") if ":" in cells[row] else ("date",):
            self.counts[form] += len(cells) - cells.null_count()
            self.first.setdefault(form, Example(start + row, cells[row]))

    def _add_bare(self, form: str, cells: pl.Series, start: int) -> None:
        count = len(cells) - cells.null_count()
        if not count:
            return
        self.counts[form] += count
        if form not in self.first or "" not in self.units:
            row = int(cells.is_not_null().arg_max() or 0) if count < len(cells) else 0
            example = Example(start + row, str(cells[row]))
            self.first.setdefault(form, example)
            self.units.setdefault("", example)
        if len(self.numbers) < MANY:
            distinct = dict.fromkeys(cells.head(200).to_list())
            distinct.pop(None, None)
            self.numbers.update(map(str, islice(distinct, MANY)))


class _FormCounter:
    """Sorts the distinct cells of one block into forms."""

    def __init__(self, evidence: Evidence, cells: pl.Series, start: int) -> None:
        self.evidence, self.cells, self.start = evidence, cells, start
        present = cells.drop_nulls()
        if len(sample := present.head(1000)) == sample.n_unique():  # as with remarks and identifiers
            self.raw, self.counts = present, pl.repeat(1, len(present), eager=True)
        else:
            self.raw, self.counts = present.to_frame("cell").group_by("cell", maintain_order=True).len()
        self.text = tidy_cells(self.raw)

    def run(self) -> None:
        evidence = self.evidence
        evidence.counts["untidy"] += not self.text.str.strip_prefix(EXACT).equals(self.raw)
        self._take("untidy", self.text == "")
        if evidence.missing is None:
            markers = self.text.str.to_lowercase().is_in(list(MISSING_VALUES))
            markers |= self.text.str.contains(f"^{numbers.CURRENCY} ?[-–—]$|^[-–—] ?{numbers.CURRENCY}$")
        else:
            markers = self.text.str.strip_prefix(EXACT).is_in(list(evidence.missing))
        self._name(evidence.markers, self.text, markers, most=10 * MANY)
        self._take("untidy", markers)
        self._mark("undecoded", self.text.str.contains(UNDECODED, literal=True))
        self._take("boolean", self.text.str.contains("^(?i:true|false)$"))
        if self.text.str.contains(r"\d|^[+-]?(?i:inf)").any():
            self._moments()
            self._numbers()
        if len(evidence.words) < MANY:
            evidence.words.update(self.text.head(MANY).to_list())
        self._take("word", self.text.is_not_null())

    def _moments(self) -> None:
        if not self.text.str.contains(r"[0-9][^0-9]+[0-9]+[^0-9]+[0-9]|[0-9]:|[A-Za-z]{3}.*[0-9]{2}").any():
            return
        times = self.text.str.contains(f"^(?:{dates.TIME}|{dates.DURATION}|[0-9]+:[0-5][0-9])$")
        if times.any():
            self._mark("bad time", times & dates.parse_times(self.text).is_null())
            self._mark("no duration", times & ~self.text.str.contains(f"^{dates.DURATION}$"))
            self._mark("sure time", times & self.text.str.contains("^0[0-9]|:.*:|(?i:m)$"))
            self._take("time", times)
        open_ = self.text.str.contains(f"^{dates.OPEN_DATE}$")
        found = open_ | self.text.str.contains(f"^{dates.CLEAR_DATE}$")
        if not found.any():
            return
        if self._mark("open date", open_):
            parsed = {order: dates.parse_dates(self.text, order) for order in DATE_ORDERS}
            self._mark("order matters", parsed["day-first"] != parsed["month-first"])
            self._mark("undotted date", open_ & ~self.text.str.contains(r"^[0-9]+\."))
            self._mark("year is last", open_ & ~self.text.str.contains("^..-..-..(?:[^0-9]|$)"))
        else:
            parsed = dict.fromkeys(DATE_ORDERS, dates.parse_dates(self.text, None))
        for order, values in parsed.items():
            self._mark(f"not {order}", found & values.is_null())
        day = self.text.str.replace(r"[0-9]+:.*", "")
        self._mark("short year", found & ~day.str.contains("[0-9]{4}"))
        self._mark("clock", found & self.text.str.contains(":", literal=True))
        self._mark("zone", found & self.text.str.contains(":.*[0-9] ?[+-][0-9]"))
        self._take("date", found)

    def _numbers(self) -> None:
        text = numbers.in_ascii(self.text)
        found = text.str.contains(f"^{numbers.NUMBER}$")
        if not found.any():
            return
        units = numbers.units_of(text)
        self._name(self.evidence.units, units, found, most=MANY)
        with_unit = found & (units != "") & ~text.str.contains(numbers.CURRENCY)
        self._mark("unit", with_unit)
        self._mark("lettered", with_unit & units.str.contains("^[^%‰]"))
        self._mark("status", found & text.str.contains(numbers.STATUS_LETTERS))
        self._mark("bracket", found & text.str.ends_with(")"))
        self._mark("trailing minus", found & text.str.ends_with("-"))
        self._mark("signed", found & text.str.contains(f"^{EXACT}?[+-]"))
        self._mark("dressed", found & text.str.contains(r"[^0-9.,eE+-]|-$|[.,].*[.,]") | (text != self.text))
        if len(self.evidence.numbers) < MANY:
            self.evidence.numbers.update(text.filter(found).head(MANY).to_list())
        digits = numbers.digits_of(text)
        bare = digits.str.replace("[eEdD].*", "")
        stored = text.str.starts_with(EXACT)
        either = digits.str.contains(f"^{numbers.EITHER_WAY}$") & ~stored
        whole = digits.str.contains("^[0-9 '’]+$")
        self._mark("grouped", found & bare.str.contains("[ '’]|[.,].*[.,]"))
        self._mark("long", found & whole & (digits.str.len_bytes() > 18) & ~stored)
        forms = {
            "padded": text.str.contains("^0[0-9]+$"),
            "whole": whole,
            "neutral": stored | ~bare.str.contains("[.,]"),
            "point?": either & digits.str.contains(".", literal=True),
            "comma?": either,
            "point": bare.str.contains(f"^{numbers.WITH_POINT}$")
            & ~bare.str.contains("^[0-9]{1,3},[0-9]{3}$"),
            "comma": found,
        }
        left = found
        for form, mask in forms.items():
            self._mark(form, left & mask.fill_null(False))
            left &= ~mask.fill_null(False)
        self._drop(found)

    def _example(self, index: int) -> Example:
        row = self.cells.index_of(self.raw[index]) or 0
        return Example(self.start + row, self.text[index].removeprefix(EXACT))

    def _mark(self, form: str, mask: pl.Series) -> bool:
        if not mask.any():
            return False
        self.evidence.counts[form] += int(self.counts.filter(mask).sum())
        if form not in self.evidence.first:
            self.evidence.first[form] = self._example(mask.arg_true()[0])
        return True

    def _name(self, known: dict[str, Example], names: pl.Series, mask: pl.Series, *, most: int) -> None:
        if len(known) < most and mask.any():
            indexes = mask.arg_true()
            for index in indexes.gather(names.filter(mask).arg_unique().head(most)).to_list():
                if names[index] not in known:
                    known[names[index]] = self._example(index)

    def _drop(self, mask: pl.Series) -> None:
        if mask.any():
            self.raw, self.text, self.counts = (
                part.filter(~mask) for part in (self.raw, self.text, self.counts)
            )

    def _take(self, form: str, mask: pl.Series) -> None:
        if self._mark(form, mask):
            self._drop(mask)
