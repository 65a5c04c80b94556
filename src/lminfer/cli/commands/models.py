"""Commands that make a model, and show it."""

import sys
from itertools import combinations
from typing import TYPE_CHECKING, Any

import lminfer as lm
from lminfer.cli.options import (
    ADJUST_ACROSS,
    EACH,
    EXPLAIN,
    LEVEL,
    OUTPUT,
    READER,
    REFERENCE,
    REFERENCE_NAMES,
    SAVE,
    SAVE_EFFECTS,
    SCHEDULER,
    command,
    on_model,
)
from lminfer.cli.parsing import Option
from lminfer.cli.values import assignments, number, numbers, split, unquoted
from lminfer.errors import Error, counted, listed
from lminfer.text.catalogue import usage

if TYPE_CHECKING:
    from lminfer.cli.call import Call
    from lminfer.cli.output import FitOutput
    from lminfer.models import Models

SHOWING = (SAVE, SAVE_EFFECTS, LEVEL, *REFERENCE, EXPLAIN)


def shown(call: "Call", model: "lm.Model | Models") -> "FitOutput":
    from lminfer.cli.output import FitOutput
    from lminfer.fitting.estimates import estimates_of
    from lminfer.inference.overview import Overview, at_a_glance, overview

    coefficients = model.coefficients(**call.given("level", *REFERENCE_NAMES, "adjust"))
    if not isinstance(model, lm.Model):
        draws = ("runs", "seed", "blocks") if call.option("adjust", "").lower() == "permutation" else ()
        stats = model.stats(**call.given("adjust", *draws))
        heading = [
            model.formula,
            f"{counted(len(model), 'model')}, by {listed(model.key_columns)}",
        ]
        return FitOutput(Overview.of(heading, [coefficients, stats]), coefficients, stats, many=True)
    on_screen = not call.given("output", "format") and sys.stdout is not None and sys.stdout.isatty()
    fitted = FitOutput(
        (at_a_glance if on_screen else overview)(
            estimates_of(model), coefficients, call.option("level", 0.95)
        ),
        coefficients,
        model.stats(),
    )
    if (path := call.option("save")) is not None:
        model.save(path, **call.given("effects"))
    return fitted


@on_model(*SHOWING, *EACH, ADJUST_ACROSS)
def fit(call: "Call") -> "FitOutput":
    """Fit a model: coefficients, analysis of variance and notes.

    With --format json the output is one object, of coefficients, stats and notes. With csv it is the
    coefficients.

    lminfer fit examples/cars.csv "mpg ~ weight + hp"
    lminfer fit examples/cars.csv "mpg ~ weight + hp" --save cars.lm --format json
    lminfer fit examples/cars.csv "log(mpg) ~ weight * origin" --cov HC3
    lminfer fit examples/cars.csv "mpg ~ weight" --by origin
    lminfer fit examples/cars.csv "~ weight" --responses mpg,hp --adjust fdr
    """
    return shown(call, call.model_or_each(not_for_each=["save"], only_each=["adjust"]))


@command(
    "--n N --mean NAME=M... --sd NAME=S... --corr R\n           --response NAME [options]",
    options=(
        Option("--n", "N", "The number of rows.", number),
        Option(
            "--mean",
            "NAME=VALUE",
            "A variable's mean, which the slopes do not need; repeatable.",
            assignments,
            True,
        ),
        Option("--sd", "NAME=VALUE", "Its standard deviation, with n - 1; repeatable.", assignments, True),
        Option("--corr", "R", "The correlation, or A:B=R for each pair of variables.", repeats=True),
        Option("--response", "NAME", "The variable that is regressed on all the others."),
        *SHOWING,
    ),
    groups=(OUTPUT,),
)
def summary(call: "Call") -> "FitOutput":
    """Fit a model to means, standard deviations and correlations.

    With --save, every command that needs no rows can go on from the model.

    lminfer summary --n 30 --mean x=126,y=0.04 --sd x=35,y=0.01 --corr 0.86 --response y --save files.lm
    lminfer summary --n 50 --mean a=0,b=0,y=5 --sd a=1,b=1,y=2 --corr a:b=0.2,a:y=0.5,b:y=0.4 --response y
    """
    means, sds = call.figures("mean", "sd")
    if lacking := [f"--{name}" for name in ("n", "sd", "response") if call.option(name) is None]:
        raise call.misuse(usage.summary_lacks(lacking))
    corr = _correlations(call.option("corr", []), list(means or sds))
    return shown(
        call, lm.from_summary(means=means or None, sds=sds, corr=corr, **call.given("n", "response"))
    )


