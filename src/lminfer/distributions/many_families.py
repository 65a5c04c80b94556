"""The max-t adjustment of many families at once."""

from collections.abc import Sequence
from typing import TypeAlias

from lminfer.arrays import Floats
from lminfer.distributions.max_t import MaxT

Adjusted: TypeAlias = tuple[Floats, Floats]  # a family's p-values and critical values


def of_pairs(means: Sequence[int], t: Sequence[Floats], df: Sequence[Floats], alpha: float) -> list[Adjusted]:
    largest = map(MaxT.of_pairs, means)
    return [(m.tail(own, d), m.critical(alpha, d)) for m, own, d in zip(largest, t, df, strict=True)]


def of_roots(
    roots: Sequence[Floats], t: Sequence[Floats], df: Sequence[Floats], alpha: float, *, two_sided: bool
) -> list[Adjusted]:
    largest = (MaxT.of(root, two_sided=two_sided) for root in roots)
    return [(m.tail(own, d), m.critical(alpha, d)) for m, own, d in zip(largest, t, df, strict=True)]
