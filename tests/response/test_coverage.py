"""Each promise, counted over refits of simulated data sets."""

from collections import defaultdict

import numpy as np
from scipy import stats

import lminfer as lm

LEVEL, SIGMA, RUNS = 0.8, 2.0, 1500


def holds(table, truth):
    return (table["lower"] <= truth) & (truth <= table["upper"])


def assert_rates(kept, conservative=()):
    for name, outcomes in kept.items():
        error = (np.mean(outcomes) - LEVEL) / np.sqrt(LEVEL * (1 - LEVEL) / len(outcomes))
        assert error > -3.3, name
        assert error < 3.3 or name in conservative, name


def test_a_weighted_surface_keeps_every_rate():
    rng, kept = np.random.default_rng(5), defaultdict(list)
    x, z, w = rng.uniform(0.3, 3, (3, 10))
    new = {"x": np.array([0.5, 2, 4]), "z": np.array([3, 1, 0.0])}
    # Far points in every direction stand for the whole surface.
    radius, turn = np.meshgrid(np.tan(np.linspace(0, 1.57, 30)), np.linspace(0, 2 * np.pi, 60))
    surface = {"x": 1.6 + (radius * np.cos(turn)).ravel(), "z": 1.6 + (radius * np.sin(turn)).ravel()}

    def truth(rows):
        return 1 + 2 * rows["x"] - rows["z"]

    mean, cases = truth(new), {"interval": "prediction", "weights": 2, "level": LEVEL}
    deviation = SIGMA / np.sqrt(2)
    for run in range(RUNS):
        y = truth({"x": x, "z": z}) + rng.normal(size=10) * SIGMA / np.sqrt(w)
        model = lm.fit("y ~ x + z", {"x": x, "z": z, "y": y}, weights=w)
        fresh = mean + deviation * rng.normal(size=(4, 3))
        tested = model.predict(new, null=mean, level=LEVEL)
        kept["confidence"].append(holds(tested, mean)[0])
        kept["test"].append(tested["p_value"][1] > 1 - LEVEL)
        kept["prediction"].append(holds(model.predict(new, **cases), fresh[0])[2])
        kept["mean of 4"].append(holds(model.predict(new, mean_of=4, **cases), fresh.mean(axis=0))[1])
        kept["band"].append(holds(model.band(surface, level=LEVEL), truth(surface)).all())
        if run < 400:
            for adjust in ("bonferroni", "scheffe"):
                kept[adjust].append(holds(model.predict(new, adjust=adjust, **cases), fresh[0]).all())
            table = model.predict(new, **cases | {"interval": "tolerance", "content": 0.9})
            shares = np.diff(stats.norm.cdf([table["lower"], table["upper"]], mean, deviation), axis=0)
            kept["tolerance"].append(shares[0, 2] >= 0.9)
    assert_rates(kept, conservative=("bonferroni", "scheffe"))


def test_a_line_keeps_its_rates_over_a_range_and_in_reverse():
    rng, kept = np.random.default_rng(6), defaultdict(list)
    x, grid = np.arange(8.0), np.linspace(4, 6, 40)
    for _ in range(RUNS):
        model = lm.fit("y ~ x", {"x": x, "y": 0.5 * x + SIGMA * rng.normal(size=8)})
        kept["band"].append(holds(model.band({"x": grid}, over=(4, 6), level=LEVEL), 0.5 * grid).all())
        [found] = model.calibrate(0.5 * 9 + SIGMA * rng.normal(), level=LEVEL).rows()
        in_gap = found.get("gap_lower", np.nan) < 9 < found.get("gap_upper", np.nan)
        kept["calibration"].append(holds(found, 9) and not in_gap)
    assert_rates(kept)
