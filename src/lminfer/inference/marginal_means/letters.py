"""Compact letter displays: means share a letter exactly when their difference is not significant."""

from string import ascii_letters

import numpy as np

from lminfer.arrays import Bools, Floats
from lminfer.inference.marginal_means.adjusted_means import AdjustedMeans
from lminfer.inference.marginal_means.contrasts import tested
from lminfer.inference.marginal_means.schemes import contrasts_of
from lminfer.inference.null_distribution import NullDistribution
from lminfer.text.catalogue import contrasts as words


def letters_of(means: AdjustedMeans, estimates: Floats, adjust: str, level: float) -> tuple[list[str], str]:
    """Each mean's letters, from "a" for the lowest of its group, and a note. An undefined mean has none."""
    pairs = contrasts_of(means, "pairwise")
    family, _ = tested(NullDistribution(means.grid.fit), means, pairs, adjust, level=level, all_pairs=True)
    apart = np.split(family.columns["p_value"] <= 1 - level, np.cumsum([len(group.names) for group in pairs]))
    letters = ["" if np.isnan(estimate) else "a" for estimate in estimates]
    for group, differ in zip(pairs, apart, strict=False):
        alike = np.ones((len(group.rows), len(group.rows)), bool)
        first, second = np.triu_indices(len(group.rows), 1)
        alike[first, second] = alike[second, first] = ~differ
        order = np.argsort(estimates[group.rows], kind="stable")
        order = order[~np.isnan(estimates[group.rows][order])]
        for row, text in zip(group.rows[order], _spelt(cliques(alike[np.ix_(order, order)])), strict=True):
            letters[row] = text
    return letters, words.letters(1 - level, family.adjust, ":".join(means.groups))


def cliques(alike: Bools) -> Bools:
    """Sets of means that are all alike, a row a set, such that every mean and every alike pair is in one.

    Each set grows from a pair that no set has yet, so there are never more sets than pairs. Listing every
    maximal set, as the insert-and-absorb method does, can take exponential time.
    """
    sets, shared = [], np.zeros(alike.shape, int)
    for first in range(len(alike)):
        while (lacking := alike[first] & (shared[first] == 0)).any():
            members, free = np.zeros(len(alike), bool), alike[first].copy()
            for other in (first, *np.flatnonzero(lacking), *np.flatnonzero(free & ~lacking)):
                if free[other]:
                    members[other] = True
                    free &= alike[other]
            sets.append(members)
            shared[np.ix_(members, members)] += 1
    kept = []
    for members in sets:
        if shared[np.ix_(members, members)].min() > 1:  # later sets have all its pairs
            shared[np.ix_(members, members)] -= 1
        else:
            kept.append(members)
    kept.sort(key=lambda members: np.flatnonzero(members).tolist())
    return np.array(kept, bool).reshape(len(kept), len(alike))


def _spelt(sets: Bools) -> list[str]:
    """Past 52 sets, a "letter" is a1, b1 and so on, and spaces part them."""
    rounds = (divmod(at, len(ascii_letters)) for at in range(len(sets)))
    names = [f"{ascii_letters[letter]}{turn or ''}" for turn, letter in rounds]
    gap = " " if len(sets) > len(ascii_letters) else ""
    return [gap.join(names[at] for at in np.flatnonzero(member)) for member in sets.T]
