"""Tables for documents: Markdown, LaTeX and HTML. Each takes the layouts of a table's batches."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from lminfer.table.escape import escape_html, escape_latex, escape_markdown
from lminfer.table.printed import PrintedColumn, PrintedNumber, PrintedTable
from lminfer.table.wrapping import all_padded, widest

# Padding makes Markdown legible as it is, but one long cell must not lengthen every row.
_WIDEST_PADDING = 40
_HTML_STYLES = {
    "left": "text-align:left",
    "right": "text-align:right;white-space:nowrap",
    "centre": "text-align:center;white-space:nowrap;padding:.1em 1.3em",
}


def _side(layout: PrintedTable, column: PrintedColumn) -> str:
    if not column.numeric:
        return "left"
    return "centre" if layout.centred else "right"


def _spelt(
    layout: PrintedTable, column: PrintedColumn, number: Callable[[str], str], text: Callable[[str], str]
) -> list[str]:
    """A column's name and words in a markup language."""
    if layout.centred:
        words = [number(word) if isinstance(word, PrintedNumber) else text(word) for word in column.words]
    else:
        words = list(map(number if column.numeric else text, column.words))
    return [text(column.name), *words]


def _groups(layout: PrintedTable, rows: list[str]) -> list[list[str]]:
    """The rows between the rules. The first group is the header."""
    return [rows[start:end] for start, end in pairwise([0, *(at + 1 for at in layout.rules), len(rows)])]


def markdown_stream(layouts: Iterable[PrintedTable], title: str, notes: Iterable[str]) -> Iterator[str]:
    if title:
        yield f"**{escape_markdown(title)}**\n\n"
    for index, layout in enumerate(layouts):
        cells = [_markdown_column(layout, column) for column in layout.columns]
        rows = [f"| {' | '.join(row)} |\n" for row in zip(*cells, strict=True)]
        yield "".join(rows[2:] if index else rows)
    yield "".join(f"\nNote: {escape_markdown(note)}\n" for note in notes)


def _markdown_column(layout: PrintedTable, column: PrintedColumn) -> list[str]:
    name, *words = _spelt(layout, column, lambda word: word.replace("*", r"\*"), escape_markdown)
    width, side = min(widest(["----", name, *words]), _WIDEST_PADDING), _side(layout, column)
    rule = ("-" if side == "right" else ":") + "-" * (width - 2) + ("-" if side == "left" else ":")
    return all_padded([name, rule, *words], width, right=side == "right")


def latex_stream(layouts: Iterable[PrintedTable], title: str, notes: Iterable[str]) -> Iterator[str]:
    if title:
        yield f"\\noindent\\textbf{{{escape_latex(title)}}}\n\n"
    for index, layout in enumerate(layouts):
        cells = [_spelt(layout, column, _latex_number, escape_latex) for column in layout.columns]
        rows = [" & ".join(row) + " \\\\\n" for row in zip(*cells, strict=True)]
        if index:
            yield "".join(rows[1:])
            continue
        alignment = "".join(_side(layout, column)[0] for column in layout.columns)
        yield f"\\noindent\\begin{{tabular}}{{{alignment}}}\n\\toprule\n"
        yield "\\midrule\n".join(map("".join, _groups(layout, rows)))
    yield "\\bottomrule\n\\end{tabular}\n"
    yield "".join(f"\n\\noindent{{\\footnotesize Note: {escape_latex(note)}\\par}}\n" for note in notes)


def _latex_number(word: str) -> str:
    if word in ("", "NaN"):
        return word
    digits = word.digits if isinstance(word, PrintedNumber) else word
    mantissa, _, exponent = digits.replace("inf", r"\infty").replace(",", "{,}").partition("e")
    number = rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa
    if isinstance(word, PrintedNumber) and word.bracketed:
        return f"$({number})$"
    if isinstance(word, PrintedNumber) and word.stars:
        number += (r"\," if exponent else "") + f"{{}}^{{{word.stars}}}"
    return f"${number}$"


def html_stream(layouts: Iterable[PrintedTable], title: str, notes: Iterable[str]) -> Iterator[str]:
    """The styles are inline, so that they survive a paste into a document."""
    # The two ignore classes keep a notebook from typesetting a name such as $x$.
    yield '<div class="lminfer-table tex2jax_ignore mathjax_ignore" style="overflow-x:auto">\n'
    for index, layout in enumerate(layouts):
        if not index:
            spacing = "border-collapse:collapse" if layout.centred else "border-spacing:.8em 0"
            yield f'<table style="{spacing};font-variant-numeric:tabular-nums">\n'
            yield f"<caption>{escape_html(title)}</caption>\n" if title else ""
        yield _html_rows(layout, header=not index)
    yield "</tbody>\n</table>\n"
    yield "".join(f'<p class="lminfer-note">Note: {escape_html(note)}</p>\n' for note in notes)
    yield "</div>\n"


def html_body(layout: PrintedTable) -> str:
    """What goes inside a table element, for a page that has its own."""
    return _html_rows(layout, header=True) + "</tbody>\n"


def _html_rows(layout: PrintedTable, *, header: bool) -> str:
    """The last group of rows is left open, for further batches."""
    heading, cells = layout.rules[0] + 1, list[list[str]]()
    for column in layout.columns:
        words, style = _spelt(layout, column, _html_number, escape_html), _HTML_STYLES[_side(layout, column)]
        cell = f'<td style="{style}">{{}}</td>'
        if not cells and not column.numeric:
            cell = f'<th scope="row" style="{style};font-weight:normal">{{}}</th>'
        names = [f'<th scope="col" style="{style}">{word}</th>' for word in words[:heading]]
        cells.append([*names, *map(cell.format, words[heading:])])
    head, *bodies = map(
        "".join, _groups(layout, [f"<tr>{''.join(row)}</tr>\n" for row in zip(*cells, strict=True)])
    )
    ruled = ' style="border-top:1px solid;border-bottom:1px solid"' if layout.centred else ""
    start = f"<thead{ruled}>\n{head}</thead>\n<tbody{ruled}>\n" if header else ""
    return start + f"</tbody>\n<tbody{ruled}>\n".join(bodies)


def _html_number(word: str) -> str:
    if not isinstance(word, PrintedNumber):
        return word.replace("<", "&lt;").replace("−", "&#8722;")  # a number has no other sign to escape
    number = word.removesuffix(word.stars).replace("-", "&#8722;")
    # The stars take no width, so that an estimate stays centred over its standard error.
    stars = f'<sup style="display:inline-block;width:0;line-height:0">{word.stars}</sup>'
    return number + stars if word.stars else number
