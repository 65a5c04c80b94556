"""The formula language, against designs built by hand. The data is simulated."""

import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lminfer as lm

rng = np.random.default_rng(0)
x, z, y = rng.uniform(1, 3, (3, 60))
g, h = np.array(["a", "b", "c"] * 20), np.array(["p", "q"] * 30)
dose = np.array([10, 5, 5, 10, 2] * 12)
DATA = {"x": x, "z": z, "g": g, "h": h, "dose": dose, "y": y}
ONE = np.ones(60)
standard = (x - x.mean()) / x.std(ddof=1)


@pytest.mark.parametrize(
    ("right", "columns"),
    [
        ("x * z", {"Intercept": ONE, "x": x, "z": z, "x:z": x * z}),
        ("z:x + x - 1", {"x": x, "z:x": x * z}),
        ("-1 + x", {"x": x}),
        ("0 + x + 1", {"Intercept": ONE, "x": x}),
        ("(x + z + h)**2 - x:h - z:h", {"Intercept": ONE, "x": x, "z": z, "h[q]": h == "q", "x:z": x * z}),
        ("h / x", {"Intercept": ONE, "h[q]": h == "q", "h[p]:x": x * (h == "p"), "h[q]:x": x * (h == "q")}),
        ("0 + h + g", {"h[p]": h == "p", "h[q]": h == "q", "g[b]": g == "b", "g[c]": g == "c"}),
        ("h^2 + x^2 + z^-1", {"Intercept": ONE, "h[q]": h == "q", "x^2": x**2, "z^-1": 1 / z}),
        ("poly(x, 2, raw=TRUE)", {"Intercept": ONE, "x": x, "x^2": x**2}),
        ("factor(dose)", {"Intercept": ONE, "dose[5]": dose == 5, "dose[10]": dose == 10}),
        ("C(dose, Treatment(5))", {"Intercept": ONE, "dose[2]": dose == 2, "dose[10]": dose == 10}),
        ('factor(g, ref="c")', {"Intercept": ONE, "g[a]": g == "a", "g[b]": g == "b"}),
        ('np.log(Q("x")) + I(-z^2/2)', {"Intercept": ONE, "log(x)": np.log(x), "I(-z^2 / 2)": -(z**2) / 2}),
        ("0 + scale(x) + center(z)", {"scale(x)": standard, "center(z)": z - z.mean()}),
        ("I(scale(x)^2)", {"Intercept": ONE, "I(scale(x)^2)": standard**2}),
        ("sqrt(scale(x) + 2)", {"Intercept": ONE, "sqrt(scale(x) + 2)": np.sqrt(standard + 2)}),
        ('I(x > 2 & g != "a")', {"Intercept": ONE, 'I(x > 2 & g != "a")[True]': (x > 2) & (g != "a")}),
        (". - g - h - dose", {"Intercept": ONE, "x": x, "z": z}),
        ("X + D_ose", {"Intercept": ONE, "X": x, "D_ose": dose}),
    ],
)
def test_columns_and_their_order(right, columns):
    model = lm.fit(f"y ~ {right}", DATA)
    design = np.column_stack(list(columns.values())).astype(float)
    estimates = np.linalg.lstsq(design, y)[0]
    assert model.names == list(columns)
    assert_allclose(model.coefficients()["estimate"], estimates, rtol=1e-9)
    first = {name: values[:2] for name, values in DATA.items() if name != "y"}
    assert_allclose(model.predict(first)["estimate"], design[:2] @ estimates, rtol=1e-9)


def test_the_first_factor_varies_fastest():
    assert lm.fit("y ~ 0 + g:h", DATA).names[:4] == ["g[a]:h[p]", "g[b]:h[p]", "g[c]:h[p]", "g[a]:h[q]"]


def test_a_slope_by_group_does_not_depend_on_the_reference_level():
    fits = [lm.fit(f'y ~ x:z + x:factor(g, ref="{level}")', DATA) for level in "ab"]
    assert fits[0].sigma == pytest.approx(fits[1].sigma, rel=1e-13)


