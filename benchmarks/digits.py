"""Right digits on NIST's least-squares problems (https://www.itl.nist.gov/div898/strd/lls/lls.shtml).

The folder holds a CSV for each problem, such as Norris.csv, with the columns y and x, or x1, x2, ...
The JSON file holds {"cases": [{"file": "Norris.csv", "expect": {"estimate": [...], "std_error": [...]}}]},
with the intercept first. A problem's values may be spread over several cases.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import lminfer as lm
from benchmarks import entries
from benchmarks.data import formula
from benchmarks.markdown import table
from benchmarks.race import installed, right_digits

# The degree of the polynomial, and whether there is an intercept.
PROBLEMS = {
    "Norris": (1, True),
    "Pontius": (2, True),
    "NoInt1": (1, False),
    "NoInt2": (1, False),
    "Filip": (10, True),
    "Longley": (1, True),
    **{f"Wampler{i}": (5, True) for i in range(1, 6)},
}
PEERS = ("statsmodels", "pyfixest", "polars-ds", "R")


def _peer(name, frame, intercept, folder):
    """Estimates and standard errors under the peer's defaults, with the intercept first."""
    terms = frame.drop("y").columns
    text = formula(terms) + ("" if intercept else " - 1")
    every = ["Intercept"] * intercept + terms
    if name == "R":
        return entries.r(text, frame, folder).run().result
    if name == "polars-ds":
        entry = entries.pds(lambda: frame, terms, len(every), add_bias=intercept)
        return np.roll(entry.answer(entry.run()), int(intercept), axis=1)
    if name == "pyfixest":
        found = entries.pyfixest(text, frame.to_pandas(), every, vcov="iid").run()
        return found.reindex(every)[["Estimate", "Std. Error"]].to_numpy().T
    fit = entries.ols(text, frame.to_pandas())
    return fit.params, fit.bse


def run(bench):
    if not (bench.nist.is_dir() and bench.certified.is_file()):
        yield "Skipped: give NIST's data as `--nist FOLDER` and its certified values as `--certified JSON`."
        return
    yield (
        "The fewest right digits among a problem's estimates and standard errors, out of 15, under each "
        "package's defaults. A dropped column counts as 0. Wampler1 and Wampler2 fit exactly, so only their "
        "estimates count."
    )
    cases = json.loads(bench.certified.read_text())["cases"]
    peers, rows = [name for name in PEERS if installed(name)], []
    for name, (degree, intercept) in bench.selected(PROBLEMS).items():
        known = {k: v for c in cases if Path(c["file"]).stem == name for k, v in c["expect"].items()}
        truth = [known[column] for column in ("estimate", "std_error") if np.any(known[column])]
        frame = pl.read_csv(bench.nist / f"{name}.csv", infer_schema_length=None).cast(pl.Float64)
        terms = [f"poly(x, {degree})"] if degree > 1 else frame.drop("y").columns
        ours = lm.fit(formula(terms if intercept else ["0", *terms]), frame).coefficients()
        powers = frame.with_columns(**{f"x{k}": frame["x"].to_numpy() ** k for k in range(2, degree + 1)})
        # The peers warn of the ill conditioning that these problems are made to have.
        with warnings.catch_warnings(action="ignore"):
            answers = [_peer(peer, powers, intercept, bench.folder) for peer in peers]
        answers.insert(0, (ours["estimate"], ours["std_error"]))
        rows.append((name, *(f"{right_digits(answer[: len(truth)], truth):.1f}" for answer in answers)))
    yield table(("Problem", "lminfer", *peers), rows)
