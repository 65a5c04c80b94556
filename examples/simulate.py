"""Write the simulated data sets in this folder, each from a fixed seed: `python examples/simulate.py`."""

from datetime import date
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl


def write(name, predictors, response, values, decimals):
    frame = pl.DataFrame(predictors).with_columns(pl.Series(response, np.round(values, decimals)))
    frame.write_csv(Path(__file__).with_name(f"{name}.csv"))


def layout(**factors):
    return pl.DataFrame(list(product(*factors.values())), schema=list(factors), orient="row")


def effects(rng, frame, columns, deviation):
    """One normal effect for each combination of some columns."""
    codes = frame.select(pl.struct(columns).rank("dense") - 1).to_series().to_numpy()
    return rng.normal(0, deviation, codes.max() + 1)[codes]


def drifting(rng, periods, correlation, deviation):
    """A stationary first-order autoregression."""
    values = rng.normal(0, deviation, periods)
    for period in range(1, periods):
        values[period] = correlation * values[period - 1] + np.sqrt(1 - correlation**2) * values[period]
    return values


def cars(rng):
    origin = rng.choice(3, size=200, p=[0.4, 0.3, 0.3])
    weight = np.round(np.array([3550, 3200, 2900])[origin] * rng.lognormal(sigma=0.13, size=200))
    hp = np.round(0.062 * weight * rng.lognormal(sigma=0.17, size=200))
    mean = 26.5 - 0.005 * (weight - 3000) - 0.03 * (hp - 200) + np.array([-0.7, 0.0, 0.9])[origin]
    columns = {"mpg": rng.normal(mean, 2.0).round(1), "weight": weight.astype(int), "hp": hp.astype(int)}
    frame = pl.DataFrame({**columns, "origin": np.array(["America", "Europe", "Japan"])[origin]})
    frame.write_csv(Path(__file__).with_name("cars.csv"))


def exam(rng):
    hours = rng.integers(2, 21, size=20)
    write("exam", {"hours": hours}, "score", rng.normal(48 + 1.8 * hours, 6).round().astype(int), 0)


def field(rng):
    frame = layout(block=["I", "II", "III", "IV"], water=["dry", "wet"], variety=["A", "B", "C"])
    mean = 40 + 2 * (frame["water"] == "wet").to_numpy() + np.tile([0, 3, 1], 8)
    plots = effects(rng, frame, ["block"], 4) + effects(rng, frame, ["block", "water"], 2.5)
    write("field", frame, "grain", mean + plots + rng.normal(0, 1.2, len(frame)), 1)


def growth(rng):
    frame = layout(subject=[f"s{number:02}" for number in range(1, 13)], week=range(5))
    frame = frame.with_columns(diet=pl.Series(np.repeat(["plain", "rich"], 30)))
    rate = 2 + (frame["diet"] == "rich").to_numpy() + effects(rng, frame, ["subject"], 0.6)
    mean = 50 + effects(rng, frame, ["subject"], 4) + rate * frame["week"].to_numpy()
    write("growth", frame, "mass", mean + rng.normal(0, 1, len(frame)), 1)


def gauge(rng):
    frame = layout(part=range(1, 9), operator=["a", "b", "c"], trial=[1, 2])
    width = 20 + effects(rng, frame, ["part"], 0.5) + effects(rng, frame, ["operator"], 0.15)
    width += effects(rng, frame, ["part", "operator"], 0.08) + rng.normal(0, 0.1, len(frame))
    write("gauge", frame, "width", width, 2)


def reactor(rng):
    """A central composite design, in coded units: the corners of a square, its axes and its centre."""
    corners, axes = list(product([-1.0, 1.0], repeat=2)) * 2, [(-1.41, 0), (1.41, 0), (0, -1.41), (0, 1.41)]
    heat, time = np.array([*corners, *axes, *[(0, 0)] * 4]).T
    design = {"run": ["corner"] * 8 + ["axis"] * 4 + ["centre"] * 4, "heat": heat, "time": time}
    mean = 80 + 2 * heat + time - 2.5 * heat**2 - 1.5 * time**2 + 0.8 * heat * time
    write("reactor", design, "output", mean + rng.normal(0, 0.5, 16), 1)


def wages(rng):
    worker, year = np.divmod(np.arange(400), 5)
    ability = rng.normal(0, 0.3, 80)[worker]
    firm = np.where(rng.random(400) < 0.25, rng.integers(8, size=400), rng.integers(8, size=80)[worker])
    union = (rng.random(400) < 0.35 + ability / 2).astype(int)
    hours = np.round(rng.normal(38 + 5 * ability, 4)).astype(int)
    mean = 3 + ability + rng.normal(0, 0.1, 8)[firm] + 0.02 * year + 0.08 * union - 0.004 * (hours - 38)
    keys = {"worker": worker + 1, "year": year + 2020, "firm": np.array(list("ABCDEFGH"))[firm]}
    write("wages", keys | {"union": union, "hours": hours}, "wage", np.exp(mean + rng.normal(0, 0.1, 400)), 2)


def sales(rng):
    months = [date(year, month, 1) for year in range(2015, 2025) for month in range(1, 13)]
    price = np.round(5 * np.exp(drifting(rng, 120, 0.6, 0.1)), 2)
    mean = 8 + 0.003 * np.arange(120) - 1.2 * np.log(price)
    units = np.exp(mean + drifting(rng, 120, 0.7, 0.08)).round().astype(int)
    write("sales", {"month": months, "price": price}, "units", units, 0)


def checkout(rng):
    arm, device = rng.choice(["A", "B"], size=1000), rng.choice(["desktop", "phone"], size=1000)
    before = rng.gamma(3, 15, size=1000).round(2)
    mean = (15 + 0.7 * before) * np.where(device == "phone", 0.9, 1) * np.where(arm == "B", 1.06, 1)
    write("checkout", {"arm": arm, "device": device, "before": before}, "spend", rng.gamma(12, mean / 12), 2)


def assay(rng):
    dose = np.repeat([0, 2, 5, 10, 20, 30, 40], 3)
    write("assay", {"dose": dose}, "signal", rng.normal(0.02 + 0.03 * dose - 0.00015 * dose**2, 0.008), 3)


if __name__ == "__main__":
    shared = np.random.default_rng(16)
    for experiment in (field, growth, gauge, reactor):
        experiment(shared)
    for data_set, seed in [(cars, 1), (exam, 2), (sales, 3), (checkout, 4), (assay, 5), (wages, 2027)]:
        data_set(np.random.default_rng(seed))
