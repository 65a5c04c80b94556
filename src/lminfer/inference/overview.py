"""A model at a glance: what `print(model)` and a notebook show."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lminfer.errors import counted, listed
from lminfer.fitting.estimates import Estimates
from lminfer.formula.request import GROUP_SIZES, is_values
from lminfer.inference.anova.anova import anova
from lminfer.inference.anova.squares import fit_columns
from lminfer.inference.coefficients import coefficients
from lminfer.inference.variance_components import deviations_line
from lminfer.table import Table, escape_html, format_number, wrap
from lminfer.table.derived import some_rows, with_notes
from lminfer.text.catalogue import resampling
from lminfer.text.catalogue import tables as table_words
from lminfer.text.message import affecting, only

# With its heading and its analysis of variance, a model then takes about 40 lines.
_MOST_ROWS, _MOST_OF_A_TERM = 20, 4


class Overview(NamedTuple):
    heading: Sequence[str]
    tables: Sequence[Table]
    closing: Sequence[str]
    notes: Sequence[str]

    @classmethod
    def of(cls, heading: Sequence[str], tables: Sequence[Table], closing: Sequence[str] = ()) -> "Overview":
        """The tables' notes are moved to the end, where each comes once."""
        notes = list(dict.fromkeys(note for table in tables for note in table.notes))
        return cls(heading, [with_notes(table, ()) for table in tables], closing, notes)

    def to_text(self) -> str:
        blocks = [
            "\n".join(map(wrap, self.heading)),
            *map(Table.to_text, self.tables),
            "\n".join(map(wrap, self.closing)),
            "\n".join(wrap(note, first="Note: ") for note in self.notes),
        ]
        return "\n\n".join(filter(None, blocks))

    def parts(self) -> list[str | Table]:
        """Its paragraphs and tables, in order."""
        return [*self.heading, *self.tables, *self.closing, *(f"Note: {note}" for note in self.notes)]

    def rendered(self, table: Callable[[Table], str], paragraph: Callable[[str], str]) -> str:
        """In a markup language, given how it writes a table and a paragraph."""
        return "\n\n".join((paragraph(p) if isinstance(p, str) else table(p)).strip() for p in self.parts())


def fitting_details(fit: Estimates) -> list[str]:
    """The options that it was fitted with."""
    request, dependence = fit.schema.request, fit.dependence
    details = [f"where {request.where}"] if request.where else []
    for role, name in request.weighting.items():
        if name == GROUP_SIZES:
            details.append("from the groups' summaries")
        elif name:
            details.append(f"with {role}" if is_values(name) else f"{role} from {name}")
    if fit.covariance.robust:
        ways = [way for way in dependence.ways if not is_values(way)]
        details.append(
            f"{fit.covariance.name} standard errors" + (f", clustered by {listed(ways)}" if ways else "")
        )
    return details


def heading(fit: Estimates) -> list[str]:
    """The formula, and then what one must know to read the coefficients."""
    dropped = round(fit.solved.sufficient.dropped)
    details = [counted(fit.n, "row") + (f" ({dropped:,} dropped)" if dropped else ""), *fitting_details(fit)]
    if references := _reference_levels(fit):
        details.append(f"reference {'levels' if references[1:] else 'level'} {listed(references)}")
    return [fit.formula, "; ".join(details), *fit.effects.summary(fit)]


def _reference_levels(fit: Estimates) -> list[str]:
    """The first level of each factor, unless it has a coefficient of its own wherever the factor appears."""
    design = fit.design
    shapes: dict[tuple[object, ...], set[tuple[int, int]]] = {}
    for _, monomial, indicator in design.coefficients:
        shapes.setdefault((monomial, *(factor for factor, _ in indicator)), set()).update(indicator)
    contrasted = {factor for seen in shapes.values() for factor, _ in seen if (factor, 0) not in seen}
    return [f"{design.schema.factors[at].name} = {design.levels[at][0]}" for at in sorted(contrasted)]


def quality(fit: Estimates) -> list[str]:
    row = {name: column.item() for name, column in fit_columns(fit).items()}
    lines = []
    if not fit.effects.one_error:
        lines.append(deviations_line(fit))
    elif not math.isnan(row["sigma"]):
        freedom = counted(fit.df_resid, "degree")
        lines.append(f"Residual standard deviation {format_number(row['sigma'])} on {freedom} of freedom")
    names = {
        "r_squared": "R²",
        "adj_r_squared": "adjusted R²",
        "within_r_squared": "within R²",
        "conditional_r_squared": "with the random effects",
    }
    shares = [
        f"{text} {format_number(row[n])}" for n, text in names.items() if not math.isnan(row.get(n, math.nan))
    ]
    return [*lines, ", ".join(shares)] if shares else lines


def overview(fit: Estimates, estimates: Table, level: float = 0.95) -> Overview:
    """`estimates` is the table of coefficients, at `level`. F is put only beside t tests."""
    resampled = only(estimates.notes, resampling.bootstrap, resampling.permutation, resampling.reassignment)
    variance = [] if resampled or math.inf in estimates["df"] else [anova(fit, alpha=1 - level)]
    return Overview.of(heading(fit), [estimates, *filter(len, variance)], quality(fit))


def leading_coefficients(fit: Estimates, most: int, most_of_a_term: int) -> list[int]:
    """All, if they are few. Otherwise a factor of many levels must not crowd out the terms after it."""
    if len(fit.design.names) <= most:
        return list(range(len(fit.design.names)))
    spans = fit.design.spans
    short = sum(min(len(span), 2 * most_of_a_term) for span in spans) <= most
    whole = 2 * most_of_a_term if short else most_of_a_term  # a short term is not cut while there is room
    return [j for span in spans for j in (span if len(span) <= whole else span[:most_of_a_term])][:most]


def at_a_glance(fit: Estimates, table: Table, level: float = 0.95) -> Overview:
    """As `overview`, with no more of the coefficients than fit a screen."""
    rows = leading_coefficients(fit, _MOST_ROWS, _MOST_OF_A_TERM)
    if len(rows) < len(table):
        notes = affecting(table.notes, table["term"][rows])
        table = with_notes(
            some_rows(table, rows), [table_words.some_coefficients(len(rows), len(table)), *notes]
        )
    return overview(fit, table, level)


def as_text(fit: Estimates) -> str:
    return at_a_glance(fit, coefficients(fit)).to_text()


def as_html(fit: Estimates) -> str:
    whole = at_a_glance(fit, coefficients(fit))
    return whole.rendered(Table._repr_html_, lambda text: f"<p>{escape_html(text)}</p>")
