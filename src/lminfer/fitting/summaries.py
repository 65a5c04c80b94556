"""Moments from a published summary: means, standard deviations and correlations."""

import numpy as np

from lminfer.arrays import Floats
from lminfer.errors import Error
from lminfer.formula.schema import Schema
from lminfer.numerics.doubles import multiply
from lminfer.numerics.moments import Moments, plain_scaling
from lminfer.numerics.scaling import powers_of_two_against
from lminfer.numerics.tiles import FRACTION, LEAST, MOST, ROUNDING, SCALE, SHIFT, SQUARES, SUM
from lminfer.text.catalogue import summary

# Correlations held in floats fix the length of a combination of variables only to about √ε.
_RESOLUTION = 5e-8


def summary_moments(schema: Schema, rows: int, means: dict[str, float], sds: Floats, corr: Floats) -> Moments:
    """Each variable is shifted by its own mean, so that its sum is zero."""
    layout, numbers = schema.layout, [schema.column_numbers[name] for name in means]
    scaling = plain_scaling(np.zeros(layout.column_count))
    scaling[SHIFT, numbers], scaling[SCALE, numbers] = (list(means.values()), powers_of_two_against(sds))
    for name, sd in zip(means, sds.tolist(), strict=True):
        if abs(means[name]) * 1e-15 > sd:
            raise Error(summary.deviation_lost(name, sd, means[name]))
    scaling[ROUNDING, numbers] = _RESOLUTION / (1 + np.abs(scaling[SHIFT, numbers]) / sds)
    scaled = sds * scaling[SCALE, numbers]

    gram = np.zeros((2, layout.monomial_count, layout.monomial_count))
    squares = multiply((scaled[:, None], 0.0), (scaled[None], 0.0))
    gram[:, np.array(numbers)[:, None], numbers] = multiply(multiply(squares, (corr, 0.0)), (rows - 1.0, 0.0))
    gram[0, 0, 0] = rows
    columns = np.zeros((FRACTION + 1, layout.column_count))
    columns[LEAST], columns[MOST] = np.inf, -np.inf
    columns[LEAST, numbers], columns[MOST, numbers] = -np.inf, np.inf
    columns[SUM, 0], columns[SQUARES, numbers] = rows, gram[0, numbers, numbers]
    return Moments(layout, (), scaling, columns, gram, True)
