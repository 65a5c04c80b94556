"""Box-Cox and PRESS against dense formulas, on simulated data."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import optimize, stats

import lminfer as lm

RNG, N = np.random.default_rng(6), 48
DATA = {
    "x": RNG.uniform(1, 9, N),
    "g": np.arange(N) % 6,
    "w": RNG.uniform(1, 3, N),
    "f": RNG.integers(1, 4, N),
}
DATA["y"] = 1000 * (2 + DATA["x"] + RNG.normal(size=6)[DATA["g"]] + RNG.normal(0, 0.4, N)) ** 2
DUMMIES = np.eye(6)[DATA["g"]]
CASES = [
    ("y ~ x", np.column_stack([np.ones(N), DATA["x"]]), {}),
    ("y ~ 0 + x", DATA["x"][:, None], {}),
    ("y ~ x + I(2 * x)", np.column_stack([np.ones(N), DATA["x"]]), {"weights": "w", "frequencies": "f"}),
    ("y ~ x | g", np.column_stack([DUMMIES, DATA["x"]]), {"weights": "w"}),
]


def written_out(design, options):
    rows = np.repeat(np.arange(N), DATA["f"] if "frequencies" in options else 1)
    root = np.sqrt(DATA["w"][rows]) if "weights" in options else np.ones(len(rows))
    return design[rows] * root[:, None], DATA["y"][rows], root


@pytest.mark.parametrize(("formula", "design", "options"), CASES)
def test_boxcox_is_the_profile_likelihoods(formula, design, options):
    x, y, root = written_out(design, options)

    def likelihood(power):
        squares = np.linalg.lstsq(x, root * (y**power - 1) / power)[1][0]
        return -len(y) / 2 * np.log(squares) + (power - 1) * np.log(y).sum()

    row = lm.fit(formula, DATA, **options).boxcox().row()
    peak = optimize.minimize_scalar(lambda power: -likelihood(power), (0.1, 0.9)).x
    assert row["estimate"] == pytest.approx(peak, abs=1e-5)
    falls = [likelihood(peak) - likelihood(row[end]) for end in ("lower", "upper")]
    assert falls == pytest.approx([stats.chi2.ppf(0.95, 1) / 2] * 2, abs=1e-4) and row["lower"] < row["upper"]


def test_boxcox_with_random_effects_is_the_restricted_likelihoods():
    def likelihood(power):
        z = (DATA["y"] ** power - 1) / power / stats.gmean(DATA["y"]) ** (power - 1)
        return lm.fit("z ~ x + (1 | g)", DATA | {"z": z}).stats()["log_lik"][0]

    row = lm.fit("y ~ x + (1 | g)", DATA).boxcox().row()
    assert likelihood(row["estimate"]) - likelihood(row["upper"]) == pytest.approx(1.92073, abs=1e-3)
    assert row["lower"] < 0.5 < row["upper"]


@pytest.mark.parametrize(("formula", "design", "options"), CASES)
def test_press_is_leaving_each_row_out(formula, design, options):
    x, y, root = written_out(design, options)
    z = y * root
    errors = [z[i] - x[i] @ np.linalg.lstsq(np.delete(x, i, 0), np.delete(z, i))[0] for i in range(len(z))]
    centre = 0 if "0 +" in formula else np.average(y, weights=root**2)
    press = np.sum(np.square(errors))
    expected = {"press": press, "predicted_r_squared": 1 - press / np.sum((root * (y - centre)) ** 2)}
    assert lm.fit(formula, DATA, **options).press().row() == pytest.approx(expected)


def test_press_with_random_effects_holds_the_variances():
    model = lm.fit("y ~ x + (1 | g)", DATA)
    between, within = model.variance_components()["variance"]
    inverse, x = np.linalg.inv(between * DUMMIES @ DUMMIES.T + within * np.eye(N)), CASES[0][1]
    projection = inverse - inverse @ x @ np.linalg.solve(x.T @ inverse @ x, x.T @ inverse)
    errors = projection @ DATA["y"] / np.diag(projection)
    assert model.press()["press"][0] == pytest.approx(errors @ errors)


def test_a_loaded_model_takes_its_rows(tmp_path):
    rows = tmp_path / "rows.csv"
    lm.Table(DATA | {"y": np.where(np.arange(N) == 3, np.nan, DATA["y"])}).to_csv(rows)
    model = lm.fit("y ~ spline(x, 2)", rows, cov="HC3", where="g != 2")
    model.save(tmp_path / "model.lm")
    kept = (DATA["g"] != 2) & (np.arange(N) != 3)
    plain = lm.fit("y ~ spline(x, 2)", {name: values[kept] for name, values in DATA.items()})
    for name in ("boxcox", "press"):
        table = getattr(lm.load(tmp_path / "model.lm"), name)(data=rows)
        assert table.row() == pytest.approx(getattr(plain, name)().row(), rel=1e-5)
        assert "Meaning" in table.explain()


def test_what_is_undefined():
    with pytest.raises(lm.Error, match="positive"):
        lm.fit("y ~ x", DATA | {"y": DATA["y"] - DATA["y"].min()}).boxcox()
    assert np.isnan(lm.fit("y ~ x", DATA, cluster="g").boxcox()["lower"][0])
    table = lm.fit("y ~ x + alone", DATA | {"alone": np.arange(N) == 0}).press()
    assert np.isnan(table["press"][0]) and "leverage 1" in table.notes[0]


def test_the_plotted_profile_meets_its_cutoff_at_the_limits():
    model = lm.fit("y ~ x", DATA)
    powers, heights = model.plot.boxcox(ax=Figure().add_subplot()).lines[0].get_data()
    found = np.interp(list(model.boxcox().row().values()), powers, heights)
    assert found == pytest.approx([0, -1.92, -1.92], abs=0.01)
