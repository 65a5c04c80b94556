"""The parts of a formula that name absorbed and random effects."""

import numpy as np
import pytest

import lminfer as lm
from lminfer.columns import Labels, Numbers
from lminfer.fitting.levels import Levels, keys_of
from lminfer.formula.encoding import slope_values
from lminfer.formula.evaluation import Evaluation
from lminfer.formula.request import outline, parsed
from lminfer.formula.syntax import label


@pytest.mark.parametrize(
    ("effects", "names"),
    [
        ("firm + year", ["firm", "year"]),
        ("factor(firm) + region:year + region^year", ["firm", "region:year"]),
        ("firm + firm:numeric(t)", ["firm", "firm[t]"]),
        ("firm[t, u]", ["firm", "firm[t]", "firm[u]"]),
        ("year + firm[[t]]", ["year", "firm[t]"]),
        ("a^b[t]", ["a:b", "a:b[t]"]),
    ],
)
def test_absorbed_terms(effects, names):
    formula = parsed(f"y ~ x | {effects}")
    assert [term.name for term in formula.absorbed] == names
    assert label(formula.predictors) == "x"


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("(1 | a / b)", [("a", True, []), ("a:b", True, [])]),
        ("Error(a / b)", [("a", True, []), ("a:b", True, [])]),
        ("(x | g)", [("g", True, ["x"])]),
        ("(1 + x || g)", [("g", True, []), ("g", False, ["x"])]),
        ("(1 | a) + (0 + x | a:b)", [("a", True, []), ("a:b", False, ["x"])]),
    ],
)
def test_random_terms(text, terms):
    found = parsed(f"y ~ x + {text}").random
    assert [(term.name, term.intercept, list(map(label, term.slopes))) for term in found] == terms


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("y ~ x |", "Nothing follows the bar"),
        ("y ~ x + (1 | )", "Nothing follows the bar"),
        ("y ~ x | firm | price ~ cost", "instrumental"),
        ("y ~ x | price ~ cost", "instrumental"),
        ("y ~ x | firm | (price ~ cost)", "instrumental"),
        ("y ~ x | 1", "come factors"),
        ("y ~ x | numeric(t)", "needs a factor"),
        ("y ~ x | firm[]", "where a name"),
        ("y ~ x * (1 | g)", "on its own"),
        ("y ~ x + (0 | g)", "neither"),
        ("y ~ (1 | g) + (1 + x | g)", "twice"),
        ("y ~ x + (1 | g) | firm", "not both"),
    ],
)
def test_faults(formula, cause):
    with pytest.raises(lm.Error, match=cause):
        outline(formula)


def test_factors_and_slopes_on_a_batch():
    columns = {
        "a": Labels(np.array([0, 1, 1, -1]), ["p", "q"]),
        "b": Numbers(np.array([5.0, 5.0, 7.0, 7.0])),
        "t": Numbers(np.arange(4)),
    }
    evaluation, term = Evaluation(columns.__getitem__, str, {}), parsed("y ~ 1 | a^b[t]").absorbed[1]
    levels, codes = Levels.of([keys_of(evaluation.of(node), "group") for node in term.factors])
    assert [levels.labels()[code] for code in codes[:3]] == ["p:5", "q:5", "q:7"] and codes[3] == -1
    assert slope_values(evaluation, term.slope).tolist() == [0, 1, 2, 3]
