"""The values that signatures offer are those that the tables behind them know."""

from typing import get_args

import pytest

from lminfer import choices
from lminfer.covariance import estimator_names
from lminfer.distributions.multiplicity import BY_P_VALUE
from lminfer.plots.fitted import INTERVALS
from lminfer.text.catalogue.simulation import ERRORS
from lminfer.text.catalogue.testing import ADJUSTMENTS


@pytest.mark.parametrize(
    ("offered", "known"),
    [
        (choices.Cov, estimator_names()),
        (choices.Adjustment, [*ADJUSTMENTS, "none"]),
        (choices.AdjustmentAcrossModels, [*BY_P_VALUE, "permutation", "none"]),
        (choices.Errors, ERRORS),
        (choices.PlottedInterval, INTERVALS),
    ],
)
def test_every_value_offered_is_known(offered, known):
    assert set(get_args(offered)) <= set(known)
