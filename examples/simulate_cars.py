"""Write cars.csv: 200 simulated cars. Run it with `python examples/simulate_cars.py`."""

from pathlib import Path

import numpy as np

CARS = 200
ORIGINS = np.array(["America", "Europe", "Japan"])
SHARES = [0.4, 0.3, 0.3]
MEAN_WEIGHTS = np.array([3550, 3200, 2900])
MPG_EFFECTS = np.array([-0.7, 0.0, 0.9])

rng = np.random.default_rng(1)
origin = rng.choice(len(ORIGINS), size=CARS, p=SHARES)
weight = np.round(MEAN_WEIGHTS[origin] * rng.lognormal(sigma=0.13, size=CARS))
hp = np.round(0.062 * weight * rng.lognormal(sigma=0.17, size=CARS))
mean_mpg = 26.5 - 0.005 * (weight - 3000) - 0.03 * (hp - 200) + MPG_EFFECTS[origin]
mpg = rng.normal(mean_mpg, 2.0)

rows = (f"{m:.1f},{w:.0f},{h:.0f},{o}\n" for m, w, h, o in zip(mpg, weight, hp, ORIGINS[origin], strict=True))
Path(__file__).with_name("cars.csv").write_text("mpg,weight,hp,origin\n" + "".join(rows), newline="\n")
