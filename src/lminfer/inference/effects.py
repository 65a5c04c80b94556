"""The absorbed or random effects, level by level."""

from lminfer.fitting.estimates import Estimates
from lminfer.table import Table


def effects(fit: Estimates) -> Table:
    """A row for each level of each absorbed or random factor, with its estimated effect."""
    columns, notes = fit.effects.table(fit)
    return Table(columns, title="Effects", notes=notes)
