"""The wild bootstrap beside pyfixest with wildboottest, and max-t permutation beside nilearn."""

import numpy as np
import polars as pl

import lminfer as lm
from benchmarks.markdown import duration, multiple, table, verdict
from benchmarks.race import CAREFUL, Entry, Race

_TARGET = 10
# Each side makes its own draws, so p-values agree only as far as chance allows.
_CHANCE = 0.1


def bootstrap(most_rows):
    rng, rows, clusters = np.random.default_rng(0), min(1_000_000, most_rows), 50
    g = rng.integers(clusters, size=rows)
    xs = {f"x{at}": rng.normal(size=rows) + rng.normal(size=clusters)[g] for at in range(5)}
    y = xs["x1"] + rng.normal(size=clusters)[g] + rng.normal(size=rows)
    frame, formula = pl.DataFrame({"y": y, **xs, "g": g}), f"y ~ {' + '.join(xs)}"
    pandas_frame = frame.to_pandas()

    def ours():
        return lm.fit(formula, frame, cluster="g", cov="CR1").estimate("x0", reference="bootstrap")

    def pyfixest():
        import pyfixest as pf

        return pf.feols(formula, pandas_frame, vcov={"CRV1": "g"}).wildboottest(9999, param="x0", seed=0)

    return Race(
        Entry("lminfer", ours, lambda found: [found["statistic"], found["p_value"]]),
        [
            Entry(
                "pyfixest with wildboottest",
                pyfixest,
                lambda found: [[found["t value"]], [found["Pr(>|t|)"]]],
            )
        ],
        tolerance=_CHANCE,
    )


def permutation(most_rows):
    rng, rows, runs = np.random.default_rng(0), 200, 2000
    design, values = rng.normal(size=(rows, 4)), rng.normal(size=(rows, min(10_000, most_rows // 10)))
    names = [f"y{at}" for at in range(values.shape[1])]
    frame = pl.DataFrame(np.hstack([design, values]), ["x0", "x1", "x2", "x3", *names])

    def ours():
        models = lm.fit_each("~ x0 + x1 + x2 + x3", frame, responses=names)
        return models.estimate("x0", adjust="permutation", runs=runs)

    def nilearn():
        from nilearn.mass_univariate import permuted_ols

        return permuted_ols(design[:, :1], values, design[:, 1:], n_perm=runs, random_state=0, n_jobs=-1)

    return Race(
        Entry("lminfer", ours, lambda found: [found["statistic"], 1 + found["p_value"]]),
        [Entry("nilearn", nilearn, lambda found: [found["t"][0], 1 + 10 ** -found["logp_max_t"][0]])],
        tolerance=_CHANCE,
    )


WORK = {
    "Fit and wild bootstrap: 1M × 5, 50 clusters, 9,999 draws": bootstrap,
    "Max-t permutation: 200 × 4, 10,000 responses, 2,000 shuffles": permutation,
}


def run(bench):
    yield (
        "From the formula and a frame of simulated rows to the p-values of one coefficient. lminfer's "
        "bootstrap also gives an interval. The draws differ, so answers agree when they are within 10%."
    )
    rows = []
    for name, build in bench.selected(WORK).items():
        it = bench.race(name, build(bench.most_rows), CAREFUL)
        goal = f"{_TARGET}×, {verdict(it.peer_time >= _TARGET * it.time)}" if it.peer_time else ""
        speed_up = multiple(it.peer_time, it.time)
        rows.append((name, duration(it.time), it.peer, duration(it.peer_time), speed_up, goal, it.answers))
    yield table(("Work", "lminfer", "Peer", "Its time", "Speed-up", "Target", "Answers"), rows)
