import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.stats.multitest import multipletests

from lminfer.distributions.multiplicity import bonferroni, fdr, holm


@pytest.mark.parametrize(("adjust", "name"), [(bonferroni, "bonferroni"), (holm, "holm"), (fdr, "fdr_bh")])
def test_each_family_matches_statsmodels_with_ties_and_nan(adjust, name):
    random = np.random.default_rng(0)
    p = (random.random((3, 40)) ** 4).round(3)
    p[random.random(p.shape) < 0.2] = np.nan
    for family, adjusted in zip(p, adjust(p), strict=True):
        known = ~np.isnan(family)
        assert_array_equal(np.isnan(adjusted), ~known)
        assert_allclose(adjusted[known], multipletests(family[known], method=name)[1])


@pytest.mark.parametrize("adjust", [bonferroni, holm, fdr])
def test_families_with_nothing_to_adjust(adjust):
    for p in [], [np.nan], [0.3], [np.nan, 0.3]:
        assert_array_equal(adjust(np.array(p)), p)
