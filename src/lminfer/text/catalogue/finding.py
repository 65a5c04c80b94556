"""Finding the table among the lines of a text file or the rows of a sheet. `noun` is "line" or "row"."""

from collections.abc import Sequence
from typing import NamedTuple

from lminfer.errors import counted, listed, printable, quoted
from lminfer.text.message import message, option, unless_shared


class Line(NamedTuple):
    file: str
    noun: str
    number: int
    text: str = ""

    def __str__(self) -> str:
        return f"{self.noun.capitalize()} {self.number} of {self.file}"

    def shown(self, before: str = ": ") -> str:
        return unless_shared(before + printable(quoted(self.text)))


@message
def left_out(first: Line, last: int, role: str) -> str:
    if last == first.number:
        return f"{first} is left out as {role}{first.shown()}."
    span = f"{first.noun.capitalize()}s {first.number} to {last} of {first.file}"
    return f"{span} are left out as {role}{first.shown(', starting with ')}."


@message
def title(first: Line, last: int) -> str:
    return f"{left_out(first, last, 'a title')} To choose the header, pass {option('skip')}."


@message
def left_out_with_others(line: Line, role: str) -> str:
    return f"{line} is left out as a {role}, as is any like it{line.shown()}."


@message
def second_table(line: Line) -> str:
    return (
        f"{line} starts a second table, which is left out with all that follows{line.shown()}. "
        f"To read other {line.noun}s, pass {option('range')}."
    )


@message
def late_table(title: Line, header: int) -> str:
    first = option("range", f"{header}:{title.number - 1}")
    return f"{title} is the title of a second table{title.shown()}. For the first, pass {first}."


@message
def header_of_numbers(line: Line) -> str:
    return f"{line} is read as the header, though it holds only numbers{line.shown()}."


@message
def header_or_data(line: Line) -> str:
    return (
        f"{line} may be the header or a row of data{line.shown()}. If it is the header, pass "
        f"{option('skip', line.number - 1)}. If not, put a line of names above it."
    )


@message
def partial_header(line: Line, columns: int, sign: str) -> str:
    return (
        f"{line} is a comment that names {columns - 1} of the {columns} columns{line.shown()}. Name them "
        f"all, or pass {option('skip', line.number)} to number them, or "
        f"{option('skip', line.number - 1)} if the first is called '{sign}'."
    )


@message
def like_a_comment(line: Line) -> str:
    return f"{line} is read as data, though it starts like a comment{line.shown()}."


@message
def spare_cell(line: Line) -> str:
    return f"{line} has a cell in a column with no name, which is left out{line.shown()}."


@message
def stands_apart(line: Line) -> str:
    return f"{line} is read as data, though it stands apart from the table{line.shown()}."


@message
def row_labels(file: str) -> str:
    return f"The first column of {file} has no name, and is left out as row labels."


@message
def no_header(file: str, first: str, last: str) -> str:
    names = first if first == last else f"{first} to {last}"
    return f"There is no header in {file}, so its columns are named {names}."


@message
def unnamed_columns(file: str, count: int, first: str) -> str:
    if count == 1:
        return f"A column of {file} has no name, and is called {first}."
    return f"{count:,} columns of {file} have no name, and are called {first} and so on."


@message
def nothing_in_range(file: str, noun: str, first: int) -> str:
    return f"{file} is empty in the cells asked for, from {noun} {first} on."


@message
def unclosed_quote(line: Line) -> str:
    return f"{line} opens a quote and does not close it{line.shown()}. Correct it."


@message
def swallowed_rows(line: Line, last: int) -> str:
    return (
        f"{line} opens a quote that takes in the rows down to {line.noun} {last}{line.shown()}. "
        "If it is a ditto mark, write the value instead."
    )


@message
def misfit(line: Line, cells: int, columns: int, skip: int | None = None) -> str:
    remedy = "Write an empty cell or NA for each gap"
    if cells > columns:
        remedy = "Put quotes around a cell that holds the separator"
    return (
        f"{line} has {counted(cells, 'cell')}, but the table has {counted(columns, 'column')}{line.shown()}. "
        f"{remedy}. If the table itself was misjudged, pass {option('separator')}, or "
        f"{option('skip', skip)} for a title above it, or {option('range')} for the lines that hold it."
    )


@message
def totals(count: int, first: str, labels: Sequence[str]) -> str:
    called = unless_shared(printable(f" ({listed(map(quoted, labels), most=3)})")) if labels else ""
    if count == 1:
        return f"1 row is left out as totals, as its figures sum up other rows: {first}{called}."
    return f"{count:,} rows are left out as totals, as their figures sum up other rows, from {first}{called}."


@message
def may_be_a_total(place: str, label: str) -> str:
    called = unless_shared(printable(f", {quoted(label)},"))
    return f"The row on {place}{called} may be a total, but is read as data: its figures sum up no others."


@message
def false_total(place: str, label: str) -> str:
    return (
        f"The row on {place}, {quoted(label)}, looks like totals, but its figures are not the sums of other "
        f"rows. Leave it out with {option('range')} or delete it; if it is data, give it another label."
    )


@message
def may_be_means(place: str) -> str:
    return (
        f"The row on {place} holds the means of the rows above it, or starts such statistics, unless by "
        f"chance. Leave it out with {option('range')} or delete it; if it is data, move it to the top."
    )
