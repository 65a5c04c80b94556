"""The kinds of contrast: which combinations of one group's adjusted means are taken, and their names."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias, get_args

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.choices import ContrastMethod
from lminfer.errors import Error, quoted, suggestion
from lminfer.inference.marginal_means.adjusted_means import AdjustedMeans
from lminfer.inference.marginal_means.grid import check_grid_size
from lminfer.memory import slices
from lminfer.numerics.doubles import Doubles, add, divide, widen
from lminfer.numerics.matrices import product
from lminfer.options import as_number, check_choice
from lminfer.text.catalogue import contrasts as words
from lminfer.text.catalogue import marginal

Custom: TypeAlias = Mapping[str, Mapping[Any, float]]

_DEGREES = ("linear", "quadratic", "cubic", "quartic", "degree 5", "degree 6")


class Contrasts(NamedTuple):
    """One group's contrasts: each is a later mean less an earlier one, or else a row of `matrix`."""

    rows: Ints  # the group's means
    names: list[str]
    pairs: Ints | None = None  # the rows of the later means, above those of the earlier ones
    matrix: Floats | None = None  # None, with no pairs, for each mean less the mean of all

    def weights(self, means: Doubles) -> Doubles:
        """Combining weights, not estimates, lets an empty cell that all the means need cancel exactly."""
        if self.pairs is not None:
            return differences(means, *self.pairs)
        from_first = differences(means, self.rows, np.full_like(self.rows, self.rows[0]))
        if self.matrix is None:
            total = product(widen(np.ones((1, len(self.rows)))), from_first)
            return np.array(add(from_first, divide(total, (-float(len(self.rows)), 0.0))))
        on_first = product(widen(self.totals()[:, None]), means[:, self.rows[:1]])
        return np.array(add(product(widen(self.matrix), from_first), on_first))

    def totals(self) -> Floats:
        """The sum of each contrast's weights; exactly 0 if only rounding keeps it from that."""
        if self.matrix is None:
            return np.zeros(len(self.names))
        totals = self.matrix.sum(axis=1)
        return np.where(np.abs(totals) < 1e-12 * np.abs(self.matrix).sum(axis=1), 0.0, totals)

    def means_in(self, chosen: Ints) -> Ints:
        """The means that some of the contrasts use."""
        if self.pairs is not None:
            return np.unique(self.pairs[:, chosen])
        used = (
            self.matrix[chosen].any(axis=0) if self.matrix is not None else slice(None if len(chosen) else 0)
        )
        return self.rows[used]


def differences(means: Doubles, later: Ints, earlier: Ints) -> Doubles:
    result = np.empty((2, len(later), means.shape[2]))
    for some in slices(len(later), 64 * means.shape[2]):  # steps that stay in the cache
        result[0, some], result[1, some] = add(means[:, later[some]], -means[:, earlier[some]])
    return result


def chosen_method(method: object, control: object, custom: object) -> str:
    if custom is not None:
        if method is not None or control is not None:
            raise Error(words.custom_alone("control" if method is None else "method"))
        return "custom"
    usual = "pairwise" if control is None else "control"
    chosen: ContrastMethod = check_choice(
        usual if method is None else method, "method", get_args(ContrastMethod)
    )
    if chosen != "control" and control is not None:
        raise Error(words.control_with(chosen))
    return chosen


