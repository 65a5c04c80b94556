"""From the evidence on a column to its reading, or to the reason why it has none."""

import re
from dataclasses import dataclass

from lminfer.readers.cells import DASHES, MISSING_TEXT, UNDECODED, Example
from lminfer.readers.evidence import MANY, MARK_NAMES, NUMBER_FORMS, Evidence
from lminfer.readers.numbers import CURRENCY
from lminfer.readers.options import DATE_ORDERS
from lminfer.readers.reading import Reading
from lminfer.text.catalogue import cells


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
            raise Doubt(Example(row, cell.replace(UNDECODED, "\ufffd")), cells.undecoded())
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
            return self._time(seen)
        return self._number_or_text(seen, numbers, total) if numbers else self._text(seen)

    def _time(self, seen: Evidence) -> Reading:
        counts = seen.counts
        if not counts["sure time"]:
            return self._text(seen, cells.may_be_ratio(self.name, seen.first["time"].cell))
        self._refuse_strays(seen, ("time",), "times")
        if counts["bad time"] and counts["no duration"]:
            raise Doubt(seen.first["no duration"], cells.open_duration(self.name))
        return Reading("duration" if counts["bad time"] else "time", self._notes(seen))

    def _number_or_text(self, seen: Evidence, numbers: int, total: int) -> Reading:
        counts = seen.counts
        whole = counts["whole"] + counts["padded"] == numbers
        repeated = len(seen.numbers) < MANY and len(seen.numbers) * 2 <= numbers
        if whole and not counts["signed"] and set(seen.units) == {""}:
            if counts["padded"]:
                return self._text(seen, cells.codes(self.name, seen.first["padded"].cell, "leading zeros"))
            if counts["long"] == numbers:
                return self._text(seen, cells.codes(self.name, seen.first["long"].cell, "over 18 digits"))
        if counts["bracket"] == numbers and whole:
            return self._text(seen)
        if counts["unit"] * 2 > numbers and not _has_status(seen):
            lettered = whole and counts["lettered"] * 2 > numbers and len(seen.units) > 1
            if repeated or lettered:
                return self._text(seen, cells.labels(self.name, seen.first["unit"].cell))
        others = total - numbers
        labels = whole and len(seen.words) >= MANY and others * 5 > total
        measurements = len(seen.numbers) >= 5 and len(seen.words) <= 3 and not repeated
        if (numbers >= others and not labels) or measurements:
            return self._number(seen)
        if numbers * 10 < total:
            return self._text(seen)
        return self._text(seen, cells.words_and_numbers(self.name))

    def _text(self, seen: Evidence, *remarks: str) -> Reading:
        notes = list(remarks)
        if seen.missing is None:
            if gone := [marker for marker in seen.markers if marker in MISSING_TEXT]:
                notes.append(cells.level_read_as_missing(self.name, gone))
            if kept := [marker for marker in seen.markers if marker in ("?", ".", "null", "na", "n.a.")]:
                notes.append(cells.read_as_level(self.name, kept))
        tidy = seen.missing is None and not seen.counts["untidy"]
        return Reading("text", tuple(notes), tidy=tidy)

    def _notes(self, seen: Evidence, *remarks: str) -> tuple[str, ...]:
        """The remarks on a column of values, and a note on its unusual missing markers."""
        unusual = [marker for marker in seen.markers if marker.lower() not in ("na", "nan")]
        if unusual and seen.missing is None:
            return (*remarks, cells.read_as_missing(self.name, unusual))
        return remarks

    def _refuse_strays(self, seen: Evidence, forms: tuple[str, ...], plural: str) -> None:
        others = {"word", "boolean", "date", "time", *NUMBER_FORMS} - set(forms)
        if strays := [seen.first[form] for form in others if form in seen.first]:
            raise self._stray(min(strays), plural)

    def _stray(self, example: Example, plural: str) -> Doubt:
        return Doubt(example, cells.stray(self.name, example.cell, plural))

    def _number(self, seen: Evidence) -> Reading:
        counts = seen.counts
        self._refuse_strays(seen, NUMBER_FORMS, "numbers")
        name, unit = self.name, "" if _has_status(seen) else self._unit(seen)
        decimal = self._decimal(seen, unit)
        remarks: list[str] = []
        if unit:
            remarks.append(cells.unit(name, unit, seen.units[unit].cell))
        elif counts["status"]:
            remarks.append(cells.status_letters(name, seen.first["status"].cell))
        if decimal == "," and self.decimal is None and (counts["comma"] or counts["comma?"]):
            remarks.append(cells.decimal_commas(name))
        thousands = seen.first.get("comma?" if decimal == "." else "point?") or seen.first.get("grouped")
        if thousands and self.decimal is None:
            remarks.append(cells.thousands(name, thousands.cell))
        if self._may_hold_thousands(seen, decimal):
            remarks.append(cells.may_hold_thousands(name, seen.first["point?"].cell))
        for form in ("bracket", "trailing minus"):
            if counts[form]:
                remarks.append(cells.negative(name, seen.first[form].cell))
        if counts["long"]:
            remarks.append(cells.rounded(name))
        if _are_serial_dates(name, seen):
            remarks.append(cells.serial_dates(name))
        fractions = ("neutral", "point", "comma", "point?", "comma?", "long")
        whole = not any(counts[form] for form in fractions)
        proven = whole or (decimal is not None and counts[MARK_NAMES[decimal]] > 0)
        return Reading(
            "number",
            self._notes(seen, *remarks),
            unit=unit,
            decimal=decimal,
            whole=whole,
            dressed=bool(counts["dressed"]),
            bare=proven and not (seen.markers.keys() - {"NA"} or counts["dressed"] or thousands),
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
            raise Doubt(examples[1], cells.two_units(self.name, examples[0].cell))
        dashes = [marker for marker in seen.markers if any(dash in marker for dash in DASHES)]
        if money and dashes and seen.missing is None:
            raise Doubt(seen.markers[dashes[0]], cells.dash_among_money(dashes[0]))
        return units[0]

    def _decimal(self, seen: Evidence, unit: str) -> str | None:
        proven = {mark: seen.first[form] for mark, form in MARK_NAMES.items() if form in seen.first}
        unproven = [seen.first[form] for form in ("comma?", "point?") if form in seen.first]
        if not proven and not unproven:
            return None
        if self.decimal is not None:
            if misfit := proven.get("," if self.decimal == "." else "."):
                raise Doubt(misfit, cells.other_decimal(self.decimal))
            return self.decimal
        if len(proven) == 2:
            earlier, later = sorted(proven.values())
            raise Doubt(later, cells.two_decimals(earlier.cell))
        if proven:
            return next(iter(proven))
        if len(unproven) == 1:
            if self.hint in MARK_NAMES:
                return self.hint
            if self.hint is None and (unit in ("$", "£") or not seen.counts["comma?"]):
                return "."
        mark = "comma" if seen.counts["comma?"] else "point"
        raise Doubt(unproven[0], cells.open_decimal(mark))

    def _date(self, seen: Evidence) -> Reading:
        counts = seen.counts
        self._refuse_strays(seen, ("date",), "dates")
        order = self._order(seen)
        remarks: list[str] = []
        if counts["open date"] and self.type is None:
            remarks.append(cells.date_order(self.name, order, seen.first["open date"].cell))
        if counts["short year"]:
            remarks.append(cells.short_years(self.name))
        if counts["zone"]:
            remarks.append(cells.zones(self.name))
        return Reading(
            "datetime" if counts["clock"] else "date",
            self._notes(seen, *remarks),
            order=order if counts["open date"] else None,
        )

    def _order(self, seen: Evidence) -> str:
        counts = seen.counts
        usual = DATE_ORDERS[:2] if counts["year is last"] else DATE_ORDERS
        orders = (self.type,) if self.type else usual
        fitting = [order for order in orders if not counts[f"not {order}"]]
        if not fitting:
            example, order = max((seen.first[f"not {order}"], order) for order in orders)
            raise Doubt(
                example, cells.no_date(self.name, example.cell, order if counts["open date"] else None)
            )
        alike = "year-first" not in fitting and not counts["order matters"]
        # Dates with dots are day-first wherever they are written.
        if len(fitting) == 1 or alike or not counts["undotted date"]:
            return fitting[0]
        example = seen.first.get("order matters", seen.first["open date"])
        raise Doubt(example, cells.open_order(self.name, fitting))


def _has_status(seen: Evidence) -> bool:
    """Whether the letters after some of the numbers are all status letters, and so no unit."""
    fractions = seen.counts["point"] + seen.counts["comma"] > 0
    varied = fractions and len(seen.units) > 1 and set(seen.units) != {"s", "d"}  # seconds and days
    return ("" in seen.units or varied) and 0 < seen.counts["status"] == seen.counts["unit"]


def _are_serial_dates(name: str, seen: Evidence) -> bool:
    named = re.search(r"(?i)(?<![a-z])(?:date|day|datum|fecha)(?![a-z])", name)
    return bool(named and seen.numbers) and all(re.fullmatch(r"[34]\d{4}(\.\d*)?", x) for x in seen.numbers)
