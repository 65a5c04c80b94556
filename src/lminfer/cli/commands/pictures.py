"""Commands that make something to show: a plot, a report, or the table of a paper."""

import inspect
import os
import re
from typing import TYPE_CHECKING, Any

import lminfer as lm
from lminfer.choices import Adjustment, AnalyticReference, PlottedInterval
from lminfer.cli.options import (
    ALPHA,
    ALTERNATIVE,
    AT,
    AVERAGE,
    CONTROL,
    ERRORS,
    LETTERS,
    LEVEL,
    METHOD,
    MODEL,
    OUTPUT,
    OUTPUT_FILE,
    READER,
    SCALE,
    SEED,
    TRUTH,
    command,
    on_model,
)
from lminfer.cli.parsing import Option, OptionGroup
from lminfer.cli.values import assignments, names, number, numbers, single_values
from lminfer.errors import Error
from lminfer.text.catalogue import arguments, usage

if TYPE_CHECKING:
    from lminfer.cli.call import Call

_PICTURES = ("png", "svg", "pdf")
_DOTS_AN_INCH = 150
_TITLE = Option("--title", "TEXT", "A title of your own.")


def _only_for(kinds: str, *options: Option) -> list[Option]:
    return [option.about(f"{kinds}: {option.help}") for option in options]


@on_model(
    LEVEL,
    Option(
        "--by",
        "FACTOR,...",
        'fit, means, contrasts, slopes: a colour for each level; "" for one line.',
        names,
        True,
    ),
    AT.about("Hold a predictor at a value; repeatable."),
    *_only_for("contrasts", METHOD, CONTROL),
    *_only_for("means", LETTERS),
    Option("--adjust", "METHOD", "means, contrasts: as in the command contrasts.", choices=Adjustment),
    *_only_for("means, contrasts", AVERAGE),
    SCALE.about("fit: response, to undo a transform such as log(y)."),
    Option(
        "--intervals",
        "KIND,...",
        "fit: any of confidence, band and prediction.",
        names,
        True,
        PlottedInterval,
    ),
    Option("--new-weights", "W", "fit: a new case's weight.", number),
    Option("--no-points", "", "fit, contour: leave out the data."),
    Option("--null", "A,B", "region: a point to mark. retention: the mean at --at.", names),
    *_only_for("test, retention", ALPHA),
    *_only_for("test", ALTERNATIVE),
    Option(
        "--reference",
        "NAME",
        "test: exact (default), or asymptotic for z and chi-square.",
        choices=AnalyticReference,
    ),
    Option("--sigma", "S", "test: a known error SD. coverage: the true one.", number),
    Option("--runs", "N", "coverage: the number of intervals (default 100).", number),
    *_only_for("coverage", ERRORS, TRUTH, SEED),
    words="[KIND [TERM...]]",
    output=OptionGroup("Output", (OUTPUT_FILE.about("The picture: a .png, .svg or .pdf file (also -o)."),)),
)
def plot(call: "Call") -> None:
    """Draw the fit, its residuals, a region or a test into a file.

    KIND is fit [PREDICTOR] (the default), residuals [COLUMN], qq, leverage, boxcox, adjusted TERM,
    coefficients [TERM...], means FACTOR, contrasts FACTOR, slopes X [ALONG], contour A B, region A B,
    test [HYPOTHESIS...], retention HYPOTHESIS, deviations, effects [GROUP [TERM]], or coverage [TERM].

    lminfer plot examples/cars.csv "mpg ~ weight" --output fit.png
    lminfer plot cars.lm region weight hp --null -0.005,-0.03 --output region.svg
    lminfer plot cars.lm qq --data examples/cars.csv --output qq.pdf
    """
    from lminfer.atomic import atomic_file

    format = os.path.splitext(call.option("output", ""))[1][1:].lower()
    if format not in _PICTURES:
        raise call.misuse(usage.plot_needs_output())
    import matplotlib

    matplotlib.use("agg")  # opens no window
    from matplotlib import pyplot

    model = call.model()
    plots, (kind, *terms) = vars(model.plot), call.words or ["fit"]
    if kind not in plots:
        raise Error(arguments.unknown("plot", kind, list(plots)))
    figure = plots[kind](*terms, **_plot_options(call, model, kind, terms)).figure
    with atomic_file(call.option("output")) as file:
        figure.savefig(file, format=format, dpi=_DOTS_AN_INCH)
    pyplot.close(figure)