def test_offsets_leave_the_response_and_come_back_in_predictions():
    model, by_hand = (
        lm.fit("y ~ x + offset(z) + offset(2 * x + 1)", DATA),
        lm.fit("I(y - z - 2*x - 1) ~ x", DATA),
    )
    assert_allclose(model.coefficients()["estimate"], by_hand.coefficients()["estimate"])
    assert_allclose(model.predict(DATA)["lower"], by_hand.predict(DATA)["lower"] + z + 2 * x + 1)


def test_lower_and_numeric():
    data = {"g": ["Aa", "aa", "b", "c", "b", "aa"], "code": ["01", "02", "04", "03", "07", "09"], "y": y[:6]}
    assert lm.fit("y ~ lower(g) + numeric(code)", data).names == [
        "Intercept",
        "g[b]",
        "g[c]",
        "numeric(code)",
    ]


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ x +", "ends where a name"),
        ("y ~ (x + z", "')'"),
        ("y ~ lot size", "backticks"),
        ("y x", "no ~"),
        ("~ x", "no response"),
        ("y ~ 0", "no terms"),
        ("y ~ 2 * x", "I()"),
        ("y ~ dosee", "Did you mean 'dose'"),
        ("y ~ x - dosee", "Did you mean 'dose'"),
        ("y ~ __import__('os')", "no function"),
        ("y ~ log(g)", "g is text"),
        ("g ~ x", "response 'g' is text"),
        ("y ~ y + x", "also a predictor"),
        ("y ~ log(dose - 2)", "row 4"),
        ("y ~ I(1 / log(dose - 2))", "row 4"),
        ("y ~ sqrt(2 - dose)", "dose = 10"),
        ("y ~ poly(x, 99)", "degree"),
        ('y ~ factor(g, ref="d")', "reference level 'd'"),
        ("y ~ " + "(" * 500 + "x" + ")" * 500, "nested"),
        ("y ~ " + "-" * 500 + "x", "nested"),
        ("y ~ " + " * ".join(f"I(x + {k})" for k in range(40)), "too many terms"),
        ("y ~ " + ":".join(f"I(x + {k})" for k in range(40)), "too many numeric"),
        ("y ~ x" + " + x" * 100_000, "longer than"),
    ],
    ids=lambda value: value[:30],
)
def test_faults_name_their_cause(formula, words):
    with pytest.raises(lm.Error) as caught:
        lm.fit(formula, DATA)
    assert words in str(caught.value)


def test_an_error_points_at_the_place():
    with pytest.raises(lm.Error) as caught:
        lm.fit("y ~ x + zz + g", DATA)
    _, shown, pointer = str(caught.value).splitlines()
    assert shown[pointer.index("^") :].startswith("zz")


def expression(rng, depth):
    if depth == 0 or rng.random() < 0.25:
        return rng.choice([*DATA, "x", "z", "g", "0", "1", "2", "2.5", "1e999", ".", '"a"', "`x`"])
    if rng.random() < 0.5:
        name = rng.choice(
            ["I", "log", "exp", "scale", "factor", "poly", "offset", "numeric", "lower", "", "-", "!"]
        )
        return f"{name}({expression(rng, depth - 1)}{rng.choice(['', '', '', ', 2', ', ref=5'])})"
    sign = rng.choice(["+", "+", "-", "*", ":", "/", "^", ">", "==", "&", "%in%"])
    return f"{expression(rng, depth - 1)} {sign} {expression(rng, depth - 1)}"


def test_junk_raises_only_our_error():
    rng, fitted = random.Random(1), 0
    for _ in range(3000):
        formula = f"{rng.choice(['y', 'y', expression(rng, 2)])} ~ {expression(rng, 3)}"
        if rng.random() < 0.3:
            at = rng.randrange(len(formula))
            formula = formula[:at] + rng.choice("()`'\",=~\0\n\\é٣²") + formula[at + rng.randrange(2) :]
        try:
            model = lm.fit(formula, DATA)
            assert len(model.predict(DATA)) == 60 and str(model)
            fitted += 1
        except lm.Error:
            pass
        except Exception as error:
            raise AssertionError(formula) from error
    assert fitted > 300
