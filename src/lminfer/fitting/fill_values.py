"""Codes for a missing value that a table in memory has brought into a fit. A file with one is refused."""

from functools import partial

import numpy as np

from lminfer.columns import Numbers
from lminfer.data.frames import FrameSource
from lminfer.data.inputs import files_within
from lminfer.data.source import Batch, Source
from lminfer.fitting.estimates import PointEstimates
from lminfer.numerics.fills import CODES, Extremes
from lminfer.stacks import alone_if
from lminfer.text.catalogue import cells

_SAMPLE_ROWS = 1000


def fill_values(solved: PointEstimates, source: Source) -> dict[str, list[str]]:
    """The codes in each column that has any. Only a column whose range ends with a code is read again."""
    schema, ranges, found = solved.design.schema, solved.moments.ranges, {}
    if ranges.ndim == 2 and CODES.keys().isdisjoint(ranges.ravel().tolist()):
        return {}
    for name, number in schema.column_numbers.items():
        ends = ranges[..., number]
        least, most = float(ends.min()), float(ends.max())
        codes = {code for code in CODES if least <= code <= most and (ends == code).any()}
        if not codes or schema.kinds[name] != "number" or not source.repeatable or files_within(source):
            continue
        if isinstance(source, FrameSource):  # a sample usually shows that the code is near the other values
            sample = _extremes(name, source.whole([name]), _SAMPLE_ROWS)
            if sample.least < sample.most and not any(map(sample.is_far, codes)):
                continue
        extremes = source.reduce([name], partial(_extremes, name), Extremes.of_all)
        if extremes and (fills := extremes.fills()):
            alone_if(np.isin(ends, list(codes)).any(axis=0))
            found[name] = list(fills)
    return found


def fill_notes(solved: PointEstimates, source: Source) -> list[str]:
    return [cells.fill_value_fitted(name, codes) for name, codes in fill_values(solved, source).items()]


def _extremes(name: str, batch: Batch, most_rows: float = np.inf) -> Extremes:
    extremes, column = Extremes(), batch.column(name)
    if isinstance(column, Numbers):
        extremes.add(column.values[:: 1 + int(batch.rows // most_rows)])
    return extremes
