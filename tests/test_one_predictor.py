"""With one predictor, explanations use the scalar formulas. Their printed arithmetic must hold."""

import math
import pickle
import re

import numpy as np
import pytest

import lminfer as lm

X, Y = np.array([1.0, 2, 4, 5, 8, 10]), np.array([9.0, 7, 8, 4, 3, -1])
ROWS = {"hours": X, "score": Y, "count": [1, 2, 1, 3, 1, 1]}
SUMMARY = {"n": 6, "sds": {"hours": X.std(ddof=1), "score": Y.std(ddof=1)}, "corr": np.corrcoef(X, Y)[0, 1]}
MEANS = {"hours": X.mean(), "score": Y.mean()}
MODELS = {
    "rows": lambda: lm.fit("score ~ hours", ROWS),
    "frequencies": lambda: lm.fit("score ~ hours", ROWS, frequencies="count"),
    "summary": lambda: lm.from_summary(**SUMMARY, means=MEANS, response="score"),
}
WORKED = ("Spread of x", "Slope", "Intercept", "Residual SD", "Standard error", "Total", "Fitted")


def worked_steps(table):
    """Checks that the numbers of each formula give its result."""
    steps = [step for step in table.explain().steps if step.label in WORKED and step.text]
    for step in steps:
        *_, numbers, result = step.text.partition(", where")[0].split(" = ")
        for sign, python in {"×": "*", "−": "-", "²": "**2", "√(": "sqrt("}.items():
            numbers = numbers.replace(sign, python)
        value = eval(re.sub(r"√([\d.]+)", r"sqrt(\1)", numbers), {"sqrt": math.sqrt})
        assert value == pytest.approx(float(result), rel=1e-3), step
    return " ".join(step.text for step in steps)


@pytest.mark.parametrize("kind", MODELS)
def test_the_numbers_give_the_results(kind):
    model, new = MODELS[kind](), {"hours": [3.0]}
    for table in (
        model.coefficients(),
        model.coefficients("Intercept", sigma=2),
        model.estimate("Intercept + 3*hours", "-10*hours = 4"),
        model.predict(new),
        model.predict(new, interval="prediction", mean_of=4),
        model.band(new),
    ):
        text = worked_steps(pickle.loads(pickle.dumps(table)))
        assert "1/n + (x − x̄)² / Σ(xᵢ − x̄)²" in text and "X" not in text
    assert "SSR = Σ(ŷᵢ − ȳ)²" in worked_steps(model.anova())


def test_the_symbols_and_the_slope_are_in_the_datas_terms():
    text = " ".join(MODELS["rows"]().coefficients().explain().split())
    assert "x: the predictor, hours; y: the response, score" in text and "x̄ = 5, ȳ = 5" in text
    assert "Where hours is 1 higher, the fitted mean of score is 1.0167 lower" in text


def test_without_means_the_slope_is_worked_as_with_them():
    model = lm.from_summary(**SUMMARY, response="score")
    for table in (model.coefficients("hours"), model.estimate("hours = -1"), model.anova()):
        assert "= 60" in worked_steps(table) and "NaN" not in table.explain()


def test_formulas_that_do_not_hold_are_not_shown():
    assert "x̄" not in lm.fit("score ~ hours", ROWS, weights="count").coefficients().explain()
    assert "x̄" not in lm.fit("score ~ 0 + hours + count", ROWS).coefficients().explain()
    assert "1/n" not in lm.fit("score ~ hours", ROWS, cov="HC3").coefficients().explain()
