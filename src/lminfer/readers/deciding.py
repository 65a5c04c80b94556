"""From the evidence on a column to its reading, or to the reason why it has none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lminfer.errors import listed, quoted
from lminfer.readers.cells import DASHES, MISSING_TEXT, UNDECODED
from lminfer.readers.evidence import MANY, NUMBER_FORMS, Evidence, Example
from lminfer.readers.numbers import CURRENCY
from lminfer.readers.options import DATE_ORDERS, option, type_option
from lminfer.readers.reading import Reading
from lminfer.text.privacy import private

_MARK_NAMES = {".": "point", ",": "comma"}
_EITHER_MARK = f"{option('decimal', ',')} or {option('decimal', '.')}"


class Doubt(Exception):
    """A cell that leaves its column without a reading. Later cells may still settle it."""

    def __init__(self, example: Example, problem: str) -> None:
        super().__init__(example, problem)
        self.example, self.problem = example, problem


@dataclass(frozen=True)
class ColumnFacts:
    """What is known of a column besides its cells."""

    name: str
    type: str | None  # the user's choice
    decimal: str | None  # the user's choice
    hint: str | None  # the mark that the file's other numbers use; "?" where a point may well hold thousands

    def decide(self, seen: Evidence) -> Reading:
        """The reading that fits all the cells seen. Raises `Doubt`."""
        counts = seen.counts
        if counts["undecoded"]:
            row, cell = seen.first["undecoded"]
            raise Doubt(
                Example(row, cell.replace(UNDECODED, "\ufffd")),
                f"with bytes that the file's encoding lacks. Name it, as in {option('encoding', 'cp1252')}.",
            )
        numbers = sum(counts[form] for form in NUMBER_FORMS)
        total = numbers + counts["word"] + counts["boolean"] + counts["date"] + counts["time"]
        if not total and (seen.missing is not None or set(seen.markers) <= set(MISSING_TEXT)):
            return Reading("empty")
        if self.type == "text" or not total:
            return self._text(seen)
        if self.type == "number":
            return self._number(seen)
        if self.type in DATE_ORDERS or counts["date"] * 2 >= total:
            return self._date(seen)
        if counts["boolean"] == total:
            return Reading("boolean", self._notes(seen))
        if counts["time"] * 2 > total:
            if counts["sure time"] and not counts["bad time"]:
                self._refuse_strays(seen, ("time",), "times")
                return Reading("time", self._notes(seen))
            example = _shown(seen.first["time"])
            return self._text(seen, "is read as text: " + example + " may be a time, a duration or a ratio.")
        return self._number_or_text(seen, numbers, total) if numbers else self._text(seen)

    def _number_or_text(self, seen: Evidence, numbers: int, total: int) -> Reading:
        counts = seen.counts
        whole = counts["whole"] + counts["padded"] == numbers
        repeated = len(seen.numbers) < MANY and len(seen.numbers) * 2 <= numbers
        if whole and counts["padded"] and not counts["signed"] and set(seen.units) == {""}:
            example = _shown(seen.first["padded"])
            return self._text(
                seen, "has leading zeros, as in " + example + ", so it is read as codes, not numbers."
            )
        if counts["bracket"] == numbers and whole:
            return self._text(seen)
        if whole and counts["lettered"] * 2 > numbers and (repeated or len(seen.units) > 1):
            example = _shown(seen.first["lettered"])
            return self._text(
                seen, "holds labels such as " + example + ", so it is read as text, not numbers."
            )
        others = total - numbers
        labels = whole and len(seen.words) >= MANY and others * 5 > total
        measurements = len(seen.numbers) >= 5 and len(seen.words) <= 3 and not repeated
        if (numbers >= others and not labels) or measurements:
            return self._number(seen)
        if numbers * 10 < total:
            return self._text(seen)
        return self._text(seen, "holds both words and numbers, and is read as text.")

    def _text(self, seen: Evidence, remark: str | None = None) -> Reading:
        notes = [f"Column {quoted(self.name)} " + remark] if remark else []
        if seen.missing is None:
            if gone := [marker for marker in seen.markers if marker in MISSING_TEXT]:
                notes.append(
                    f"In column {quoted(self.name)}, {listed(map(quoted, gone))} is read as missing. "
                    f"If it is a level, pass {option('missing', '')}."
                )
            if kept := [marker for marker in seen.markers if marker in ("?", ".", "null", "na", "n.a.")]:
                notes.append(
                    f"In column {quoted(self.name)}, {listed(map(quoted, kept))} is read as a level. "
                    f"If it means missing, pass {option('missing', kept[0])}."
                )
        return Reading("text", tuple(notes))

    def _notes(self, seen: Evidence, remarks: Sequence[str] = ()) -> tuple[str, ...]:
        """The remarks on a column of values, and a note on its unusual missing markers."""
        notes = [f"Column {quoted(self.name)} " + remark for remark in remarks]
        unusual = [quoted(marker) for marker in seen.markers if marker.lower() not in ("na", "nan")]
        if unusual and seen.missing is None:
            verb = "are" if unusual[1:] else "is"
            notes.append(f"In column {quoted(self.name)}, {listed(unusual)} {verb} read as missing.")
        return tuple(notes)

    def _refuse_strays(self, seen: Evidence, forms: tuple[str, ...], plural: str) -> None:
        others = {"word", "boolean", "date", "time", *NUMBER_FORMS} - set(forms)
        if strays := [seen.first[form] for form in others if form in seen.first]:
            raise self._stray(min(strays), plural)

    def _stray(self, example: Example, plural: str) -> Doubt:
        return Doubt(
            example,
            f"among {plural}. Correct the cell, or pass {option('missing', example.cell[:60])} if it means "
            f"missing, or {type_option(self.name, 'text')} if the column holds labels.",
        )

    def _number(self, seen: Evidence) -> Reading:
        counts = seen.counts
        self._refuse_strays(seen, NUMBER_FORMS, "numbers")
        unit = self._unit(seen)
        decimal = self._decimal(seen, unit)
        remarks = []
        if unit:
            remarks.append(
                f"is in {quoted(unit)}: " + _shown(seen.units[unit]) + " is read without the unit."
            )
        if decimal == "," and self.decimal is None and (counts["comma"] or counts["comma?"]):
            remarks.append("is read with decimal commas.")
        thousands = seen.first.get("comma?" if decimal == "." else "point?") or seen.first.get("grouped")
        if thousands and self.decimal is None:
            remarks.append("is read with thousands separators, as in " + _shown(thousands) + ".")
        if self._may_hold_thousands(seen, decimal):
            example = _shown(seen.first["point?"])
            remarks.append(
                "is read with decimal points. If "
                + example
                + f" holds thousands, pass {option('decimal', ',')}."
            )
        for form in ("bracket", "trailing minus"):
            if counts[form]:
                remarks.append("has numbers such as " + _shown(seen.first[form]) + ", read as negative.")
        if counts["long"]:
            remarks.append(
                f"is rounded to 16 digits. If it holds codes, pass {type_option(self.name, 'text')}."
            )
        if _are_serial_dates(self.name, seen):
            remarks.append("is read as numbers, which may be a spreadsheet's dates: days since 1899-12-30.")
        fractions = ("neutral", "point", "comma", "point?", "comma?", "long")
        return Reading(
            "number",
            self._notes(seen, remarks),
            decimal=decimal,
            whole=not any(counts[form] for form in fractions),
            dressed=bool(counts["dressed"]),
            plain=decimal == "."
            and bool(counts["point"])
            and not (seen.markers or counts["dressed"] or thousands),
        )

    def _may_hold_thousands(self, seen: Evidence, decimal: str | None) -> bool:
        """Whether the column looks like 987, 1.204, 12.500, with nothing in the file to say more."""
        unproven = decimal == "." and self.decimal is None and self.hint is None and not seen.counts["point"]
        return unproven and seen.counts["point?"] > 0 and seen.counts["whole"] > 0

    def _unit(self, seen: Evidence) -> str:
        units = [unit for unit in seen.units if unit]
        if not units:
            return ""
        money = all(re.fullmatch(CURRENCY, unit) or re.fullmatch(CURRENCY, f"{unit} ") for unit in units)
        if "" in seen.units and not money and seen.counts["lettered"]:
            bare = sum(seen.counts[form] for form in NUMBER_FORMS) - seen.counts["lettered"]
            if bare >= seen.counts["lettered"]:
                raise self._stray(seen.first["lettered"], "numbers")
        examples = sorted(seen.units[unit] for unit in (units if money else seen.units))
        if len(examples) > 1:
            raise Doubt(
                examples[1],
                f"but also {quoted(examples[0].cell)}. Give all its numbers one unit, "
                f"or pass {type_option(self.name, 'text')} if they are labels.",
            )
        dashes = [marker for marker in seen.markers if any(dash in marker for dash in DASHES)]
        if money and dashes and seen.missing is None:
            raise Doubt(
                seen.markers[dashes[0]],
                "among amounts of money, where a dash may mean zero or missing. "
                f"Write 0, or pass {option('missing', dashes[0])}.",
            )
        return units[0]

    def _decimal(self, seen: Evidence, unit: str) -> str | None:
        proven = {mark: seen.first[form] for mark, form in _MARK_NAMES.items() if form in seen.first}
        unproven = [seen.first[form] for form in ("comma?", "point?") if form in seen.first]
        if not proven and not unproven:
            return None
        if self.decimal is not None:
            if misfit := proven.get("," if self.decimal == "." else "."):
                raise Doubt(misfit, f"which does not fit {option('decimal', self.decimal)}.")
            return self.decimal
        if len(proven) == 2:
            earlier, later = sorted(proven.values())
            raise Doubt(
                later, f"but also {quoted(earlier.cell)}. Write all its numbers with one decimal mark."
            )
        if proven:
            return next(iter(proven))
        if len(unproven) == 1:
            if self.hint in _MARK_NAMES:
                return self.hint
            if self.hint is None and (unit in ("$", "£") or not seen.counts["comma?"]):
                return "."
        mark = "comma" if seen.counts["comma?"] else "point"
        raise Doubt(unproven[0], f"whose {mark} may mark decimals or thousands. Pass {_EITHER_MARK}.")

    def _date(self, seen: Evidence) -> Reading:
        counts = seen.counts
        self._refuse_strays(seen, ("date",), "dates")
        order = self._order(seen)
        remarks = []
        if counts["open date"] and self.type is None:
            remarks.append(f"is read as {order} dates, as in " + _shown(seen.first["open date"]) + ".")
        if counts["short year"]:
            remarks.append("has years of two digits, read as 1969 to 2068.")
        if counts["zone"]:
            remarks.append("has time zones, and is read as UTC.")
        return Reading(
            "datetime" if counts["clock"] else "date",
            self._notes(seen, remarks),
            order=order if counts["open date"] else None,
        )

    def _order(self, seen: Evidence) -> str:
        counts = seen.counts
        usual = DATE_ORDERS[:2] if counts["year is last"] else DATE_ORDERS
        orders = (self.type,) if self.type else usual
        fitting = [order for order in orders if not counts[f"not {order}"]]
        if not fitting:
            example, order = max((seen.first[f"not {order}"], order) for order in orders)
            kind = f"{order} date, as the others are" if counts["open date"] else "date of the calendar"
            raise Doubt(
                example,
                f"which is no {kind}. Correct the cell, or pass {option('missing', example.cell)} if it "
                f"means missing, or {type_option(self.name, 'text')} if the column holds labels.",
            )
        alike = "year-first" not in fitting and not counts["order matters"]
        # Dates with dots are day-first wherever they are written.
        if len(fitting) == 1 or alike or not counts["undotted date"]:
            return fitting[0]
        choices = listed((type_option(self.name, order) for order in fitting), last="or")
        example = seen.first.get("order matters", seen.first["open date"])
        raise Doubt(example, f"and no date in it shows the order of day and month. Pass {choices}.")


def _shown(example: Example) -> str:
    return private(quoted(example.cell), "'…'")


def _are_serial_dates(name: str, seen: Evidence) -> bool:
    named = re.search(r"(?i)(?<![a-z])(?:date|day|datum|fecha)(?![a-z])", name)
    return bool(named and seen.numbers) and all(re.fullmatch(r"[34]\d{4}(\.\d*)?", x) for x in seen.numbers)
