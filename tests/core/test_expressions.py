"""Derivatives, inverses, comparisons and bins of expressions. The data is simulated."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lminfer as lm
from lminfer.formula.calculus import derivative, inverse, linear_form
from lminfer.formula.equations import statements
from lminfer.formula.evaluation import value_at
from lminfer.formula.mathematics import MATHEMATICS
from lminfer.formula.parser import Parser
from lminfer.formula.vocabulary import Vocabulary

rng = np.random.default_rng(3)
x, y = rng.uniform(0, 10, (2, 60))
LEARNT = {"scale(u)": (0.3, 2.0)}


def tree(text):
    return Parser(text, "formula").rest()


def estimates(formula, data):
    return lm.fit(formula, data).coefficients()["estimate"]


@pytest.mark.parametrize(
    "text",
    [
        *(f"{name}(u * z)" for name in MATHEMATICS),
        "-u^3 + 2^u - u^u + z^2",
        "z / u / (1 + u) * log(u, 7) * u",
        "(u > 0.4) * (u - 0.4) + (u - 2)^2",
        "exp(scale(u))",
        "spline(u^2 + z, knots=[1, 1.1], boundary=[0.9, 1.2])[2]",
    ],
)
def test_exact_derivatives_equal_numerical_ones(text):
    node, u = tree(text), np.linspace(0.11, 0.93, 9)
    above, below = (value_at(node, {"u": u + step, "z": 0.8}, LEARNT) for step in (1e-6, -1e-6))
    exact = value_at(derivative(node, "u", LEARNT), {"u": u, "z": 0.8}, LEARNT)
    assert_allclose(np.broadcast_to(exact, 9), (above - below) / 2e-6, rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize(
    "text",
    [
        *(f"{name}(u)" for name, function in MATHEMATICS.items() if function.inverse),
        "100 * (exp(-u) - 1)",
        "3 - 2 / u / z",
        "-1 / (u - 5)",
        "(u^-0.5 - 1) / -0.5",
        "(u - 2)^2",
        "(u - 0.5)^3",
        "0.5^u",
        "log(u / (1 - u), 3)",
        "asin(sqrt(scale(u) + 0.2))",
    ],
)
def test_inverses_undo_their_expressions(text):
    node, u = tree(text), np.linspace(0.11, 0.93, 9)
    values = value_at(node, {"u": u, "z": 0.8}, LEARNT)
    undo = inverse(node, "u", {"u": 0.4, "z": 0.8}, LEARNT)
    assert_allclose(undo(values), u, rtol=1e-12)
    assert undo.increasing == (values[-1] > values[0])


@pytest.mark.parametrize(
    ("text", "end"), [("sqrt(u)", 0), ("1 / u", np.inf), ("u^2", 0), ("exp(u)", -np.inf)]
)
def test_a_value_beyond_the_range_gives_the_end_of_the_domain(text, end):
    assert inverse(tree(text), "u", {"u": 2.0})(np.array([-1.0, 0.0])).tolist() == [end, end]


@pytest.mark.parametrize("text", ["sin(u)", "u + log(u)", "u > 1", "0 * u", "floor(u)", "2"])
def test_no_inverse(text):
    with pytest.raises(lm.Error, match="cannot be solved"):
        inverse(tree(text), "u", {"u": 0.5})


def test_a_hypothesis_may_be_a_nonlinear_tree():
    [found] = statements("-x / (2 x^2) = log(2)", Vocabulary(["Intercept", "x", "x^2"]))
    assert not found.is_linear and found.positions == {"x": 1, "x^2": 2}
    assert linear_form(found.right.node) == {None: np.log(2)}
    assert value_at(derivative(found.left.node, "x^2"), {"x": 3, "x^2": 2}) == pytest.approx(3 / 8)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(
    "test", ["dose > 0.3", "dose <= 0.3", "dose == 0.3", "0.3 <= dose", "dose %in% [0.1, 0.3]"]
)
def test_comparisons_are_at_the_rounding_of_the_column(dtype, test):
    steps = np.arange(60) % 5
    whole = test.replace("0.3", "3").replace("0.1", "1")
    found = estimates(f"y ~ I({test})", {"dose": (steps * 0.1).astype(dtype), "y": y})
    assert_allclose(found, estimates(f"y ~ I({whole})", {"dose": steps, "y": y}))


def test_long_integers_are_subtracted_and_compared_exactly():
    sent, delay = 1_700_000_000_000_000_001 + np.arange(60), rng.integers(1, 99, 60)
    data = pl.DataFrame({"sent": sent, "got": [None, *(sent + delay)[1:].tolist()], "y": y})
    assert_allclose(estimates("y ~ I(got - sent)", data), estimates("y ~ d", {"d": delay[1:], "y": y[1:]}))
    assert estimates("y ~ I(sent == 1700000000000000003)", data).sum() == pytest.approx(y[2])


def test_times_are_read_in_the_zone_of_the_column_and_subtracted_exactly():
    start = pd.date_range("2024-01-01", periods=60, freq="h", tz="Asia/Kolkata")
    delay = rng.integers(1, 99, 60)
    data = pd.DataFrame({"t": start, "end": start + pd.to_timedelta(delay, "us"), "d": delay, "y": y})
    assert estimates("y ~ I(t >= '2024-01-02')", data)[0] == pytest.approx(y[:24].mean())
    assert_allclose(estimates("y ~ I((end - t) * 86400e6)", data), estimates("y ~ d", data))
    assert_allclose(estimates("y ~ I(t - '2024-01-01')", data), np.polyfit(np.arange(60) / 24, y, 1)[::-1])
    clock = {"t": [datetime.time(at % 24) for at in range(60)], "y": y}
    assert estimates("y ~ I(t >= '01:00')", clock)[0] == pytest.approx(y[::24].mean())


@pytest.mark.parametrize(
    ("call", "options", "last"),
    [
        ("cut(x, [0, 3, 6, Inf])", {}, "[(6,Inf]]"),
        ("cut(x, breaks=c(0, 3, 6, Inf), right=FALSE)", {"right": False}, "[[6,Inf)]"),
        ("pd.cut(x, bins=[0, 3, 6, np.inf], labels=['z', 'b', 'a'])", {}, "[a]"),
    ],
)
def test_bins_are_those_of_pandas(call, options, last):
    data = {"x": np.ceil(x), "y": y}
    bins = pd.cut(data["x"], [0, 3, 6, np.inf], labels=False, **options)
    assert_allclose(estimates(f"y ~ {call}", data), estimates("y ~ factor(b)", {"b": bins, "y": y}))
    assert lm.fit(f"y ~ {call}", data).names[-1].endswith(last)


def test_listed_levels_and_bases_of_logs():
    data = {"g": ["low", "mid", "high"] * 20, "k": [1, 2, 3] * 20, "x": x, "y": y}
    assert lm.fit("y ~ C(g, levels=['low', 'no', 'mid', 'high'])", data).names[1:] == ["g[mid]", "g[high]"]
    batches = [{name: values[at::3] for name, values in data.items()} for at in range(3)]
    assert lm.fit("y ~ factor(k, c(3, 1, 2))", batches).names[1:] == ["k[1]", "k[2]"]
    assert_allclose(estimates("y ~ log(x, base=5)", data), np.polyfit(np.log(x) / np.log(5), y, 1)[::-1])


@pytest.mark.parametrize(
    ("right", "words"),
    [
        ("cut(x, [1, 5, 10])", "has no bin for row"),
        ("cut(x, 3)", "rising limits"),
        ("factor(g, levels=['a'])", "'b' at row 1"),
        ("log(x, 1)", "base"),
        ("lag(x)", "shift()"),
        ("L.x", "shift()"),
        ("i.g", "factor(g)"),
        ("c.x#c.x", "write :"),
        ("rcs(x, 5)", "spline(x, k - 1)"),
        ("bs(x, df=5)", "spline(x, 4)"),
        ("C(g, Sum)", "coding"),
        ("C(g, contr.helmert(2))", "coding"),
        ("I(x > 1 and x < 3)", "write &"),
        ("log(spline(x, 3))", "term of its own"),
    ],
)
def test_faults_say_what_to_write(right, words):
    with pytest.raises(lm.Error) as caught:
        lm.fit(f"y ~ {right}", {"g": ["a", "b"] * 30, "x": x, "y": y})
    assert words in str(caught.value)
