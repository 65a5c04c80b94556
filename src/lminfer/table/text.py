"""Tables for the terminal: aligned on the decimal point, and fitted into 80 columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress, repeat, takewhile, zip_longest

import numpy as np

from lminfer.table.digits import DIGITS, FEWEST_DIGITS
from lminfer.table.printed import ELLIPSIS, PrintedColumn, PrintedNumber, PrintedTable
from lminfer.table.wrapping import WIDTH, all_padded, lines_of, padded, widest, width_of, wrap

_GAP = 2
_NARROWEST_WRAP = 16
_NOT_ALIGNED = frozenset(("", "NaN", "inf", "-inf", "<1e-300", ELLIPSIS))
_NARROWEST_LABEL, _NARROWEST_PAPER_LABEL = len("Intercept"), 30


def text_table(layout_with: Callable[[int], PrintedTable], title: str, notes: Sequence[str]) -> str:
    """`layout_with` gives the table's words with some number of digits."""
    return "\n".join([*_heading(title), *_fitted(layout_with), *_footing(notes)])


def text_stream(layouts: Iterable[PrintedTable], title: str, notes: Iterable[str]) -> Iterator[str]:
    """Batches under one header. What comes later is unknown, so a column may widen and lines may be long."""
    widths: list[int] = []
    for layout in layouts:
        cells = _lined_up(layout)
        is_first = not widths
        widths = [min(max(pair), WIDTH) for pair in zip_longest(widths, map(_width, cells), fillvalue=0)]
        lines = _grid(cells, widths, _GAP)
        yield "\n".join([*_heading(title), *lines, ""] if is_first else [*lines[2:], ""])
    yield "".join(line + "\n" for line in _footing(list(notes)))


def _heading(title: str) -> list[str]:
    return [wrap(title)] if title else []


def _footing(notes: Sequence[str]) -> list[str]:
    return ["", *(wrap(note, first="Note: ") for note in notes)] if notes else []


def _fitted(layout_with: Callable[[int], PrintedTable]) -> list[str]:
    """The first arrangement that fits, from the most legible to the most compact."""
    layout = layout_with(DIGITS)
    if not (full := _lined_up(layout)):
        return []
    if not (grid := _if_fits(full, _GAP)):
        brief = _lined_up(layout_with(FEWEST_DIGITS))
        grid = _if_fits(brief, _GAP) or _if_fits(brief, 1) or _wrapped(full)
        grid = grid or _overhanging(brief, _NARROWEST_PAPER_LABEL if layout.centred else _NARROWEST_LABEL)
        if not grid and len(full[0].words) == 1:
            return _vertical(full)
    grids = [grid] if grid else _blocks(full, every_row=layout.centred)
    return [line for block in grids for line in ["", *_ruled(block, layout)]][1:]


def _ruled(grid: list[str], layout: PrintedTable) -> list[str]:
    """A grid with its rule where the layout has them."""
    header, rule, *rows = grid
    lines = [header, *rows]
    for at in reversed(layout.rules):
        lines.insert(at + 1, "-" * len(rule) if layout.centred else rule)
    return lines


def _lined_up(layout: PrintedTable) -> list[PrintedColumn]:
    return [
        _centred(column) if layout.centred and column.numeric else _aligned(column)
        for column in layout.columns
    ]


