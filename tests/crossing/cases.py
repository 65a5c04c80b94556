"""The features that can meet in one model, simulated rows for them, and a sample that holds every pair."""

import pickle
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import polars as pl

import lminfer as lm

COVARIANCES = {
    "classical": {},
    **{name: {"cov": name} for name in ("HC0", "HC1", "HC2", "HC3", "robust", "welch")},
    **{name: {"cov": name, "cluster": "firm"} for name in ("CR1", "CR2", "CR3")},
    "two-way CR1": {"cov": "CR1", "cluster": ["firm", "t"]},
    "two-way CR3": {"cluster": ["firm", "t"]},
    "EWC": {"time": "t"},
    "NW": {"cov": "NW", "time": "t", "lags": 2},
    "strata": {"strata": "stratum"},
    "clusters in strata": {"strata": "stratum", "cluster": "firm"},
}
WEIGHTS = {
    "none": {},
    "weights": {"weights": "w"},
    "frequencies": {"frequencies": "f"},
    "both": {"weights": "w", "frequencies": "f"},
    "sampling": {"sampling_weights": "w"},
}
ABSORBED = ["| firm", "| h", "| firm + h", "| h[u]"]
RANDOM = ["+ (1 | firm)", "+ (1 | firm) + (1 | h)", "+ (1 + u | firm)"]
FEATURES = {
    "cov": list(COVARIANCES),
    "effects": ["", *ABSORBED, *RANDOM],
    "weights": list(WEIGHTS),
    "terms": ["x + z + g", "x * g + z", "x", "g"],
    "response": ["y", "log(y)"],
    "flaw": ["none", "where", "missing", "aliased", "zero weight"],
    "source": ["polars", "pandas", "batches", "csv", "parquet", "two files"],
    "route": ["fit", "by", "responses", "saved", "saved, with rows", "pickled", "merged", "updated"],
    "reference": ["exact", "asymptotic", "bootstrap", "permutation"],
}
FIRMS, PERIODS, ROWS = 9, 24, 80


class Case(NamedTuple):
    cov: str = "classical"
    effects: str = ""
    weights: str = "none"
    terms: str = "x + z + g"
    response: str = "y"
    flaw: str = "none"
    source: str = "polars"
    route: str = "fit"
    reference: str = "exact"

    @property
    def formula(self):
        aliased = "constant + " if self.flaw == "aliased" else ""
        return f"{self.response} ~ {aliased}{self.terms} {self.effects}".strip()

    @property
    def options(self):
        where = {"where": "age >= 20"} if self.flaw == "where" else {}
        return COVARIANCES[self.cov] | WEIGHTS[self.weights] | where

    @property
    def plain(self):
        """The same model, fitted directly to a frame of clean rows."""
        return self._replace(flaw="none", source="polars", route="fit")

    @property
    def refusal(self):
        """Words of the error, if there is no such model."""
        robust, random, sampling = self.cov != "classical", self.effects in RANDOM, self.weights == "sampling"
        if self.cov == "welch" and sampling:
            return "sampling weights"
        if random and (robust or sampling):
            return "random"
        if self.cov == "welch" and (self.terms != "g" or self.effects):
            return "welch|Welch"
        if self.route == "responses" and self.response != "y":
            return "starts at|responses"
        if self.route in ("merged", "updated"):
            if robust or sampling:
                return "pass over|all the rows"
            if self.effects in ("| firm + h", "| h[u]"):
                return "all the rows together"
        return None


def simulated(rng):
    firm, t, h, g = (rng.permutation(ROWS) % count for count in (FIRMS, PERIODS, 4, 3))
    x, z, u, noise = rng.normal(size=(4, ROWS))
    level, slope = (rng.permutation(np.linspace(-2, 2, FIRMS))[firm] for _ in range(2))
    y = 30 + 2 * x - z + g + level + slope * u / 2 + h + noise * (0.5 + np.abs(z) / 4)
    numbers = {"y": y, "x": x, "z": z, "u": u, "firm": firm, "t": t, "stratum": firm % 2}
    labels = {"g": np.array(list("abc"))[g], "h": np.array(list("pqrs"))[h], "site": "north"}
    sizes = {"w": rng.uniform(0.5, 3, ROWS), "f": 1 + (rng.random(ROWS) < 0.2), "age": 30}
    return pl.DataFrame(numbers | labels | sizes)


