"""The options that several commands share."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from lminfer.choices import (
    AdjustmentAcrossModels,
    Alternative,
    Average,
    ContrastMethod,
    Cov,
    DecimalMark,
    Errors,
    ExactOrResampling,
    Reference,
    Scale,
)
from lminfer.cli.parsing import FORMATS, Command, Format, Option, OptionGroup
from lminfer.cli.values import assignments, names, number, one_of

if TYPE_CHECKING:
    from lminfer.cli.call import Call
    from lminfer.cli.output import Result

LEVEL = Option("--level", "P", "Confidence level (default 0.95).", number)
ALPHA = Option("--alpha", "P", "Level of the test (default 0.05).", number)
ALTERNATIVE = Option("--alternative", "SIDE", "two-sided (default), less or greater.", choices=Alternative)
ERRORS = Option(
    "--errors",
    "KIND",
    "normal (default), heavy, skewed, unequal, residuals, clustered or serial.",
    choices=Errors,
)
EXPLAIN = Option("--explain", "", "Show the working, with this model's numbers in it.")
SAVE_EFFECTS = Option("--effects", "", "With --save: keep each group's absorbed or random effect too.")
SAVE = Option("--save", "MODEL", "Save the model, for use in place of data and a formula.")
SEED = Option("--seed", "N", "Seed of the random numbers.", number)
TRUTH = Option("--truth", "NAME=VALUE", "A coefficient's true value; repeatable.", assignments, True)
TRUE_SIGMA = Option("--sigma", "S", "The true error SD (default: the estimate).", number)
KNOWN_SIGMA = Option("--sigma", "S", "A known error SD, for exact z and chi-square.", number)
RESAMPLING = (
    Option("--reference", "NAME", "exact (default), bootstrap or permutation.", choices=ExactOrResampling),
    Option("--runs", "N", "The number of bootstrap or permutation draws (default 9,999).", number),
    SEED,
    Option("--blocks", "COLUMN", "Permute only within each of its values."),
)
REFERENCE = (
    Option(
        "--reference",
        "NAME",
        "exact (default), asymptotic for z and chi-square, bootstrap or permutation.",
        choices=Reference,
    ),
    *RESAMPLING[1:],
    KNOWN_SIGMA,
)
REFERENCE_NAMES = tuple(option.name for option in REFERENCE)
EACH = (
    Option("--by", "COLUMN,...", "Fit a model to each group of rows.", names, True),
    Option("--responses", "NAME,...", 'Fit a model to each response; start the formula at "~".', names, True),
)
ADJUST_ACROSS = Option(
    "--adjust",
    "METHOD",
    "Across --by or --responses: fdr, holm or bonferroni; across --responses, permutation.",
    choices=AdjustmentAcrossModels,
)
AT = Option(
    "--at",
    "NAME=VALUE,...",
    "A predictor's values; repeatable. All combinations are used.",
    assignments,
    True,
)
AVERAGE = Option("--average", "KIND", "equal (default), or observed: over the rows used.", choices=Average)
METHOD = Option(
    "--method", "NAME", "pairwise (default), control, consecutive, mean or trend.", choices=ContrastMethod
)
CONTROL = Option("--control", "LEVEL", "Compare each level with this one.")
LETTERS = Option("--letters", "", "Levels that do not differ share a letter.")
KEEP = Option("--keep", "COLUMN,...", "More columns to show beside the results, such as an ID.", names, True)
NEW_ROWS = (AT, Option("--new", "FILE", "A file of new rows; repeatable.", repeats=True))
SCALE = Option(
    "--scale", "KIND", "formula (default), or response to undo a transform such as log(y).", choices=Scale
)
MEAN_OF = Option("--mean-of", "M", "For the mean of M new cases.", number)

OUTPUT_FILE = Option("--output", "FILE", "Write to a file, whose suffix gives the format (also -o).")
FORMAT = Option(
    "--format",
    "NAME",
    "text (default), json, csv, markdown, latex, html, docx or xlsx.",
    lambda name: one_of(*FORMATS)({"md": "markdown", "tex": "latex", "txt": "text"}.get(name.lower(), name)),
    choices=Format,
)
OUTPUT = OptionGroup("Output", (FORMAT, OUTPUT_FILE))

FITTING = (
    Option("--where", "CONDITION", "The rows to use, as in \"age >= 20 & arm != 'pilot'\"."),
    Option("--weights", "COLUMN", "Precision weights: a row's variance is sigma^2/weight."),
    Option("--frequencies", "COLUMN", "How many cases each row stands for."),
    Option(
        "--cov",
        "TYPE",
        "robust, for unequal variances; or HC0 to HC3, welch, CR1 to CR3, EWC or NW.",
        choices=Cov,
    ),
    Option("--cluster", "COLUMN", "Rows that are correlated; repeat it for several ways.", repeats=True),
    Option("--time", "COLUMN", "The period of each row, for serial correlation."),
    Option("--lags", "N", "For --cov NW.", number),
    Option("--sampling-weights", "COLUMN", "A survey's inverse chances of being sampled."),
    Option("--strata", "COLUMN", "A survey's strata."),
)
SCHEDULER = Option("--scheduler", "ADDRESS", "A Dask scheduler, whose workers read the files.")
DATA = Option("--data", "FILE", "The rows of a saved model; repeatable.", repeats=True)
MODEL = OptionGroup("Model", (*FITTING, DATA, SCHEDULER))

READER = OptionGroup(
    "Reading files (each overrides what the reader finds)",
    (
        Option("--sheet", "NAME", "A workbook's sheet, by name or by number from 1."),
        Option("--separator", "SIGN", "One character, or tab, or space for aligned text."),
        Option("--decimal", "SIGN", "The decimal mark: . or ,", choices=DecimalMark),
        Option("--encoding", "NAME", "Such as utf-8 or cp1250."),
        Option("--missing", "TEXT", "A cell that means missing; repeatable.", repeats=True),
        Option("--skip", "N", "The number of lines above the header.", number),
        Option("--range", "CELLS", "The lines or cells that hold the table, such as 3:40 or B3:F40."),
        Option(
            "--types",
            "NAME=KIND",
            "text, number, day-first, month-first or year-first; repeatable.",
            assignments,
            True,
        ),
    ),
)

CommandBody = Callable[["Call"], "Result | None"]


def on_model(
    *options: Option, words: str = "", output: OptionGroup = OUTPUT
) -> Callable[[CommandBody], Command]:
    """A command that takes data and a formula, or a saved model, and then any `words`."""
    usage = [f"{start} {words}".strip() + " [options]" for start in ('FILE... "FORMULA"', "MODEL")]
    return lambda work: Command(
        work, usage, (OptionGroup("Options", options), output, MODEL, READER), bool(words)
    )


def command(
    *usage: str, options: tuple[Option, ...], groups: tuple[OptionGroup, ...]
) -> Callable[[CommandBody], Command]:
    return lambda work: Command(work, usage, (OptionGroup("Options", options), *groups))
