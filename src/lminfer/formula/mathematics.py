"""The functions of one number that an expression may call, with their derivatives and inverses."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats


class Elementary(NamedTuple):
    function: Callable[[Floats], Floats]
    derivative: str  # in u
    # Of a rising function. A value beyond the function's range gives the nearer end of its domain.
    inverse: Callable[[Floats], Floats] | None = None
    hides_infinity: bool = False  # as exp(−∞) = 0 does


MATHEMATICS = {
    "log": Elementary(np.log, "1 / u", np.exp),
    "log2": Elementary(np.log2, "1 / u / log(2)", np.exp2),
    "log10": Elementary(np.log10, "1 / u / log(10)", lambda v: 10.0**v),
    "log1p": Elementary(np.log1p, "1 / (1 + u)", np.expm1),
    "logit": Elementary(lambda u: np.log(u / (1 - u)), "1 / u / (1 - u)", lambda v: 1 / (1 + np.exp(-v))),
    "exp": Elementary(np.exp, "exp(u)", lambda v: np.log(np.maximum(v, 0.0)), hides_infinity=True),
    "expm1": Elementary(np.expm1, "exp(u)", lambda v: np.log1p(np.maximum(v, -1.0)), hides_infinity=True),
    "sqrt": Elementary(np.sqrt, "0.5 / sqrt(u)", lambda v: np.maximum(v, 0.0) ** 2),
    "asin": Elementary(np.arcsin, "1 / sqrt(1 - u^2)", lambda v: np.sin(np.clip(v, -np.pi / 2, np.pi / 2))),
    "asinh": Elementary(np.arcsinh, "1 / sqrt(1 + u^2)", np.sinh),
    "abs": Elementary(np.abs, "(u > 0) - (u < 0)"),
    "sin": Elementary(np.sin, "cos(u)"),
    "cos": Elementary(np.cos, "-sin(u)"),
    "tan": Elementary(np.tan, "1 / cos(u)^2"),
    "floor": Elementary(np.floor, "0"),
}
