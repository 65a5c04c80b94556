"""Commands that split a sum of squares."""

from typing import TYPE_CHECKING

import lminfer as lm
from lminfer.choices import AnovaType
from lminfer.cli.options import (
    ADJUST_ACROSS,
    ALPHA,
    EACH,
    EXPLAIN,
    LEVEL,
    MODEL,
    OUTPUT,
    READER,
    REFERENCE_NAMES,
    RESAMPLING,
    command,
    on_model,
)
from lminfer.cli.parsing import Option
from lminfer.cli.values import number_or_name

if TYPE_CHECKING:
    from lminfer.cli.call import Call


@on_model(
    Option(
        "--type",
        "1|2|3",
        "A row a term: sequential, hierarchical or marginal.",
        number_or_name,
        choices=AnovaType,
    ),
    Option("--expected", "", "Add the expected mean squares."),
    Option("--effect-size", "", "Add partial eta squared, with limits, and omega squared."),
    ALPHA,
    *RESAMPLING,
    EXPLAIN,
    *EACH,
    ADJUST_ACROSS,
)
def anova(call: "Call") -> "lm.Table":
    """Analysis of variance: overall, or a row for each term.

    lminfer anova examples/cars.csv "mpg ~ weight + hp"
    lminfer anova examples/cars.csv "mpg ~ weight * origin" --type 2
    lminfer anova files.lm --expected --explain
    """
    model = call.model_or_each(only_each=["adjust"])
    return model.anova(**call.given("type", "expected", "effect_size", "alpha", "adjust", *REFERENCE_NAMES))


@command(
    'FILE... "FORMULA" "FORMULA"... [options]',
    "MODEL MODEL... [options]",
    options=(ALPHA, EXPLAIN),
    groups=(OUTPUT, MODEL, READER),
)
def compare(call: "Call") -> "lm.Table":
    """F tests between nested models, given in any order.

    lminfer compare examples/cars.csv "mpg ~ weight" "mpg ~ weight + hp + origin"
    lminfer compare cars.lm "mpg ~ weight" --data examples/cars.csv
    """
    return lm.compare(*call.models(), **call.given("alpha"))


@on_model(LEVEL, EXPLAIN, *EACH)
def variance_components(call: "Call") -> "lm.Table":
    """The variances of the random effects, with limits.

    lminfer variance-components examples/cars.csv "mpg ~ hp + (1 | origin)"
    """
    return call.model_or_each().variance_components(**call.given("level"))


@on_model()
def effects(call: "Call") -> "lm.Table":
    """The absorbed or random effect of each level.

    lminfer effects examples/wages.csv "log(wage) ~ union | firm + year"
    lminfer effects examples/cars.csv "mpg ~ hp + (1 | origin)"
    """
    return call.model().effects()


@on_model(ALPHA, EXPLAIN, *EACH, ADJUST_ACROSS)
def lack_of_fit(call: "Call") -> "lm.Table":
    """Test the model's shape against the scatter of repeated rows.

    lminfer lack-of-fit examples/cars.csv "mpg ~ hp"
    """
    return call.model_or_each(only_each=["adjust"]).lack_of_fit(**call.given("alpha", "adjust"))
