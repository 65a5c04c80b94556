"""About ten times the usual levels, clusters, periods and columns."""

from functools import partial

import numpy as np
import polars as pl

import lminfer as lm
from benchmarks.data import names, simulated
from benchmarks.markdown import duration, multiple, table
from benchmarks.race import Effort, Entry, Race

_TWICE = Effort(2, 0, 0)
_FOUR, _THIRTY = (" + ".join(names(count)) for count in (4, 30))


def rows_for(size):
    """Four rows a worker, in order. The other factors are at random."""
    rng, worker = np.random.default_rng(5), np.arange(size) // 4
    shares = {"firm": 23, "subject": 20, "day": 333, "item": 1000, "month": 10_000, "region": 20_000}
    factors = {name: rng.integers(max(size // rows, 4), size=size) for name, rows in shares.items()}
    factors |= {
        "year": rng.integers(10, size=size),
        "worker": worker,
        "team": worker // 8,
        "site": worker // 48,
    }
    effects = sum(rng.normal(size=codes.max() + 1)[codes] for codes in factors.values())
    frame = simulated(size, 30).with_columns(**factors)
    return frame.with_columns(y=frame["y"] + effects / 3, name="id" + pl.col("worker").cast(pl.String))


def _fereg(vcov, formula, frame):
    return __import__("fereg").feols(formula, frame, vcov=vcov).tidy()


def _mixedlm(formula, frame):
    import mixedlm

    return mixedlm.pvalues_with_ddf(mixedlm.lmer(formula, frame))


_PLAIN, _MIXED = ("fereg", partial(_fereg, "iid")), ("mixedlm", _mixedlm)
_BY_WORKER = ("fereg, CR1", partial(_fereg, {"CRV1": "worker"}))
# The terms, lminfer's options, and the peer. The counts are those at 1M rows.
WORK = {
    "250,000 workers, 43,000 firms, 100 months": (f"{_FOUR} | worker + firm + month", {}, _PLAIN),
    "Workers and 3,000 days": (f"{_FOUR} | worker + day", {}, _PLAIN),
    "Five absorbed factors": (f"{_FOUR} | worker + firm + month + day + region", {}, _PLAIN),
    "Workers named by text": (f"{_FOUR} | name", {}, _PLAIN),
    "30 predictors, workers and months": (f"{_THIRTY} | worker + month", {}, _PLAIN),
    "50 dummies beside workers": (f"{_FOUR} + C(region) | worker", {}, _PLAIN),
    "A slope for each of 50,000 subjects": ("x1 + x2 | subject[x3] + month", {}, _PLAIN),
    "250,000 clusters": (_FOUR, {"cluster": "worker"}, _BY_WORKER),
    "The same, workers and 10 years absorbed": (
        f"{_FOUR} | worker + year",
        {"cluster": "worker"},
        _BY_WORKER,
    ),
    "30 predictors, 43,000 clusters": (
        _THIRTY,
        {"cluster": "firm"},
        ("fereg, CR1", partial(_fereg, {"CRV1": "firm"})),
    ),
    "3,000 periods": (_FOUR, {"time": "day"}, None),
    "250,000 random intercepts": (f"{_FOUR} + (1 | worker)", {}, _MIXED),
    "50,000 random slopes": (f"{_FOUR} + (1 + x1 | subject)", {}, _MIXED),
    "Three nested random factors": (f"{_FOUR} + (1 | site) + (1 | team) + (1 | worker)", {}, None),
    "50,000 subjects crossed with 1,000 items": ("x1 + (1 | subject) + (1 | item)", {}, None),
}


def run(bench):
    frame, rows = rows_for(min(1_000_000, bench.most_rows)), []
    pandas_frame = frame.to_pandas()
    yield f"A fit and its table from {len(frame):,} simulated rows. No answers are compared."
    for name, (terms, options, peer) in bench.selected(WORK).items():
        formula = f"y ~ {terms}"
        ours = Entry("lminfer", lambda f=formula, o=options: lm.fit(f, frame, **o).coefficients())
        peers = [Entry(peer[0], partial(peer[1], formula, pandas_frame))] if peer else []
        it = bench.race(name, Race(ours, peers), _TWICE)
        rows.append(
            (name, duration(it.time), it.peer, duration(it.peer_time), multiple(it.peer_time, it.time))
        )
    yield table(("Work", "lminfer", "Peer", "Its time", "Speed-up"), rows)
