"""Commands about data sets that have not been seen: power, simulation and draws."""

from typing import TYPE_CHECKING

import lminfer as lm
from lminfer.cli.options import ALPHA, ERRORS, EXPLAIN, LEVEL, SEED, TRUE_SIGMA, TRUTH, on_model
from lminfer.cli.parsing import Option
from lminfer.cli.values import number

if TYPE_CHECKING:
    from lminfer.cli.call import Call


@on_model(
    TRUTH,
    TRUE_SIGMA,
    ALPHA,
    Option("--power", "P", "Find the sample size that has this power.", number),
    EXPLAIN,
    words="[HYPOTHESIS...]",
)
def power(call: "Call") -> "lm.Table":
    """The power of a test, or the sample size for a wanted power.

    Coefficients that --truth leaves out are taken from the fit.

    lminfer power examples/cars.csv "mpg ~ weight + hp" "hp = 0" --truth hp=-0.01
    lminfer power cars.lm "hp = 0" --truth hp=-0.01 --power 0.9
    """
    model = call.model()
    method = model.power if call.option("power") is None else model.sample_size
    return method(*call.words, truth=call.truth(), **call.given("sigma", "alpha", "power"))


@on_model(
    Option("--runs", "N", "The number of simulated data sets (default 10,000).", number),
    *(ERRORS, TRUTH, TRUE_SIGMA, SEED, LEVEL, EXPLAIN),
)
def simulate(call: "Call") -> "lm.Table":
    """How often each interval and test keeps its promise here.

    lminfer simulate examples/cars.csv "mpg ~ weight + hp"
    lminfer simulate examples/cars.csv "mpg ~ weight + hp" --errors skewed --runs 2000
    """
    return call.model().simulate(truth=call.truth(), **call.given("runs", "errors", "sigma", "seed", "level"))


@on_model(
    Option("--what", "NAME", "coefficients (default), response, fitted or residuals."),
    Option("--size", "N", "The number of draws (default 1).", number),
    SEED,
)
def draw(call: "Call") -> "lm.Table":
    """Random draws from the fitted normal law.

    Coefficients come with a row for each draw. The others come with a column for each draw, and a row for
    each case.

    lminfer draw examples/cars.csv "mpg ~ weight + hp" --size 5 --seed 1
    lminfer draw examples/cars.csv "mpg ~ weight + hp" --what response --output simulated.csv
    """
    model, what = call.model(), call.option("what", "coefficients").lower()
    draws = model.draw(what, **call.given("size", "seed"))
    if what == "coefficients":
        columns = dict(zip(model.names, draws.T, strict=True))
    else:
        columns = {f"draw_{at + 1}": values for at, values in enumerate(draws)}
    return lm.Table(columns, title=f"Simulated {what}")
