"""The rows that are drawn among the fitted lines: as they are, or as partial residuals."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.diagnostics.influence import response
from lminfer.fitting.rows import FittedRows
from lminfer.inference.marginal_means.section import Curves, Section
from lminfer.inference.response.scale import FormulaScale
from lminfer.plots.canvas import (
    COLOURS,
)
from lminfer.plots.cloud import Cloud, cloud_of, is_crowded, jitter, read_cloud

_FINE_STEPS = 2_000
SLOT = 0.7  # the share of the space between two levels that one's points and bars take


def dodge(line: Any, count: int) -> Any:
    """How far from its level's place a line is drawn, with `count` abreast."""
    return (line % count - (count - 1) / 2) * SLOT / count


def points_of_section(section: Section, units: FormulaScale, drawn: Curves) -> Cloud:
    """For a crowd, the lines are interpolated."""
    fit, lines = section.fit, len(section.keys)
    if section.is_whole:
        return read_cloud(fit, partial(_of_batch, section, units.back, None))
    if not section.numeric:
        return read_cloud(fit, partial(_of_batch, section, units.back, [drawn]))
    # `heights` does not know what is estimable, so the drawn lines add NaN where they have gaps.
    gaps = [(x, 0 * y) for x, y in drawn]
    if is_crowded(fit) or lines > len(COLOURS):
        heights = section.heights(section.steps(_FINE_STEPS // max(lines // len(COLOURS), 1)))
        return read_cloud(fit, partial(_of_batch, section, units.back, [gaps, heights]))
    cloud = read_cloud(fit, partial(_of_batch, section, np.asarray, [gaps]))
    if not len(cloud.x):
        return cloud
    return cloud._replace(
        y=units.back(cloud.y + _on_lines(section.heights(np.unique(cloud.x)), cloud.x, cloud.group))
    )


def _on_lines(curves: Curves, x: Floats, line: Ints) -> Floats:
    found = np.zeros(len(x))
    for number, curve in enumerate(curves):
        on_line = np.flatnonzero(line == number)
        found[on_line] = np.interp(x[on_line], *curve)
    return found


def _of_batch(
    section: Section, back: Callable[[Floats], Floats], added: list[Curves] | None, rows: FittedRows
) -> Cloud:
    """The responses, or the residuals with some curves added."""
    x, line = section.place_rows(rows)
    y = response(rows) + rows.offset if added is None else rows.residual
    for curves in added or ():
        if any(heights.any() for _, heights in curves):
            y = y + _on_lines(curves, x, line)
    if not section.numeric:
        x = x + dodge(line, section.abreast) + jitter(rows) * 0.6 * SLOT / section.abreast
    return cloud_of(rows, x, back(y), group=line)
