"""What every plot shares: its axes, colours, headings and labels. Nothing here changes a global setting."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any, Literal

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.patheffects import withStroke

from lminfer.errors import Error, printable
from lminfer.fitting.estimates import Estimates
from lminfer.table.wrapping import shortened, width_of
from lminfer.text.catalogue import fitting, plotting
from lminfer.text.message import only

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, RED, GREEN, PINK, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
GREY = "#777777"
COLOURS = (BLUE, RED, GREEN, PINK, ORANGE, SKY, "#332288", GREY)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")

KeyEntry = tuple[Artist | tuple[Artist, ...], str]
Key = list[KeyEntry]

_WIDTH, _HEIGHT = 7.0, 4.8  # inches
_LETTER = 0.56  # the usual width of one, in font sizes
# Matplotlib's own font lacks these scripts. It falls back on the others that a text names.
_FIRST_EXOTIC = "\u0900"  # Devanagari
_WIDER_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Zen Hei", "Droid Sans Fallback", "Arial Unicode MS"),
    *("Hiragino Sans", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Noto Sans Devanagari"),
    "Noto Sans Thai",
)


def axes_for(ax: Axes | None, *, height: float = _HEIGHT) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(_WIDTH, height), layout="constrained").add_subplot()
    elif not isinstance(ax, Axes):
        raise Error(plotting.not_axes(type(ax).__name__))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def ink() -> Any:
    """Black, or what stands for it in the user's style."""
    return mpl.rcParams["text.color"]


def literal(*texts: str) -> dict[str, Any]:
    """The properties of a text that holds users' names: no markup, and a font for any script at hand."""
    exotic = any(letter >= _FIRST_EXOTIC and letter.isalpha() for text in texts for letter in text)
    installed = {font.name for font in fontManager.ttflist} if exotic else ()
    family = [*mpl.rcParams["font.family"], *(name for name in _WIDER_FONTS if name in installed)]
    return {"parse_math": False, "usetex": False, "fontfamily": family}


def points_of(size: str | float) -> float:
    return FontProperties(size=size).get_size_in_points()


def size_in_points(ax: Axes) -> tuple[float, float]:
    """The width and height of the axes, in points."""
    return ax.bbox.width * 72 / ax.figure.dpi, ax.bbox.height * 72 / ax.figure.dpi


def text_width(text: str, size: str | float) -> float:
    return width_of(text) * _LETTER * points_of(size)


def _wrapped(text: str, width: float, size: str | float, lines: int) -> str:
    text = printable(text)
    letters = int(width / max(text_width(text, size), 1) * len(text))
    return textwrap.fill(text, max(letters, 4), max_lines=lines, placeholder=" …", break_on_hyphens=False)


def exact_fit_notes(fit: Estimates) -> list[str]:
    return [*only(fit.notes, fitting.exact_fit)]


def covariance_notes(fit: Estimates) -> list[str]:
    """What a plot of intervals must say about the standard errors behind them."""
    if fit.perfect:
        return exact_fit_notes(fit)
    return [] if not fit.covariance.own_df else [plotting.standard_errors(fit.covariance.name)]


def add_headings(
    ax: Axes,
    title: str,
    x: str,
    y: str,
    *,
    notes: Sequence[str] = (),
    key: Sequence[KeyEntry] = (),
    margin: float = 0.0,
) -> Axes:
    """Name the axes, and stack the title, the notes and the key above them, where they cover nothing.

    `margin` is the width, in points, that long tick labels will take from the axes.
    """
    (width, height), style, settings = size_in_points(ax), literal(title, x, y), mpl.rcParams
    width = max(width - margin, width / 3)
    ax.set_xlabel(_wrapped(x, width, settings["axes.labelsize"], 2), **style)
    ax.yaxis.get_offset_text().set(x=-0.02, horizontalalignment="right")  # "1e6", clear of the key
    ax.yaxis.OFFSETTEXTPAD = 8
    pad = 6.0
    if key or notes:
        pad += _legend(ax, key, _wrapped(" ".join(notes), width, "small", 5), width)
    ax.set_title(_wrapped(title, width, settings["axes.titlesize"], 3), loc="center", pad=pad, **style)
    ax.set_ylabel(_wrapped(y, max(height - pad, height / 3), settings["axes.labelsize"], 3), **style)
    ax.title.set(x=0, horizontalalignment="left")
    return ax


