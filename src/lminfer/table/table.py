"""The table in which every result comes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from lminfer.arrays import AnyArray
from lminfer.atomic import FilePath, write_atomically
from lminfer.errors import Error, counted, listed
from lminfer.lineage import Derived, tracked
from lminfer.table.columns import TableColumn, as_array, at_rows, equals, plain
from lminfer.table.digits import DIGITS
from lminfer.table.exact import csv_stream, json_stream, polars_frame
from lminfer.table.explanation import Explanation, Step
from lminfer.table.markup import html_stream, latex_stream, markdown_stream
from lminfer.table.office import ExcelSheet, check_fits_word, docx_bytes, exact_rows, xlsx_bytes
from lminfer.table.printed import PrintedTable, is_cut, printed_columns
from lminfer.table.text import text_table
from lminfer.text.catalogue import hints, tables
from lminfer.text.foreign import ForeignName, refuse_foreign

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


_MOST_SUGGESTED = 1000


class UnknownColumnError(Error, KeyError):
    """A table was asked for a column that it does not have."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put the message in quotes.


class Table(Derived):
    """An immutable result: named columns of equal length, a title, and notes.

    Each `to_...` method that gives text also takes a path, and then writes that file atomically.

    >>> table = Table({"term": ["Intercept", "x"], "estimate": [62.36586, 3.570202]})
    >>> table
    term       estimate
    ---------  --------
    Intercept   62.3659
    x            3.5702
    >>> table["estimate"]
    array([62.36586 ,  3.570202])
    """

    def __init__(
        self,
        columns: Mapping[str, TableColumn],
        *,
        title: str = "",
        notes: Sequence[str] = (),
        steps: Callable[[], Sequence[Step]] | None = None,
    ) -> None:
        lengths = set(map(len, columns.values()))
        if len(lengths) > 1:
            raise Error(tables.uneven_columns({name: len(column) for name, column in columns.items()}))
        self._length = lengths.pop() if lengths else 0
        self._columns = dict(columns)
        self._arrays: dict[str, AnyArray] = {}
        self._title = title
        self._notes = tuple(notes)
        self._steps = steps

    def __getstate__(self) -> dict[str, Any]:
        # Unpickled arrays are writable, so the read-only views are made afresh.
        return vars(self) | {"_arrays": {}}

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return list(self._columns)

    @property
    def title(self) -> str:
        return self._title

    @property
    def notes(self) -> list[str]:
        """Sentences that a reader of the numbers must know."""
        return list(self._notes)

    def __len__(self) -> int:
        return self._length

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        """Without this, pandas would take the names of the columns for the data."""
        raise Error(tables.not_an_array())

    def __getitem__(self, name: str) -> AnyArray:
        """A column, as a read-only NumPy array."""
        if not isinstance(name, str):
            raise UnknownColumnError(tables.not_a_column_name(str(name)))
        if name not in self._arrays:
            if name not in self._columns:
                raise UnknownColumnError(tables.unknown_column(name, self.columns))
            self._arrays[name] = as_array(self._columns[name])
        return self._arrays[name].view()

    if not TYPE_CHECKING:  # or type checkers would take any name for valid

        def __getattr__(self, name):
            if not name.startswith("_") and name in self._columns:
                raise ForeignName(hints.called_otherwise("A table", name, f'table["{name}"]'))
            refuse_foreign("A table", name)
            return super().__getattribute__(name)

    def rows(self) -> list[dict[str, Any]]:
        """A dict of plain Python values for each row."""
        values = zip(*(plain(self[name]) for name in self), strict=True)
        return [dict(zip(self._columns, row, strict=True)) for row in values]

    def row(self, *labels: object, **values: object) -> dict[str, Any]:
        """One row, as a dict of plain Python values.

        `labels` are matched with the columns that come before the numbers, such as `term`, a level or a
        model's key; `values` with the columns that they name. A table of one row needs neither.

        >>> Table({"term": ["Intercept", "x"], "estimate": [62.4, 3.57]}).row("x")
        {'term': 'x', 'estimate': 3.57}
        """
        matching, keys = np.ones(len(self), np.bool_), self._label_columns()
        for wanted, names in [
            *((label, keys) for label in labels),
            *((v, [name]) for name, v in values.items()),
        ]:
            found = np.zeros(len(self), np.bool_)
            for name in names:
                found |= equals(self[name], wanted)
            if not found.any():
                known = (str(cell) for name in names for cell in self[name][:_MOST_SUGGESTED].tolist())
                raise Error(tables.unknown_row(str(wanted), list(dict.fromkeys(known))))
            matching &= found
        if matching.sum() != 1:
            asked = [*map(str, labels), *map(str, values.values())]
            raise Error(tables.not_one_row(int(matching.sum()), asked, keys))
        at = np.flatnonzero(matching).tolist()
        return Table({name: at_rows(column, at) for name, column in self._columns.items()}).rows()[0]

    def _label_columns(self) -> list[str]:
        """Those before the estimates or, in a table with none, the first and any of text."""
        names = self.columns
        if "estimate" in names[1:]:
            return names[: names.index("estimate")]
        return [name for at, name in enumerate(names) if not at or self[name].dtype.kind in "OU"]

    def explain(self) -> Explanation:
        """How the result was worked out, and what it means."""
        if self._steps is not None:
            return Explanation(self._steps())
        contents = f"{counted(len(self), 'row')} of {listed(self, most=30) or 'no columns'}."
        notes = (Step("Note", note) for note in self._notes)
        return Explanation([Step(self._title or "Table", ""), Step("Contents", contents), *notes])

    def _layout(self, digits: int = DIGITS, *, preview: bool = False) -> PrintedTable:
        """What people are shown. A subclass changes every rendering by changing this."""
        return PrintedTable(printed_columns(self._columns, digits=digits, preview=preview))

    def _sheet(self) -> ExcelSheet:
        return ExcelSheet(exact_rows([self._columns]))

    def __repr__(self) -> str:
        return text_table(partial(self._layout, preview=True), self._title, self._preview_notes())

    def _repr_html_(self) -> str:
        return "".join(html_stream([self._layout(preview=True)], self._title, self._preview_notes()))

    def _preview_notes(self) -> list[str]:
        sizes = {"row": len(self), "column": len(self._columns)}
        cut = [counted(count, noun) for noun, count in sizes.items() if is_cut(count)]
        return [tables.only_the_ends(cut), *self._notes] if cut else self.notes

    def to_polars(self) -> "pl.DataFrame":
        return polars_frame(self._columns)

    def to_pandas(self) -> "pd.DataFrame":
        try:
            import pandas as pd
        except ImportError:
            raise Error(tables.needs_pandas()) from None
        return pd.DataFrame({name: self[name] for name in self}, copy=True)

    def to_text(self, path: FilePath | None = None) -> str:
        """Every row, aligned for a terminal of 80 columns."""
        text = text_table(self._layout, self._title, self._notes)
        return self._saved([text, "\n"], path)[:-1]

    def to_markdown(self, path: FilePath | None = None) -> str:
        """A pipe table, with its title and notes."""
        return self._saved(markdown_stream([self._layout()], self._title, self._notes), path)

    def to_latex(self, path: FilePath | None = None) -> str:
        """A `tabular` for the booktabs package, with its title and notes."""
        return self._saved(latex_stream([self._layout()], self._title, self._notes), path)

    def to_html(self, path: FilePath | None = None) -> str:
        """An HTML fragment, with its title and notes. It is ASCII, so it suits a page in any encoding."""
        return self._saved(html_stream([self._layout()], self._title, self._notes), path)

    def to_csv(self, path: FilePath | None = None) -> str:
        """The rows with every digit. NaN is an empty cell."""
        return self._saved(csv_stream([self._columns]), path)

    def to_json(self, path: FilePath | None = None) -> str:
        """An array of rows with every digit. NaN is null, and infinity is "Infinity" or "-Infinity"."""
        return self._saved(json_stream([self._columns]), path)

    @tracked
    def to_docx(self, path: FilePath) -> None:
        """Write a Word document: the table, ruled and rounded, with its title and notes."""
        write_atomically(path, office_bytes([self], "docx"))

    @tracked
    def to_xlsx(self, path: FilePath) -> None:
        """Write an Excel workbook: numbers unrounded on the first sheet, the title and notes on a second."""
        write_atomically(path, office_bytes([self], "xlsx"))

    @tracked
    def _saved(self, pieces: Iterable[str], path: FilePath | None) -> str:
        text = "".join(pieces)
        if path is not None:
            write_atomically(path, text)
        return text


