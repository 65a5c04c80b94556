"""Writing results: to standard output or a file, in any format, with their notes and working."""

import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from operator import methodcaller
from typing import NamedTuple, TextIO, TypeAlias

from lminfer.atomic import atomic_file, write_atomically
from lminfer.errors import Error
from lminfer.inference.overview import Overview
from lminfer.table import (
    OFFICE_FORMATS,
    Explanation,
    Table,
    escape_html,
    escape_latex,
    escape_markdown,
    office_bytes,
    office_stream,
    wrap,
    write_stream,
)
from lminfer.table.derived import reworded
from lminfer.text.catalogue import files
from lminfer.text.message import worded

_SUFFIXES = {
    ".docx": "docx",
    ".xlsx": "xlsx",
    ".csv": "csv",
    ".json": "json",
    ".md": "markdown",
    ".tex": "latex",
    ".html": "html",
}
# Files of these kinds would not open if they held text, HTML or CSV.
OTHER_SUFFIX = re.compile(r"\.(arrow|docx?|gz|jpe?g|ods|parquet|pdf|png|svg|tsv|xlsx?)$", re.I)
_WORKING: dict[str, Callable[[Explanation], str]] = {
    "text": str,
    "markdown": Explanation.to_markdown,
    "latex": Explanation.to_latex,
    "html": Explanation.to_html,
}
_PARAGRAPHS: dict[str, Callable[[str], str]] = {
    "markdown": escape_markdown,
    "latex": escape_latex,
    "html": lambda text: f"<p>{escape_html(text)}</p>",
}


class FitOutput(NamedTuple):
    """What `fit` shows: the overview for people, and the two tables for programs."""

    overview: Overview
    coefficients: Table
    stats: Table
    many: bool = False


# Several tables are the batches of one.
Result: TypeAlias = Table | Iterator[Table] | FitOutput


def _for_shell(text: str) -> str:
    return worded(text, "shell")


def chosen_format(format: str | None, path: str | None) -> str:
    suffix = os.path.splitext(path or "")[1].lower()
    if format is None and suffix not in _SUFFIXES and OTHER_SUFFIX.match(suffix):
        raise Error(files.not_a_table_format(suffix))
    if format in OFFICE_FORMATS and path in (None, "-"):
        raise Error(files.format_needs_a_file(format))
    return format or _SUFFIXES.get(suffix, "text")


def write(result: Result, format: str, path: str | None, *, explain: bool) -> None:
    """Notes and working for which a format has no place go to standard error."""
    if isinstance(result, FitOutput):
        result = result._replace(
            overview=result.overview._replace(notes=list(map(_for_shell, result.overview.notes)))
        )
        explained = [result.coefficients, result.stats]
    else:
        tables = iter([result]) if isinstance(result, Table) else result
        explained = [next(tables)]
        result = map(_reworded, chain(explained, tables))
    steps = [step for table in explained for step in table.explain().steps] if explain else []
    working, notes = Explanation(step._replace(text=_for_shell(step.text)) for step in steps), list[str]()
    if format in OFFICE_FORMATS:
        assert path is not None
        write_atomically(
            path,
            office_bytes(result.overview.parts(), format)
            if isinstance(result, FitOutput)
            else office_stream(result, format),
        )
    else:
        with _opened(path, format) as file:
            notes = (
                _write_fitted(result, file, format)
                if isinstance(result, FitOutput)
                else write_stream(result, file, format)
            )
            if steps and format in _WORKING:
                file.write(f"\n{_WORKING[format](working)}\n")
            file.flush()
    if format not in _WORKING and sys.stderr is not None:
        asides = [*(wrap(note, first="Note: ") for note in notes), *([working] if steps else [])]
        sys.stderr.writelines(f"{text}\n" for text in asides)


@contextmanager
def _opened(path: str | None, format: str) -> Iterator[TextIO]:
    if path is not None and path != "-":
        with atomic_file(path) as file:
            text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="", write_through=True)
            yield text  # named, because it closes the file when it is freed
        return
    if sys.stdout is None:
        raise Error(files.output_closed())
    if format != "text" and isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # whatever the locale
    yield sys.stdout


def _reworded(table: Table) -> Table:
    return reworded(table, _for_shell)


def _write_fitted(fitted: FitOutput, file: TextIO, format: str) -> list[str]:
    """Returns the notes that found no place."""
    overview = fitted.overview
    if format == "csv":
        return write_stream([_reworded(fitted.coefficients)], file, format)
    if format == "json":
        stats = fitted.stats.to_json().strip()
        members = {
            "coefficients": fitted.coefficients.to_json().strip(),
            "stats": stats if fitted.many else stats[1:-1].strip(),
            "notes": json.dumps(
                list(map(_for_shell, dict.fromkeys([*fitted.coefficients.notes, *fitted.stats.notes]))),
                indent=0,
            ),
        }
        file.write("{\n" + ",\n".join(f'"{name}": {value}' for name, value in members.items()) + "\n}\n")
    elif format == "text":
        file.write(overview.to_text() + "\n")
    else:
        file.write(overview.rendered(methodcaller(f"to_{format}"), _PARAGRAPHS[format]) + "\n")
    return []
