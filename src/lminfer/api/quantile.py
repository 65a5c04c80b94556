"""The tables at the back of the book."""

import math
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from lminfer.arrays import Floats
from lminfer.choices import Distribution
from lminfer.distributions.t_and_f import f_critical, f_tail, t_critical, t_tail
from lminfer.errors import Error
from lminfer.formula.hypotheses import finite_numbers
from lminfer.options import check_choice, check_positive, check_probability
from lminfer.table import Table
from lminfer.text.catalogue import references

_DF_COUNTS = {"t": 1, "F": 2, "chi2": 1, "normal": 0}
_OTHER_NAMES = {"z": "normal", "norm": "normal", "chisq": "chi2", "chi-square": "chi2", "χ²": "chi2"}


def quantile(
    distribution: Distribution, p: ArrayLike | None = None, *, df: Any = None, tail: ArrayLike | None = None
) -> Table:
    """The `value` with a share `p` of the distribution `below` it, or the shares on either side of `tail`.

    `df` is one number for t and chi2, and two for F.

    >>> import lminfer as lm
    >>> lm.quantile("F", 0.95, df=(1, 28))["value"].round(5).tolist()
    [4.19597]
    """
    name = _OTHER_NAMES.get(str(distribution).lower(), distribution)
    name = check_choice(name, "distribution", get_args(Distribution))
    degrees = [] if df is None else np.ravel(np.array(df, object)).tolist()
    if len(degrees) != _DF_COUNTS[name]:
        raise Error(references.degrees_needed(name, _DF_COUNTS[name]))
    degrees = [
        value if value == math.inf and name == "t" else check_positive(value, "df") for value in degrees
    ]
    if (p is None) == (tail is None):
        raise Error(references.share_or_value())
    if tail is None:
        below = np.array([check_probability(share, "p") for share in np.ravel(np.array(p, object))])
        values, above = _quantiles(name, below, degrees), 1 - below
    else:
        values = finite_numbers(tail, "tail").ravel()
        below, above = _tails(name, values, degrees)
    columns = {"value": values, "below": below, "above": above}
    if name in ("t", "normal"):
        columns["two_sided"] = 2 * np.minimum(below, above)
    shown = f"({', '.join(f'{value:g}' for value in degrees)})" if degrees else ""
    return Table(columns, title=f"The {name.replace('chi2', 'χ²')}{shown} distribution")


def _quantiles(name: str, below: Floats, df: list[float]) -> Floats:
    """Each from its nearer tail, which keeps its digits."""
    from scipy.special import gammaincinv

    if name == "F":
        return np.where(below < 0.5, 1 / f_critical(below, df[1], df[0]), f_critical(1 - below, df[0], df[1]))
    if name == "chi2":
        values: Floats = 2 * gammaincinv(df[0] / 2, below)
        return values
    return np.sign(below - 0.5) * t_critical(np.minimum(below, 1 - below), df[0] if df else math.inf)


def _tails(name: str, values: Floats, df: list[float]) -> tuple[Floats, Floats]:
    from scipy.special import gammainc

    positive = np.maximum(values, 0.0)
    if name == "F":
        with np.errstate(divide="ignore"):
            return f_tail(1 / positive, df[1], df[0]), f_tail(positive, df[0], df[1])
    if name == "chi2":
        return gammainc(df[0] / 2, positive / 2), f_tail(positive / df[0], df[0], math.inf)
    return t_tail(-values, df[0] if df else math.inf), t_tail(values, df[0] if df else math.inf)
