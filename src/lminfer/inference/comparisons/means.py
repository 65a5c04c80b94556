"""Adjusted means of a factor's levels, and comparisons between them."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from lminfer.arrays import Bools, Ints
from lminfer.data.opening import Data
from lminfer.engine.fit import Fit
from lminfer.errors import Error, counted, listed, quoted, suggestion
from lminfer.inference.comparisons.axes import chosen_values, outside_data, resolve
from lminfer.inference.comparisons.grid import Grid, check_size
from lminfer.inference.explaining import percent, t_table_steps
from lminfer.inference.families import Family, check_adjust, family_rows
from lminfer.inference.funnel import df_column, errors_of, interval, t_multiplier
from lminfer.inference.options import check_choice, check_probability
from lminfer.inference.references import given_rows
from lminfer.numerics.doubles import add
from lminfer.table import Step, Table, format_number

Names: TypeAlias = str | Sequence[str]
_VOCABULARY = ("term", "estimate", "std_error", "statistic", "df", "p_value", "lower", "upper")
_MEANING = {
    "none": "Each test and interval keeps its rate on its own; among many, some will mislead by chance.",
    "fdr": "On average, at most {alpha} of the rejections in a family are false; any one of them may be.",
}
_FAMILY_MEANING = (
    "If the model is true, a family's intervals all hold their true values in at least {level} of "
    "repeated data sets; a difference that is not rejected is not shown to be zero."
)


def means(
    fit: Fit,
    term: Names,
    *,
    by: Names | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    data: Data = None,
) -> Table:
    """The model's mean response at each level of a factor, or each combination of several ("a:b").

    The other factors' levels get equal weight, and covariates are held at their means. `by` gives the means
    within each level of other factors. `at` chooses one or several values of a covariate, or some levels of a
    factor. A mean that needs an empty cell is NaN.

    >>> import lminfer as lm
    >>> model = lm.fit("mpg ~ weight + origin", "examples/cars.csv")
    >>> model.means("origin", at={"weight": 3000})["origin"].tolist()
    ['America', 'Europe', 'Japan']
    """
    level = check_probability(level, "level")
    fit = given_rows(fit, data)
    grid, compared, groups = _grid(fit, term, by, at)
    linear = grid.linear(grid.weights())
    std_error, df = errors_of(fit, linear)
    numbers = {
        "estimate": linear.estimate,
        "std_error": std_error,
        "df": df_column(df, grid.size),
        **interval(linear.estimate, std_error * t_multiplier(level, df)),
    }
    rows = np.arange(grid.size)
    names = _settings(grid, [*compared, *groups], rows)
    adjustment = _adjustment_notes(grid, compared)
    how = Step("Mean", " ".join(["The model's mean response at this setting.", *adjustment[:2]]))
    return Table(
        _level_columns(grid, [*groups, *compared], rows) | numbers,
        title=f"Adjusted means of {fit._schema.response_name}, with {percent(level)} confidence intervals",
        notes=[*adjustment, *_undefined(grid, "mean", names, linear.estimable, rows), *_fit_notes(fit)],
        steps=partial(t_table_steps, {"term": names, **numbers}, level=level, working=[how]),
    )


def contrasts(
    fit: Fit,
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
        raise Error('control= has no meaning for method="pairwise". Leave one of them out.')
    fit = given_rows(fit, data)
    grid, compared, groups = _grid(fit, term, by, at)
    labels = [":".join(cell) for cell in _texts(grid, compared, np.arange(grid.size))]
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
    within = _settings(grid, groups, later)
    names = [f"{text} at {place}" for text, place in zip(terms, within, strict=True)] if groups else terms
    notes = [
        *_adjustment_notes(grid, compared, differences=True),
        *_family_notes(families, groups),
        *_undefined(grid, "difference", names, np.concatenate(estimable), later, earlier),
        *_fit_notes(fit),
    ]
    title = f"Differences in mean {fit._schema.response_name} by {':'.join(compared)}"
    return Table(
        {**_level_columns(grid, groups, later), "term": terms, **numbers},
        title=f"{title}, with {percent(level)} confidence intervals",
        notes=notes,
        steps=_contrast_steps({"term": names, **numbers}, families, level),
    )


def _grid(fit: Fit, term: object, by: object, at: object) -> tuple[Grid, list[str], list[str]]:
    """The grid, the axes whose levels are compared, and those that form groups."""
    compared, groups = resolve(fit, term, "term"), [] if by is None else resolve(fit, by, "by")
    if not compared:
        raise Error('term must name a factor, as in "a" or "a:b".')
    if twice := [name for name in groups if name in compared]:
        raise Error(f"{quoted(twice[0])} is in both term and by. Leave it out of one.")
    grid = Grid(fit, [*compared, *groups], {} if at is None else chosen_values(fit, at))
    # What a compared factor is nested in tells its levels apart; any other added axis forms groups.
    parents = {parent for name in compared if name in grid.nests for parent in grid.nests[name].parents}
    compared += [name for name in grid.shown if name in parents and name not in (*compared, *groups)]
    groups += [name for name in grid.shown if name not in (*compared, *groups)]
    order = np.lexsort([grid.codes[name] for name in (*compared, *groups)])
    grid.codes = {name: codes[order] for name, codes in grid.codes.items()}
    return grid, compared, groups


def _pairs(
    grid: Grid, compared: list[str], groups: list[str], labels: list[str], pairwise: bool, control: Any
) -> list[Ints]:
    """For each family, the rows of the later means above those of the earlier ones."""
    keys = np.column_stack([np.zeros(grid.size, int), *(grid.codes[name] for name in groups)])
    members = np.split(np.arange(grid.size), np.flatnonzero(np.diff(keys, axis=0).any(axis=1)) + 1)
    members = [rows for rows in members if len(rows) > 1]
    if not members:
        where = " in each group" if groups else ""
        raise Error(f"{quoted(':'.join(compared))} has one level{where}, so there is nothing to compare.")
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
        raise Error(f"The control {quoted(control)} is not a level of {quoted(':'.join(compared))}. {hint}")
    return int(matching[0])


def _texts(grid: Grid, names: Sequence[str], rows: Ints) -> list[list[str]]:
    words = {name: list(map(grid.axes[name].text, range(len(grid.axes[name].levels)))) for name in names}
    return [[words[name][grid.codes[name][row]] for name in names] for row in rows.tolist()]


def _settings(grid: Grid, names: Sequence[str], rows: Ints) -> list[str]:
    """Each row's levels, as "a = low, x = 3"."""
    return [", ".join(map("{} = {}".format, names, cell)) for cell in _texts(grid, names, rows)]