def _centred(column: PrintedColumn) -> PrintedColumn:
    """Figures line up on their decimal points, and words are centred."""
    halves = {}
    for word in column.words:
        if isinstance(word, PrintedNumber):
            whole = len(word) - len(word.lstrip("(-0123456789,"))
            halves[word] = word[:whole], word[whole:]
    left, right = (max((len(pair[side]) for pair in halves.values()), default=0) for side in (0, 1))
    words = [
        halves[word][0].rjust(left) + halves[word][1].ljust(right)
        if isinstance(word, PrintedNumber)
        else word
        for word in (column.name, *column.words)
    ]
    width = widest(words)
    name, *words = (padded(" " * ((width - width_of(word)) // 2) + word, width) for word in words)
    return column._replace(name=name, words=words)


def _aligned(column: PrintedColumn) -> PrintedColumn:
    """Pad numbers on the right, so that their decimal points line up."""
    if not column.numeric:
        return column
    words = column.words
    lengths = np.fromiter(map(len, words), int)
    points = np.fromiter(map(str.find, words, repeat(".")), int)
    is_number = ~np.fromiter(map(_NOT_ALIGNED.__contains__, words), bool)
    tails = (lengths - points) * (is_number & (points >= 0))
    lengths += (tails.max(initial=0) - tails) * is_number
    return column._replace(words=list(map(str.ljust, words, lengths.tolist())))


def _width(column: PrintedColumn) -> int:
    return max(width_of(column.name), widest(column.words))


def _total(widths: Sequence[int], gap: int) -> int:
    return sum(widths) + gap * (len(widths) - 1)


def _if_fits(cells: Sequence[PrintedColumn], gap: int) -> list[str]:
    widths = [_width(column) for column in cells]
    return _grid(cells, widths, gap) if _total(widths, gap) <= WIDTH else []


def _wrapped(cells: Sequence[PrintedColumn]) -> list[str]:
    """Wrap the widest columns of text, if they then fit without breaking a word."""
    widths = [_width(column) for column in cells]
    least = [
        width if column.numeric else min(width, max(_NARROWEST_WRAP, _longest_word(column)))
        for column, width in zip(cells, widths, strict=True)
    ]
    for limit in range(WIDTH, _NARROWEST_WRAP - 1, -1):
        narrowed = [max(low, min(width, limit)) for low, width in zip(least, widths, strict=True)]
        if _total(narrowed, _GAP) <= WIDTH:
            return _grid(cells, narrowed, _GAP)
    return []


def _longest_word(column: PrintedColumn) -> int:
    return max(width_of(word) for text in {column.name, *column.words} for word in text.split(" "))


def _overhanging(cells: Sequence[PrintedColumn], narrowest: int) -> list[str]:
    """Give each label that is too long a line of its own, if the rest then fits."""
    labels, *rest = cells
    widths = [_width(column) for column in rest]
    free = WIDTH - _total(widths, 1) - 1
    if labels.numeric or free < max(narrowest, width_of(labels.name)):
        return []
    short = labels._replace(words=[word if width_of(word) <= free else "" for word in labels.words])
    header, rule, *rows = _grid([short, *rest], [free, *widths], 1)
    return [
        header,
        rule,
        *(
            row if word == kept else f"{wrap(word)}\n{row}"
            for word, kept, row in zip(labels.words, short.words, rows, strict=True)
        ),
    ]


def _labels(cells: Sequence[PrintedColumn]) -> Sequence[PrintedColumn]:
    """The first columns, which tell the rows apart: up to `term` or `row`, or else one of text."""
    keys = len(list(takewhile(lambda column: column.name not in ("term", "row"), cells))) + 1
    if keys < len(cells) and _total(list(map(_width, cells[:keys])), _GAP) <= WIDTH * 2 // 3:
        return cells[:keys]
    return cells[:1] if len(cells) > 1 and not cells[0].numeric else []


def _blocks(cells: Sequence[PrintedColumn], *, every_row: bool) -> list[list[str]]:
    """Columns in several grids, one under another. The labels are repeated in each."""
    labels = _labels(cells)
    label_widths = [min(_width(column), WIDTH // 2) for column in labels]
    free = WIDTH - sum(label_widths) - _GAP * len(labels)
    blocks: list[tuple[list[PrintedColumn], list[int]]] = []
    for column in cells[len(labels) :]:
        width = min(_width(column), free)
        if not blocks or _total([*blocks[-1][1], width], _GAP) > WIDTH:
            blocks.append(([*labels], [*label_widths]))
        blocks[-1][0].append(column)
        blocks[-1][1].append(width)
    if every_row or not labels:
        return [_grid(block, widths, _GAP) for block, widths in blocks]
    (first, widths), *later = blocks
    grids = (_grid(_filled_rows(block, len(labels)), widths, _GAP) for block, widths in later)
    return [_grid(first, widths, _GAP), *(grid for grid in grids if len(grid) > 2)]


def _filled_rows(block: list[PrintedColumn], labels: int) -> list[PrintedColumn]:
    """Without the rows that would show only their labels."""
    filled = [any(map(str.strip, row)) for row in zip(*(c.words for c in block[labels:]), strict=True)]
    return [column._replace(words=list(compress(column.words, filled))) for column in block]


def _vertical(cells: Sequence[PrintedColumn]) -> list[str]:
    """A single row, with a line for each column."""
    numbers = _aligned(
        PrintedColumn("", [column.words[0] for column in cells if column.numeric], numeric=True)
    )
    number_width, next_number = _width(numbers), iter(numbers.words)
    values = [
        next(next_number).rjust(number_width) if column.numeric else column.words[0] for column in cells
    ]
    pair = [
        PrintedColumn("", [column.name for column in cells], numeric=False),
        PrintedColumn("", values, numeric=False),
    ]
    name_width = min(_width(pair[0]), WIDTH // 2)
    return _grid(pair, [name_width, min(_width(pair[1]), WIDTH - _GAP - name_width)], _GAP)[2:]


def _grid(cells: Sequence[PrintedColumn], widths: Sequence[int], gap: int) -> list[str]:
    """The header, a rule, and an entry for each row. An entry with wrapped cells has several lines."""
    space = " " * gap
    columns = [
        all_padded([column.name, "-" * width, *column.words], width, right=column.numeric)
        for column, width in zip(cells, widths, strict=True)
    ]
    if all(_width(column) <= width for column, width in zip(cells, widths, strict=True)):
        return list(map(str.rstrip, map(space.join, zip(*columns, strict=True))))
    return [
        "\n".join(
            space.join(map(padded, line, widths)).rstrip()
            for line in zip_longest(*map(lines_of, row, widths), fillvalue="")
        )
        for row in zip(*columns, strict=True)
    ]
