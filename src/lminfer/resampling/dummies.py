"""A draw must be fitted with the model's absorbed effects too, unless it leaves them all at zero."""

from collections.abc import Collection

from lminfer.covariance.absorbing import crossing_levels
from lminfer.covariance.units import Clustering
from lminfer.errors import Error
from lminfer.fitting.absorbed.effects import AbsorbedEffects
from lminfer.fitting.absorbed.written_out import MOST_DUMMIES, cheap_factors, written_out
from lminfer.fitting.estimates import Estimates
from lminfer.text.catalogue import resampling as words


def nested_in(fit: Estimates, clusters: Clustering, *, by_weight: bool) -> list[int]:
    """The factors that signs by cluster leave alone. `by_weight` errors need those that are cheap."""
    if not isinstance(fit.effects, AbsorbedEffects):
        return []
    factors = range(len(fit.effects.known().absorbed))
    crossing = crossing_levels(fit, clusters, factors)
    needed = cheap_factors(fit, [at for at in factors if crossing[at]], factors) if by_weight else []
    return [at for at in factors if not crossing[at] and at not in needed]


def constant_in(fit: Estimates, blocks: Collection[str]) -> list[int]:
    """The factors that shuffles within blocks leave alone."""
    if not isinstance(fit.effects, AbsorbedEffects) or fit.schema.request.weights:
        return []
    factors = [some.factor for some in fit.effects.known().absorbed]
    return [
        at
        for at, factor in enumerate(factors)
        if factor.intercept
        and factor.width == 1
        and factor.plain_columns
        and factor.plain_columns <= set(blocks)
    ]


def with_dummies(fit: Estimates, method: str, undisturbed: Collection[int] = ()) -> Estimates:
    """The model with its other absorbed factors written out. Its last Q coordinates are the model's."""
    if not isinstance(fit.effects, AbsorbedEffects):
        return fit
    absorbed = fit.effects.known().absorbed
    if not any(absorbed[at].factor.intercept for at in undisturbed):  # absorbed slopes need an intercept
        undisturbed = ()
    sizes = {
        at: len(some.levels) * some.factor.width for at, some in enumerate(absorbed) if at not in undisturbed
    }
    if sum(sizes.values()) > MOST_DUMMIES:
        name = absorbed[max(sizes, key=sizes.__getitem__)].factor.term_names[0]
        clustered = bool(fit.dependence.clusters)
        raise Error(words.too_many_effects(method, name, sum(sizes.values()), MOST_DUMMIES, clustered))
    return written_out(fit, list(sizes)) if sizes else fit
