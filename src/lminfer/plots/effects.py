"""The Q-Q plot of a set of random effects."""

import numpy as np
from matplotlib.axes import Axes

from lminfer.distributions.t_and_f import t_critical
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.inference.variance_components import effect_name, standardized_effects
from lminfer.plots.canvas import BLUE, axes_for, finish, ink, shortened
from lminfer.plots.cloud import MOST_SHAPES
from lminfer.text.catalogue import mixed as words


def effects(
    fit: Estimates, group: str | None = None, term: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """One set of predicted random effects, standardized, against those expected if they are normal.

    By default it is the first set. `group` and `term` are as in `variance_components`.
    """
    sets = list(standardized_effects(fit))
    if not sets:
        raise Error(words.no_random_terms())
    chosen = [one for one in sets if group in (None, one[0]) and term in (None, one[1])]
    if not chosen:
        raise Error(words.no_such_effects([one[:2] for one in sets]))
    own_group, own_term, _, scores = chosen[0]
    name, order = effect_name(own_group, own_term), np.argsort(scores)
    if not len(scores):
        raise Error(words.effects_are_zero(name))
    chance = (np.arange(len(scores)) + 0.625) / (len(scores) + 0.25)
    expected = np.copysign(t_critical(np.minimum(chance, 1 - chance), np.inf), chance - 0.5)

    ax = axes_for(ax)
    [line] = ax.plot(expected[[0, -1]], expected[[0, -1]], color=BLUE, linewidth=1.2, label="_line")
    many = len(scores) > MOST_SHAPES
    size = np.interp(len(scores), (30, 300, 3000), (24, 12, 7))
    ax.scatter(
        expected, scores[order], size, color=ink(), alpha=0.7, linewidths=0, rasterized=many, label="_points"
    )
    return finish(
        ax,
        f"Normal Q-Q plot of the effects of {shortened(name, 40)}",
        "Quantile expected from normal effects",
        "Standardized effect",
        notes=[],
        key=[(line, "Normal effects")],
    )
