"""Make the simulated experiments that docs/experiments.md analyses. None describes a real trial."""

from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

rng = np.random.default_rng(16)


def layout(**factors):
    return pl.DataFrame(list(product(*factors.values())), schema=list(factors), orient="row")


def effects(frame, columns, deviation):
    """One normal effect for each combination of some columns."""
    codes = frame.select(pl.struct(columns).rank("dense") - 1).to_series().to_numpy()
    return rng.normal(0, deviation, codes.max() + 1)[codes]


def write(name, frame, response, values, decimals):
    frame = frame.with_columns(pl.Series(response, np.round(values, decimals)))
    frame.write_csv(Path(__file__).with_name(f"{name}.csv"))


field = layout(block=["I", "II", "III", "IV"], water=["dry", "wet"], variety=["A", "B", "C"])
mean = 40 + 2 * (field["water"] == "wet").to_numpy() + np.tile([0, 3, 1], 8)
plots = effects(field, ["block"], 4) + effects(field, ["block", "water"], 2.5)
write("field", field, "grain", mean + plots + rng.normal(0, 1.2, len(field)), 1)

growth = layout(subject=[f"s{number:02}" for number in range(1, 13)], week=range(5))
growth = growth.with_columns(diet=pl.Series(np.repeat(["plain", "rich"], 30)))
rate = 2 + (growth["diet"] == "rich").to_numpy() + effects(growth, ["subject"], 0.6)
mass = 50 + effects(growth, ["subject"], 4) + rate * growth["week"].to_numpy() + rng.normal(0, 1, len(growth))
write("growth", growth, "mass", mass, 1)

gauge = layout(part=range(1, 9), operator=["a", "b", "c"], trial=[1, 2])
width = 20 + effects(gauge, ["part"], 0.5) + effects(gauge, ["operator"], 0.15)
width += effects(gauge, ["part", "operator"], 0.08) + rng.normal(0, 0.1, len(gauge))
write("gauge", gauge, "width", width, 2)

# A central composite design, in coded units: the corners of a square, its axes and its centre.
corners, axes = list(product([-1.0, 1.0], repeat=2)) * 2, [(-1.41, 0), (1.41, 0), (0, -1.41), (0, 1.41)]
heat, time = np.array([*corners, *axes, *[(0, 0)] * 4]).T
reactor = pl.DataFrame({"run": ["corner"] * 8 + ["axis"] * 4 + ["centre"] * 4, "heat": heat, "time": time})
output = 80 + 2 * heat + time - 2.5 * heat**2 - 1.5 * time**2 + 0.8 * heat * time
write("reactor", reactor, "output", output + rng.normal(0, 0.5, len(reactor)), 1)
