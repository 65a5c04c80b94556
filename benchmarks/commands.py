"""Every command, as a new process on a CSV file."""

import shlex

import numpy as np

import lminfer as lm
from benchmarks import entries
from benchmarks.data import formula, names, simulated, with_factor
from benchmarks.markdown import ranked
from benchmarks.race import Race

X = names(4)

# {fit} is the file and the full formula, and {out} the start of a path to write to.
COMMANDS = [
    "fit {fit}",
    "summary --n 30 --mean x=126 --sd x=35 --mean y=0.04 --sd y=0.01 --corr 0.86 --response y",
    "stats {fit}",
    "vcov {fit}",
    "merge {saved} {other} --save {out}.lm",
    "update {other} {file} --save {out}.lm",
    "columns {file}",
    "test {fit} x1=1 x2=1",
    "estimate {fit} x1-x2",
    "retention {fit} x1=1",
    "region {fit} x1 x2",
    "anova {fit} --type 2",
    "compare {fit} y~x1",
    "means {fit} g",
    "contrasts {fit} g",
    "predict {saved} --new {file} --output {out}.csv",
    "band {saved} --new {file} --output {out}.csv",
    "calibrate {file} y~x1 3",
    "check {fit}",
    "influence {fit} --output {out}.csv",
    "vif {fit}",
    "lack-of-fit {file} y~dose",
    "adjusted {fit} x1 --output {out}.csv",
    "independent-residuals {fit} --output {out}.csv",
    "power {fit} x1 --truth x1=0.01",
    "simulate {fit}",
    "draw {fit}",
    "plot {fit} residuals --output {out}.png",
    "report {fit} --output {out}.html",
    "side-by-side {fit} y~x1",
]


def run(bench):
    yield (
        "Each command as a new process, on a CSV of 7 columns, slowest first against a script that reads "
        "the file with polars. Results with a row for each case are written to a CSV. The row with a peer "
        "fits the 4 numeric predictors; most others add a text factor of 5 levels."
    )
    paths = {"file": "data.csv", "saved": "model.lm", "other": "other.lm", "out": "result"}
    paths = {key: bench.folder / name for key, name in paths.items()}
    file, full = paths["file"], formula([*X, "g"])
    words = {key: shlex.quote(str(path)) for key, path in paths.items()}
    words["fit"] = shlex.join([str(file), full])
    races = {}
    for line in COMMANDS:
        races[f"`{line.split()[0]}`"] = Race(entries.command(*shlex.split(line.format(**words))))
    scripts = [entries.script("polars-ds script", file, X)]
    races["`fit`, numbers only"] = Race(entries.fit_command(file, formula(X)), scripts)

    outcomes = []
    for size in bench.sizes():
        frame = with_factor(simulated(size, len(X)), "g", 5).with_columns(dose=np.arange(size) % 8)
        frame.write_csv(file, float_precision=6)
        lm.fit(full, frame).save(paths["saved"])
        lm.fit(full, with_factor(simulated(50, len(X)), "g", 5)).save(paths["other"])
        reader = entries.python("polars", f"import polars; polars.read_csv({str(file)!r})")
        reading = bench.race("Reading", Race(reader)).time
        for name, race in bench.selected(races).items():
            outcomes.append((size, bench.race(name, race)._replace(baseline=reading)))
    yield ranked(outcomes, "÷ reading")
