"""Dependent errors, effects and curves: through a frame, a file and the command line, at three sizes."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import lminfer as lm
from benchmarks import entries
from benchmarks.data import simulated, with_factor
from benchmarks.markdown import duration, multiple, table
from benchmarks.race import Effort, Entry, Race

LINE = "y ~ x1 + x2 + x3"
_TWICE = Effort(2, 0, 0)


def rows_for(size):
    """Uneven firms of about 25 rows, √n periods and a factor of 7 levels, in no order."""
    rng, firms = np.random.default_rng(3), max(size // 25, 8)
    firm = (firms * rng.random(size) ** 1.5).astype(int)
    frame = with_factor(simulated(size, 3), "g", 7)
    y = frame["y"] + rng.normal(size=firms)[firm]
    periods = rng.permutation(size) % int(size**0.5)
    return frame.with_columns(y=y, firm=firm, period=periods, shop=rng.integers(max(size // 3, 8), size=size))


def _feols(package, formula, vcov, frame, **options):
    return __import__(package).feols(formula, frame, vcov=vcov, **options).tidy()


def _statsmodels(formula, frame, **options):
    from statsmodels.formula.api import ols

    return ols(formula, frame).fit(**options).conf_int()


def _driscoll_kraay(frame):
    options = {"time": frame["period"].to_numpy(), "maxlags": 3}
    return _statsmodels(LINE, frame, cov_type="hac-groupsum", cov_kwds=options)


def _mixedlm(frame):
    import mixedlm

    return mixedlm.pvalues_with_ddf(mixedlm.lmer(f"{LINE} + (1 | firm)", frame))


def _welch(frame):
    from statsmodels.stats.oneway import anova_oneway

    return anova_oneway(frame["y"], frame["g"], use_var="unequal")


class Feature(NamedTuple):
    """A fit with `options`, then one method, whose words and options the command takes too."""

    formula: str
    options: dict
    method: str = "coefficients"
    words: tuple = ()
    asked: dict | None = None
    peer: str = ""
    theirs: Callable | None = None  # of a pandas frame
    most_rows_for_peer: int = 5_000_000

    def run(self, data):
        model = lm.fit(self.formula, data, **self.options)
        return getattr(model, self.method)(*self.words, **self.asked or {})

    def command(self, path):
        flags = [
            word
            for name, given in (self.options | (self.asked or {})).items()
            for value in (given if isinstance(given, list) else [given])
            for word in (f"--{name.replace('_', '-')}", str(value))
        ]
        name = "fit" if self.method == "coefficients" else self.method
        return entries.command(name, str(path), self.formula, *self.words, *flags)


def _beside(package, formula, vcov, label=""):
    return {"peer": package + label, "theirs": partial(_feols, package, formula, vcov)}


_SLOPES, _ARMS = "y ~ x1 * x2 + g", "y ~ g * x1"
FEATURES = {
    "Robust": Feature(LINE, {"cov": "robust"}, **_beside("fereg", LINE, "hetero", ", HC1")),
    "Clusters": Feature(LINE, {"cluster": "firm"}, **_beside("fereg", LINE, {"CRV1": "firm"}, ", CR1")),
    "Clusters of 3 rows": Feature(
        LINE, {"cluster": "shop"}, **_beside("fereg", LINE, {"CRV1": "shop"}, ", CR1")
    ),
    "Two ways, CR1": Feature(
        LINE, {"cluster": ["firm", "period"], "cov": "CR1"}, **_beside("fereg", LINE, {"CRV1": "firm+period"})
    ),
    "Time": Feature(LINE, {"time": "period"}, peer="statsmodels, Driscoll-Kraay", theirs=_driscoll_kraay),
    "Welch's F": Feature("y ~ g", {"cov": "welch"}, "test", peer="statsmodels", theirs=_welch),
    "Bootstrap": Feature(LINE, {"cluster": "period"}, "estimate", ("x1",), {"reference": "bootstrap"}),
    "Absorbed": Feature(f"{LINE} | firm", {}, **_beside("fereg", f"{LINE} | firm", "iid")),
    "Two absorbed, clusters": Feature(
        f"{LINE} | firm + period",
        {"cluster": "firm"},
        **_beside("fereg", f"{LINE} | firm + period", {"CRV1": "firm"}, ", CR1"),
    ),
    "Random intercepts": Feature(
        f"{LINE} + (1 | firm)", {}, peer="mixedlm", theirs=_mixedlm, most_rows_for_peer=100_000
    ),
    "Spline": Feature(
        "y ~ spline(x1, 4) + x2",
        {},
        peer="statsmodels",
        theirs=partial(_statsmodels, "y ~ cr(x1, df=4, constraints='center') + x2"),
        most_rows_for_peer=100_000,
    ),
    "Slopes": Feature(_SLOPES, {}, "slopes", ("x1",)),
    "Treatment effects": Feature(_ARMS, {}, "contrasts", ("g",), {"average": "observed"}),
    "Fieller": Feature(LINE, {}, "estimate", ("x1 / x2",)),
}


def run(bench):
    yield (
        "A fit and its table, from a frame, from a Parquet file, and as a new process on that file. Peers "
        "start from a pandas frame. Where a peer lacks the method, its nearest is timed, and no answers are "
        "compared. The worst come first."
    )
    found = []
    for size in bench.sizes():
        frame, path = rows_for(size), bench.folder / "rows.parquet"
        frame.write_parquet(path)
        pandas_frame = frame.to_pandas()
        for name, feature in bench.selected(FEATURES).items():
            raced = feature.theirs and size <= feature.most_rows_for_peer
            peers = [Entry(feature.peer, partial(feature.theirs, pandas_frame))] if raced else []
            it = bench.race(name, Race(Entry("lminfer", partial(feature.run, frame)), peers))
            others = Entry("lminfer", partial(feature.run, path)), feature.command(path)
            times = it.time, *(bench.race(name, Race(entry), _TWICE).time for entry in others)
            row = name, f"{size:,}", *map(duration, times), it.peer, multiple(it.peer_time, it.time)
            found.append((it.peer_time / it.time if it.peer_time else np.inf, row))
    header = "Work", "Rows", "Frame", "File", "Command", "Peer", "Speed-up"
    yield table(header, [row for _, row in sorted(found, key=lambda pair: pair[0])])
