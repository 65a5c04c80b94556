"""Every public function and method, beside a peer where one does the same job."""

from collections import deque
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import lminfer as lm
from benchmarks import entries
from benchmarks.data import formula, labels, names, simulated, with_factor
from benchmarks.entries import columns
from benchmarks.markdown import ranked
from benchmarks.race import Entry, Race, installed

if installed("statsmodels"):
    import statsmodels.api as sm
    from statsmodels.stats.outliers_influence import variance_inflation_factor

X = names(4)
FULL = formula([*X, "g"])
HYPOTHESES = ["x1 = 1", "x3 - x2 = 0.33"]
SLOW_ABOVE = 100_000


class Case:
    """The rows and the models that the calls start from. Each is made before the stopwatch starts."""

    def __init__(self, rows, folder):
        rng = np.random.default_rng(3)
        frame = with_factor(simulated(rows, len(X)), "g", 5).cast({"g": pl.Enum(labels(5))})
        self.frame = frame.with_columns(
            c=rng.integers(min(rows // 5, 1000), size=rows), dose=np.arange(rows) % 8
        )
        self.model, self.smaller = lm.fit(FULL, self.frame), lm.fit(formula(X), self.frame)
        self.line, self.replicated = lm.fit("y ~ x1", self.frame), lm.fit("y ~ dose", self.frame)
        self.each = lm.fit_each(formula(X), self.frame, by="g")
        self.curved, self.wavy = (lm.fit(f"{FULL} + {term}", self.frame) for term in ("g:x1^2", "sin(x1)"))
        self.halves = [lm.fit(FULL, half) for half in self.frame.iter_slices(rows // 2)]
        self.one, self.fitted = self.frame.head(1), self.model.predict()
        self.folder, self.saved = folder, folder / "model.lm"
        self.model.save(self.saved)

    @cached_property
    def pandas(self):
        return self.frame.to_pandas()

    @cached_property
    def theirs(self):
        return entries.ols(FULL, self.pandas)

    @cached_property
    def theirs_smaller(self):
        return entries.ols(formula(X), self.pandas)

    @cached_property
    def csv(self):
        self.frame.write_csv(self.folder / "data.csv", float_precision=6)
        return self.folder / "data.csv"


class Job(NamedTuple):
    """Calls on a Case. `compare` names our columns that the peer's call returns. `needs` is made first."""

    ours: Any
    theirs: Any = None
    compare: str = ""
    peer: str = "statsmodels"
    needs: tuple[str, ...] = ("theirs",)
    slow: bool = False


def _means(c):
    grid = c.pandas[X].mean().to_frame().T.merge(c.pandas[["g"]].head(100).drop_duplicates(), how="cross")
    return c.theirs.get_prediction(grid.sort_values("g")).conf_int().T


def _adjusted(c):
    design = c.theirs.model.exog
    pair = np.column_stack([design[:, -1], c.theirs.model.endog])
    return (pair - design[:, :-1] @ np.linalg.lstsq(design[:, :-1], pair)[0]).T


def _influence(c):
    measures = c.theirs.get_influence()
    return measures.hat_matrix_diag, measures.cooks_distance[0]


def _check(c):
    residuals, design = c.theirs.resid, c.theirs.model.exog
    tests = sm.stats.het_breuschpagan(residuals, design), sm.stats.jarque_bera(residuals)
    return tests, sm.stats.durbin_watson(residuals), _influence(c)


def _anova(kind, **options):
    def theirs(c):
        return [sm.stats.anova_lm(c.theirs, typ=kind)["sum_sq"][[*X, "g", "Residual"]]]

    # statsmodels puts factors first, so its sequential sums differ.
    return Job(lambda c: c.model.anova(type=kind), theirs, "" if kind == 1 else "sum_sq", **options)


def _robust(cov, **options):
    def theirs(c):
        vcov = {"CRV1": "c"} if options else cov
        return entries.pyfixest(FULL, c.pandas, X, vcov=vcov).run()

    def ours(c):
        return lm.fit(FULL, c.frame, cov=cov, **options).coefficients()

    return Job(
        ours, theirs if cov in ("HC1", "HC3", "CR1") else None, peer="pyfixest", needs=("pandas",), slow=True
    )


def _drawn(plot):
    """Draw into pixels, since that is where a plot of many points spends its time."""

    def draw(c):
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        figure = Figure()
        plot(c, figure.subplots())
        FigureCanvasAgg(figure).draw()

    return draw


def _plot(name, *arguments, model="model", theirs=None):
    ours = _drawn(lambda c, ax: getattr(getattr(c, model).plot, name)(*arguments, ax=ax))
    return Job(ours, theirs and _drawn(theirs), slow=True)


def _rendering(name, polars_name):
    return Job(
        lambda c: getattr(c.fitted, name)(),
        lambda c: getattr(c.fitted.to_polars(), polars_name)(),
        peer="polars",
        needs=(),
    )


_SUMMARY = {"means": {"x": 126, "y": 0.04}, "sds": {"x": 35, "y": 0.01}, "corr": 0.86, "response": "y"}
_NORMAL = np.zeros(3), np.eye(3) + 1
_normal = np.random.default_rng(0).multivariate_normal

# fmt: off
JOBS = {
    "fit, HC1": _robust("HC1"),
    "fit, HC3": _robust("HC3"),
    "fit, CR1": _robust("CR1", cluster="c"),
    "fit, CR2": _robust("CR2", cluster="c"),
    "fit, CR3": _robust("CR3", cluster="c"),
    "fit, CR3, a dummy a cluster": Job(lambda c: lm.fit("y ~ x1 + factor(c)", c.frame, cluster="c")),
    "fit, CR3, then predict": Job(lambda c: lm.fit(FULL, c.frame, cluster="c").predict()),
    "fit, robust": _robust("robust"),
    "fit, EWC": _robust("EWC", time="c"),
    "fit_each, 5 groups": Job(lambda c: lm.fit_each(formula(X), c.frame, by="g").coefficients(),
                              lambda c: c.frame.group_by("g").agg(entries.report(X)), "", "polars-ds", ()),
    "fit_each, then test": Job(lambda c: c.each.test("x1")),
    "fit_each, then predict": Job(lambda c: c.each.predict()),
    "from_summary": Job(lambda c: lm.from_summary(n=len(c.frame), **_SUMMARY).coefficients()),
    "read": Job(lambda c: lm.read(c.csv), lambda c: pl.read_csv(c.csv), "", "polars", ("csv",)),
    "print": Job(lambda c: str(c.model), lambda c: str(c.theirs.summary())),
    "coefficients": Job(lambda c: c.model.coefficients(), lambda c: (c.theirs.conf_int(), c.theirs.pvalues)),
    "vcov": Job(lambda c: c.model.vcov(), lambda c: c.theirs.cov_params()),
    "stats": Job(lambda c: c.model.stats()),
    "anova": Job(lambda c: c.model.anova()),
    "anova, type 1": _anova(1),
    "anova, type 2": _anova(2),
    "anova, type 3": _anova(3),
    "estimate": Job(lambda c: c.model.estimate(*HYPOTHESES),
                    lambda c: [c.theirs.t_test(HYPOTHESES).tvalue], "statistic"),
    "test": Job(lambda c: c.model.test(*HYPOTHESES),
                lambda c: [[c.theirs.f_test(HYPOTHESES).fvalue]], "statistic"),
    "explain": Job(lambda c: str(c.model.test(*HYPOTHESES).explain())),
    "retention": Job(lambda c: c.model.retention(*HYPOTHESES)),
    "region": Job(lambda c: c.model.region("x1", "x2").boundary()),
    "compare": Job(lambda c: lm.compare(c.smaller, c.model),
                   lambda c: sm.stats.anova_lm(c.theirs_smaller, c.theirs),
                   needs=("theirs", "theirs_smaller")),
    "predict, one row": Job(lambda c: c.model.predict(c.one),
                            lambda c: c.theirs.get_prediction(c.pandas.head(1)).conf_int().T, "lower upper"),
    "predict, fitted rows": Job(lambda c: c.model.predict(),
                                lambda c: c.theirs.get_prediction().conf_int().T, "lower upper"),
    "predict, new rows": Job(lambda c: c.model.predict(c.frame, interval="prediction"),
                             lambda c: c.theirs.get_prediction(c.pandas).conf_int(obs=True).T, "lower upper"),
    "predict, with a null": Job(lambda c: c.model.predict(c.frame, null=3)),
    "predict, tolerance": Job(lambda c: c.model.predict(c.frame, interval="tolerance", content=0.9)),
    "predict_batches": Job(lambda c: deque(c.model.predict_batches(c.frame), 0)),
    "band": Job(lambda c: c.model.band(c.frame)),
    "band, over a range": Job(lambda c: c.line.band(c.frame, over=(-7, 7))),
    "calibrate": Job(lambda c: c.line.calibrate(3)),
    "lack_of_fit": Job(lambda c: c.replicated.lack_of_fit()),
    "adjusted": Job(lambda c: c.model.adjusted("x4"), _adjusted, "x y", "numpy `lstsq`"),
    "independent_residuals": Job(lambda c: c.model.independent_residuals()),
    "draw, 1,000 coefficients": Job(lambda c: c.model.draw("coefficients", size=1000, seed=0),
                                    lambda c: _normal(c.theirs.params, c.theirs.cov_params(), 1000),
                                    peer="numpy"),
    "draw, a response": Job(lambda c: c.model.draw("response", seed=0)),
    "draw, residuals": Job(lambda c: c.model.draw("residuals", seed=0)),
    "draw_normal": Job(lambda c: lm.draw_normal(*_NORMAL, size=len(c.frame), seed=0),
                       lambda c: _normal(*_NORMAL, len(c.frame)), "", "numpy", ()),
    "power": Job(lambda c: c.model.power("x1", truth={"x1": 0.01})),
    "sample_size": Job(lambda c: c.model.sample_size("x1", truth={"x1": 0.01})),
    "simulate": Job(lambda c: c.model.simulate()),
    "simulate, 20 skewed runs": Job(lambda c: c.model.simulate(runs=20, errors="skewed")),
    "means": Job(lambda c: c.model.means("g"), _means, "lower upper"),
    "means, observed": Job(lambda c: c.curved.means("g", average="observed")),
    "means, with letters": Job(lambda c: c.model.means("g", letters=True)),
    "contrasts, exact": Job(lambda c: c.model.contrasts("g")),
    "contrasts, Holm": Job(lambda c: c.model.contrasts("g", adjust="holm"),
                           lambda c: [c.theirs.t_test_pairwise("g", "holm").result_frame["t"]], "statistic"),
    "slopes, from the moments": Job(lambda c: c.curved.slopes("x1", by="g")),
    "slopes, in a pass": Job(lambda c: c.wavy.slopes("x1")),
    "fit, spline(x, 5)": Job(lambda c: lm.fit("y ~ spline(x1, 5)", c.frame)),
    "fit, where=": Job(lambda c: lm.fit(FULL, c.frame, where="x1 > 0")),
    "influence": Job(lambda c: c.model.influence(), _influence, "leverage cooks_d"),
    "vif": Job(lambda c: c.model.vif(),
               lambda c: [variance_inflation_factor(c.theirs.model.exog, i) for i in range(5, 9)], slow=True),
    "check": Job(lambda c: c.model.check(), _check, slow=True),
    "update, one row": Job(lambda c: c.model.update(c.one).coefficients()),
    "merge": Job(lambda c: lm.merge(c.halves).coefficients()),
    "save": Job(lambda c: c.model.save(c.saved)),
    "load": Job(lambda c: lm.load(c.saved).coefficients()),
    "print, a row a case": Job(lambda c: str(c.fitted)),
    "Table.to_pandas, a row a case": _rendering("to_pandas", "to_pandas"),
    "Table.to_csv, a row a case": _rendering("to_csv", "write_csv"),
    "Table.to_json, a row a case": _rendering("to_json", "write_json"),
    "side_by_side": Job(lambda c: str(lm.side_by_side(c.smaller, c.model))),
    "report": Job(lambda c: c.model.report(c.folder / "report.html")),
    "plot.fit": _plot("fit", model="line"),
    "plot.residuals": _plot("residuals", theirs=lambda c, ax: ax.plot(
        c.theirs.fittedvalues, c.theirs.resid, ".")),
    "plot.qq": _plot("qq", theirs=lambda c, ax: sm.qqplot(c.theirs.resid, line="s", ax=ax)),
    "plot.leverage": _plot("leverage"),
    "plot.adjusted": _plot("adjusted", "x4", theirs=lambda c, ax: sm.graphics.plot_partregress(
        "y", "x4", [*X[:3], "g"], data=c.pandas, obs_labels=False, ax=ax)),
    "plot.coefficients": _plot("coefficients"),
    "plot.region": _plot("region", "x1", "x2"),
    "plot.test": _plot("test", *HYPOTHESES),
    "plot.means": _plot("means", "g"),
    "plot.coverage": _plot("coverage"),
}
# fmt: on


def _race(job, case):
    ours = Entry("lminfer", partial(job.ours, case), columns(*job.compare.split()))
    if job.theirs is None:
        return Race(ours)
    if job.slow and len(case.frame) > SLOW_ABOVE:
        return Race(ours, too_slow=job.peer)
    for name in job.needs:
        getattr(case, name)
    return Race(ours, [Entry(job.peer, partial(job.theirs, case), list if job.compare else None)])


def run(bench):
    yield (
        "4 predictors and a factor of 5 levels, worst first. Methods start from a fitted model, and "
        "statsmodels keeps what it has cached. Where Answers is blank, they were not compared: the peer's "
        f"result differs in kind or in layout. The slowest peers are not run above {SLOW_ABOVE:,} rows."
    )
    if not installed("statsmodels"):
        yield "This section needs statsmodels, which is not installed."
        return
    outcomes = []
    for size in bench.sizes():
        case = Case(size, bench.folder)
        fit = bench.race("fit", Race(entries.lminfer(FULL, case.frame, X))).time
        for name, job in bench.selected(JOBS).items():
            outcomes.append((size, bench.race(name, _race(job, case))._replace(baseline=fit)))
    yield ranked(outcomes, "÷ the fit")
