"""A one-way model from each group's size, mean and standard deviation."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from lminfer.api.fit import fit
from lminfer.choices import Cov
from lminfer.errors import Error
from lminfer.fitting.estimates import estimates_of
from lminfer.formula.request import GROUP_SIZES
from lminfer.formula.syntax import spelling
from lminfer.model import Model
from lminfer.options import as_number, check_text
from lminfer.text.catalogue import summary


def from_groups(
    *,
    n: Mapping[Any, int],
    means: Mapping[Any, float],
    sds: Mapping[Any, float],
    cov: Cov | None = None,
    factor: str = "group",
    response: str = "y",
) -> Model:
    """The model `y ~ group` from a paper's table. Each of `n`, `means` and `sds` maps levels to numbers.

    The standard deviations are the usual ones, with n − 1; a group of one needs none. Levels keep the order
    of `means`, or that of their values if they are numbers. `cov="welch"` gives each group its own variance.

    >>> import lminfer as lm
    >>> model = lm.from_groups(n={"a": 9, "b": 9}, means={"a": 5, "b": 7}, sds={"a": 2, "b": 2})
    >>> model.anova()["statistic"][0].round(6).item()
    4.5
    """
    import polars as pl

    for argument, given in {"n": n, "means": means, "sds": sds}.items():
        if not hasattr(given, "items") or not len(given):
            raise Error(summary.not_by_level(argument))
    sizes, centres, deviations = dict(n.items()), dict(means.items()), dict(sds.items())
    if strays := [level for level in (*sizes, *deviations) if level not in centres]:
        raise Error(summary.group_lacks(str(strays[0]), "means"))
    if check_text(factor, "factor") == check_text(response, "response"):
        raise Error(summary.same_name(factor))
    rows = []
    for level in centres:
        size, mean = _figure(sizes, level, "n"), _figure(centres, level, "means")
        if size < 1 or size % 1:
            raise Error(summary.bad_group_size(str(level), size))
        deviation = _figure(deviations, level, "sds") if size > 1 else 0.0
        if deviation < 0:
            raise Error(summary.negative_deviation(str(level), deviation))
        if abs(mean) * 1e-9 > deviation > 0:
            raise Error(summary.deviation_lost(str(level), deviation, mean))
        # Every statistic of a one-way model is that of any rows with this size, mean and sum of squares.
        reach = deviation * math.sqrt((size - 1) / 2)
        points = [(mean - reach, 1.0), (mean + reach, 1.0), (mean, size - 2)] if size > 1 else [(mean, 1.0)]
        rows += [(level, value, count) for value, count in points if count]
    levels, values, counts = zip(*rows, strict=True)
    column, term = pl.Series(levels, strict=False), spelling(factor)
    if column.dtype.is_numeric():
        term = f"factor({term})"
    else:
        column = pl.Series(list(map(str, levels)), dtype=pl.Enum(list(dict.fromkeys(map(str, centres)))))
    model = fit(
        f"{spelling(response)} ~ {term}",
        {factor: column, response: values, GROUP_SIZES: counts},
        frequencies=GROUP_SIZES,
        cov=cov,
    )
    return Model(replace(estimates_of(model), source=None))


def _figure(given: dict[Any, Any], level: object, argument: str) -> float:
    if level not in given:
        raise Error(summary.group_lacks(str(level), argument))
    if not math.isfinite(number := as_number(given[level])):
        raise Error(summary.not_finite(argument, str(level), repr(given[level])))
    return number
