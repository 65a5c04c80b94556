"""Files that declare their types: Parquet, Arrow, workbooks, JSON, and those of statistical packages."""

from collections.abc import Mapping, Sequence

from lminfer.errors import counted, listed, quoted, suggestion
from lminfer.text.catalogue.cells import type_option
from lminfer.text.message import message, option


@message
def foreign(file: str, kind: str) -> str:
    return f"{file} is {kind}, which cannot be read. Save the table as CSV or Parquet."


@message
def option_does_not_apply(file: str, kind: str, name: str) -> str:
    return f"{file} is {kind}, so {option(name)} does not apply. Leave it out."


@message
def unpacks_too_far(file: str, gigabytes: int) -> str:
    return f"{file} unpacks to over {gigabytes} GB, the limit. Save it as CSV."


@message
def sorted_categories(column: str) -> str:
    return (
        f"The levels of {quoted(column)} are sorted, as Parquet keeps the order of text categories only. "
        "For another order, give factor() its levels, or save the file as Feather."
    )


@message
def declared_missing(column: str, codes: Sequence[str]) -> str:
    return f"In column {quoted(column)}, the file declares {listed(codes)} as missing."


@message
def read_by_labels(column: str) -> str:
    codes = type_option(column, "number")
    return f"Column {quoted(column)} is read by its value labels. For the codes, pass {codes}."


@message
def partly_labelled(column: str, labels: Mapping[str, str]) -> str:
    examples = listed((f"{code} is {quoted(label)}" for code, label in labels.items()), most=4)
    return (
        f"Column {quoted(column)} keeps its codes, as only some have labels: {examples}. "
        f"If such a code means missing, pass {option('missing')}."
    )


@message
def several_members(file: str) -> str:
    return f"{file} holds several SAS data sets. Export the one that you want to a file of its own."


@message
def needs_rdata(file: str) -> str:
    return f'{file} is an R data file. To read it, run: pip install "lminfer[r]"'


@message
def no_data_frame(file: str) -> str:
    return f"{file} holds no data frame. In R, save one with saveRDS(as.data.frame(x), file)."


@message
def which_data_frame(file: str, names: Sequence[str]) -> str:
    return f"{file} holds the data frames {listed(map(quoted, names))}. Name one with {option('sheet')}."


@message
def no_such_sheet(file: str, sheet: str | int, names: Sequence[str]) -> str:
    counting = " Sheets count from 1." if isinstance(sheet, int) else ""
    return f"{file} has no sheet {quoted(sheet)}.{counting} {suggestion(str(sheet), names, 'sheets')}"


@message
def no_visible_sheet(file: str) -> str:
    return f"{file} has no visible sheet. Name a hidden one with {option('sheet')}."


@message
def empty_sheet(file: str, sheet: str) -> str:
    return f"Sheet {quoted(sheet)} in {file} is empty."


@message
def password(file: str) -> str:
    return f"{file} is protected by a password. Save it without one."


@message
def zip_archive(file: str) -> str:
    return f"{file} is a zip archive, not a workbook. Unpack it, and name the table in it."


@message
def sheet_too_large(file: str, height: int, width: int, limit: int) -> str:
    return (
        f"A sheet of {file} spans {height:,} rows and {width:,} columns, and the limit is {limit:,} cells. "
        "Delete stray cells far from the table, or save it as CSV."
    )


@message
def hidden_rows(file: str, count: int, first: int) -> str:
    return (
        f"The data include {counted(count, 'row')} hidden or filtered out in {file}, from row {first}. "
        "To leave rows out, delete them."
    )


@message
def unsaved_formulas(file: str, column: str, count: int) -> str:
    return (
        f"Column {quoted(column)} has {counted(count, 'formula')} with no saved value, read as missing. "
        f"Open {file} in a spreadsheet, recalculate, and save it."
    )


@message
def no_records(file: str) -> str:
    return f"{file} holds no records."


@message
def no_json_table(file: str) -> str:
    return f'{file} holds no table. Expected records, as in [{{"x": 1}}, {{"x": 2}}].'


@message
def not_a_record(file: str, line: int) -> str:
    return f'Line {line} of {file} is no record, such as {{"x": 1}}.'


@message
def invalid_json(file: str, line: int, character: int, cause: str) -> str:
    return f"Line {line} of {file} is not valid JSON at character {character}: {cause}."


@message
def json_too_deep(file: str) -> str:
    return f"{file} holds JSON that is nested too deep, or a number too long."


@message
def json_too_large(file: str, megabytes: int, items: int) -> str:
    return (
        f"{file} holds one JSON value past the limit of {megabytes} MB or {items:,} keys and values. "
        "Save it as JSON Lines or Parquet."
    )


@message
def keys_differ(file: str, records: int, keys: int) -> str:
    return (
        f"{file} is no table: {counted(records, 'record')} have {keys:,} different keys, and few in common. "
        "Give every record the same keys."
    )
