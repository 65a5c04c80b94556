"""Which predictors a report is about, and which it only allows for."""

import re
from typing import NamedTuple

from lminfer.fitting.estimates import Estimates
from lminfer.formula.functions import names_in
from lminfer.formula.request import parsed
from lminfer.inference.marginal_means.axes import Names, resolve
from lminfer.inference.predictors import Predictor, predictors_of

MOST_SUBJECTS = 12
_MOST_LEVELS = 10  # of a later factor that is still taken for a subject
_BLOCKS = re.compile(
    r"(block|blk|rep|replicate|replication|batch|litter|subject|stratum|row|col|column)s?", re.I
)


class Focus(NamedTuple):
    subjects: dict[str, Predictor]
    controls: list[Predictor]


def focus_of(fit: Estimates, controls: Names | None) -> Focus:
    """This decides only what is described at length; every estimate is of the whole model."""
    # The terms come by degree, but users write first what matters.
    places = {name.value: name.at for name in reversed(list(names_in(parsed(fit.formula).predictors)))}
    places |= {factor.name: factor.node.at for factor in fit.schema.factors if factor.name not in places}
    predictors = dict(
        sorted(predictors_of(fit).items(), key=lambda pair: places.get(pair[0], len(fit.formula)))
    )
    aside = (
        _usual_controls(list(predictors.values())) if controls is None else resolve(fit, controls, "controls")
    )
    subjects = dict([pair for pair in predictors.items() if pair[0] not in aside][:MOST_SUBJECTS])
    return Focus(subjects, [one for name, one in predictors.items() if name not in subjects])


def _usual_controls(predictors: list[Predictor]) -> list[str]:
    """Of the factors in no interaction: any named like a block, and long ones after the first subject."""
    blocks = [
        one.name for one in predictors if one.levels and not one.partners and _BLOCKS.fullmatch(one.name)
    ]
    if not (rest := [one for one in predictors if one.name not in blocks]):
        return blocks[1:]
    return blocks + [one.name for one in rest[1:] if one.levels > _MOST_LEVELS and not one.partners]
