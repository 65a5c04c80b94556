"""Draw the pictures of the manual's page "Why it works" into the working folder. All data are simulated."""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import lminfer as lm

figure, ax = plt.subplots(figsize=(7, 3.2), layout="constrained")
t = np.linspace(-5, 5, 400)
for df, style in [(2, ":"), (5, "--"), (30, "-.")]:
    ax.plot(t, stats.t.pdf(t, df), style, label=f"t, {df} df: 95% within ±{stats.t.isf(0.025, df):.2f}")
ax.plot(t, stats.norm.pdf(t), "k", linewidth=1, label="normal: ±1.96")
ax.set(xlabel="statistic", ylabel="density", xlim=(-5, 5))
ax.legend(frameon=False)
figure.savefig("t-and-normal.png")

figure, ax = plt.subplots(figsize=(7, 3.2), layout="constrained")
df = np.arange(4, 61)
for q, style in [(1, "-"), (2, "--"), (5, "-."), (20, ":")]:
    ax.plot(df, stats.f.isf(0.05, q, df), style, label=f"q = {q}")
ax.set(xlabel="residual degrees of freedom", ylabel="critical F at α = 0.05", ylim=(0, 8))
ax.legend(frameon=False, ncols=4)
figure.savefig("f-thresholds.png")

rng = np.random.default_rng(1)
z = rng.normal(size=30)
x = 0.6 * z + 0.8 * rng.normal(size=30)

figure, axes = plt.subplots(1, 2, figsize=(7, 3.2), sharey=True, layout="constrained")
for effect, sigma in [(0, 1), (0.5, 1), (20, 10)]:
    responses = {f"y{run}": effect * z + sigma * rng.normal(size=30) for run in range(4000)}
    for ax, formula in zip(axes, ["~ x + z", "~ x"], strict=True):
        models = lm.fit_each(formula, {"x": x, "z": z, **responses}, responses=list(responses))
        statistics = models.estimate("x")["statistic"]
        label = f"effect of z = {effect}, σ = {sigma}"
        ax.hist(statistics, np.linspace(-4, 7, 45), density=True, histtype="step", label=label)
        ax.set(title=f"y {formula}", xlabel="t for x")
axes[0].set_ylabel("density")
axes[0].legend(frameon=False, loc="upper left")
figure.savefig("pivot.png")

model = lm.fit("mpg ~ weight + hp", "examples/cars.csv")
model.plot.coverage("hp").figure.savefig("coverage.png")
