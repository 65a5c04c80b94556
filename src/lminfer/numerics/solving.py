"""From moments to a `Solution`, for one model or a stack. The factorisation is in `cholesky.py`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.numerics import cholesky
from lminfer.numerics.cholesky import ColumnPlan, Work, solve_into
from lminfer.numerics.jit import Kernel
from lminfer.numerics.matrices import (
    COLUMN,
    NUMBER_SECONDS,
    ROW,
    ROW_SECONDS,
    clear,
)
from lminfer.numerics.moments import Moments
from lminfer.numerics.solution import Solution
from lminfer.numerics.tiles import SCALE
from lminfer.stacks import PerModel, models_first, shared


def _work_shapes(plan: ColumnPlan, moments: Moments) -> list[tuple[int, ...]]:
    count, size = len(plan.monomials), moments.gram.shape[-1]
    lengths = moments.layout.column_count, len(plan.build), len(plan.lower)
    return [*[(2, count, count)] * 3, (7, count), (7,), *((2, length) for length in lengths), (2, 1, size)]


def _seconds(plan: ColumnPlan) -> float:
    count = len(plan.monomials)
    return count * (count * ROW_SECONDS + (len(plan.build) + len(plan.lower)) * NUMBER_SECONDS)


def _clear_all(array: Floats) -> None:
    clear(array.reshape(array.size))


def _solve_each(
    plan: ColumnPlan, builds: Ints, grams: Floats, scalings: Floats, units: Floats, works: Work
) -> None:
    for model in range(len(grams)):
        at = model % len(works.factor)  # if there is room for the matrices of only one, all use it in turn
        factor, inverse, user, row = works.factor[at], works.inverse[at], works.user[at], works.row[at]
        columns, totals = works.columns[model], works.totals[model]
        for matrix in (factor, inverse, user):
            _clear_all(matrix)
        _clear_all(columns)
        clear(totals)
        values = works.displacement[at], works.build_values[at], works.lower_values[at]
        work = Work(factor, inverse, user, columns, totals, values[0], values[1], values[2], row)
        _, lower, monomials, expansion, products, variables, weight_column = plan
        own = ColumnPlan(
            builds[model % len(builds)], lower, monomials, expansion, products, variables, weight_column
        )
        solve_into(own, grams[model], scalings[model], units[model % len(units)], work)


_solve, _solve_stack = Kernel(solve_into), Kernel(_solve_each)


class StackedWork:
    """A stack's `Work`. Most tables need only `columns` and `totals`, so the rest waits until asked for."""

    def __init__(
        self, plan: ColumnPlan, builds: Ints, moments: Moments, units: Floats, *, whole: bool
    ) -> None:
        self._problem, count = (plan, builds, moments, units), moments.gram.shape[1]
        names = Work._fields if whole else ("columns", "totals")
        own = zip(Work._fields, _work_shapes(plan, moments), strict=True)
        shapes = [(count if name in names else 1, *shape) for name, shape in own]
        # One block is large enough for huge pages, which spares most of the page faults.
        ends = np.cumsum([math.prod(shape) for shape in shapes])
        works = Work(*map(np.reshape, np.split(np.zeros(ends[-1]), ends[:-1]), shapes))
        arrays = models_first(moments.gram, 3), models_first(moments.scaling, 2), models_first(units, 2)
        _solve_stack.for_job(count * _seconds(plan))(plan, builds, *arrays, works)
        vars(self).update({name: getattr(works, name).swapaxes(0, 1) for name in names})

    def __getattr__(self, name: str) -> Any:
        if name not in Work._fields:
            raise AttributeError(name)
        vars(self).update(vars(StackedWork(*self._problem, whole=True)))
        return vars(self)[name]


def _without_constant(plan: ColumnPlan) -> ColumnPlan:
    """Absorbed effects span the constant, so the model's columns and the response lose their part in it."""
    rows, columns = plan.build[:, ROW], plan.build[:, COLUMN]
    return plan._replace(build=plan.build[(columns > 0) | (rows == len(plan.monomials) - 2)])


def solve(plan: ColumnPlan, moments: Moments, units: Floats, *, whole: bool = True) -> Solution:
    """Fit a plan's columns. The user's variable on each column is (x − units[0]) / units[1].

    Unless `whole`, a stack puts off keeping its matrices. Its plan may have a `build` for each model, if they
    differ only in their multipliers.
    """
    weight_root: PerModel = moments.scaling[SCALE].T[plan.weight_column] ** 0.5
    if moments.gram.ndim == 3:
        plan = _without_constant(plan) if moments.within else plan
        work: Any = Work(*map(np.zeros, _work_shapes(plan, moments)))
        gram = moments.gram
        if moments.within:
            gram = moments.within.gram
            # A column keeps the rounding that it had before its effects were taken out.
            raw = solve(plan, replace(moments, within=None), units).work.columns
            work.columns[cholesky.NOISE] = raw[cholesky.NOISE] + moments.within.noise * raw[cholesky.SIZE]
        _solve.for_job(_seconds(plan))(plan, gram, moments.scaling, units, work)
        residual, regression, total, rank, centred, nearly_exact, amplification = work.totals.tolist()
        weight_root = float(weight_root)
    else:
        builds = plan.build if plan.build.ndim == 3 else plan.build[None]
        plan = plan._replace(build=builds[0])
        work = StackedWork(plan, builds, moments, units, whole=whole)
        residual, regression, total, rank, centred, nearly_exact, amplification = work.totals
        flags = [rank, centred, nearly_exact, residual > 0, total > 0]
        rank, centred, nearly_exact, *_ = shared(np.column_stack([*flags, work.columns[cholesky.KEPT]]), 1)
    return Solution(
        plan,
        work,
        weight_root,
        int(rank),
        bool(centred),
        residual,
        regression,
        total,
        bool(nearly_exact),
        amplification,
    )