def _plot_options(call: "Call", model: "lm.Model", kind: str, terms: list[str]) -> dict[str, Any]:
    """The keywords for one kind of plot. What it does not take is refused."""
    signature, keywords = inspect.signature(getattr(model.plot, kind)), {}
    try:
        signature.bind(*terms)
    except TypeError:
        raise Error(usage.plot_terms(kind, terms)) from None
    values = call.given("level", "alpha", "alternative", "reference", "sigma", "runs", "errors", "seed")
    values |= call.given("method", "control", "letters", "adjust", "average", "scale") | {
        "by": list(filter(None, call.gathered("by"))),
        "at": call.at(),
        "intervals": list(filter(None, call.gathered("intervals"))),
        "new_weights": call.option("new_weights"),
        "no_points": False,
        "null": numbers(call.option("null", ()), "--null"),
        "truth": call.truth(),
    }
    renamed = {"new_weights": "weight", "no_points": "points"}
    if "new" in signature.parameters:
        values["at"] = call.new_rows()["at"]
    for name in call.given(*values):
        keyword = renamed.get(name, name)
        if keyword not in signature.parameters:
            call.refuse([name], f"the {kind} plot does not take it")
        keywords[keyword] = values[name]
    return keywords


@on_model(
    _TITLE,
    LEVEL,
    Option("--controls", "NAME,...", 'Predictors that get one line only; "" for none.', names, True),
    output=OptionGroup("Output", (OUTPUT_FILE.about("The HTML file (also -o)."),)),
)
def report(call: "Call") -> None:
    """Write one HTML page with the findings, tables, plots and checks.

    lminfer report examples/cars.csv "mpg ~ weight + hp" --output cars.html
    """
    from lminfer.cli.output import OTHER_SUFFIX

    if (path := call.option("output")) is None:
        raise call.misuse(usage.report_needs_output())
    if OTHER_SUFFIX.search(path):
        raise Error(usage.report_is_html(path))
    controls = list(filter(None, call.gathered("controls"))) if call.given("controls") else None
    path = "/dev/stdout" if path == "-" else path
    call.model().report(path, controls=controls, **call.given("title", "level"))


@command(
    'FILE... "FORMULA"... [options]',
    "MODEL... [options]",
    options=(
        Option("--names", "NAME,...", "The columns' headings, in the order of the models.", names),
        Option("--stars", "", "Mark p < 0.05, 0.01 and 0.001."),
        Option("--keep", "TERM,...", "The terms or coefficients to show, in this order.", names),
        Option("--labels", "NAME=TEXT", "What to print for a name; repeatable.", assignments, True),
        Option("--stats", "NAME,...", "The statistics to show, such as n,r_squared,aic.", names),
        Option(
            "--rows",
            "LABEL=A,B",
            "A row of your own, with a value for each model; repeatable.",
            assignments,
            True,
        ),
        Option("--decimals", "N", "A fixed number of decimals, in place of --digits.", number),
        Option("--omit", "TERM,...", 'Terms that get one row of "yes" or "no".', names),
        Option("--digits", "N", "Significant digits of a standard error (default 3).", number),
        _TITLE,
    ),
    groups=(OUTPUT, MODEL, READER),
)
def side_by_side(call: "Call") -> "lm.Table":
    """The regression table of a paper: a column for each model.

    lminfer side-by-side examples/cars.csv "mpg ~ weight" "mpg ~ weight + hp" --stars --format latex
    """
    return lm.side_by_side(
        *call.models(),
        labels=single_values(call.option("labels", ()), "--labels"),
        rows={label: list(map(_own_value, values)) for label, values in call.gathered("rows")},
        **call.given("names", "keep", "omit", "stats", "stars", "digits", "decimals", "title"),
    )


def _own_value(text: str) -> str:
    """As it was typed, and a number to Excel if it is one."""
    from lminfer.table.printed import PrintedNumber

    return PrintedNumber.of(float(text), text) if re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", text) else text
