"""Keeping users' text as text in the terminal, HTML, Markdown, LaTeX and spreadsheets."""

import html
import re
import string
import unicodedata

from lminfer.errors import printable

_MARKDOWN_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# Underscores inside a word and brackets that open no link are inert, so `std_error` and `g[b]` stay legible.
_MARKDOWN_MARKS = re.compile(r"[\\`*|$~]|(?<![^\W_])_|_(?![^\W_])|\](?=\()|^[\[#]|^[-+](?=[-+ ]|$)")
_MARKDOWN_LIST_NUMBER = re.compile(r"^(\d+)([.)] )")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_FORMULA_STARTS = tuple("=+-@＝＋－＠")

_LIKE_LATIN = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True))
_GREEK = {
    **{
        letter: "\\" + (name if letter.islower() else name.title())
        for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
        for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
    },
    **{letter: rf"\mathrm{{{latin}}}" for letter, latin in _LIKE_LATIN.items()},
    "ο": "o",
    "ς": r"\varsigma",
}
_ACCENTS = {"\u0301": "acute", "\u0308": "ddot", "\u0302": "hat", "\u0304": "bar", "\u0303": "tilde"}
_SYMBOLS = {
    **_GREEK,
    **{
        letter: rf"\{_ACCENTS[accents[-1]]}{{{_GREEK[base]}}}"
        for letter in "άέήίόύώϊϋΐΰΆΈΉΊΌΎΏΪΫ"
        for base, *accents in [list(unicodedata.normalize("NFD", letter))]
    },
    **{mark: f"{{}}^{{{plain}}}" for mark, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁻ᵀ", "0123456789-T", strict=True)},
    **{mark: f"{{}}_{{{plain}}}" for mark, plain in zip("₀₁₂₃₄₅₆₇₈₉ᵢⱼₖₙₜ", "0123456789ijknt", strict=True)},
    "−": "-",
    "∑": r"\Sigma",
    "∂": r"\partial",
    "′": "{}'",
    "∫": r"\int",
    "∈": r"\in",
    "∝": r"\propto",
    "∆": r"\Delta",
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
# Letters and quotation marks that LaTeX's default font encoding lacks, whatever the document's preamble.
_NEEDING_T1 = {
    ord(mark): rf"{{\fontencoding{{T1}}\selectfont {mark}}}" for mark in "«»‹›„‚ąĄęĘįĮųŲǫǪðÐþÞđĐŋŊ"
}
# An accent that has no letter of its own, as in x̄, is set as mathematics.
_ACCENTED = {
    letter + mark: rf"\{accent}{{{_GREEK.get(letter, letter)}}}"
    for letter in (*string.ascii_letters, *_GREEK)
    for mark, accent in _ACCENTS.items()
}
_ACCENTED_MARKS = f"[A-Za-z{''.join(_GREEK)}][{''.join(_ACCENTS)}]"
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
_MATH_MARKS = re.compile(f"({_ACCENTED_MARKS}|[{re.escape(''.join(_MATH))}])")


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
    parts = re.split(f"({_ACCENTED_MARKS})", unicodedata.normalize("NFC", escape_text(text)))
    escaped = "".join(
        rf"\ensuremath{{{_ACCENTED[part]}}}" if part in _ACCENTED else part.translate(_LATEX)
        for part in parts
    )
    escaped = for_pdflatex(re.sub("-(?=-)", "-{}", escaped))
    # At the start of a row, these two would be read as options of the line break before them.
    return "{}" + escaped if escaped.lstrip().startswith(("[", "*")) else escaped


def for_pdflatex(latex: str) -> str:
    """What only a document needs: a notebook would not understand it."""
    return latex.translate(_NEEDING_T1)


def math_text(text: str) -> str:
    r"""Upright text inside a formula, in a form that LaTeX, MathJax and KaTeX all read.

    >>> print(math_text("lot_size"))
    \text{lot}\_\text{size}
    """
    parts = _MATH_MARKS.split(unicodedata.normalize("NFC", escape_text(text)))
    return "".join(_MATH.get(part) or _ACCENTED.get(part) or rf"\text{{{part}}}" for part in parts if part)


def escape_spreadsheet(text: str) -> str:
    """Text for a CSV cell: an apostrophe goes before anything that a spreadsheet would compute."""
    text = printable(text)
    return "'" + text if text.lstrip().startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(text) else text
