"""Prints how often `check` gives an alarm on simulated data, as the table in docs/diagnostics.md."""

import numpy as np
from scipy.signal import lfilter

import lminfer as lm

RUNS = 200
SIZES = (50, 1000)

# What each design adds to the true mean, from the predictor x, the groups g and standard normal errors e.
DESIGNS = [
    ("Sound", None, lambda x, g, e: e),
    ("One group has three times the SD", "unequal variance", lambda x, g, e: e * np.where(g == "a", 3, 1)),
    ("Lognormal errors", "non-normality", lambda x, g, e: np.exp(e)),
    ("A missing 0.5·x²", "curvature", lambda x, g, e: e + 0.5 * x**2),
    ("A lag-one correlation of 0.6", "serial correlation", lambda x, g, e: lfilter([1], [1, -0.6], e)),
    ("One error of 6 SD", "outliers", lambda x, g, e: np.r_[6, e[1:]]),
]


def has_alarm(rng, n, check, errors):
    x, z, e = rng.normal(size=(3, n))
    g = rng.choice(list("abc"), size=n)
    table = lm.fit("y ~ x + z + g", {"x": x, "z": z, "g": g, "y": x + z + errors(x, g, e)}).check()
    return any(row["verdict"] == "alarm" and check in (None, row["check"]) for row in table.rows())


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for name, check, errors in DESIGNS:
        rates = [np.mean([has_alarm(rng, n, check, errors) for _ in range(RUNS)]) for n in SIZES]
        print(f"| {name} | {(check or 'any').capitalize()} |", *(f"{rate:.1%} |" for rate in rates))
