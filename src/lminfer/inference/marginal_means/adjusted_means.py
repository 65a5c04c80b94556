"""The adjusted means that a call asks for: which they are, and their weights on the coefficients."""

from typing import NamedTuple, get_args

import numpy as np

from lminfer.arrays import Ints
from lminfer.choices import Average
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.inference.averaging.averages import average_rows
from lminfer.inference.marginal_means.axes import chosen_values, resolve
from lminfer.inference.marginal_means.describing import adjustment_notes, level_texts, observed_notes
from lminfer.inference.marginal_means.grid import Grid
from lminfer.numerics.doubles import Doubles
from lminfer.options import check_choice
from lminfer.text.catalogue import arguments, marginal


class AdjustedMeans(NamedTuple):
    grid: Grid
    compared: list[str]  # the axes whose levels are compared
    groups: list[str]  # the axes within whose levels they are
    weights: Doubles  # a row a mean, as `Grid.weights`
    set_in_rows: list[str] | None = None  # for an average over the rows, the axes put into each of them

    def labels(self) -> list[str]:
        """Each mean's level, or its combination of levels."""
        return [":".join(cell) for cell in level_texts(self.grid, self.compared, np.arange(self.grid.size))]

    def by_group(self) -> list[Ints]:
        """The rows of each group's means."""
        size, codes = self.grid.size, self.grid.codes
        keys = np.column_stack([np.zeros(size, int), *(codes[name] for name in self.groups)])
        return np.split(np.arange(size), np.flatnonzero(np.diff(keys, axis=0).any(axis=1)) + 1)

    def notes(self, *, differences: bool = False) -> list[str]:
        if self.set_in_rows is None:
            return adjustment_notes(self.grid, self.compared, differences=differences)
        return observed_notes(self.grid, self.set_in_rows, self.groups)


def adjusted_means(fit: Estimates, term: object, by: object, at: object, average: object) -> AdjustedMeans:
    observed = check_choice(average, "average", get_args(Average)) == "observed"
    compared, groups = resolve(fit, term, "term"), [] if by is None else resolve(fit, by, "by")
    if not compared:
        raise Error(marginal.no_term())
    if twice := [name for name in groups if name in compared]:
        raise Error(arguments.in_both(twice[0], "term", "by"))
    chosen, subsets = {} if at is None else chosen_values(fit, at), list(groups)
    if observed:  # a row takes one value at a time, so each gets its own means
        groups += [n for n, values in chosen.items() if len(values) > 1 and n not in (*compared, *groups)]
    grid = Grid(fit, [*compared, *groups], chosen)
    # What a compared factor is nested in tells its levels apart; any other added axis forms groups.
    parents = {parent for name in compared if name in grid.nests for parent in grid.nests[name].parents}
    compared += [name for name in grid.shown if name in parents and name not in (*compared, *groups)]
    groups += [name for name in grid.shown if name not in (*compared, *groups)]
    grid.keep(np.lexsort([grid.codes[name] for name in (*compared, *groups)]))
    if not observed:
        return AdjustedMeans(grid, compared, groups, grid.weights())
    subsets = [name for name in subsets if grid.axes[name].factor >= 0]
    set_in_rows = [name for name in dict.fromkeys([*compared, *groups, *chosen]) if name not in subsets]
    return AdjustedMeans(grid, compared, groups, _over_rows(grid, set_in_rows, subsets), set_in_rows)


def _over_rows(grid: Grid, set_in_rows: list[str], subsets: list[str]) -> Doubles:
    """The mean prediction in each subset of the rows. The grid loses the subsets that have no rows."""
    fit, parting = grid.fit, [grid.axes[name] for name in subsets]
    nodes = [fit.schema.factors[axis.factor].node for axis in parting]
    averages = average_rows(fit, [grid.axes[name] for name in set_in_rows], by=nodes)
    settings = zip(*(averages.codes[name].tolist() for name in set_in_rows), strict=True)
    places = {key: row for row, key in enumerate(zip(averages.groups, settings, strict=True))}
    codes = {name: grid.codes.get(name, np.zeros(grid.size, int)).tolist() for name in set_in_rows}
    wanted = [
        (
            tuple(axis.levels[grid.codes[axis.name][row]] for axis in parting),
            tuple(codes[name][row] for name in set_in_rows),
        )
        for row in range(grid.size)
    ]
    if not (present := [row for row, key in enumerate(wanted) if key in places]):
        raise Error(marginal.levels_not_together())
    grid.keep(np.array(present))
    return averages.weights[:, [places[wanted[row]] for row in present]]
