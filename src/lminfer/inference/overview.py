"""A model at a glance: what `print(model)` and a notebook show."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lminfer.columns import unnamed
from lminfer.errors import counted, listed
from lminfer.fitting.estimates import Estimates
from lminfer.inference.anova.anova import anova
from lminfer.inference.coefficients import coefficients
from lminfer.inference.stats import stats
from lminfer.table import Table, escape_html, format_number, wrap


class Overview(NamedTuple):
    heading: Sequence[str]
    tables: Sequence[Table]
    closing: Sequence[str]
    notes: Sequence[str]

    @classmethod
    def of(cls, heading: Sequence[str], tables: Sequence[Table], closing: Sequence[str] = ()) -> "Overview":
        """The tables' notes are moved to the end, where each comes once."""
        notes = list(dict.fromkeys(note for table in tables for note in table.notes))
        return cls(heading, [table._with_notes(()) for table in tables], closing, notes)

    def to_text(self) -> str:
        blocks = [
            "\n".join(map(wrap, self.heading)),
            *map(Table.to_text, self.tables),
            "\n".join(map(wrap, self.closing)),
            "\n".join(wrap(note, first="Note: ") for note in self.notes),
        ]
        return "\n\n".join(filter(None, blocks))

    def rendered(self, table: Callable[[Table], str], paragraph: Callable[[str], str]) -> str:
        """In a markup language, given how it writes a table and a paragraph."""
        ending = [*self.closing, *(f"Note: {note}" for note in self.notes)]
        blocks = [*map(paragraph, self.heading), *map(table, self.tables), *map(paragraph, ending)]
        return "\n\n".join(block.strip() for block in blocks)


def heading(fit: Estimates) -> list[str]:
    """The formula, and then what one must know to read the coefficients."""
    request, dropped = fit.schema.request, round(fit.solved.sufficient.dropped)
    details = [counted(fit.n, "row") + (f" ({dropped:,} dropped)" if dropped else "")]
    for role, name in (("weights", request.weights), ("frequencies", request.frequencies)):
        if name:
            details.append(f"with {role}" if name == unnamed(role) else f"{role} from {name}")
    if not fit.classical:
        details.append(f"{fit.covariance.name} standard errors")
    if references := _reference_levels(fit):
        details.append(f"reference level{'s' * (len(references) > 1)} {listed(references)}")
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
    row = stats(fit).rows()[0]
    sigma, r_squared, adjusted = (
        format_number(row[name]) for name in ("sigma", "r_squared", "adj_r_squared")
    )
    return [
        f"Residual standard deviation {sigma} on {counted(fit.df_resid, 'degree')} of freedom",
        f"R² {r_squared}, adjusted R² {adjusted}",
    ]


def overview(fit: Estimates, estimates: Table, level: float = 0.95) -> Overview:
    """`estimates` is the table of coefficients, at `level`. If its tests are z, no F is put beside them."""
    variance = [] if math.inf in estimates["df"] else [anova(fit, alpha=1 - level)]
    return Overview.of(heading(fit), [estimates, *variance], quality(fit))


def as_text(fit: Estimates) -> str:
    return overview(fit, coefficients(fit)).to_text()


def as_html(fit: Estimates) -> str:
    whole = overview(fit, coefficients(fit))
    return whole.rendered(Table._repr_html_, lambda text: f"<p>{escape_html(text)}</p>")
