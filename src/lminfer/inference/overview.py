"""A model at a glance: what `print(model)` and a notebook show."""

from lminfer.engine.fit import Fit
from lminfer.errors import counted
from lminfer.inference.anova import anova
from lminfer.inference.coefficients import coefficients, stats
from lminfer.table import Table, escape_html, format_number, wrap


def _without_notes(table: Table, omit: str = "") -> Table:
    return Table({name: table[name] for name in table if name != omit}, title=table.title)


def heading(fit: Fit) -> str:
    request = fit._schema.request
    details = [counted(fit.n, "row")]
    details += [
        f"{role} {name}"
        for role, name in (("weights", request.weights), ("frequencies", request.frequencies))
        if name
    ]
    return f"{fit.formula}  ({', '.join(details)})"


def tables(fit: Fit, level: float = 0.95) -> list[Table]:
    """The coefficients and the analysis of variance, without the notes that both would repeat."""
    return [_without_notes(coefficients(fit, level=level)), _without_notes(anova(fit, alpha=1 - level))]


def quality(fit: Fit) -> str:
    row = stats(fit).rows()[0]
    shown = {name: format_number(float("nan") if value is None else value) for name, value in row.items()}
    return (
        f"R² = {shown['r_squared']}, adjusted R² = {shown['adj_r_squared']}, "
        f"residual standard deviation = {shown['sigma']}"
    )


def as_text(fit: Fit, level: float = 0.95) -> str:
    blocks = [wrap(heading(fit)), *(table.to_text() for table in tables(fit, level)), wrap(quality(fit))]
    if fit.notes:
        blocks.append("\n".join(wrap(note, first="Note: ") for note in fit.notes))
    return "\n\n".join(blocks)


def as_html(fit: Fit) -> str:
    paragraphs = [
        f"<p>{escape_html(text)}</p>" for text in (quality(fit), *(f"Note: {note}" for note in fit.notes))
    ]
    title = f"<p><strong>{escape_html(heading(fit))}</strong></p>"
    return "\n".join([title, *(table._repr_html_() for table in tables(fit)), *paragraphs])
