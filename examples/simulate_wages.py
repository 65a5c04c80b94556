"""Write wages.csv: a simulated panel of 80 workers over 5 years. It describes no real people."""

from pathlib import Path

import numpy as np
import polars as pl

rng = np.random.default_rng(2027)
worker, year = np.divmod(np.arange(400), 5)
ability = rng.normal(0, 0.3, 80)[worker]
firm = np.where(rng.random(400) < 0.25, rng.integers(8, size=400), rng.integers(8, size=80)[worker])
union = (rng.random(400) < 0.35 + ability / 2).astype(int)
hours = np.round(rng.normal(38 + 5 * ability, 4))
log_wage = 3 + ability + rng.normal(0, 0.1, 8)[firm] + 0.02 * year + 0.08 * union - 0.004 * (hours - 38)
columns = {
    "worker": worker + 1,
    "year": year + 2020,
    "firm": np.array(list("ABCDEFGH"))[firm],
    "union": union,
}
wage = np.exp(log_wage + rng.normal(0, 0.1, 400)).round(2)
pl.DataFrame({**columns, "hours": hours.astype(int), "wage": wage}).write_csv(
    Path(__file__).with_name("wages.csv")
)
