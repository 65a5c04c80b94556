"""One fit, through each form that data take. A peer's time includes the conversion that it needs."""

from functools import partial

import numpy as np
import polars as pl

import lminfer as lm
from benchmarks import entries
from benchmarks.data import formula, labels, names, simulated, with_factor, with_missing
from benchmarks.markdown import ranked
from benchmarks.race import Entry, Race

X = names(7)
PLAIN = formula(X)


def held(prepare, convert=lambda data: data, **options):
    """The same formula, on data that `prepare` makes and that `convert` turns into polars for the peer."""

    def build(frame, _):
        data = prepare(frame)
        return Race(entries.lminfer(PLAIN, data, X), [entries.pds(lambda: convert(data), X, **options)])

    return build


def arrays(order, frame, _):
    matrix, y = np.array(frame.select(X).to_numpy(), order=order), frame["y"].to_numpy()
    ours = Entry(
        "lminfer", lambda: lm.fit_arrays(matrix, y, names=X).coefficients(), partial(entries.slopes, terms=X)
    )
    return Race(ours, [entries.pds(lambda: pl.from_numpy(matrix, X, orient="row").with_columns(y=y), X)])


def weighted(frame, _):
    """polars-ds 0.13 cannot take weights under polars 2, so its rows are multiplied by their roots."""
    data = frame.with_columns(w=np.random.default_rng(3).uniform(0.5, 2, len(frame)))

    def scaled():
        return data.with_columns(pl.col("w").sqrt()).with_columns(pl.col(*X, "y") * pl.col("w"))

    peer = entries.pds(scaled, [*X, "w"], len(X), add_bias=False, name="polars-ds, rows scaled")
    return Race(entries.lminfer(PLAIN, data, X, weights="w"), [peer])


def counted(frame, _):
    data = frame.with_columns(f=np.random.default_rng(3).integers(1, 4, len(frame)))

    def repeated():
        return data[np.repeat(np.arange(len(data)), data["f"].to_numpy())]

    peer = entries.pds(repeated, X, name="polars-ds, rows repeated")
    return Race(entries.lminfer(PLAIN, data, X, frequencies="f"), [peer])


def derived(terms, expressions, frame, _):
    """Terms made from x5, x6 and x7, which are positive here."""
    data, kept = frame.with_columns((pl.col(X[4:]) / 4).exp()), X[:4]
    made = {f"made{i}": expression for i, expression in enumerate(expressions)}
    peer = entries.pds(lambda: data.with_columns(**made), [*kept, *made], len(kept))
    return Race(entries.lminfer(formula([*kept, terms]), data, kept), [peer])


def factors(terms, levels, frame, _, *, prepare=lambda data: data, convert=lambda data: data):
    """`levels` maps each factor to its number of levels. The peer's dummies are Boolean products."""
    for seed, (name, count) in enumerate(levels.items()):
        frame = with_factor(frame, name, count, seed=seed)
    data = prepare(frame)
    dummies = [[pl.col(name) == label for label in labels(count)[1:]] for name, count in levels.items()]
    if "*" in terms:
        dummies.append([a & b for a in dummies[0] for b in dummies[1]])
    made = {f"d{i}_{j}": d.cast(pl.Float64) for i, each in enumerate(dummies) for j, d in enumerate(each)}
    peer = entries.pds(
        lambda: convert(data).with_columns(**made), [*X, *made], len(X), name="polars-ds, dummies"
    )
    return Race(entries.lminfer(formula([*X, terms]), data, X), [peer])


def one_factor(prepare, convert=lambda data: data):
    return partial(factors, "a", {"a": 9}, prepare=prepare, convert=convert)


def many_levels(frame, _):
    data = with_factor(frame, "a", min(300, len(frame) // 10))
    peer = entries.pyfixest(f"{PLAIN} | a", data.to_pandas(), X, vcov="iid", name="pyfixest, factor absorbed")
    return Race(entries.lminfer(f"{PLAIN} + a", data, X), [peer])


def file(kind, frame, folder):
    path, read = folder / f"data.{kind}", partial(getattr(pl, f"read_{kind}"), folder / f"data.{kind}")
    getattr(frame, f"write_{kind}")(path, **({"float_precision": 6} if kind == "csv" else {}))
    return Race(entries.lminfer(PLAIN, path, X), [entries.pds(read, X)], baseline=Entry("polars", read))


def _chunked(frame):
    return pl.concat(frame.iter_slices(max(len(frame) // 500, 10)), rechunk=False)


x5, x6, x7 = map(pl.col, X[4:])
FORMS = {
    "polars": held(lambda frame: frame),
    "polars, up to 500 chunks": held(_chunked),
    "polars LazyFrame": held(pl.DataFrame.lazy, pl.LazyFrame.collect),
    "pandas": held(pl.DataFrame.to_pandas, pl.from_pandas),
    "Arrow": held(pl.DataFrame.to_arrow, pl.from_arrow),
    "Dict of arrays": held(lambda frame: {c.name: c.to_numpy() for c in frame}, pl.DataFrame),
    "Array, C order": partial(arrays, "C"),
    "Array, Fortran order": partial(arrays, "F"),
    "float32": held(lambda frame: frame.cast(pl.Float32), lambda data: data.cast(pl.Float64)),
    "Integers": held(lambda frame: (frame * 1000).cast(pl.Int64)),
    "5% missing, polars": held(with_missing, pl.DataFrame.drop_nulls),
    "5% missing, pandas": held(
        lambda f: with_missing(f).to_pandas(), lambda d: pl.from_pandas(d).drop_nulls()
    ),
    "Weights": weighted,
    "Frequencies": counted,
    "`log`, `sqrt` and a product": partial(
        derived, "log(x5) + sqrt(x6) + x6:x7", [x5.log(), x6.sqrt(), x6 * x7]
    ),
    "`scale`": partial(derived, "scale(x5) + x6 + x7", [(x5 - x5.mean()) / x5.std(), x6, x7]),
    "`poly(x, 3)`": partial(derived, "x5 + x6 + poly(x7, 3)", [x5, x6, x7, x7 * x7, x7 * x7 * x7]),
    "Text factor, 9 levels": one_factor(lambda frame: frame),
    "Text factor in pandas": one_factor(pl.DataFrame.to_pandas, pl.from_pandas),
    "Categorical factor": one_factor(lambda frame: frame.cast({"a": pl.Categorical})),
    "Text factor, sorted by it": one_factor(lambda frame: frame.sort("a")),
    "Text factor, up to 300 levels": many_levels,
    "Two text factors, 4 and 3 levels": partial(factors, "a + b", {"a": 4, "b": 3}),
    "Two text factors and their interaction": partial(factors, "a * b", {"a": 4, "b": 3}),
    "Sorted by the response": held(lambda frame: frame.sort("y")),
    "R² above 0.9999": held(lambda frame: simulated(len(frame), len(X), noise=0.01)),
    "CSV file": partial(file, "csv"),
    "Parquet file": partial(file, "parquet"),
}


def run(bench):
    yield (
        "A table of coefficients for 7 predictors, worst first. The clean fit is that of a polars frame of "
        "float64 with no factor; for a file, it is polars reading the file once. A peer's time includes the "
        "conversion or dummy coding that it needs."
    )
    outcomes = []
    for size in bench.sizes():
        frame = simulated(size, len(X))
        for name, build in bench.selected(FORMS).items():
            race = build(frame, bench.folder)
            race = race._replace(baseline=race.baseline or entries.lminfer(PLAIN, frame, X))
            outcomes.append((size, bench.race(name, race)))
    yield ranked(outcomes, "÷ clean fit")
