"""Comparisons between adjusted means, as families of tests."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from lminfer.arrays import Ints
from lminfer.data.opening import Data
from lminfer.errors import Error, suggestion
from lminfer.fitting.estimates import Estimates
from lminfer.inference.explaining import percent, t_table_steps
from lminfer.inference.families import Family, check_adjust, family_rows
from lminfer.inference.given_rows import given_rows
from lminfer.inference.marginal_means.describing import (
    adjustment_notes,
    error_notes,
    level_columns,
    level_texts,
    settings,
    undefined_notes,
)
from lminfer.inference.marginal_means.grid import Grid, check_size
from lminfer.inference.marginal_means.means import Names, grid_for
from lminfer.numerics.doubles import add
from lminfer.options import check_choice, check_probability
from lminfer.table import Step, Table
from lminfer.text.catalogue import marginal

_MEANING = {
    "none": "Each test and interval keeps its rate on its own; among many, some will mislead by chance.",
    "fdr": "On average, at most {alpha} of the rejections in a family are false; any one of them may be.",
}
_FAMILY_MEANING = (
    "If the model is true, a family's intervals all hold their true values in at least {level} of "
    "repeated data sets; a difference that is not rejected is not shown to be zero."
)


def contrasts(
    fit: Estimates,
    term: Names,
    *,
    method: str | None = None,
    control: Any = None,
    adjust: str = "exact",
    by: Names | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    data: Data = None,
) -> Table:
    """Differences between the adjusted `means` of a factor, with tests and intervals for the whole family.

    `method` is "pairwise" (each later level less each earlier one) or "control" (each level less `control`,
    by default the reference level). It is "pairwise" unless a control is given. `adjust` is "exact" (the
    multivariate t: Tukey's for balanced pairs, Dunnett's for a control), "tukey", "scheffe", "bonferroni",
    "holm", "fdr" or "none". Each `by` group is a family of its own.

    >>> import lminfer as lm
    >>> model = lm.fit("mpg ~ weight + origin", "examples/cars.csv")
    >>> model.contrasts("origin")["term"].tolist()
    ['Europe - America', 'Japan - America', 'Japan - Europe']
    """
    level, adjust = check_probability(level, "level"), check_adjust(adjust)
    usual = "pairwise" if control is None else "control"
    pairwise = (
        check_choice(usual if method is None else method, "method", ("pairwise", "control")) == "pairwise"
    )
    if pairwise and control is not None:
        raise Error(marginal.control_with_pairwise())
    fit = given_rows(fit, data)
    grid, compared, groups = grid_for(fit, term, by, at)
    labels = [":".join(cell) for cell in level_texts(grid, compared, np.arange(grid.size))]
    pairs = _pairs(grid, compared, groups, labels, pairwise, control)
    weights, families, estimable = grid.weights(), [], []
    for later, earlier in pairs:
        # Subtracting weights, not means, lets an empty cell that both means need cancel exactly.
        linear = grid.linear(np.array(add(weights[:, later], -weights[:, earlier])))
        involved = len({*later[linear.estimable].tolist(), *earlier[linear.estimable].tolist()})
        families.append(family_rows(fit, linear, adjust, level=level, means=involved if pairwise else None))
        estimable.append(linear.estimable)

    later, earlier = np.concatenate(pairs, axis=1)
    labels = [f"({label})" if " - " in label or label.startswith("-") else label for label in labels]
    terms = [f"{labels[i]} - {labels[j]}" for i, j in zip(later.tolist(), earlier.tolist(), strict=True)]
    numbers = {name: np.concatenate([f.columns[name] for f in families]) for name in families[0].columns}
    within = settings(grid, groups, later)
    names = [f"{text} at {place}" for text, place in zip(terms, within, strict=True)] if groups else terms
    notes = [
        *adjustment_notes(grid, compared, differences=True),
        *_family_notes(families, groups),
        *undefined_notes(grid, "difference", names, np.concatenate(estimable), later, earlier),
        *error_notes(fit),
    ]
    title = f"Differences in mean {fit.schema.response_name} by {':'.join(compared)}"
    return Table(
        {**level_columns(grid, groups, later), "term": terms, **numbers},
        title=f"{title}, with {percent(level)} confidence intervals",
        notes=notes,
        steps=_contrast_steps({"term": names, **numbers}, families, level),
    )


def _pairs(
    grid: Grid, compared: list[str], groups: list[str], labels: list[str], pairwise: bool, control: Any
) -> list[Ints]:
    """For each family, the rows of the later means above those of the earlier ones."""
    keys = np.column_stack([np.zeros(grid.size, int), *(grid.codes[name] for name in groups)])
    members = np.split(np.arange(grid.size), np.flatnonzero(np.diff(keys, axis=0).any(axis=1)) + 1)
    members = [rows for rows in members if len(rows) > 1]
    if not members:
        raise Error(marginal.one_level(":".join(compared), in_groups=bool(groups)))
    if pairwise:
        check_size(sum(len(rows) * (len(rows) - 1) // 2 for rows in members), grid.width)
        return [rows[np.array(np.triu_indices(len(rows), 1)[::-1])] for rows in members]
    pairs = []
    for rows in members:
        base = _control(grid, compared, rows, [labels[row] for row in rows], control)
        pairs.append(np.array([rows[rows != base], np.full(len(rows) - 1, base)]))
    return pairs


def _control(grid: Grid, compared: list[str], rows: Ints, labels: list[str], control: Any) -> int:
    """The control's row among a family's."""
    axes = [grid.axes[name] for name in compared]
    if control is None:
        ranks = [
            np.asarray(axis.positions)[grid.codes[axis.name][rows]] if axis.factor >= 0 else rows
            for axis in axes
        ]
        return int(rows[np.lexsort(ranks)[0]])
    if len(axes) > 1 and isinstance(control, str) and control in labels:
        return int(rows[labels.index(control)])
    parts = control if isinstance(control, list | tuple) else [control]
    matching = rows if 0 < len(parts) <= len(axes) else rows[:0]
    for axis, part in zip(axes, parts, strict=False):
        matching = matching[grid.codes[axis.name][matching] == axis.find(part)]
    if len(matching) != 1:
        hint = suggestion(str(control), labels, "levels")
        raise Error(marginal.unknown_control(control, ":".join(compared), hint))
    return int(matching[0])


def _family_notes(families: Sequence[Family], groups: Sequence[str]) -> list[str]:
    notes = list(dict.fromkeys(note for family in families for note in family.notes))
    if len(notes) > 1 and len(sizes := {family.size for family in families if family.notes}) > 1:
        largest = max(families, key=lambda family: family.size)
        notes = [*largest.notes, marginal.smaller_families(min(sizes))]
    if len(families) > 1 and notes:
        notes.append(marginal.family_for_each(":".join(groups)))
    elif (tests := sum(family.size for family in families)) > 1 and not notes:
        notes.append(marginal.not_adjusted(tests, ":".join(groups)))
    return notes


def _contrast_steps(columns: dict[str, Any], families: Sequence[Family], level: float) -> partial[list[Step]]:
    family = max(families, key=lambda family: family.size)
    working = [Step("Estimate", "The first adjusted mean less the second.")]
    name = None
    if family.adjust != "none":
        working.append(Step("Family", " ".join(family.notes)))
        name = "Bonferroni's multiplier" if family.adjust in ("holm", "fdr") else "the family's multiplier"
    meaning = _MEANING.get(family.adjust, _FAMILY_MEANING).format(
        level=percent(level), alpha=percent(1 - level)
    )
    return partial(
        t_table_steps, columns, level=level, multiplier_name=name, working=working, meaning=meaning
    )
