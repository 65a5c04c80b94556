"""Writing results: to standard output or a file, in any format, with their notes and working."""

import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from operator import methodcaller
from typing import NamedTuple, TextIO, TypeAlias

from lminfer.atomic import atomic_file
from lminfer.cli.wording import for_shell
from lminfer.errors import Error, quoted
from lminfer.inference.overview import Overview
from lminfer.table import (
    Explanation,
    Step,
    Table,
    escape_html,
    escape_latex,
    escape_markdown,
    wrap,
    write_stream,
)

_SUFFIXES = {".csv": "csv", ".json": "json", ".md": "markdown", ".tex": "latex", ".html": "html"}
# Files of these kinds would not open if they held text, HTML or CSV.
OTHER_SUFFIX = re.compile(r"\.(arrow|docx?|gz|jpe?g|ods|parquet|pdf|png|svg|tsv|xlsx?)$", re.I)
_FOR_PROGRAMS = ("csv", "json")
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


def chosen_format(format: str | None, path: str | None) -> str:
    suffix = os.path.splitext(path or "")[1].lower()
    if format is None and OTHER_SUFFIX.match(suffix):
        raise Error(f"Tables are not written as {quoted(suffix)}. Use .txt, .csv, .json, .md, .tex or .html.")
    return format or _SUFFIXES.get(suffix, "text")


def write(result: Result, format: str, path: str | None, *, explain: bool) -> None:
    """CSV and JSON have no place for notes or working, so those go to standard error."""
    notes: list[str] = []
    with _opened(path, format) as file:
        if isinstance(result, FitOutput):
            explained, notes = [result.coefficients, result.stats], _write_fitted(result, file, format)
        else:
            tables = iter([result]) if isinstance(result, Table) else result
            explained = [next(tables)]
            notes = write_stream(map(_reworded, chain(explained, tables)), file, format)
        steps = [step for table in explained for step in table.explain().steps] if explain else []
        steps = [step._replace(text=for_shell(step.text)) for step in steps]
        if steps and format not in _FOR_PROGRAMS:
            file.write(f"\n{_working(steps, format)}\n")
        file.flush()
    if format in _FOR_PROGRAMS and sys.stderr is not None:
        asides = [*(wrap(note, first="Note: ") for note in notes), *([Explanation(steps)] if steps else [])]
        sys.stderr.writelines(f"{text}\n" for text in asides)


@contextmanager
def _opened(path: str | None, format: str) -> Iterator[TextIO]:
    if path is not None and path != "-":
        with atomic_file(path) as file:
            text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="", write_through=True)
            yield text  # named, because it closes the file when it is freed
        return
    if sys.stdout is None:
        raise Error("Standard output is closed. Give --output FILE.")
    if format != "text" and isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # whatever the locale
    yield sys.stdout


def _reworded(table: Table) -> Table:
    return table._with_notes(map(for_shell, table.notes))


def _write_fitted(fitted: FitOutput, file: TextIO, format: str) -> list[str]:
    """Returns the notes that found no place."""
    overview = fitted.overview._replace(notes=list(map(for_shell, fitted.overview.notes)))
    if format == "csv":
        return write_stream([_reworded(fitted.coefficients)], file, format)
    if format == "json":
        stats = fitted.stats.to_json().strip()
        members = {
            "coefficients": fitted.coefficients.to_json().strip(),
            "stats": stats if fitted.many else stats[1:-1].strip(),
            "notes": json.dumps(_reworded(fitted.coefficients).notes, indent=0),
        }
        file.write("{\n" + ",\n".join(f'"{name}": {value}' for name, value in members.items()) + "\n}\n")
    elif format == "text":
        file.write(overview.to_text() + "\n")
    else:
        file.write(overview.rendered(methodcaller(f"to_{format}"), _PARAGRAPHS[format]) + "\n")
    return []


def _working(steps: Sequence[Step], format: str) -> str:
    if format == "latex":
        return "\n\n".join(map(_latex_step, steps))
    if format == "html":
        return "\n".join(
            f"<p><strong>{escape_html(step.label)}</strong> {escape_html(step.text)}</p>" for step in steps
        )
    return Explanation(steps) if format == "text" else Explanation(steps)._repr_markdown_()


def _latex_step(step: Step) -> str:
    label = escape_latex(step.label) + (":" if step.text and step.label else "")
    return rf"\noindent\textbf{{{label}}} " + (f"${step.latex}$" if step.latex else escape_latex(step.text))
