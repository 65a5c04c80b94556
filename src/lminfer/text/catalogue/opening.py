"""Opening files, the reader's options, and several files as one table."""

from collections.abc import Sequence

from lminfer.errors import counted, listed, printable, quoted
from lminfer.text.message import fixed, message, option, unless_shared

closed_input = fixed("Standard input is closed. Name a file.")


@message
def file_name(name: str) -> str:
    return unless_shared(printable(name), "the file")


@message
def place(noun: str, number: int, file: str) -> str:
    return f"{noun} {number} of {file}"


@message
def bad_option(name: str, wanted: str, given: str) -> str:
    return f"{option(name)} must be {wanted}, not {quoted(given)}."


@message
def bad_type(column: str, types: Sequence[str], given: str) -> str:
    choices = listed(map(quoted, types), last="or")
    return f"The type of {quoted(column)} must be {choices}, not {quoted(given)}."


@message
def unknown_encoding(encoding: str) -> str:
    return f'There is no encoding {quoted(encoding)}. Try "utf-8", "utf-16" or "cp1252".'


@message
def skip_and_range() -> str:
    return f"{option('skip')} and {option('range')} both say where the table starts. Give one of them."


@message
def device(file: str) -> str:
    return f"{file} is a device. Name a file or a pipe."


@message
def folder(file: str) -> str:
    return f"{file} is a folder. Name a file in it."


@message
def url(file: str) -> str:
    return f"{quoted(file)} is a URL, and only local files are read. Download it first."


@message
def absent(file: str) -> str:
    return f"There is no file '{file}'. Check the path and the current folder."


@message
def unreadable(file: str, cause: str) -> str:
    return f"Cannot read {file}: {cause}."


@message
def not_copied(file: str, folder: str, cause: str) -> str:
    return f"Cannot copy {file} to {folder}: {cause}."


@message
def gone(file: str) -> str:
    return f"{file} has changed since it was opened: it is gone."


@message
def changed(file: str) -> str:
    return f"{file} has changed since it was opened. Start again from the new file."


@message
def damaged(file: str, kind: str, cause: str) -> str:
    return f"Cannot read {file}: the {kind} may be damaged or cut short ({cause}). Save it again."


@message
def no_lines(file: str) -> str:
    return f"{file} is neither text nor a workbook, so {option('range')} does not apply. Leave it out."


@message
def sheet(name: str, file: str) -> str:
    return f"sheet {printable(quoted(name))} in {file}"


@message
def sheet_chosen(name: str, file: str, others: Sequence[str]) -> str:
    choices = listed(map(quoted, others), last="or")
    return printable(f"Sheet {quoted(name)} of {file} is read. For {choices}, pass {option('sheet')}.")


@message
def late_key(key: str, file: str) -> str:
    return f"The key {printable(quoted(key))} first appears far into {file}, and is left out."


@message
def long_line(file: str, megabytes: int) -> str:
    return f"{file} has a line of over {megabytes} MB, which is the limit."


@message
def undecodable(file: str, encoding: str, cause: str) -> str:
    return f"Cannot read {file} with the encoding {encoding}: {cause}."


@message
def guessed_encoding(file: str, encoding: str) -> str:
    return (
        f"The text of {file} is not UTF-8, and is read as {encoding}. "
        f"If letters look wrong, pass {option('encoding')}."
    )


@message
def binary(file: str) -> str:
    return (
        f"{file} is binary, and not a table in a known format. Save it as CSV, Parquet or Excel, "
        f"or if it is text, name its encoding, as in {option('encoding', 'utf-16')}."
    )


@message
def web_page(file: str) -> str:
    return f"{file} is a web page or XML, not a table. Save the table as CSV or Excel."


@message
def empty(file: str) -> str:
    return f"{file} is empty."


@message
def header_only(file: str) -> str:
    return f"{file} has a header but no rows of data."


@message
def no_table(file: str) -> str:
    return f"{file} holds no table."


@message
def too_wide(file: str, columns: int, most: int) -> str:
    return f"{file} has {columns:,} columns, and the limit is {most:,}. Save fewer columns."


@message
def shared_name(name: str) -> str:
    return f"Several columns are named {quoted(name)}, so a formula cannot use them."


@message
def no_match(pattern: str) -> str:
    return f"No file matches {quoted(pattern)}."


@message
def rowless(file: str) -> str:
    return f"{unless_shared(str(file), 'A file')} has no rows."


@message
def more_files(count: int) -> str:
    return f"The same goes for {counted(count, 'more file')}."


@message
def reached_twice(first: str, second: str) -> str:
    twice = f"{first} is given twice" if first == second else f"{first} and {second} are the same"
    return f"{twice}, so the rows would count twice. Give it once."


@message
def rows_shared(first: str, second: str, file: str) -> str:
    return f"Both {first} and {second} hold the rows of {file}, which would count twice. Give them once."


@message
def units_differ(column: str, units: Sequence[str], files: Sequence[str]) -> str:
    first, second = (f"is in {quoted(unit)}" if unit else "has no unit" for unit in units)
    return (
        f"Column {quoted(column)} {first} in {files[0]}, but {second} in {files[1]}. "
        "Give all its numbers one unit."
    )


@message
def date_orders_differ(column: str, orders: Sequence[str], files: Sequence[str]) -> str:
    return (
        f"Column {quoted(column)} has {orders[0]} dates in {files[0]}, but {orders[1]} dates in {files[1]}. "
        "Write them one way, or read each file with lm.read and fit the list of tables."
    )
