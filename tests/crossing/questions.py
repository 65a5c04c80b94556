"""Each method: how it is asked, and what the dense model says of its answer."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from crossing.cases import ABSORBED, RANDOM
from scipy import optimize, stats

import lminfer as lm

NEW = {
    "x": np.array([0.3, -0.8]),
    "z": np.array([0.1, 0.5]),
    "u": np.array([0.2, -0.4]),
    "g": np.array(["b", "c"]),
    "firm": np.array([2, 5]),
    "h": np.array(["q", "p"]),
}


class Question(NamedTuple):
    ask: Callable  # of a model and its case
    expected: Callable = lambda dense: {}  # some columns of the answer; NaN where the dense model has no view
    needs: str = ""  # predictors
    alone: bool = False  # whether it is put to one model of many


def slope(case):
    return "x" if "x" in case.terms else "g[b]"


def pair(case):
    return ["x", "z"] if "z" in case.terms else ["x"] if case.terms == "x" else ["g[b]", "g[c]"]


def reference(case):
    draws = {"runs": 512 if "cluster" in case.options else 39}
    return {"reference": case.reference} | (draws if case.reference in ("bootstrap", "permutation") else {})


def resampling(case):
    return {} if case.reference == "asymptotic" else reference(case)


def new_rows(case):
    """For the population, if effects are random."""
    rows = NEW | {"constant": np.full(2, 5.0), "w": np.ones(2)}
    return {name: rows[name] for name in rows if case.effects not in RANDOM or name not in ("firm", "h")}


def t_columns(dense, L, asked="exact"):
    estimate, error, df = dense.t(L)
    if asked in ("bootstrap", "permutation"):
        return {"estimate": estimate, "std_error": error}
    df = np.inf if asked == "asymptotic" else df
    half, p = stats.t.isf(0.025, df) * error, 2 * stats.t.sf(np.abs(estimate / error), df)
    return {
        "estimate": estimate,
        "std_error": error,
        "lower": estimate - half,
        "upper": estimate + half,
        "p_value": p,
    }


def some(columns, *names):
    return {name: columns[name] for name in names or ("estimate", "std_error", "lower", "upper")}


def coefficients(dense):
    names = pair(dense.case)
    return t_columns(dense, dense.unit(*names), dense.case.reference)


def estimate(dense):
    row = dense.unit(slope(dense.case))
    columns = t_columns(dense, row, dense.case.reference)
    if dense.case.reference == "bootstrap" and dense.cov in ("CR1", "CR2", "CR3"):
        columns["p_value"] = [dense.bootstrap(row[0])]
    return columns


def exponential(dense):
    linear = t_columns(dense, dense.unit(slope(dense.case)))
    columns = {name: np.exp(linear[name]) for name in ("estimate", "lower", "upper")}
    return columns | {"std_error": columns["estimate"] * linear["std_error"]}


def ratio(dense):
    x, z = dense.unit("x", "z")
    value = x @ dense.b / (z @ dense.b)
    return {"estimate": [value], "std_error": dense.t((x - value * z)[None] / (z @ dense.b))[1]}


def equivalence(dense):
    value, error, df = dense.t(dense.unit(slope(dense.case)))
    return {"p_value": stats.t.sf((3 - np.abs(value)) / error, df)}


def f_columns(dense, L, asked="exact"):
    statistic, df = dense.f(L)
    return (
        {"statistic": [statistic], "p_value": [stats.f.sf(statistic, len(L), df)]} if asked == "exact" else {}
    )


def highest(case):
    return "x:g" if "*" in case.terms else "x" if case.terms == "x" else "g"


def by_term(dense):
    names = [name for name in dense.names if name.split("[")[0] == highest(dense.case)]
    columns = f_columns(dense, dense.unit(*names), resampling(dense.case).get("reference", "exact"))
    above = [np.nan] * {"x + z + g": 2, "x * g + z": 3}.get(dense.case.terms, 0)
    below = [] if dense.case.effects in RANDOM else [np.nan]
    return {name: [*above, *values, *below] for name, values in columns.items()}


def comparison(dense):
    return {
        name: [np.nan, *values] for name, values in f_columns(dense, dense.unit(*dense.names[1:])).items()
    }


def region(dense):
    L = dense.unit(*pair(dense.case))
    value, error, df = dense.t(L)
    if (
        dense.cov in ("robust", "welch", "CR2", "CR3", "EWC")
        or "two" in dense.cov
        or dense.case.effects in RANDOM
    ):
        return {"estimate": value}
    return {"estimate": value, "upper": value + np.sqrt(len(L) * stats.f.isf(0.05, len(L), df)) * error}


def report(model, case, folder):
    """The page shows the coefficients, and no NaN unless a column is aliased."""
    model.report(folder / "report.html")
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert slope(case) in page and (case.flaw == "aliased" or not re.search(r"\b(nan|NaN|None)\b", page))
    return model.stats()


def grid(dense, **values):
    """The mean row of the model matrix, with the covariates at their means unless given."""
    weights = dense.w if dense.case.weights == "sampling" else None
    rows = dense.rows | {name: np.full(dense.n, value) for name, value in values.items()}
    return np.average(dense.matrix(rows), axis=0, weights=weights)


def levels(dense):
    return np.array([grid(dense, g=level) for level in "abc"])


def differences(dense):
    return t_columns(dense, levels(dense)[1:] - levels(dense)[0], resampling(dense.case).get("reference"))


def predictions(dense):
    columns = t_columns(dense, dense.matrix(NEW))
    if dense.case.effects in ABSORBED and (dense.cov != "classical" or dense.case.effects == "| firm + h"):
        return some(columns, "estimate")
    return some(columns)


def medians(dense):
    undo = np.exp if dense.case.response == "log(y)" else np.asarray
    return {name: undo(values) for name, values in predictions(dense).items() if name != "std_error"}


def new_cases(dense):
    columns = predictions(dense)
    if "std_error" not in columns:
        return columns
    own = dense.sigma**2
    if dense.case.effects in RANDOM:
        powers = [1, 1, NEW["u"] ** 2, 2 * NEW["u"]] if "u" in dense.case.effects else [1, 1, 1]
        own = sum(variance * power for variance, power in zip(dense.theta, powers, strict=False))
    return {"estimate": columns["estimate"], "std_error": np.sqrt(columns["std_error"] ** 2 + own)}


def band(dense):
    columns = some(predictions(dense), "estimate", "std_error")
    if dense.cov == "classical" and not dense.case.effects:
        multiplier = np.sqrt(dense.rank * stats.f.isf(0.05, dense.rank, dense.df_resid))
        columns["upper"] = columns["estimate"] + multiplier * columns["std_error"]
    return columns


def observed(case):
    return 32.0 if case.response == "y" else np.log(32.0)


def calibration(dense):
    def gap(x):
        value, error, df = dense.t(np.array([[1, x]]))
        return (value - stats.t.isf(0.025, df) * error - observed(dense.case))[0]

    centre = (observed(dense.case) - dense.b[0]) / dense.b[1]
    bounded = dense.cov != "two-way CR1" and gap(centre + 50) > 0
    return {"estimate": [centre], "upper": [optimize.brentq(gap, centre, centre + 50) if bounded else np.nan]}


def power(dense):
    if dense.cov != "classical" or dense.case.effects in RANDOM:
        return {}
    _, error, df = dense.t(dense.unit(slope(dense.case)))
    return {"power": stats.ncf.sf(stats.f.isf(0.05, 1, df), 1, df, (0.25 / error) ** 2)}


def row_maker(dense):
    """What takes the response to the residuals, which allow for any predicted effects."""
    return dense.white @ dense.M @ dense.white / dense.w[:, None]


def influence(dense):
    maker = row_maker(dense)
    return {"leverage": 1 - np.diag(maker)[dense.first], "residual": (maker @ dense.response)[dense.first]}


def press(dense):
    maker = row_maker(dense)
    return {"press": [dense.w @ (maker @ dense.response / np.diag(maker)) ** 2]}


def boxcox(dense):
    y = dense.response / stats.gmean(dense.response)
    if dense.case.effects in RANDOM:
        return {}
    squares = lambda power: np.sum((dense.M @ dense.white @ stats.boxcox(y, power)) ** 2)  # noqa: E731
    return {"estimate": [optimize.minimize_scalar(squares, (0.1, 1), tol=1e-10).x]}


QUESTIONS = {
    "coefficients": Question(lambda m, c: m.coefficients(*pair(c), **reference(c)), coefficients),
    "estimate": Question(lambda m, c: m.estimate(slope(c), **reference(c)), estimate),
    "function": Question(lambda m, c: m.estimate(f"exp({slope(c)})"), exponential),
    "ratio": Question(lambda m, c: m.estimate("x / z"), ratio, "z"),
    "margin": Question(lambda m, c: m.estimate(slope(c), margin=3), equivalence),
    "test": Question(
        lambda m, c: m.test(*pair(c), **reference(c)),
        lambda d: f_columns(d, d.unit(*pair(d.case)), d.case.reference),
    ),
    "region": Question(lambda m, c: m.region(*pair(c)), region),
    "anova": Question(lambda m, c: m.anova()),
    "anova by term": Question(lambda m, c: m.anova(type=2, **resampling(c)), by_term),
    "compare": Question(lambda m, c, smaller: lm.compare(smaller, m), comparison, alone=True),
    "report": Question(report, alone=True),
    "effect size": Question(lambda m, c: m.anova(type=3, effect_size=True)),
    "stats": Question(lambda m, c: m.stats(), lambda d: {"sigma": [d.sigma], "n": [d.n]}),
    "means": Question(lambda m, c: m.means("g"), lambda d: some(t_columns(d, levels(d))), "g"),
    "observed means": Question(
        lambda m, c: m.means("g", average="observed"), lambda d: some(t_columns(d, levels(d))), "g"
    ),
    "contrasts": Question(
        lambda m, c: m.contrasts("g", control="a", adjust="none", **resampling(c)), differences, "g"
    ),
    "letters": Question(lambda m, c: m.means("g", letters=True, adjust="holm", scale="response"), needs="g"),
    "slopes": Question(
        lambda m, c: m.slopes("x"), lambda d: t_columns(d, (grid(d, x=1.0) - grid(d, x=0.0))[None]), "x"
    ),
    "predict": Question(lambda m, c: m.predict(new_rows(c)), predictions),
    "medians": Question(lambda m, c: m.predict(new_rows(c), scale="response"), medians),
    "new cases": Question(lambda m, c: m.predict(new_rows(c), interval="prediction"), new_cases),
    "own rows": Question(
        lambda m, c: m.predict(), lambda d: {"estimate": d.response[d.first] - influence(d)["residual"]}
    ),
    "band": Question(lambda m, c: m.band(new_rows(c)), band),
    "calibrate": Question(
        lambda m, c: m.calibrate(observed(c), interval="confidence"), calibration, "only x"
    ),
    "power": Question(lambda m, c: m.power(slope(c), truth={slope(c): 0.25}), power),
    "check": Question(lambda m, c: m.check()),
    "influence": Question(lambda m, c: m.influence(), influence),
    "residuals": Question(lambda m, c: m.residuals(), lambda d: {"value": influence(d)["residual"]}),
    "press": Question(lambda m, c: m.press(), press),
    "boxcox": Question(lambda m, c: m.boxcox(), boxcox),
    "effects": Question(lambda m, c: m.effects()),
    "vif": Question(lambda m, c: m.vif()),
    "simulate": Question(lambda m, c: m.simulate(runs=20)),
}


def applies(question, case):
    return case.terms == "x" if question.needs == "only x" else question.needs in case.terms