def flawed(case, clean, rng):
    """The clean rows, in their order, among others that the model must leave out; and which those are."""
    clean = clean.with_columns(constant=5.0, other=pl.col("y") + pl.col("u"), place=np.arange(ROWS) + 0.5)
    named = [name for value in case.options.values() for name in np.atleast_1d(value) if name in clean]
    blanks = {
        "where": [("age", 10), ("age", None)],
        "missing": [(name, None) for name in clean.columns if name in named or name in words(case.formula)],
        "zero weight": [(name, 0) for name in ("w", "f") if name in named],
    }.get(case.flaw, [])
    others = [
        clean.sample(2, seed=at)
        .with_columns(pl.col("y") * 3, place=rng.uniform(-3, ROWS, 2), site=pl.lit("north"))
        .with_columns(pl.lit(value, clean.schema[name]).alias(name))
        for at, (name, value) in enumerate(blanks)
    ]
    rows = pl.concat([clean, *others]).sort("place")
    return rows.drop("place"), (rows["place"] % 1 == 0.5).to_numpy()


def words(formula):
    return "".join(letter if letter.isalpha() else " " for letter in formula).split()


def source_of(case, rows, folder):
    if case.source == "batches":
        return list(rows.iter_slices(23))
    if case.source in ("csv", "parquet"):
        getattr(rows, f"write_{case.source}")(folder.with_suffix(f".{case.source}"))
        return folder.with_suffix(f".{case.source}")
    if case.source == "two files":
        rows[:17].write_parquet(folder.with_suffix(".parquet"))
        rows[17:].write_csv(folder.with_suffix(".csv"))
        return [folder.with_suffix(".parquet"), folder.with_suffix(".csv")]
    return rows.to_pandas() if case.source == "pandas" else rows


def fitted(case, rows, folder):
    """The case's model; or its many models, and the key of that one."""
    formula, options = case.formula, case.options
    if case.route == "by":
        south = rows.reverse().with_columns(pl.col("y") + pl.col("u") ** 2, site=pl.lit("south"))
        source = source_of(case, pl.concat([rows, south]), folder / "rows")
        return lm.fit_each(formula, source, by="site", **options), "north"
    if case.route == "responses":
        source = source_of(case, rows, folder / "rows")
        return lm.fit_each(formula.removeprefix("y "), source, responses=["y", "other"], **options), "y"
    if case.route in ("merged", "updated"):
        first, second = (
            source_of(case, rows[:45], folder / "first"),
            source_of(case, rows[45:], folder / "second"),
        )
        lm.fit(formula, first, **options).save(folder / "first.lm", effects=True)
        if case.route == "updated":
            return lm.load(folder / "first.lm").update(second), None
        return lm.merge([folder / "first.lm", lm.fit(formula, second, **options)]), None
    source = source_of(case, rows, folder / "rows")
    model = lm.fit(formula, source, **options)
    if case.route == "pickled":
        return pickle.loads(pickle.dumps(model)), None
    if case.route != "fit":
        model.save(folder / "model.lm", effects=case.route == "saved")
        model = lm.load(folder / "model.lm", data=None if case.route == "saved" else source)
    return model, None


def pairs_in(case):
    return set(combinations(zip(Case._fields, case, strict=True), 2))


def covering(rng):
    """Cases among which each two features meet: in a model that exists, if any does."""
    wanted = [
        pair
        for one, other in combinations(FEATURES, 2)
        for pair in product(product([one], FEATURES[one]), product([other], FEATURES[other]))
    ]
    met, cases = set(), []
    for pair in sorted(wanted, key=lambda pair: -len(FEATURES[pair[0][0]]) * len(FEATURES[pair[1][0]])):
        if pair in met:
            continue
        case = Case(**NEUTRAL | dict(pair))
        for name in [] if case.refusal else 2 * rng.permutation(Case._fields).tolist():
            values = [dict(pair)[name]] if name in dict(pair) else rng.permutation(FEATURES[name]).tolist()
            others = (case._replace(**{name: value}) for value in values)
            case = max((other for other in others if not other.refusal), key=lambda c: len(pairs_in(c) - met))
        met |= {pair} if case.refusal else pairs_in(case)
        cases.append(case)
    return cases


# With these, two features make a model if anything does.
NEUTRAL = {
    "cov": "classical",
    "effects": "",
    "weights": "none",
    "terms": "g",
    "response": "y",
    "route": "fit",
}