def contrasts_of(
    means: AdjustedMeans, method: str, control: Any = None, custom: Any = None
) -> list[Contrasts]:
    """Those of each group that has something to compare."""
    groups = [rows for rows in means.by_group() if len(rows) > 1]
    if not groups:
        raise Error(marginal.one_level(":".join(means.compared), in_groups=bool(means.groups)))
    if method == "pairwise":
        check_grid_size(sum(len(rows) * (len(rows) - 1) // 2 for rows in groups), means.grid.width)
    labels = means.labels()
    if method == "custom":
        return [_custom(means, rows, labels, custom) for rows in groups]
    if method == "trend":
        return [_trend(means, rows) for rows in groups]
    shown = [f"({label})" if " - " in label or label.startswith("-") else label for label in labels]
    if method == "mean":
        return [Contrasts(rows, [f"{shown[row]} - mean" for row in rows]) for rows in groups]
    found = []
    for rows in groups:
        if method == "pairwise":
            pairs = rows[np.array(np.triu_indices(len(rows), 1)[::-1])]
        elif method == "consecutive":
            pairs = np.array([rows[1:], rows[:-1]])
        else:
            base = _control(means, rows, labels, control)
            pairs = np.array([rows[rows != base], np.full(len(rows) - 1, base)])
        found.append(Contrasts(rows, [f"{shown[i]} - {shown[j]}" for i, j in pairs.T.tolist()], pairs))
    return found


def _find(means: AdjustedMeans, rows: Ints, labels: list[str], level: Any) -> int | None:
    """The row, among a group's, of a level or of a combination: "b:x" or ("b", "x")."""
    grid, axes = means.grid, [means.grid.axes[name] for name in means.compared]
    if len(axes) > 1 and isinstance(level, str) and (named := [r for r in rows if labels[r] == level]):
        return int(named[0])
    parts = level if isinstance(level, list | tuple) else [level]
    matching = rows if 0 < len(parts) <= len(axes) else rows[:0]
    for axis, part in zip(axes, parts, strict=False):
        matching = matching[grid.codes[axis.name][matching] == axis.find(part)]
    return int(matching[0]) if len(matching) == 1 else None


def _control(means: AdjustedMeans, rows: Ints, labels: list[str], control: Any) -> int:
    if control is None:
        ranks = [
            np.asarray(axis.positions)[means.grid.codes[axis.name][rows]] if axis.factor >= 0 else rows
            for axis in (means.grid.axes[name] for name in means.compared)
        ]
        return int(rows[np.lexsort(ranks)[0]])
    if (row := _find(means, rows, labels, control)) is None:
        hint = suggestion(str(control), [labels[row] for row in rows], "levels")
        raise Error(marginal.unknown_control(control, ":".join(means.compared), hint))
    return row


def _custom(means: AdjustedMeans, rows: Ints, labels: list[str], custom: Any) -> Contrasts:
    if not (isinstance(custom, Mapping) and custom and all(isinstance(w, Mapping) for w in custom.values())):
        raise Error(words.custom_not_a_mapping(quoted(custom)))
    check_grid_size(len(custom) * means.grid.size / len(rows), means.grid.width)
    matrix = np.zeros((len(custom), len(rows)))
    for target, (name, given) in zip(matrix, custom.items(), strict=True):
        seen = set()
        for level, weight in given.items():
            if (row := _find(means, rows, labels, level)) is None:
                hint = suggestion(str(level), [labels[row] for row in rows], "levels")
                raise Error(words.weight_without_level(str(name), str(level), ":".join(means.compared), hint))
            if row in seen:
                raise Error(words.two_weights(str(name), labels[row]))
            if not math.isfinite(as_number(weight)):
                raise Error(words.bad_weight(str(name), labels[row], quoted(weight)))
            seen.add(row)
            target[row - rows[0]] = as_number(weight)
        if not target.any():
            raise Error(words.no_weights(str(name)))
    found = Contrasts(rows, list(map(str, custom)), matrix=matrix)
    if means.grid.fit.effects.absorbed and (totals := found.totals()).any():
        at = int(np.flatnonzero(totals)[0])
        raise Error(words.level_is_absorbed(found.names[at], float(totals[at])))
    return found


def level_values(means: AdjustedMeans) -> Floats | None:
    """The numbers that the levels are, if they all are different numbers."""
    try:
        values = np.array([float(str(level)) for level in means.grid.axes[means.compared[0]].levels])
    except ValueError:
        return None
    return values if np.isfinite(values).all() and len(set(values)) == len(values) else None


def _trend(means: AdjustedMeans, rows: Ints) -> Contrasts:
    """Orthonormal polynomials, as R's contr.poly gives, each from the last by Gram and Schmidt's method."""
    if len(means.compared) > 1:
        raise Error(words.trend_of_one_factor(means.compared))
    codes, values = means.grid.codes[means.compared[0]][rows], level_values(means)
    if values is None:  # a level's position among all of the model's, whichever of them were chosen
        axis = means.grid.axes[means.compared[0]]
        values = np.arange(len(axis.levels), dtype=float) if axis.ranks is None else axis.ranks.astype(float)
    scores = values[codes] - values[codes].mean()
    scores /= np.abs(scores).max()
    names, basis = list(_DEGREES[: len(rows) - 1]), np.full((1, len(rows)), len(rows) ** -0.5)
    for _ in names:
        following = basis[-1] * scores
        for _ in range(2):
            following -= basis @ following @ basis
        basis = np.vstack([basis, following / np.linalg.norm(following)])
    return Contrasts(rows, names, matrix=np.where(np.abs(basis[1:]) < 1e-14, 0.0, basis[1:]))
