"""The table in which every result comes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, Self

from lminfer.arrays import AnyArray
from lminfer.atomic import FilePath, write_atomically
from lminfer.errors import Error, counted, listed, quoted, suggestion
from lminfer.table.cells import is_long
from lminfer.table.columns import TableColumn, as_array, plain
from lminfer.table.exact import csv_stream, json_stream, polars_frame
from lminfer.table.explanation import Explanation, Step
from lminfer.table.markup import html_stream, latex_stream, markdown_stream
from lminfer.table.text import text_table

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


class UnknownColumnError(Error, KeyError):
    """A table was asked for a column that it does not have."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put the message in quotes.


class Table:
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

    __slots__ = ("_arrays", "_columns", "_length", "_notes", "_steps", "_title")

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
            sizes = (f"{quoted(name)} has {len(column):,}" for name, column in columns.items())
            raise Error(f"The columns of a table need the same number of rows, but {listed(sizes)}.")
        self._length = lengths.pop() if lengths else 0
        self._columns = dict(columns)
        self._arrays: dict[str, AnyArray] = {}
        self._title = title
        self._notes = tuple(notes)
        self._steps = steps

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        # Unpickled arrays are writable, so the read-only views are made afresh.
        return None, {name: getattr(self, name) for name in Table.__slots__} | {"_arrays": {}}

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

    def _with_notes(self, notes: Iterable[str]) -> Self:
        twin = copy(self)
        twin._notes = tuple(notes)
        return twin

    def __len__(self) -> int:
        return self._length

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __getitem__(self, name: str) -> AnyArray:
        """A column, as a read-only NumPy array."""
        if not isinstance(name, str):
            raise UnknownColumnError(
                f"A table is indexed by one column name, not {quoted(name)}. For rows, use table.rows()."
            )
        if name not in self._arrays:
            if name not in self._columns:
                hint = suggestion(name, self.columns, "columns")
                raise UnknownColumnError(f"The table has no column {quoted(name)}. {hint}")
            self._arrays[name] = as_array(self._columns[name])
        return self._arrays[name].view()

    def rows(self) -> list[dict[str, Any]]:
        """A dict of plain Python values for each row."""
        values = zip(*(plain(self[name]) for name in self), strict=True)
        return [dict(zip(self._columns, row, strict=True)) for row in values]

    def explain(self) -> Explanation:
        """How the result was worked out, and what it means."""
        if self._steps is not None:
            return Explanation(self._steps())
        contents = f"{counted(len(self), 'row')} of {listed(self, most=30) or 'no columns'}."
        notes = (Step("Note", note) for note in self._notes)
        return Explanation([Step(self._title or "Table", ""), Step("Contents", contents), *notes])

    def __repr__(self) -> str:
        return text_table(self._columns, self._title, self._preview_notes(), preview=True)

    def _repr_html_(self) -> str:
        return "".join(html_stream([self._columns], self._title, self._preview_notes(), preview=True))

    def _preview_notes(self) -> list[str]:
        hidden = f"These are the ends of {len(self):,} rows; to_text() shows them all."
        return [hidden, *self._notes] if is_long(self._columns) else self.notes

    def to_polars(self) -> "pl.DataFrame":
        return polars_frame(self._columns)

    def to_pandas(self) -> "pd.DataFrame":
        try:
            import pandas as pd
        except ImportError:
            raise Error("to_pandas() needs pandas. Install it with: pip install pandas") from None
        return pd.DataFrame({name: self[name] for name in self}, copy=True)

    def to_text(self, path: FilePath | None = None) -> str:
        """Every row, aligned for a terminal of 80 columns."""
        text = text_table(self._columns, self._title, self._notes, preview=False)
        return self._saved([text, "\n"], path)[:-1]

    def to_markdown(self, path: FilePath | None = None) -> str:
        """A pipe table, with its title and notes."""
        return self._saved(markdown_stream([self._columns], self._title, self._notes), path)

    def to_latex(self, path: FilePath | None = None) -> str:
        """A `tabular` for the booktabs package, with its title and notes."""
        return self._saved(latex_stream([self._columns], self._title, self._notes), path)

    def to_html(self, path: FilePath | None = None) -> str:
        """An HTML fragment, with its title and notes. It is ASCII, so it suits a page in any encoding."""
        return self._saved(html_stream([self._columns], self._title, self._notes), path)

    def to_csv(self, path: FilePath | None = None) -> str:
        """The rows with every digit. NaN is an empty cell."""
        return self._saved(csv_stream([self._columns]), path)

    def to_json(self, path: FilePath | None = None) -> str:
        """An array of rows with every digit. NaN is null, and infinity is "Infinity" or "-Infinity"."""
        return self._saved(json_stream([self._columns]), path)

    @staticmethod
    def _saved(pieces: Iterable[str], path: FilePath | None) -> str:
        text = "".join(pieces)
        if path is not None:
            write_atomically(path, text)
        return text
