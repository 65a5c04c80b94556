"""Commands that make something to show: a plot, a report, or the table of a paper."""

import os
from typing import TYPE_CHECKING

import lminfer as lm
from lminfer.cli.options import MODEL, OUTPUT, OUTPUT_FILE, READER, command, on_model
from lminfer.cli.parsing import Group
from lminfer.errors import Error, quoted, suggestion

if TYPE_CHECKING:
    from lminfer.cli.call import Call

_KINDS = [
    "fit",
    "residuals",
    "qq",
    "leverage",
    "adjusted",
    "coefficients",
    "region",
    "test",
    "means",
    "coverage",
]


@on_model(
    words="[KIND [TERM...]]",
    output=Group("Output", (OUTPUT_FILE.about("The picture: a .png, .svg or .pdf file (also -o)."),)),
)
def plot(call: "Call") -> None:
    """Draw the fit, its residuals, a region or a test into a file.

    lminfer plot examples/cars.csv "mpg ~ weight" --output fit.png
    """
    from lminfer.atomic import atomic_file

    kind, *terms = call.words or ["fit"]
    if kind not in _KINDS:
        raise Error(f"There is no plot {quoted(kind)}. {suggestion(kind, _KINDS, 'plots')}")
    format = os.path.splitext(call.option("output", ""))[1][1:].lower()
    if format not in ("png", "svg", "pdf"):
        raise call.misuse("plot needs --output with a file that ends in .png, .svg or .pdf.")
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    getattr(call.model().plot, kind)(*terms, ax=figure.add_subplot())
    with atomic_file(call.option("output")) as file:
        figure.savefig(file, format=format, dpi=150)


@on_model(output=Group("Output", (OUTPUT_FILE.about("The HTML file (also -o)."),)))
def report(call: "Call") -> None:
    """Write one HTML page with the findings, tables, plots and checks.

    lminfer report examples/cars.csv "mpg ~ weight + hp" --output cars.html
    """
    if (path := call.option("output")) is None:
        raise call.misuse("report needs --output with the name of the page.")
    call.model().report("/dev/stdout" if path == "-" else path)


@command('FILE... "FORMULA"... [options]', "MODEL... [options]", options=(), groups=(OUTPUT, MODEL, READER))
def side_by_side(call: "Call") -> "lm.Table":
    """The regression table of a paper: a column for each model.

    lminfer side-by-side examples/cars.csv "mpg ~ weight" "mpg ~ weight + hp" --format latex
    """
    return lm.side_by_side(*call.models())