def _legend(ax: Axes, key: Sequence[KeyEntry], notes: str, width: float) -> float:
    """Add the key in as few rows as fit the width, and give its height in points."""
    labels, size = [_wrapped(label, width - 30, "small", 2) for _, label in key], points_of("small")
    widths = [min(text_width(label, size) + 3 * size, width) for label in labels]
    rows = 1
    while rows < len(key) and sum(max(widths[at : at + rows]) for at in range(0, len(key), rows)) > width:
        rows += 1
    legend = ax.legend(
        [handle for handle, _ in key],
        ["-"] * len(key),  # set below, as Matplotlib hides a label that starts with an underscore
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=max(math.ceil(len(key) / rows), 1),
        title=notes,
        alignment="left",
        frameon=False,
        fontsize=size,
        title_fontsize=size,
        borderaxespad=0,
        borderpad=0.3,
        labelspacing=0.35,
        columnspacing=1.2,
        handlelength=1.8,
        handletextpad=0.5,
    )
    style = literal(notes, *labels)
    legend.get_title().set(alpha=0.75, **style)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **style)
    return float(legend.get_window_extent().height * 72 / ax.figure.dpi)


def name_places(ax: Axes, which: Literal["x", "y"], names: Sequence[object]) -> tuple[int, float]:
    """Name the places 0, 1, … of an axis, or every so many if they would overlap.

    Gives that step, and the width of the longest name in points.
    """
    width, height = size_in_points(ax)
    size = points_of(mpl.rcParams["xtick.labelsize" if which == "x" else "ytick.labelsize"])
    labels = [shortened(name, max(int(width / 12), 12) if which == "y" else 20) for name in names]
    longest, style = max(text_width(label, size) for label in labels), literal(*labels)
    if which == "y":
        step = math.ceil(len(labels) * 1.3 * size / (0.9 * height))
        ax.set_yticks(range(0, len(labels), step), labels[::step], **style)
        ax.set_ylim(len(labels) - 0.5 + 0.2 * step, -0.5 - 0.2 * step)
        return step, longest
    step = math.ceil(len(labels) * 1.9 * size / width)
    slot = width / len(labels) * step - size
    letters = int(slot / text_width("x", size))
    if letters >= 10:
        labels = [_wrapped(shortened(name, 2 * letters), slot, size, 4) for name in names]
    elif longest > slot:
        style |= {"rotation": 45, "horizontalalignment": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(0, len(labels), step), labels[::step], **style)
    ax.set_xlim(-0.5, len(labels) - 0.5)
    return step, longest


def step_notes(step: int, count: int, noun: str) -> list[str]:
    return [plotting.some_are_named(count, noun, step)] if step > 1 else []


def name_rows(ax: Axes, rows: Sequence[tuple[float, float, int]]) -> None:
    """Write each row's number beside its point, within the axes and clear of the other numbers."""
    (width, height), size = size_in_points(ax), points_of("small")
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    height *= 0.75  # the heading may yet take some
    places = [
        ((x - left) / (right - left) * width, (y - bottom) / (top - bottom) * height) for x, y, _ in rows
    ]
    taken = [(across, up, 0.0) for across, up in places]  # centres and half-widths
    for (x, y, row), (across, up) in zip(rows, places, strict=True):
        half = text_width(f"row {row}", size) / 2
        sides = (half + 7, -half - 7)
        for aside, rise in ((aside, lines * size) for lines in (0, 1.3, -1.3, 2.6, -2.6) for aside in sides):
            inside = half <= across + aside <= width - half and 0 <= up + rise <= height
            if inside and all(
                abs(across + aside - u) > half + reach + 3
                or abs(up + rise - v) > (1.2 if reach else 0.6) * size
                for u, v, reach in taken
            ):
                taken.append((across + aside, up + rise, half))
                line = {"arrowstyle": "-", "color": GREY, "linewidth": 0.6, "shrinkA": 0} if rise else None
                ax.annotate(
                    f"row {row}",
                    (x, y),
                    (aside, rise),
                    textcoords="offset points",
                    ha="center",
                    va="center",
                    size=size,
                    arrowprops=line,
                    path_effects=[withStroke(linewidth=2.5, foreground=ax.get_facecolor())],
                    zorder=5,
                ).set_in_layout(False)
                break
