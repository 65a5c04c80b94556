"""How often a 5% test rejects a true null, beside statsmodels. All of the data is simulated."""

import numpy as np
from scipy.signal import lfilter

import lminfer as lm
from benchmarks.markdown import table
from benchmarks.race import installed

RUNS = 2000


def _clustered(rng, sizes, treated, noisier=1.0):
    """The first clusters are treated. Errors correlate at 0.5 within a cluster."""
    g = np.repeat(np.arange(len(sizes)), sizes)
    sd = np.where(g < treated, noisier, 1.0)

    def draw():
        return sd * (rng.normal(size=len(sizes))[g] + rng.normal(size=len(g)))

    return {"x": 1.0 * (g < treated), "g": g}, draw, {"cluster": "g"}, ("cluster", {"groups": g})


def _two_ways(rng, firms, years):
    firm, year = np.divmod(np.arange(firms * years), years)

    def draw():
        return rng.normal(size=firms)[firm] + rng.normal(size=years)[year] + rng.normal(size=len(firm))

    theirs = "cluster", {"groups": np.column_stack([firm, year])}
    return {"x": draw(), "firm": firm, "year": year}, draw, {"cluster": ["firm", "year"]}, theirs


def _unequal(rng, x, sd):
    return {"x": x}, lambda: sd * rng.normal(size=len(x)), {"cov": "robust"}, ("HC3", {})


def _serial(rng, periods, correlation, x=None):
    def draw():
        return lfilter([1], [1, -correlation], rng.normal(size=periods + 100))[100:]

    t = np.arange(periods)
    return {"x": draw() if x is None else x, "t": t}, draw, {"time": "t"}, ("HAC", {"maxlags": None})


def designs(rng):
    """Each has the columns, a function that draws errors, our options, and statsmodels'."""
    skewed, few = rng.lognormal(size=50), 1.0 * (np.arange(40) < 4)
    return {
        "50 equal clusters, half treated": _clustered(rng, [8] * 50, 25),
        "The same, but one has 500 rows": _clustered(rng, [500] + [8] * 49, 25),
        "3 of 20 clusters treated, and twice as noisy": _clustered(rng, [15] * 20, 3, 2.0),
        "25 firms by 8 years": _two_ways(rng, 25, 8),
        "50 rows, skewed x, SD proportional to x": _unequal(rng, skewed, skewed),
        "4 rows against 36, and three times as noisy": _unequal(rng, few, 1 + 2 * few),
        "150 independent periods": _serial(rng, 150, 0.0),
        "150 periods, x and errors AR(0.8)": _serial(rng, 150, 0.8),
        "A trend in 80 periods, AR(0.7)": _serial(rng, 80, 0.7, np.arange(80.0)),
    }


def _their_p_value(x, y, kind, options):
    from statsmodels.regression.linear_model import OLS

    with np.errstate(invalid="ignore"):  # a two-way variance can be negative
        return OLS(y, np.column_stack([x**0, x])).fit(cov_type=kind, cov_kwds=options, use_t=True).pvalues[1]


def run(bench):
    runs, rows = 20 if bench.once else RUNS, []
    for name, (columns, draw, ours, theirs) in bench.selected(designs(np.random.default_rng(0))).items():
        responses = [draw() for _ in range(runs)]
        fits = (lm.fit("y ~ x", columns | {"y": y}, **ours) for y in responses)
        rate, peer = np.mean([fit.coefficients()["p_value"][1] < 0.05 for fit in fits]), ""
        if installed("statsmodels"):
            p_values = np.array([_their_p_value(columns["x"], y, *theirs) for y in responses])
            peer = f"{np.mean(p_values < 0.05):.1%} ({theirs[0]})"
        rows.append((name, f"{rate:.1%}", peer))
    yield table(("Design", "lminfer", "statsmodels"), rows)
    yield f"The share of {runs:,} simulated data sets in which a 5% t test rejects a true null."
