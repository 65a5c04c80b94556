"""From counts of broken promises to rates, Monte Carlo errors and verdicts."""

import math
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.table import Step
from lminfer.table.digits import percent
from lminfer.table.maths import formula
from lminfer.text.catalogue import simulation

# The chance that a table of exact guarantees has any verdict but "holds".
_FALSE_ALARMS = 0.002
# A rate of misses within this share of α is near enough in practice: 4% to 6% for 5%.
_NEAR = 0.2
# With fewer misses expected than this, even twice as many could go unnoticed.
_FEWEST_MISSES = 20
_MEANINGS = {
    "holds": "the gap is within Monte Carlo error",
    "close": f"the gap is beyond Monte Carlo error, but within {_NEAR:.0%} of α",
    "fails": "it errs more often than it states",
    "conservative": "it errs less often than it states, at the cost of width or power",
    "unclear": "there are too few runs to tell",
}
_CLAIMS = {
    "interval": "The confidence interval holds the true coefficient",
    "t test": "The two-sided t test rejects the coefficient's true value",
    "mean response": "The confidence interval holds the true mean response",
    "prediction": "The prediction interval holds one new case",
    "band": "The Working-Hotelling band holds the true mean at every point at once",
    "region": "The confidence region holds all the true coefficients at once",
    "F test": "The F test rejects the true values",
}


class Rate(NamedTuple):
    """How often one guarantee missed. A miss of a test is a rejection of the truth."""

    guarantee: str
    term: str
    misses: float  # the share of runs; NaN if the guarantee is undefined
    trials: float  # the runs or, for an average, as many single trials as would be as precise
    lowest_of: int = 1  # how many rates this is the worst of

    @property
    def is_test(self) -> bool:
        return self.guarantee.endswith("test")

    @property
    def observed(self) -> float:
        return self.misses if self.is_test else 1 - self.misses

    def nominal(self, level: float) -> float:
        return round(1 - level, 15) if self.is_test else level

    @property
    def mc_error(self) -> float:
        # Half a miss, so that a few runs without one do not claim to be exact.
        share = np.clip(self.misses, 0.5 / self.trials, 1 - 0.5 / self.trials)
        return math.sqrt(share * (1 - share) / self.trials)

    def verdict(self, alpha: float, rows: int) -> str:
        from scipy.special import betainc

        if math.isnan(self.misses):
            return "undefined"
        count, more = self.misses * self.trials, self.misses > alpha
        if more:
            chance = self.lowest_of * betainc(count, self.trials - count + 1, alpha)
        else:
            chance = betainc(self.trials - count, count + 1, 1 - alpha)
        if chance > _FALSE_ALARMS / (2 * rows):
            return "holds" if self.trials * min(alpha, 1 - alpha) >= _FEWEST_MISSES else "unclear"
        return "close" if abs(self.misses - alpha) <= _NEAR * alpha else "fails" if more else "conservative"


def averaged(guarantee: str, misses: Floats, squares: float, runs: int) -> Rate:
    """The mean of several rates. `squares` sums, over runs, the square of the number that missed."""
    count, share = len(misses), float(misses.mean())
    variance = squares / runs / count**2 - share**2
    gain = min(max(share * (1 - share) / variance, 1.0), count) if variance > 0 else 1.0
    return Rate(guarantee, f"average of {count:,}", share, runs * gain)


def verdicts_of(rates: list[Rate], level: float) -> list[str]:
    return [rate.verdict(1 - level, len(rates)) for rate in rates]


def legend(verdicts: list[str]) -> list[str]:
    seen = [f"{word}, {meaning}" for word, meaning in _MEANINGS.items() if word in verdicts]
    return [simulation.legend(seen)] if seen else []


def rate_steps(rates: list[Rate], level: float, method: list[str]) -> list[Step]:
    """The method, then the worst row of each kind of guarantee."""
    steps = [Step("Simulation", ""), Step("Method", " ".join(method))]
    verdicts = dict(zip(rates, verdicts_of(rates, level), strict=True))
    for guarantee, claim in _CLAIMS.items():
        defined = [rate for rate in rates if rate.guarantee == guarantee and not math.isnan(rate.misses)]
        if not defined:
            continue
        rate = max(defined, key=lambda rate: rate.misses)
        steps += [
            Step(f"{guarantee}: {rate.term}", ""),
            Step("Promise", f"{claim} in {percent(rate.nominal(level))} of data sets."),
            formula(
                "Observed",
                "p ± √(p(1 − p) / @) = @ ± @",
                r"p \pm \sqrt{p(1 - p) / @} = @ \pm @",
                *(round(rate.trials), rate.observed, rate.mc_error),
            ),
            Step("Verdict", f"{verdicts[rate].capitalize()}: {_MEANINGS[verdicts[rate]]}."),
        ]
    meaning = (
        "These rates show how the methods behave on this design if the errors follow the simulated "
        "distribution; they do not show that your errors follow it, or that the model's mean is right."
    )
    return [*steps, Step("In all", ""), Step("Meaning", meaning)]