def _level_columns(grid: Grid, names: Sequence[str], rows: Ints) -> dict[str, list[Any]]:
    """A column an axis: text for a factor's levels, and numbers for a covariate's values."""
    columns = {}
    for name in names:
        axis = grid.axes[name]
        levels = axis.levels if axis.factor < 0 else list(map(str, axis.levels))
        heading = f"{name} (level)" if name in _VOCABULARY else name
        columns[heading] = [levels[code] for code in grid.codes[name][rows].tolist()]
    return columns


def _adjustment_notes(grid: Grid, compared: Sequence[str], *, differences: bool = False) -> list[str]:
    """What was averaged or held fixed, then what a reader should beware of."""
    hidden = {name: axis for name, axis in grid.axes.items() if name not in grid.shown}
    averaged = [name for name, axis in hidden.items() if len(axis.levels) > 1]
    held = [f"{name} = {axis.text(0)}" for name, axis in hidden.items() if len(axis.levels) == 1]
    held += [f"{name} = {format_number(value, digits=6)}" for name, value in grid.own_means.items()]
    notes = [f"Averaged with equal weight over the levels of {listed(averaged)}."] if averaged else []
    if held:
        notes.append(f"Taken at {listed(held)}; a covariate is at its mean unless at= chooses a value.")
    notes += [
        f"{name} is nested in {listed(nest.parents)}, so only its levels that occur there are used."
        for name, nest in grid.nests.items()
    ]
    interacting: dict[str, None] = {}
    for names in map(grid.axes_in, grid.fit._schema.terms):
        if set(names) & set(compared):
            interacting |= dict.fromkeys(name for name in names if name in hidden and name not in grid.nests)
    what = f"{':'.join(compared)} interacts with"
    if factors := [name for name in interacting if name in averaged]:
        notes.append(
            f"{what} {listed(factors)}, so {'these' if differences else 'its'} differences are averages that "
            f'may hold at none of their levels. To see each, pass by="{":".join(factors)}".'
        )
    if covariates := [name for name in interacting if name not in averaged]:
        notes.append(f"{what} {listed(covariates)}, so the differences change with the values chosen by at=.")
    for name, axis in grid.axes.items():
        if outside := outside_data(grid.fit, axis):
            notes.append(f"{name} = {listed(outside)} is outside the data's range: this is extrapolation.")
    return notes


def _undefined(grid: Grid, noun: str, names: Sequence[str], estimable: Bools, *rows: Ints) -> list[str]:
    if estimable.all():
        return []
    empty = grid.empty_cells(np.concatenate([some[~estimable] for some in rows]))
    cause = f"there are no rows in {listed(empty)}" if empty else "the model's columns are collinear"
    lacking = [quoted(names[row]) for row in np.flatnonzero(~estimable).tolist()]
    subject = f"The {noun}{'s' * (len(lacking) > 1)} {'for ' * (noun == 'mean')}{listed(lacking, most=6)}"
    return [f"{subject} cannot be estimated (NaN), as {cause}."]


def _family_notes(families: Sequence[Family], groups: Sequence[str]) -> list[str]:
    notes = list(dict.fromkeys(note for family in families for note in family.notes))
    if len(notes) > 1 and len(sizes := {family.size for family in families if family.notes}) > 1:
        largest = max(families, key=lambda family: family.size)
        notes = [*largest.notes, f"Other families are smaller, down to {counted(min(sizes), 'test')}."]
    if len(families) > 1 and notes:
        notes.append(
            f"Each level of {':'.join(groups)} is a family of its own; nothing is adjusted across them."
        )
    elif (tests := sum(family.size for family in families)) > 1 and not notes:
        across = f" across the levels of {':'.join(groups)}" if groups else ""
        notes.append(f"The {counted(tests, 'test')} are not adjusted for their number{across}.")
    return notes


def _fit_notes(fit: Fit) -> Sequence[str]:
    """Those that bear on the standard errors."""
    return fit._covariance.notes(fit) if fit.sigma > 0 and not fit._solution.nearly_exact else fit._notes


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
