"""Tables for documents: Markdown, LaTeX and HTML."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from lminfer.table.cells import Cells, cells_of
from lminfer.table.columns import TableColumn
from lminfer.table.escape import escape_html, escape_latex, escape_markdown
from lminfer.table.wrapping import all_padded, widest

# Padding makes Markdown legible as it is, but one long cell must not lengthen every row.
_WIDEST_PADDING = 40


def markdown_stream(
    batches: Iterable[Mapping[str, TableColumn]], title: str, notes: Iterable[str]
) -> Iterator[str]:
    yield markdown_opening(title)
    for index, columns in enumerate(batches):
        cells = [_markdown_column(column) for column in cells_of(columns)]
        rows = [f"| {' | '.join(row)} |\n" for row in zip(*cells, strict=True)]
        yield "".join(rows[2:] if index else rows)
    yield markdown_closing(notes)


def markdown_opening(title: str) -> str:
    return f"**{escape_markdown(title)}**\n\n" if title else ""


def markdown_closing(notes: Iterable[str]) -> str:
    return "".join(f"\nNote: {escape_markdown(note)}\n" for note in notes)


def latex_stream(
    batches: Iterable[Mapping[str, TableColumn]], title: str, notes: Iterable[str]
) -> Iterator[str]:
    for index, columns in enumerate(batches):
        cells = cells_of(columns)
        if not index:
            yield latex_opening("".join("r" if column.numeric else "l" for column in cells), title)
            yield latex_rows([[escape_latex(column.name) for column in cells]]) + "\\midrule\n"
        yield latex_rows(_rows(cells, _latex_cell, escape_latex))
    yield latex_closing(notes)


def latex_opening(alignment: str, title: str) -> str:
    heading = f"\\noindent\\textbf{{{escape_latex(title)}}}\n\n" if title else ""
    return f"{heading}\\noindent\\begin{{tabular}}{{{alignment}}}\n\\toprule\n"


def latex_rows(rows: Iterable[Sequence[str]]) -> str:
    return "".join(" & ".join(row) + " \\\\\n" for row in rows)


def latex_closing(notes: Iterable[str]) -> str:
    paragraphs = (f"\n\\noindent{{\\footnotesize Note: {escape_latex(note)}\\par}}\n" for note in notes)
    return "\\bottomrule\n\\end{tabular}\n" + "".join(paragraphs)


def html_stream(
    batches: Iterable[Mapping[str, TableColumn]], title: str, notes: Iterable[str], *, preview: bool = False
) -> Iterator[str]:
    def cell(tag: str, word: str, numeric: bool) -> str:
        scope = ' scope="col"' if tag == "th" else ""
        style = "text-align:right;white-space:nowrap" if numeric else "text-align:left"
        return f'<{tag}{scope} style="{style}">{escape_html(word)}</{tag}>'

    yield html_opening("", title)
    for index, columns in enumerate(batches):
        cells = cells_of(columns, preview=preview)
        if not index:
            header = "".join(cell("th", column.name, column.numeric) for column in cells)
            yield f"<thead><tr>{header}</tr></thead>\n<tbody>\n"
        rows = _rows(cells, lambda word: cell("td", word, True), lambda word: cell("td", word, False))
        yield "".join(f"<tr>{''.join(row)}</tr>\n" for row in rows)
    yield "</tbody>\n" + html_closing(notes)


def html_opening(style: str, title: str) -> str:
    # The two ignore classes keep a notebook from typesetting a name such as $x$.
    return (
        '<div class="lminfer-table tex2jax_ignore mathjax_ignore" style="overflow-x:auto">\n'
        f'<table style="{style}font-variant-numeric:tabular-nums">\n'
    ) + (f"<caption>{escape_html(title)}</caption>\n" if title else "")


def html_closing(notes: Iterable[str]) -> str:
    paragraphs = "".join(f'<p class="lminfer-note">Note: {escape_html(note)}</p>\n' for note in notes)
    return f"</table>\n{paragraphs}</div>\n"


def _rows(
    cells: Sequence[Cells], number: Callable[[str], str], text: Callable[[str], str]
) -> Iterator[tuple[str, ...]]:
    return zip(*(map(number if column.numeric else text, column.words) for column in cells), strict=True)


def _markdown_column(column: Cells) -> list[str]:
    name = escape_markdown(column.name)
    words = column.words if column.numeric else list(map(escape_markdown, column.words))
    width = min(widest(["----", name, *words]), _WIDEST_PADDING)
    dashes = "-" * (width - 1)
    rule = dashes + ":" if column.numeric else ":" + dashes
    return all_padded([name, rule, *words], width, right=column.numeric)


def latex_number(word: str) -> str:
    """For use between dollar signs."""
    mantissa, _, exponent = word.replace("inf", r"\infty").partition("e")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa


def _latex_cell(word: str) -> str:
    return word if word in ("", "NaN") else f"${latex_number(word)}$"
