import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lminfer as lm
from lminfer.covariance.units import Clustering
from lminfer.fitting.estimates import estimates_of


@pytest.mark.parametrize(("clusters", "many"), [(1000, False), (150_000, True)])
def test_the_size_of_batches_follows_the_clusters_and_changes_no_error(clusters, many):
    rng, rows = np.random.default_rng(0), 600_000
    x, y = rng.normal(size=(2, rows))
    codes = rng.integers(clusters, size=rows)
    model = lm.fit("y ~ 0 + x", pl.DataFrame({"x": x, "y": y, "g": codes}), cluster="g", cov="CR1")
    assert Clustering(("g",)).are_many(estimates_of(model)) == many
    scores, count = np.bincount(codes, x * (y - x * (x @ y) / (x @ x))), len(np.unique(codes))
    assert_allclose(model.se["x"], np.sqrt(scores @ scores * count / (count - 1)) / (x @ x), rtol=1e-10)
