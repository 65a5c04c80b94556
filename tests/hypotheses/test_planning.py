"""Sample sizes against the power of the grown design itself, and against statsmodels."""

import math

import numpy as np
import pytest
from statsmodels.stats.power import FTestAnovaPower, TTestIndPower, TTestPower

import lminfer as lm


def paired(pairs):
    noise = np.random.default_rng(pairs).normal(size=2 * pairs)
    return {"arm": ["a", "b"] * pairs, "subject": np.repeat([f"s{at}" for at in range(pairs)], 2), "y": noise}


@pytest.mark.parametrize("pairs", [3, 10, 30])
def test_a_paired_design_grows_by_pairs_whatever_the_pilot(pairs):
    model, asked = lm.fit("y ~ arm + subject", paired(pairs)), {"truth": {"arm[b]": 1.0}, "sigma": 1}
    [row] = model.sample_size("arm", grow="subject", **asked).rows()
    needed = math.ceil(TTestPower().solve_power(1 / math.sqrt(2), alpha=0.05, power=0.8))
    assert (row["levels"], row["n"]) == (needed, 2 * needed)
    grown = lm.fit("y ~ arm + subject", paired(needed))
    assert row["power"] == pytest.approx(grown.power("arm", **asked)["power"][0])
    with pytest.raises(lm.Error, match='grow="subject"'):
        model.sample_size("arm", **asked)


def test_a_plan_counts_replicates():
    two = lm.plan("~ arm", {"arm": ["a", "b"]}, truth={"arm[b]": 1}, sigma=2).sample_size(power=0.9)
    assert two["replicates"][0] == math.ceil(TTestIndPower().solve_power(0.5, alpha=0.05, power=0.9))
    assert len(two.notes) == 1
    three = lm.plan("y ~ g", {"g": list("abc") * 4}, truth={"g[b]": 1, "g[c]": 2}, sigma=2)
    size = np.std([0, 1, 2]) / 2
    assert three.power()["power"][0] == pytest.approx(FTestAnovaPower().power(size, 12, 0.05, 3))
    rows = FTestAnovaPower().solve_power(size, alpha=0.05, power=0.8, k_groups=3)
    assert three.sample_size("g")["n"][0] == 3 * math.ceil(rows / 3)
    assert set(three.simulate()["verdict"]) == {"holds"}


def test_a_replicated_pilot_grows_by_whole_copies_and_an_unreplicated_one_by_rows():
    data = {"g": list("abc") * 4, "x": np.arange(12.0), "y": np.random.default_rng(0).normal(size=12)}
    asked = {"truth": {"g[b]": 1, "g[c]": 2}, "sigma": 2.1}
    [row] = lm.fit("y ~ g", data).sample_size("g", **asked).rows()
    assert row["n"] == 3 * row["replicates"]
    assert "replicates" not in lm.fit("y ~ g + x", data).sample_size("g", **asked)


@pytest.mark.parametrize(
    ("grow", "words"), [("arm", "does not involve"), ("subjet", "Did you mean 'subject'"), (3, "no factor")]
)
def test_what_cannot_grow(grow, words):
    with pytest.raises(lm.Error, match=words):
        lm.fit("y ~ arm + subject", paired(4)).sample_size("arm", truth={"arm[b]": 1}, grow=grow)


def test_one_copy_may_leave_no_error():
    with pytest.raises(lm.Error, match="no degrees of freedom"):
        lm.plan("~ arm", {"arm": ["a", "b"]}, truth={"arm[b]": 1}, sigma=2).power()


def test_absorbed_pairs_grow_as_dummies_do():
    asked = {"truth": {"arm[b]": 1.0}, "sigma": 1, "grow": "subject"}
    absorbed, dummies = (lm.fit(f"y ~ arm {sign} subject", paired(10)) for sign in "|+")
    assert absorbed.sample_size("arm", **asked).rows() == [
        pytest.approx(dummies.sample_size("arm", **asked).rows()[0])
    ]


def test_a_mixed_model_grows_by_its_outermost_groups():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(12), 4)
    y = rng.normal(size=12)[subject] + rng.normal(size=48)
    data = {"subject": subject, "visit": np.tile(np.arange(4), 12), "arm": subject % 2 == 1, "y": y}
    model = lm.fit("y ~ arm + (1 | subject)", data)
    [row] = model.sample_size("arm", truth={model.names[1]: 1.0}, grow="subject").rows()
    between, within = model.variance_components()["variance"]
    each_arm = TTestIndPower().solve_power(1 / math.sqrt(between + within / 4), alpha=0.05, power=0.8)
    assert row["levels"] - 2 * math.ceil(each_arm) in (0, 2), "the degrees of freedom err on the safe side"
    with pytest.raises(lm.Error, match='grow="subject"'):
        model.sample_size("arm")
    data["y"] = y + 2 * rng.normal(size=4)[data["visit"]]
    with pytest.raises(lm.Error, match="no more levels of visit"):
        lm.fit("y ~ arm + (1 | subject) + (1 | visit)", data).sample_size("arm", grow="subject")
