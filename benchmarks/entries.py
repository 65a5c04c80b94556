"""Each rival's call for a table of coefficients. The answers are the estimates and standard errors."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

import lminfer as lm
from benchmarks.race import Entry, SelfTimed, installed

if installed("polars-ds"):
    import polars_ds

LMINFER = str(Path(sys.executable).with_name("lminfer"))


def columns(*wanted):
    return lambda table: [table[name] for name in wanted]


def slopes(table, terms):
    """The estimates and standard errors of some terms in a table of lminfer's."""
    kept = np.isin(table["term"], terms)
    return table["estimate"][kept], table["std_error"][kept]


def lminfer(formula, data, terms, **options):
    return Entry(
        "lminfer", lambda: lm.fit(formula, data, **options).coefficients(), lambda t: slopes(t, terms)
    )


def report(predictors, *, target="y", add_bias=True, **options):
    return polars_ds.lin_reg_report(*predictors, target=target, add_bias=add_bias, **options).alias("report")


def pds(get_frame, predictors, count=None, *, name="polars-ds", **options):
    """`get_frame` is timed, as users must convert their data. The first `count` slopes are compared."""
    return Entry(
        name,
        lambda: get_frame().select(report(predictors, **options)).unnest("report"),
        lambda table: table[: count or len(predictors), 1:3].get_columns(),
    )


def pyfixest(formula, pandas_frame, terms, *, name="pyfixest", **options):
    def run():
        from pyfixest import feols

        return feols(formula, pandas_frame, lean=True, copy_data=False, store_data=False, **options).tidy()

    return Entry(name, run, lambda table: table.loc[terms, ["Estimate", "Std. Error"]].to_numpy().T)


def ols(formula, pandas_frame):
    from statsmodels.formula.api import ols

    return ols(formula, pandas_frame).fit()


def statsmodels(formula, pandas_frame, terms):
    def run():
        fit = ols(formula, pandas_frame)
        return fit.params, fit.bse, fit.pvalues, fit.conf_int()

    return Entry("statsmodels", run, lambda result: (result[0][terms], result[1][terms]))


_R = """
given <- commandArgs(TRUE)
numbers <- readBin(given[1], "double", file.size(given[1]) / 8)
data <- as.data.frame(matrix(numbers, ncol = length(given) - 2, dimnames = list(NULL, given[-(1:2)])))
seconds <- system.time({ fit <- lm(as.formula(given[2]), data); table <- coef(summary(fit)) })[["elapsed"]]
cat(sprintf("%.17g", c(max(seconds, 0.001), coef(fit), sqrt(diag(vcov(fit))))))
"""


def r(formula, frame, folder):
    """R times its own fit, without its start or its reading. The slopes are compared."""
    script, path = folder / "lm.R", folder / "frame.bin"
    script.write_text(_R)
    frame.to_numpy().astype(float).T.tofile(path)

    def run():
        printed = output(["Rscript", script, path, formula, *frame.columns])
        seconds, *numbers = map(float, printed.replace("NA", "nan").split())
        return SelfTimed(seconds, np.reshape(numbers, (2, -1)))

    return Entry("R", run, lambda numbers: numbers[:, 1:])


def output(arguments, **options):
    return subprocess.run(arguments, capture_output=True, text=True, check=True, **options).stdout


def command(*arguments):
    return Entry("lminfer", lambda: output([LMINFER, *arguments]))


def fit_command(path, formula):
    """Prints text when timed, as it does for users. The answer comes from a further run, as JSON."""

    def answer(_):
        rows = json.loads(command("fit", path, formula, "--format", "json").run())["coefficients"]
        return [[row[name] for row in rows[1:]] for name in ("estimate", "std_error")]

    return command("fit", path, formula)._replace(answer=answer)


_SCRIPTS = {
    "polars-ds script": """
import polars as pl, polars_ds as pds
report = pds.lin_reg_report(*{terms!r}, target="y", add_bias=True).alias("report")
table = pl.read_csv({path!r}).select(report).unnest("report")
print(table)
print([table["beta"].to_list()[:-1], table["std_err"].to_list()[:-1]])
""",
    "statsmodels script": """
import pandas as pd, statsmodels.formula.api as smf
fit = smf.ols("y ~ " + " + ".join({terms!r}), pd.read_csv({path!r})).fit()
print(fit.summary())
print([fit.params.tolist()[1:], fit.bse.tolist()[1:]])
""",
}


def python(name, code, answer=None):
    return Entry(name, lambda: output([sys.executable, "-c", code]), answer)


def script(name, path, terms):
    code = _SCRIPTS[name].format(path=str(path), terms=terms)
    return python(name, code, lambda printed: json.loads(printed.splitlines()[-1]))
