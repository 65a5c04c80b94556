"""The layout of a paper's regression table, in text, Markdown, LaTeX and HTML."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from lminfer.table import escape_html, escape_latex, escape_markdown, escape_text, markup, wrap
from lminfer.table.wrapping import WIDTH, padded, width_of

_GAP = 2
_WIDEST_LABEL = 40  # a longer one gets a line of its own


class Cell(NamedTuple):
    text: str = ""
    numeric: bool = False
    stars: str = ""


class Line(NamedTuple):
    label: str
    cells: Sequence[Cell]


class Paper(NamedTuple):
    title: str
    head: Sequence[Line]
    body: Sequence[Line]
    foot: Sequence[Line]
    notes: Sequence[str]

    @property
    def lines(self) -> list[Line]:
        return [*self.head, *self.body, *self.foot]


def _centred(text: str, width: int) -> str:
    return padded(" " * ((width - width_of(text)) // 2) + text, width)


def _text_column(cells: Sequence[Cell]) -> list[str]:
    """Numbers line up on their decimal points, and words are centred."""
    halves = {}
    for at, cell in enumerate(cells):
        if cell.numeric:
            whole = len(cell.text) - len(cell.text.lstrip("(-0123456789"))
            halves[at] = cell.text[:whole], cell.text[whole:] + cell.stars
    left, right = (max((len(pair[side]) for pair in halves.values()), default=0) for side in (0, 1))
    words = [
        halves[at][0].rjust(left) + halves[at][1].ljust(right) if cell.numeric else escape_text(cell.text)
        for at, cell in enumerate(cells)
    ]
    width = max(map(width_of, words))
    return [_centred(word, width) for word in words]


def as_text(paper: Paper) -> str:
    """Models that would pass the terminal's width go in further grids below."""
    names = [escape_text(line.label) for line in paper.lines]
    labels = [name if width_of(name) <= _WIDEST_LABEL else "" for name in names]
    label_width = max(map(width_of, labels))
    grids: list[list[str]] = []
    for cells in zip(*(line.cells for line in paper.lines), strict=True):
        column = _text_column(cells)
        if not grids or width_of(grids[-1][0] + column[0]) + _GAP > WIDTH:
            grids.append([padded(label, label_width) for label in labels])
        grids[-1] = [row + " " * _GAP + word for row, word in zip(grids[-1], column, strict=True)]
    blocks, body, foot = [], len(paper.head), len(paper.head) + len(paper.body)
    for rows in grids:
        rule = "-" * width_of(rows[0])
        for at, name in enumerate(names):
            if name != labels[at]:
                rows[at] = f"{wrap(name)}\n{rows[at]}"
        blocks.append("\n".join(map(str.rstrip, [*rows[:body], rule, *rows[body:foot], rule, *rows[foot:]])))
    notes = "\n".join(wrap(note, first="Note: ") for note in paper.notes)
    return "\n\n".join(filter(None, [wrap(paper.title), *blocks, notes]))


def _spelt(line: Line, word: Callable[[str], str], number: Callable[[Cell], str]) -> list[str]:
    return [word(line.label), *(number(cell) if cell.numeric else word(cell.text) for cell in line.cells)]


def as_markdown(paper: Paper) -> str:
    rows = [
        _spelt(line, escape_markdown, lambda cell: cell.text + r"\*" * len(cell.stars))
        for line in paper.lines
    ]
    widths = [max(4, *map(width_of, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, [":" + "-" * (widths[0] - 1), *(":" + "-" * (width - 2) + ":" for width in widths[1:])])
    grid = "".join(f"| {' | '.join(map(padded, row, widths))} |\n" for row in rows)
    return markup.markdown_opening(paper.title) + grid + markup.markdown_closing([" ".join(paper.notes)])


def _latex_number(cell: Cell) -> str:
    number = markup.latex_number(cell.text.strip("()"))
    stars = (r"\," * ("e" in cell.text) + f"{{}}^{{{cell.stars}}}") if cell.stars else ""
    return f"$({number})$" if cell.text.startswith("(") else f"${number}{stars}$"


def as_latex(paper: Paper) -> str:
    groups = (
        markup.latex_rows(_spelt(line, escape_latex, _latex_number) for line in lines)
        for lines in (paper.head, paper.body, paper.foot)
    )
    opening = markup.latex_opening("l" + "c" * len(paper.head[0].cells), paper.title)
    return opening + "\\midrule\n".join(groups) + markup.latex_closing([" ".join(paper.notes)])


def _html_number(cell: Cell) -> str:
    # The stars take no width, so that an estimate stays centred over its standard error.
    stars = f'<sup style="display:inline-block;width:0;line-height:0">{cell.stars}</sup>'
    return cell.text.replace("-", "&#8722;") + (stars if cell.stars else "")


def as_html(paper: Paper) -> str:
    """The styles are inline, so that they survive a paste into a document."""
    name = '<th scope="row" style="text-align:left;font-weight:normal;padding:.1em .5em">{}</th>'
    style = 'style="text-align:center;white-space:nowrap;padding:.1em 1.3em"'

    def group(tag: str, lines: Sequence[Line], cell: str) -> str:
        spelt = (_spelt(line, escape_html, _html_number) for line in lines)
        rows = (f"<tr>{name.format(row[0])}{''.join(map(cell.format, row[1:]))}</tr>\n" for row in spelt)
        return f'<{tag} style="border-top:1px solid;border-bottom:1px solid">\n{"".join(rows)}</{tag}>\n'

    return "".join(
        [
            markup.html_opening("border-collapse:collapse;", paper.title),
            group("thead", paper.head, f'<th scope="col" {style}>{{}}</th>'),
            *(group("tbody", lines, f"<td {style}>{{}}</td>") for lines in (paper.body, paper.foot)),
            markup.html_closing([" ".join(paper.notes)]),
        ]
    )
