"""Worked explanations: plain text that a notebook typesets."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from lminfer.table.escape import escape_html, escape_latex, escape_markdown, escape_text, for_pdflatex
from lminfer.table.wrapping import padded, width_of, wrap

_WIDEST_LABEL = 24


class Step(NamedTuple):
    """One line of an explanation. With no text, the label is a heading.

    `latex` is the same line as a formula, without dollar signs; a notebook shows it in place of `text`.
    Put names into it with `math_text`.
    """

    label: str
    text: str
    latex: str | None = None


class Explanation(str):
    """The text of a worked explanation, wrapped at 80 columns. A notebook typesets its mathematics."""

    _steps: tuple[Step, ...]

    def __new__(cls, steps: Iterable[Step]) -> Self:
        steps = tuple(steps)
        labels = [width_of(escape_text(step.label)) for step in steps if step.text]
        indent = min(max(labels, default=0), _WIDEST_LABEL) + 2
        self = super().__new__(cls, "\n".join(_plain(step, indent) for step in steps).lstrip("\n"))
        self._steps = steps
        return self

    def __reduce__(self) -> tuple[type[Self], tuple[tuple[Step, ...]]]:
        return type(self), (self._steps,)

    def __repr__(self) -> str:
        return str(self)

    @property
    def steps(self) -> tuple[Step, ...]:
        return self._steps

    def to_markdown(self) -> str:
        """With LaTeX between dollar signs."""
        return "\n\n".join(map(_typeset, self._steps))

    _repr_markdown_ = to_markdown

    def to_html(self) -> str:
        """An HTML fragment, a paragraph a step."""
        return "\n".join(
            f"<p><strong>{escape_html(step.label)}</strong> {escape_html(step.text)}</p>"
            for step in self._steps
        )

    def to_latex(self) -> str:
        """It needs no package: the one command of amsmath that it uses is defined if it is absent."""
        return "\n\n".join([r"\providecommand{\text}[1]{\mbox{#1}}", *map(_latex_step, self._steps)])


def _latex_step(step: Step) -> str:
    label = escape_latex(step.label) + (":" if step.text and step.label else "")
    body = f"${for_pdflatex(step.latex)}$" if step.latex else escape_latex(step.text)
    return rf"\noindent\textbf{{{label}}} {body}"


def _plain(step: Step, indent: int) -> str:
    if not step.text:
        return "\n" + wrap(step.label)
    label = escape_text(step.label) + ":" if step.label else ""
    if width_of(label) >= indent:
        return wrap(label) + "\n" + wrap(step.text, first=" " * indent)
    return wrap(step.text, first=padded(label, indent))


def _typeset(step: Step) -> str:
    if not step.text:
        return f"#### {_prose(step.label)}"
    body = rf"$\displaystyle {step.latex.strip()}$" if step.latex else _prose(step.text)
    return f"**{_prose(step.label)}:** {body}" if step.label else body


def _prose(text: str) -> str:
    # MathJax runs after Markdown has removed the backslash, but pairs no dollars across elements.
    return escape_markdown(text).replace(r"\$", r"<span>\$</span>")
