"""Commands that look at the assumptions and at single rows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import lminfer as lm
from lminfer.cli.options import EACH, EXPLAIN, KEEP, LEVEL, on_model

if TYPE_CHECKING:
    from lminfer.cli.call import Call


@on_model(EXPLAIN, *EACH)
def check(call: "Call") -> "lm.Table":
    """Check each assumption, with a verdict and a remedy.

    lminfer check examples/cars.csv "mpg ~ weight + hp"
    lminfer check cars.lm --data examples/cars.csv --explain
    """
    return call.model_or_each().check()


@on_model(KEEP, EXPLAIN, *EACH)
def influence(call: "Call") -> "Iterator[lm.Table]":
    """Each row's residual, leverage and Cook's distance.

    Results are written as the rows are read. --explain works through the most influential row, and so holds
    them all.

    lminfer influence examples/cars.csv "mpg ~ weight + hp" --keep origin --output rows.csv
    """
    from lminfer.diagnostics.influence import influence_batches
    from lminfer.fitting.estimates import estimates_of

    model, keep = call.model_or_each(), call.gathered("keep")
    if call.option("explain") or not isinstance(model, lm.Model):
        return iter([model.influence(keep=keep)])
    return influence_batches(estimates_of(model), keep=keep)


@on_model(KEEP)
def residuals(call: "Call") -> "Iterator[lm.Table]":
    """The fitted value and the residual of every row of the data.

    They are blank where a row was not used, so the output lines up with the file.

    lminfer residuals examples/cars.csv "mpg ~ weight + hp" --keep origin --output residuals.csv
    """
    from lminfer.fitting.estimates import estimates_of
    from lminfer.inference.residuals import residual_tables

    return residual_tables(estimates_of(call.model()), keep=call.gathered("keep"))


@on_model(EXPLAIN, *EACH)
def press(call: "Call") -> "lm.Table":
    """PRESS and predicted R-squared, from leaving out each row.

    lminfer press examples/cars.csv "mpg ~ weight + hp"
    """
    return call.model_or_each().press()


@on_model(LEVEL, EXPLAIN, *EACH)
def boxcox(call: "Call") -> "lm.Table":
    """The Box-Cox power of the response, with an interval.

    lminfer boxcox examples/cars.csv "mpg ~ weight + hp"
    """
    return call.model_or_each().boxcox(**call.given("level"))


@on_model(EXPLAIN, *EACH)
def vif(call: "Call") -> "lm.Table":
    """Variance inflation, for each term.

    lminfer vif examples/cars.csv "mpg ~ weight + hp + origin"
    """
    return call.model_or_each().vif()


@on_model(EXPLAIN, *EACH, words="TERM...")
def adjusted(call: "Call") -> "lm.Table":
    """A term and the response, each adjusted for the other terms.

    lminfer adjusted examples/cars.csv "mpg ~ weight + hp" hp --output hp.csv
    """
    return call.model_or_each().adjusted(*call.words)


@on_model(EXPLAIN, *EACH)
def independent_residuals(call: "Call") -> "lm.Table":
    """The residuals as n - rank independent values.

    lminfer independent-residuals examples/cars.csv "mpg ~ weight + hp" --output z.csv
    """
    return call.model_or_each().independent_residuals()
