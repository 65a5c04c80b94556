"""Commands about data sets that have not been seen: power, simulation and draws."""

from typing import TYPE_CHECKING, Any

import lminfer as lm
from lminfer.choices import Drawn
from lminfer.cli.options import ALPHA, ERRORS, EXPLAIN, LEVEL, SEED, TRUE_SIGMA, TRUTH, on_model
from lminfer.cli.parsing import Option
from lminfer.cli.values import number
from lminfer.text.catalogue import planning

if TYPE_CHECKING:
    from lminfer.cli.call import Call


def _model_or_plan(call: "Call") -> tuple["lm.Model | lm.Plan", dict[str, Any]]:
    """With the truth that a model has still to be given."""
    supposed: dict[str, Any] = {"truth": call.truth(), "sigma": call.option("sigma")}
    if len(call.formulas) != 1 or not call.formulas[0].lstrip().startswith("~") or call.rows is None:
        return call.model(), supposed
    if None in supposed.values():
        raise call.misuse(planning.plan_needs_truth())
    call.refuse(
        ["cov", "cluster", "time", "lags", "sampling_weights", "strata"],
        "a plan has independent errors of one variance",
    )
    return lm.plan(call.formulas[0], call.rows, **supposed, **call.given("weights", "frequencies")), {}


@on_model(
    TRUTH,
    TRUE_SIGMA,
    ALPHA,
    Option("--power", "P", "Find the sample size that has this power.", number),
    Option("--grow", "FACTOR", "With --power, add whole levels of this factor, such as subjects or blocks."),
    EXPLAIN,
    words="[HYPOTHESIS...]",
)
def power(call: "Call") -> "lm.Table":
    """The power of a test, or the sample size for a wanted power.

    Coefficients that --truth leaves out are taken from the fit. With a formula that starts at "~", the file
    is a design with no response yet, and they are 0.

    lminfer power examples/cars.csv "mpg ~ weight + hp" "hp = 0" --truth hp=-0.01
    lminfer power cars.lm "hp = 0" --truth hp=-0.01 --power 0.9
    lminfer power examples/cars.csv "~ weight + hp" hp --truth hp=-0.01 --sigma 2.5
    """
    study, supposed = _model_or_plan(call)
    if call.option("power") is None:
        call.refuse(["grow"], "it goes with --power")
        return study.power(*call.words, **supposed, **call.given("alpha"))
    return study.sample_size(*call.words, **supposed, **call.given("alpha", "power", "grow"))


@on_model(
    Option("--runs", "N", "The number of simulated data sets (default 10,000).", number),
    *(ERRORS, TRUTH, TRUE_SIGMA, SEED, LEVEL, EXPLAIN),
)
def simulate(call: "Call") -> "lm.Table":
    """How often each interval covers, and each test rejects, here.

    lminfer simulate examples/cars.csv "mpg ~ weight + hp"
    lminfer simulate examples/cars.csv "mpg ~ weight + hp" --errors skewed --runs 2000
    """
    study, supposed = _model_or_plan(call)
    return study.simulate(**supposed, **call.given("runs", "errors", "seed", "level"))


@on_model(
    Option("--what", "NAME", "coefficients (default), response, fitted or residuals.", choices=Drawn),
    Option("--size", "N", "The number of draws (default 1).", number),
    SEED,
)
def draw(call: "Call") -> "lm.Table":
    """Random draws from the fitted normal distribution.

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
