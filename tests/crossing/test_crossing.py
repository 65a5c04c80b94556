"""Where features meet, each method gives the dense model's answer and the plain route's, or says why not.

`CROSSING_SEED=7 pytest tests/crossing` tries other rows and another sample of the combinations.
"""

import os
import re

import numpy as np
import pytest
from crossing.cases import ABSORBED, RANDOM, ROWS, Case, covering, fitted, flawed, simulated
from crossing.dense import Dense
from crossing.questions import QUESTIONS, applies
from numpy.testing import assert_allclose

import lminfer as lm
from lminfer.numerics.jit import Kernel

SEED = int(os.environ.get("CROSSING_SEED", 0))
# The only refusals allowed: their words, and when.
REFUSALS = {
    "rows": lambda case, name: case.route in ("saved", "merged", "updated"),
    "bootstrap|permutation": lambda case, name: (
        case.reference in ("bootstrap", "permutation")
        and (case.effects in RANDOM or case.cov not in RESAMPLED or permuting_is_unsound(case))
    ),
    "absorbed effects": lambda case, name: (
        case.effects in ABSORBED
        and name in ("means", "observed means", "letters", "band", "calibrate", "simulate")
    ),
    "random effects": lambda case, name: case.effects in RANDOM and name in ("calibrate", "effect size"),
    "no absorbed effects": lambda case, name: name == "effects" and not case.effects,
    "one numeric predictor": lambda case, name: name == "calibrate" and case.flaw == "aliased",
}
RESAMPLED = ("classical", "robust", "welch", "HC0", "HC1", "HC2", "HC3", "CR1", "CR2", "CR3")


def permuting_is_unsound(case):
    return case.reference == "permutation" and (case.weights == "sampling" or "cluster" in case.options)


def plans():
    """Each case, with the questions that have not yet met one of its features."""
    met = set()
    for number, case in enumerate(covering(np.random.default_rng(SEED))):
        names = []
        for name, question in {} if case.refusal else QUESTIONS.items():
            pairs = {(name, *feature) for feature in zip(Case._fields, case, strict=True)}
            if applies(question, case) and not pairs <= met:
                met |= pairs
                names.append(name)
        yield pytest.param(number, case, names, id=f"{number} {'; '.join(filter(None, case))}")


def columns_of(result, key, used):
    """Those of one model, without what tells of rows or terms that it left out."""
    if isinstance(result, dict):
        result, key = result[key], None
    if isinstance(result, np.ndarray):
        assert len(result) != len(used) or (np.isfinite(result) == used).all()
        return {"value": result[np.isfinite(result)]}
    table = result if isinstance(result, lm.Table) else result.to_table()
    assert str(result) and str(result.explain())
    columns = {name: np.asarray(table[name]) for name in table.columns}
    chosen = (
        columns.pop("site" if key == "north" else "response") == key if key else np.ones(len(table), bool)
    )
    chosen &= columns.get("term", "") != "constant"
    if any(np.isnan(columns[name]).any() for name in ("estimate", "std_error", "lower") if name in columns):
        assert table.notes or "partial_eta_sq" in columns
    return {name: values[chosen] for name, values in columns.items() if name not in ("row", "n_dropped")}


def answer(name, model, key, case, used, folder, smaller):
    question = QUESTIONS[name]
    if question.alone and key:
        model, key = model[key], None
    extra = {"compare": [smaller], "report": [folder]}.get(name, [])
    try:
        return columns_of(question.ask(model, case, *extra), key, used)
    except lm.Error as error:
        if not any(re.search(words, str(error)) and when(case, name) for words, when in REFUSALS.items()):
            raise
        return None


@pytest.mark.parametrize(("number", "case", "names"), list(plans()))
def test_features_that_meet(number, case, names, tmp_path, monkeypatch):
    monkeypatch.setattr(Kernel, "compiles", lambda kernel, seconds: False)
    monkeypatch.setattr("lminfer.report.page.pictures", lambda *_: ([], []))  # tests/plots draws them
    rng = np.random.default_rng([SEED, number])
    clean = simulated(rng)
    rows, used = flawed(case, clean, rng)
    if case.refusal:
        with pytest.raises(lm.Error, match=case.refusal):
            fitted(case, rows, tmp_path)
        return
    (model, key), dense = fitted(case, rows, tmp_path), Dense(case, clean)
    plain = lm.fit(case.plain.formula, clean, **case.plain.options)
    smaller = "compare" in names and lm.fit(
        case.plain._replace(terms="1").formula, clean, **case.plain.options
    )
    assert str(model)
    for name in dict.fromkeys(["coefficients", *names]):
        if (found := answer(name, model, key, case, used, tmp_path, smaller)) is None:
            continue
        expected = QUESTIONS[name].expected(dense) if dense.interior else {}
        for column, values in expected.items():
            known = ~np.isnan(values)
            assert_allclose(
                found[column][known], np.array(values)[known], 2e-5, 1e-9, err_msg=f"{name}: {column}"
            )
        # Box-Cox takes some sixty fits, and an aliased column rightly changes the check of collinearity.
        if (name == "boxcox" and expected) or (name == "check" and case.flaw == "aliased"):
            continue
        for column, values in answer(
            name, plain, None, case.plain, np.ones(ROWS, bool), tmp_path, smaller
        ).items():
            if values.dtype.kind in "fi":
                assert_allclose(found[column], values, 2e-6, 1e-9, err_msg=f"{name}: {column}")
