"""Keeping users' text as text in the terminal, HTML, Markdown, LaTeX and spreadsheets."""

import html
import re
import unicodedata

from lminfer.errors import printable

_MARKDOWN_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# Underscores inside a word and brackets that open no link are inert, so `std_error` and `g[b]` stay legible.
_MARKDOWN_MARKS = re.compile(r"[\\`*|$~]|(?<![^\W_])_|_(?![^\W_])|\](?=\()|^[\[#]|^[-+](?=[-+ ]|$)")
_MARKDOWN_LIST_NUMBER = re.compile(r"^(\d+)([.)] )")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_FORMULA_STARTS = tuple("=+-@＝＋－＠")

_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
_SYMBOLS = {
    **{
        letter: "\\" + (name if letter.islower() else name.title())
        for letter in _GREEK
        for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
    },
    **{mark: f"{{}}^{{{plain}}}" for mark, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁻ᵀ", "0123456789-T", strict=True)},
    **{mark: f"{{}}_{{{plain}}}" for mark, plain in zip("₀₁₂₃₄₅₆₇₈₉ᵢⱼ", "0123456789ij", strict=True)},
    "−": "-",
    "±": r"\pm",
    "×": r"\times",
    "·": r"\cdot",
    "≤": r"\leq",
    "≥": r"\geq",
    "≠": r"\neq",
    "≈": r"\approx",
    "√": r"\surd",
    "∞": r"\infty",
    "‖": r"\|",
}
_LATEX = str.maketrans(
    {
        **{mark: "\\" + mark for mark in "&%$#_{}"},
        **{mark: rf"\ensuremath{{{symbol}}}" for mark, symbol in _SYMBOLS.items()},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)
_MATH = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "<>|*"},
    **{mark: f"{{{symbol}}}" for mark, symbol in _SYMBOLS.items()},
    "\\": r"{\backslash}",
    "~": r"{\sim}",
    "^": r"{\hat{\ }}",
    "`": r"{\grave{\ }}",
}
_MATH_MARKS = re.compile(f"([{re.escape(''.join(_MATH))}])")


def escape_text(text: str) -> str:
    """One line that a terminal shows as it is: control characters and newlines are spelt out."""
    return printable(text).replace("\n", "\\n")


def escape_html(text: str) -> str:
    """Text for an HTML element or a quoted attribute. It is ASCII, so it suits a page in any encoding."""
    return html.escape(escape_text(text)).encode("ascii", "xmlcharrefreplace").decode()


def escape_markdown(text: str) -> str:
    """Text for a Markdown paragraph or table cell."""
    escaped = _MARKDOWN_MARKS.sub(r"\\\g<0>", escape_text(text).strip())
    return _MARKDOWN_LIST_NUMBER.sub(r"\1\\\2", escaped).translate(_MARKDOWN_ENTITIES)


def escape_latex(text: str) -> str:
    """Text for LaTeX's text mode. Inside a formula, use `math_text`."""
    escaped = re.sub("-(?=-)", "-{}", escape_text(text).translate(_LATEX))
    # At the start of a row, these two would be read as options of the line break before them.
    return "{}" + escaped if escaped.lstrip().startswith(("[", "*")) else escaped


def math_text(text: str) -> str:
    r"""Upright text inside a formula, in a form that LaTeX, MathJax and KaTeX all read.

    >>> print(math_text("lot_size"))
    \text{lot}\_\text{size}
    """
    parts = _MATH_MARKS.split(escape_text(text))
    return "".join(_MATH.get(part) or rf"\text{{{part}}}" for part in parts if part)


def escape_spreadsheet(text: str) -> str:
    """Text for a CSV cell: an apostrophe goes before anything that a spreadsheet would compute."""
    text = printable(text)
    return "'" + text if text.lstrip().startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(text) else text
