"""Commands for working by hand: matrices, quantiles, and a table of groups."""

from typing import TYPE_CHECKING, Any

import lminfer as lm
from lminfer.choices import Cov
from lminfer.cli.commands.models import SHOWING, shown
from lminfer.cli.options import OUTPUT, CommandBody, command, on_model
from lminfer.cli.parsing import Command, Option, OptionGroup
from lminfer.cli.values import assignments, names, number_or_name, numbers

if TYPE_CHECKING:
    from lminfer.cli.call import Call
    from lminfer.cli.output import FitOutput


@on_model(words="NAME")
def matrix(call: "Call") -> "lm.Table":
    """One of the matrices X, XtX_inv, Q and H, with labels.

    lminfer matrix examples/cars.csv "mpg ~ weight + hp" XtX_inv
    """
    name: Any = " ".join(call.words)
    return call.model().matrix(name)


@command(
    "--n LEVEL=N... --mean LEVEL=M... --sd LEVEL=S... [options]",
    options=(
        Option("--n", "LEVEL=N", "A group's size; repeatable.", assignments, True),
        Option("--mean", "LEVEL=M", "Its mean; repeatable.", assignments, True),
        Option("--sd", "LEVEL=S", "Its standard deviation, with n - 1; repeatable.", assignments, True),
        Option("--cov", "TYPE", "welch gives each group its own variance.", choices=Cov),
        *SHOWING,
    ),
    groups=(OUTPUT,),
)
def groups(call: "Call") -> "FitOutput":
    """Fit y ~ group to the sizes, means and deviations of groups.

    With --save, means, contrasts and the other commands can go on from the model.

    lminfer groups --n a=9,b=12 --mean a=5.1,b=7.3 --sd a=2,b=2.4 --save groups.lm
    """
    n, means, sds = call.figures("n", "mean", "sd")
    figures: dict[str, Any] = {"n": n, "means": means, "sds": sds}
    if not any(isinstance(number_or_name(level), str) for level in (*n, *means, *sds)):
        figures = {name: {number_or_name(k): v for k, v in some.items()} for name, some in figures.items()}
    return shown(call, lm.from_groups(**figures, **call.given("cov")))


_QUANTILE_OPTIONS = (
    Option("--df", "N", "Degrees of freedom; for F, N,M.", names, True),
    Option("--tail", "VALUE,...", "Give the shares below and above these values.", names, True),
)


def _on_words(work: CommandBody) -> Command:
    groups = (OptionGroup("Options", _QUANTILE_OPTIONS), OUTPUT)
    return Command(work, ["DISTRIBUTION [P...] [options]"], groups, takes_words=True, reads_files=False)


@_on_words
def quantile(call: "Call") -> "lm.Table":
    """Quantiles and tails of t, F, chi2 and normal.

    P is the share of the distribution below the quantile.

    lminfer quantile t 0.975 --df 28
    lminfer quantile F 0.95 0.99 --df 1,28
    lminfer quantile chi2 --df 3 --tail 7.81
    """
    distribution: Any = call.words[0] if call.words else ""
    df, tail = (numbers(call.gathered(name), f"--{name}") or None for name in ("df", "tail"))
    return lm.quantile(distribution, numbers(call.words[1:], "P") or None, df=df, tail=tail)