def given_columns(table: Table) -> Mapping[str, TableColumn]:
    """A table's columns in the forms that they were given in, so that coded text stays coded."""
    return table._columns


def given_steps(table: Table) -> Callable[[], Sequence[Step]] | None:
    """What makes a table's explanation, if it has one."""
    return table._steps


def altered(
    table: Table,
    *,
    columns: Mapping[str, TableColumn] = {},
    notes: Iterable[str] | None = None,
    steps: Callable[[], Sequence[Step]] | None = None,
) -> Table:
    """A table of the same class, with some columns replaced or added, or other notes or steps."""
    twin = copy(table)
    twin._columns, twin._arrays, twin._steps = {**table._columns, **columns}, {}, steps or table._steps
    twin._notes = table._notes if notes is None else tuple(notes)
    return twin


def office_bytes(parts: Sequence[str | Table], format: str) -> bytes:
    """Paragraphs and tables as one Word document, or as a workbook with a sheet for each table."""
    all_tables = [part for part in parts if isinstance(part, Table)]
    if format == "xlsx":
        remarks = [line for p in parts for line in ([p] if isinstance(p, str) else [p.title, *p.notes])]
        return xlsx_bytes((table._sheet() for table in all_tables), remarks)
    for table in all_tables:
        check_fits_word(len(table), len(table.columns))
    return docx_bytes(p if isinstance(p, str) else (p.title, p._layout(), p.notes) for p in parts)
