"""Commands about the response at given predictors."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import lminfer as lm
from lminfer.choices import CalibrationInterval, PredictionAdjustment, PredictionInterval
from lminfer.cli.commands.hypotheses import model_and_by
from lminfer.cli.options import ALTERNATIVE, EACH, EXPLAIN, KEEP, LEVEL, MEAN_OF, NEW_ROWS, SCALE, on_model
from lminfer.cli.parsing import Option
from lminfer.cli.values import names, number, number_or_name, numbers, split
from lminfer.text.catalogue import usage

if TYPE_CHECKING:
    from lminfer.cli.call import Call
    from lminfer.models import Models


def _rows_asked(call: "Call", model: "lm.Model | Models") -> dict[str, Any]:
    """The options that choose the rows. Written results always show the predictors."""
    if call.rows is None and not call.given("at", "new"):
        raise call.misuse(usage.rows_needed())
    return call.new_rows() | {"keep": [*call.gathered("keep"), *model.predictors]}


@on_model(
    *NEW_ROWS,
    Option(
        "--interval", "KIND", "confidence (default), prediction or tolerance.", choices=PredictionInterval
    ),
    LEVEL,
    Option("--null", "VALUE", "Test the mean response against a number or a column.", number_or_name),
    ALTERNATIVE,
    SCALE,
    MEAN_OF,
    Option("--content", "P", "The share that a tolerance interval holds (default 0.95).", number),
    Option("--new-weights", "W", "The new cases' weight: a number or a column.", number_or_name),
    Option(
        "--adjust",
        "METHOD",
        "bonferroni or scheffe, for all the rows at once. Across many models: fdr, holm or bonferroni.",
        choices=PredictionAdjustment,
    ),
    KEEP,
    EXPLAIN,
    *EACH,
)
def predict(call: "Call") -> "lm.Table | Iterator[lm.Table]":
    """The mean response or a new case, at new rows or the fitted ones.

    A confidence interval and --null are about the mean response; a prediction interval is about one new
    case. Results are written as the rows are read, so a file may be of any length.

    lminfer predict examples/cars.csv "mpg ~ weight + hp" --at weight=3000,hp=200 --interval prediction
    lminfer predict cars.lm --at weight=2500,3000,3500 --at hp=200 --null 27
    lminfer predict cars.lm --new south.csv --keep origin --output predicted.csv
    """
    model = call.model_or_each()
    options = call.given("interval", "level", "null", "adjust", "mean_of", "content", "alternative", "scale")
    options["weights"] = call.option("new_weights")
    ask = model.predict_batches if isinstance(model, lm.Model) else model.predict
    return ask(**_rows_asked(call, model), **options)


@on_model(
    *NEW_ROWS,
    LEVEL,
    Option("--over", "LOW,HIGH", "For a line, the exact, narrower band on this range.", names),
    SCALE,
    KEEP,
    EXPLAIN,
    *EACH,
)
def band(call: "Call") -> "Iterator[lm.Table]":
    """A confidence band for the whole surface (Working-Hotelling).

    lminfer band examples/cars.csv "mpg ~ weight + hp" --at weight=2000,hp=100 --at weight=3000,hp=200
    lminfer band examples/cars.csv "mpg ~ hp" --at hp=150,200,250 --over 150,250
    """
    model, options = call.model_or_each(), call.given("level", "over", "scale")
    return iter([model.band(**_rows_asked(call, model), **options)])


@on_model(
    Option(
        "--interval",
        "KIND",
        "prediction (default), or confidence if Y is a value of the mean.",
        choices=CalibrationInterval,
    ),
    Option(
        "--by",
        "COLUMN,...",
        "A curve for each level of a factor of the model, or else a model each.",
        names,
        True,
    ),
    LEVEL,
    SCALE,
    MEAN_OF,
    Option("--new-weights", "W", "The new cases' weight.", number),
    EXPLAIN,
    *EACH[1:],
    words="Y...",
)
def calibrate(call: "Call") -> "lm.Table":
    """The predictor behind each response, on a line or a monotone curve.

    lminfer calibrate examples/cars.csv "mpg ~ weight" 25 30
    """
    if not call.words:
        raise call.misuse(usage.responses_needed())
    observed = numbers([value for word in call.words for value in split(word, ",")], "The response")
    model, by = model_and_by(call)
    options = call.given("level", "mean_of", "interval", "scale")
    return model.calibrate(observed, by=by, weights=call.option("new_weights"), **options)
