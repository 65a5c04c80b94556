"""What the cells of a file's column are read as. A refusal is `refused` with the problem of one cell."""

import json
from collections.abc import Sequence

from lminfer.errors import listed, printable, quoted
from lminfer.text.message import either, message, option, unless_shared


def type_option(column: str, kind: str) -> str:
    in_python = f"types={json.dumps({column: kind}, ensure_ascii=False)}"
    return printable(either(in_python, option("types", f"{column}={kind}")))


def _name(column: str) -> str:
    return printable(quoted(column))


def _shown(cell: str) -> str:
    return unless_shared(printable(quoted(cell)), "'…'")


def _ways_out(column: str, cell: str) -> str:
    return (
        f"Correct the cell, or pass {option('missing', [cell[:60]])} if it means missing, or "
        f"{type_option(column, 'text')} if the column holds labels."
    )


@message
def refused(column: str, cell: str, place: str, problem: str) -> str:
    return f"Column {quoted(column)} has {quoted(cell)} on {place}, {problem}"


@message
def undecoded() -> str:
    return f"with bytes that the file's encoding lacks. Name it, as in {option('encoding', 'cp1252')}."


@message
def stray(column: str, cell: str, among: str) -> str:
    return f"among {among}. {_ways_out(column, cell)}"


@message
def two_units(column: str, other: str) -> str:
    return (
        f"but also {quoted(other)}. Give all its numbers one unit, or pass {type_option(column, 'text')} if "
        "they are labels."
    )


@message
def dash_among_money(dash: str) -> str:
    return (
        "among amounts of money, where a dash may mean zero or missing. "
        f"Write 0, or pass {option('missing', [dash])}."
    )


@message
def other_decimal(given: str) -> str:
    return f"which does not fit {option('decimal', given)}."


@message
def two_decimals(other: str) -> str:
    return f"but also {quoted(other)}. Write all its numbers with one decimal mark."


@message
def open_decimal(mark: str) -> str:
    choices = f"{option('decimal', ',')} or {option('decimal', '.')}"
    return f"whose {mark} may mark decimals or thousands. Pass {choices}."


@message
def no_date(column: str, cell: str, order: str | None) -> str:
    kind = f"{order} date, as the others are" if order else "date of the calendar"
    return f"which is no {kind}. {_ways_out(column, cell)}"


@message
def open_order(column: str, orders: Sequence[str]) -> str:
    choices = listed((type_option(column, order) for order in orders), last="or")
    return f"and no date in it shows the order of day and month. Pass {choices}."


@message
def open_duration(column: str) -> str:
    return (
        "which may be hours and minutes, or minutes and seconds. Write all three, as in 0:27:02, "
        f"or pass {type_option(column, 'text')} if the column holds labels."
    )


@message
def fill_value(column: str, codes: Sequence[str]) -> str:
    return (
        "a customary code for a missing value, far from the other values. "
        f"Pass {option('missing', list(codes))} if it means missing, or {type_option(column, 'number')} to "
        f"keep it{either('; both are options of lm.read', '')}."
    )


@message
def fill_value_fitted(column: str, codes: Sequence[str]) -> str:
    return (
        f"Column {_name(column)} has {unless_shared(listed(codes) + ', ')}a customary code for a missing "
        "value, far from its other values. It is fitted as a number. "
        "If it means missing, make it NaN or null."
    )


@message
def may_be_ratio(column: str, cell: str) -> str:
    return f"Column {_name(column)} is read as text: {_shown(cell)} may be a time, a duration or a ratio."


@message
def codes(column: str, cell: str, trait: str) -> str:
    return f"Column {_name(column)} has {trait}, as in {_shown(cell)}, so it is read as codes, not numbers."


@message
def labels(column: str, cell: str) -> str:
    return (
        f"Column {_name(column)} holds labels such as {_shown(cell)}, so it is read as text. "
        f"For numbers, pass {type_option(column, 'number')}."
    )


@message
def words_and_numbers(column: str) -> str:
    return f"Column {_name(column)} holds both words and numbers, and is read as text."


@message
def read_as_missing(column: str, markers: Sequence[str]) -> str:
    verb = "are" if markers[1:] else "is"
    return f"In column {_name(column)}, {listed(map(_name, markers))} {verb} read as missing."


@message
def level_read_as_missing(column: str, markers: Sequence[str]) -> str:
    return f"{read_as_missing(column, markers)} If it is a level, pass {option('missing', [''])}."


@message
def read_as_level(column: str, markers: Sequence[str]) -> str:
    return (
        f"In column {_name(column)}, {listed(map(quoted, markers))} is read as a level. "
        f"If it means missing, pass {option('missing', [markers[0]])}."
    )


@message
def unit(column: str, unit: str, cell: str) -> str:
    return f"Column {_name(column)} is in {quoted(unit)}: {_shown(cell)} is read without the unit."


@message
def unit_under_header(column: str, unit: str) -> str:
    return f"Column {_name(column)} is in {quoted(unit)}, as the row under its name says."


@message
def status_letters(column: str, cell: str) -> str:
    return f"Column {_name(column)} has status letters, as in {_shown(cell)}, and is read without them."


@message
def decimal_commas(column: str) -> str:
    return f"Column {_name(column)} is read with decimal commas."


@message
def thousands(column: str, cell: str) -> str:
    return f"Column {_name(column)} is read with thousands separators, as in {_shown(cell)}."


@message
def may_hold_thousands(column: str, cell: str) -> str:
    return (
        f"Column {_name(column)} is read with decimal points. "
        f"If {_shown(cell)} holds thousands, pass {option('decimal', ',')}."
    )


@message
def negative(column: str, cell: str) -> str:
    return f"Column {_name(column)} has numbers such as {_shown(cell)}, read as negative."


@message
def rounded(column: str) -> str:
    return (
        f"Column {_name(column)} is rounded to 16 digits. "
        f"If it holds codes, pass {type_option(column, 'text')}."
    )


@message
def serial_dates(column: str) -> str:
    return (
        f"Column {_name(column)} is read as numbers, which may be a spreadsheet's dates: "
        "days since 1899-12-30."
    )


@message
def date_order(column: str, order: str, cell: str) -> str:
    return f"Column {_name(column)} is read as {order} dates, as in {_shown(cell)}."


@message
def short_years(column: str) -> str:
    return f"Column {_name(column)} has years of two digits, read as 1969 to 2068."


@message
def zones(column: str) -> str:
    return f"Column {_name(column)} has time zones, and is read as UTC."
