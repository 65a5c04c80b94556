"""Adjustments of a family of p-values, along the last axis. A NaN stays NaN and is not counted."""

import numpy as np

from lminfer.arrays import Floats, Ints


def bonferroni(p: Floats) -> Floats:
    """Keeps the chance of any false rejection."""
    return np.minimum(p * _count(p), 1)


def holm(p: Floats) -> Floats:
    """Keeps the chance of any false rejection, and rejects all that Bonferroni does."""
    order = np.argsort(p)
    scaled = np.take_along_axis(p, order, -1) * (_count(p) - np.arange(p.shape[-1]))
    return _unsorted(np.maximum.accumulate(scaled, axis=-1), order)


def fdr(p: Floats) -> Floats:
    """Benjamini and Hochberg's: keeps the expected share of false rejections."""
    order = np.argsort(p)
    scaled = np.take_along_axis(p, order, -1) * (_count(p) / np.arange(1, p.shape[-1] + 1))
    return _unsorted(np.fmin.accumulate(scaled[..., ::-1], axis=-1)[..., ::-1], order)


BY_P_VALUE = {"fdr": fdr, "holm": holm, "bonferroni": bonferroni}


def _count(p: Floats) -> Floats:
    count: Floats = np.sum(~np.isnan(p), axis=-1, keepdims=True, dtype=np.float64)
    return count


def _unsorted(adjusted: Floats, order: Ints) -> Floats:
    result = np.empty_like(adjusted)
    np.put_along_axis(result, order, np.minimum(adjusted, 1), -1)
    return result