def _correlations(given: list[str], names: list[str]) -> Any:
    if not given and len(names) == 2:
        raise Error(usage.corr_needed())
    if len(given) == 1 and "=" not in given[0] and len(names) == 2:
        return numbers(given, "--corr")[0]
    pairs: dict[frozenset[str], float] = {}
    for text in (piece for repeat in given for piece in split(repeat, ",")):
        pair, _, value = text.rpartition("=")
        if len(ends := frozenset(map(unquoted, split(pair, ":")))) != 2:
            raise Error(usage.corr_form(text))
        for name in ends.difference(names):
            raise Error(usage.corr_unknown(name, names))
        if ends in pairs:
            raise Error(usage.corr_twice(pair))
        [pairs[ends]] = numbers([value], "--corr")
    if lacking := [f"{a}:{b}=R" for a, b in combinations(names, 2) if frozenset((a, b)) not in pairs]:
        raise Error(usage.corr_lacks(lacking))
    return [[pairs.get(frozenset((a, b)), 1.0) for a in names] for b in names]


@on_model(EXPLAIN, *EACH, ADJUST_ACROSS)
def stats(call: "Call") -> "lm.Table":
    """The fit in one row: sizes, sigma, R^2, overall F, AIC and BIC.

    lminfer stats examples/cars.csv "mpg ~ weight + hp" --by origin --format csv
    """
    return call.model_or_each(only_each=["adjust"]).stats(**call.given("adjust"))


@on_model(*EACH)
def vcov(call: "Call") -> "lm.Table":
    """The covariance matrix of the coefficients.

    lminfer vcov examples/cars.csv "mpg ~ weight + hp" --cov HC3
    """
    return call.model_or_each().matrix("vcov")


@command("MODEL... [options]", options=SHOWING, groups=(OUTPUT,))
def merge(call: "Call") -> "FitOutput":
    """Combine saved models into the model of all their rows.

    The models share a formula. A row that is in two of them counts twice.

    lminfer merge north.lm south.lm --save both.lm
    """
    if call.formulas or not call.files:
        raise call.misuse(usage.merge_takes_models())
    return shown(call, lm.merge(call.files))


@command("MODEL FILE... [options]", options=(*SHOWING, SCHEDULER), groups=(OUTPUT, READER))
def update(call: "Call") -> "FitOutput":
    """Add rows to a saved model, without reading the old ones again.

    lminfer update north.lm south.csv --save both.lm
    """
    if len(call.saved) != 1 or call.formulas or call.rows is None:
        raise call.misuse(usage.update_takes())
    return shown(call, lm.load(call.saved[0]).update(call.rows))


@command("FILE [options]", options=(), groups=(OUTPUT, READER))
def columns(call: "Call") -> "lm.Table":
    """List a file's columns, with their types and missing counts.

    For a saved model, these are the columns that its formula uses.

    lminfer columns examples/cars.csv
    lminfer columns examples/cars.csv --types hp=text --missing -999
    """
    if len(call.files) != 1 or call.formulas:
        raise call.misuse(usage.columns_takes())
    if call.saved:
        model = lm.load(call.saved[0])
        from lminfer.fitting.estimates import estimates_of

        kinds = estimates_of(model).schema.kinds
        return lm.Table({"column": list(kinds), "type": list(kinds.values())}, title=model.formula)
    from lminfer.readers import describe_columns

    described, notes = describe_columns(call.files[0], call.read_options())
    return lm.Table(described, notes=notes)
