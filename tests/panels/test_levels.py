"""Simulated panels in which the leverage of a large factor is left out: 5% tests still reject about 5%."""

import numpy as np
import pytest

import lminfer as lm


def workers_and_firms(rng):
    """Four years of 520 workers in 15 firms of uneven size. Two firms are treated from the third year."""
    worker, year = np.divmod(np.arange(2080), 4)
    sizes = np.arange(1, 16) / 120
    firm = np.where(
        rng.random(2080) < 0.3, rng.choice(15, 2080, p=sizes), rng.choice(15, 520, p=sizes)[worker]
    )
    columns = {
        "worker": worker,
        "year": year,
        "firm": firm,
        "x": ((firm >= 13) & (year >= 2)) + rng.normal(0, 0.1, 2080),
    }
    return columns, lambda: rng.normal(size=(15, 4))[firm, year] + rng.normal(size=2080)


def short_panel(rng):
    """Two years of 520 workers. The variance grows with x, which is skewed."""
    worker, x = np.arange(1040) // 2, rng.lognormal(size=1040)
    return {"worker": worker, "x": x}, lambda: rng.normal(size=1040) * np.sqrt(x)


def long_panel(rng):
    """Forty months of 510 units. In x and in the errors, shared shocks correlate at 0.7 between months."""
    unit, month = np.divmod(np.arange(20_400), 40)
    root = np.linalg.cholesky(0.7 ** np.abs(np.subtract.outer(np.arange(40), np.arange(40))))

    def shocks():
        return (root @ rng.normal(size=40))[month] + rng.normal(size=20_400)

    return {"unit": unit, "month": month, "x": shocks()}, shocks


DESIGNS = {
    "clusters that workers cross": (workers_and_firms, "worker + firm + year", {"cluster": "firm"}),
    "unequal variances": (short_panel, "worker", {"cov": "robust"}),
    "serial correlation": (long_panel, "unit", {"time": "month"}),
}


def rejections(name, runs):
    build, absorbed, options = DESIGNS[name]
    rng, count = np.random.default_rng(0), 0
    for _ in range(runs):
        columns, errors = build(rng)
        count += (
            lm.fit(f"y ~ x | {absorbed}", columns | {"y": errors()}, **options).coefficients()["p_value"][0]
            < 0.05
        )
    return count / runs


@pytest.mark.parametrize("name", DESIGNS)
def test_the_level_holds(name):
    """With 80 runs, a true rate of 7% goes past 15% once in 250 times."""
    assert rejections(name, 80) <= 0.15
