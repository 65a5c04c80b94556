"""The speed targets, each beside the peer that is fastest at that work."""

from functools import partial

import numpy as np
import polars as pl

import lminfer as lm
from benchmarks import entries, forms
from benchmarks.data import formula, labels, names, simulated, with_factor
from benchmarks.markdown import duration, multiple, table, verdict
from benchmarks.race import CAREFUL, Entry, Race, installed
from tests.rational import least_squares


def _ours(frame, **options):
    terms = [name for name in frame.columns if name.startswith("x")]
    return entries.lminfer(formula(terms), frame, terms, **options)


def plain(rows, width, _):
    frame = simulated(rows, width)
    return Race(_ours(frame), [entries.pds(lambda: frame, names(width))])


def formula_interface(rows, width, _):
    frame, terms = simulated(rows, width), names(width)
    return Race(_ours(frame), [entries.statsmodels(formula(terms), frame.to_pandas(), terms)])


def in_r(rows, width, folder):
    frame = simulated(rows, width)
    return Race(_ours(frame), [entries.r(formula(names(width)), frame, folder)])


def collinear(rows, width, _):
    """Copies of one block of rows, so that exact arithmetic on the block gives the answer for them all."""
    copies, terms = 25, names(width)
    block = simulated(rows // copies, width).with_columns(x2=pl.col("x1") + 1e-6 * pl.col("x2"))
    *xs, y = block.to_numpy().T
    estimates, errors = least_squares([np.ones(len(y)), *xs], y)
    frame = pl.concat([block] * copies).rechunk()
    shrink = np.sqrt((len(block) - width - 1) / (len(frame) - width - 1))
    return Race(_ours(frame), [entries.pds(lambda: frame, terms)], truth=(estimates[1:], errors[1:] * shrink))


def factor(rows, width, _):
    frame, terms = with_factor(simulated(rows, width), "g", 200), names(width)
    frame = frame.cast({"g": pl.Enum(labels(200))})
    absorbed = f"{formula(terms)} | g"
    peer = entries.pyfixest(absorbed, frame.to_pandas(), terms, vcov="iid", name="pyfixest, factor absorbed")
    return Race(entries.lminfer(formula([*terms, "g"]), frame, terms), [peer])


def text_factors(rows, width, folder):
    return forms.factors("a + b", {"a": 4, "b": 3}, simulated(rows, width), folder)


def _fitted(rows, width):
    """The rows, lminfer's model, and statsmodels' from a ready matrix, which is its fastest form."""
    frame = simulated(rows, width)
    matrix = np.column_stack([np.ones(rows), frame.drop("y").to_numpy()])
    theirs = None
    if installed("statsmodels"):
        from statsmodels.api import OLS

        theirs = OLS(frame["y"].to_numpy(), matrix).fit()
    return frame, matrix, lm.fit("y ~ .", frame), theirs


def _prediction_intervals(model, frame):
    limits = entries.columns("lower", "upper")
    return Entry("lminfer", lambda: model.predict(frame, interval="prediction"), limits)


def prediction(rows, width, _):
    frame, matrix, model, theirs = _fitted(rows, width)
    peer = Entry(
        "statsmodels, on a matrix", lambda: theirs.get_prediction(matrix).conf_int(obs=True), np.transpose
    )
    return Race(_prediction_intervals(model, frame), [peer])


def prediction_by_formula(rows, width, _):
    """The peer, too, starts from a frame."""
    frame, _, model, _ = _fitted(rows, width)
    peers = []
    if installed("statsmodels"):
        from statsmodels.formula.api import ols

        table = frame.to_pandas()
        theirs = ols(formula(names(width)), table).fit()
        peers = [Entry("statsmodels", lambda: theirs.get_prediction(table).conf_int(obs=True), np.transpose)]
    return Race(_prediction_intervals(model, frame), peers)


def influence(rows, width, _):
    *_, model, theirs = _fitted(rows, width)
    peer = Entry("statsmodels `cooks_distance`", lambda: theirs.get_influence().cooks_distance[:1], list)
    return Race(Entry("lminfer", model.influence, entries.columns("cooks_d")), [peer])


def influence_by_hand(rows, width, _):
    """`cooks_distance` spends most of its time on a p-value for each row, which this leaves out."""

    def cooks_distance():
        measures = theirs.get_influence()
        leverage = measures.hat_matrix_diag
        return [measures.resid_studentized_internal**2 / (width + 1) * leverage / (1 - leverage)]

    *_, model, theirs = _fitted(rows, width)
    peer = Entry("statsmodels, from its leverages", cooks_distance, list)
    return Race(Entry("lminfer", model.influence, entries.columns("cooks_d")), [peer])


def hc3(rows, width, _):
    frame = simulated(rows, width)
    return Race(_ours(frame, cov="HC3"), [entries.pds(lambda: frame, names(width), std_err="hc3")])


def cr1(rows, width, _):
    terms = names(width)
    frame = simulated(rows, width).with_columns(c=np.random.default_rng(1).integers(1000, size=rows))
    peer = entries.pyfixest(formula(terms), frame.to_pandas(), terms, vcov={"CRV1": "c"})
    return Race(_ours(frame, cov="CR1", cluster="c"), [peer])


def groups(rows, width, _, cov=None, cluster=None):
    terms = names(width)
    frame = simulated(rows, width).with_columns(g=np.random.default_rng(1).permutation(rows) // 50)
    if cluster:
        frame = frame.with_columns((pl.int_range(pl.len()).over("g") % 10).alias(cluster))
    checked = 1 if cov else 2  # the peer's errors are classical

    def answer(result):
        flat = result.sort("g").explode("report").unnest("report")
        return flat.filter(pl.col("features").is_in(terms)).select("beta", "std_err").get_columns()[:checked]

    ours = Entry(
        "lminfer",
        lambda: lm.fit_each(formula(terms), frame, by="g", cov=cov, cluster=cluster).coefficients(),
        lambda result: entries.slopes(result, terms)[:checked],
    )
    peer = Entry("polars-ds under `group_by`", lambda: frame.group_by("g").agg(entries.report(terms)), answer)
    return Race(ours, [peer])


def responses(count, width, _):
    design = simulated(1000, width).drop("y")
    ys = np.random.default_rng(1).standard_normal((count, 1000)).T
    outcomes = [f"y{i}" for i in range(count)]
    frame = design.hstack(pl.from_numpy(ys, outcomes, orient="row"))
    matrix = np.column_stack([np.ones(1000), design.to_numpy()])
    ours = Entry(
        "lminfer",
        lambda: lm.fit_each("~ " + " + ".join(design.columns), frame, responses=outcomes).coefficients(),
        entries.columns("estimate"),
    )
    peer = Entry(
        "numpy `lstsq`, estimates alone", lambda: np.linalg.lstsq(matrix, ys), lambda b: [b[0].T.ravel()]
    )
    return Race(ours, [peer])


def command_line(rows, width, folder):
    path, terms = folder / "data.csv", names(width)
    simulated(rows, width).write_csv(path, float_precision=6)
    peer = entries.script("statsmodels script" if rows <= 200 else "polars-ds script", path, terms)
    return Race(entries.fit_command(path, formula(terms)), [peer])


# The race, its rows and predictors, and the speed-up to reach. Those with none only show the scale.
TARGETS = {
    "5M rows × 10 predictors": (plain, 5_000_000, 10, 10),
    "1M × 50": (plain, 1_000_000, 50, 4),
    "100k × 500": (plain, 100_000, 500, 3),
    "5M × 10, nearly collinear": (collinear, 5_000_000, 10, 1.5),
    "100 × 3": (plain, 100, 3, 1),
    "1M × 5 and a factor of 200 levels": (factor, 1_000_000, 5, 4),
    "5M × 7 and two text factors": (text_factors, 5_000_000, 7, 5),
    "Prediction intervals, 1M × 5": (prediction, 1_000_000, 5, 5),
    "HC3, 1M × 5": (hc3, 1_000_000, 5, 3),
    "CR1, 1M × 5, 1,000 clusters": (cr1, 1_000_000, 5, 5),
    "Influence, 1M × 5": (influence, 1_000_000, 5, 3),
    "20,000 groups of 50 rows × 3": (groups, 1_000_000, 3, 10),
    "The same with HC3, against classical errors": (partial(groups, cov="HC3"), 1_000_000, 3, 10),
    "20,000 responses, 1,000 × 5": (responses, 20_000, 5, 1),
    "Command line, CSV of 5M × 11": (command_line, 5_000_000, 10, 1.3),
    "Command line, CSV of 200 rows": (command_line, 200, 3, 2),
    "For scale: the 20,000 groups with `robust`": (partial(groups, cov="robust"), 1_000_000, 3, None),
    "For scale: the 20,000 groups with CR3": (partial(groups, cov="CR3", cluster="c"), 1_000_000, 3, None),
    "For scale: 5M × 10 by statsmodels' formula": (formula_interface, 5_000_000, 10, None),
    "For scale: 100 × 3 by statsmodels' formula": (formula_interface, 100, 3, None),
    "For scale: prediction intervals, both from a frame": (prediction_by_formula, 1_000_000, 5, None),
    "For scale: influence against Cook's distance by hand": (influence_by_hand, 1_000_000, 5, None),
    "For scale: 5M × 10 by R's `lm`": (in_r, 5_000_000, 10, None),
}


def run(bench):
    yield (
        "Whole calls, from the formula and the frame to the finished table: the best of several warm runs, "
        "taken in turn. Prediction and influence start from a fitted model. The groups' rows are shuffled. "
        "Answers agree when they match to 6 digits. Right digits are counted against exact arithmetic, on "
        "data with a condition number of about 2e6."
    )
    if bench.most_rows < 5_000_000:
        yield f"The data were cut to {bench.most_rows:,} rows, so the verdicts say nothing of the targets."
    rows = []
    for name, (build, size, width, target) in bench.selected(TARGETS).items():
        it = bench.race(name, build(min(size, bench.most_rows), width, bench.folder), CAREFUL)
        goal = f"{target}×, {verdict(it.peer_time >= target * it.time)}" if target and it.peer_time else ""
        speed_up = multiple(it.peer_time, it.time)
        rows.append((name, duration(it.time), it.peer, duration(it.peer_time), speed_up, goal, it.answers))
    yield table(("Work", "lminfer", "Peer", "Its time", "Speed-up", "Target", "Answers"), rows)
