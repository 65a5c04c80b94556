import random

import numpy as np
import pandas as pd
import pytest

import lminfer as lm
from lminfer.formula.hypotheses import read_hypotheses
from lminfer.formula.vocabulary import Vocabulary

NAMES = ["Intercept", "x", "x^2", "I(z^2)", "log(x1)", "crop (t/ha)", "g[b c]", "g[d]", "x:g[b c]", "x:g[d]"]
NAMES += ["a", "b", "a-b", "2020", "t[10:30]", "bin[(0, 5]]", "s[<=1]", "größe", "h[1]", "h[10]", "h[-1]"]
VOCABULARY = Vocabulary(NAMES, {"g": [6, 7], "x:g": [8, 9]}, {"g[a]": "g[d]"})


def rows(*texts, whole_terms=False, matrix=None, null=None):
    read = read_hypotheses(VOCABULARY, texts, matrix=matrix, null=null, whole_terms=whole_terms)
    return [
        ({NAMES[at]: row[at] for at in np.flatnonzero(row)}, null)
        for row, null in zip(read.matrix, read.nulls, strict=True)
    ]


@pytest.mark.parametrize("name", NAMES)
def test_every_name_is_read_alone_and_in_a_sum(name):
    assert rows(name) == [({name: 1}, 0)]
    assert rows(f"2*`{name}`=3") == [({name: 2}, 3)]
    if name not in ("2020", "b"):
        assert rows(f"{name} - b/2 == 1") == [({name: 1, "b": -0.5}, 1)]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("(Intercept)", "Intercept"),
        ("I(x ** 2)", "x^2"),
        ("z^2", "I(z^2)"),
        ("np.log( x1 )", "log(x1)"),
        ("crop(t / ha)", "crop (t/ha)"),
        ("g[ b  c ] : x", "x:g[b c]"),
        ("`x`:`g`[d]", "x:g[d]"),
        ("C(g)[T.d]", "g[d]"),
        ("g[d] - g[a]", "g[d]"),
        ("x:g[d] = g[a]:x", "x:g[d]"),
    ],
)
def test_other_spellings(text, name):
    assert rows(text) == [({name: 1}, 0)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a - b", [({"a": 1, "b": -1}, 0)]),
        ("(a + b) / 2 + 1 = 3 - 2(x − 1e-1)", [({"a": 0.5, "b": 0.5, "x": 2}, 2.2)]),
        ("-a = -2^2", [({"a": -1}, -4)]),
        ("2 = a", [({"a": 1}, 2)]),
        ("x = 2020.0", [({"x": 1}, 2020)]),
        ("a = b = x", [({"a": 1, "b": -1}, 0), ({"b": 1, "x": -1}, 0)]),
        ("a = b = 1", [({"a": 1}, 1), ({"b": 1}, 1)]),
        ("a = 1, b = 2", [({"a": 1}, 1), ({"b": 1}, 2)]),
    ],
)
def test_arithmetic(text, expected):
    assert rows(text) == expected


def test_terms_lists_and_nulls():
    assert rows("g : x", whole_terms=True) == [({"x:g[b c]": 1}, 0), ({"x:g[d]": 1}, 0)]
    assert rows(["a", "b"], null=[1, 2]) == rows("a = 1", "b = 2")
    assert rows(matrix=np.eye(len(NAMES))[1], null=4) == rows("x = 4")
    assert rows(matrix=pd.DataFrame({"b": [1], "a": [2]})) == rows("b + 2a")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("g[z]", r"Did you mean 'g\[d\]'"),
        ("g", "is a term"),
        ("g[a] = 0", "reference level"),
        ("x*a = 1", "not linear"),
        ("1/x", "not linear"),
        ("a^2", "not linear"),
        ("exp(a) = 1", "linear"),
        ("x > 0", "alternative="),
        ("x = 2020", "could be a number"),
        ("crop t ha", "Did you mean 'crop"),
        ("x/0", "divides by zero"),
        ("x = 1e999", "floating point"),
        ("0.1*x + 0.2*x = 0.3*x", "says nothing"),
        ("x =", "ends where"),
        ("(x", r"'\)'"),
        ("", "empty"),
        ("(" * 100 + "x" + ")" * 100, "nested"),
        ("x+" * 200_000, "limit"),
        ("x," * 20_000 + "x", "limit"),
        (3, "as text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_text(text, words):
    with pytest.raises(lm.Error, match=words):
        rows(text)


@pytest.mark.parametrize(
    "options",
    [
        {"matrix": [[1, 2]]},
        {"matrix": [[1], [1, 2]]},
        {"matrix": "x"},
        {"matrix": np.full(len(NAMES), np.nan)},
        {"matrix": np.zeros(len(NAMES))},
        {"matrix": np.ones(len(NAMES)), "null": [1, 2]},
        {"matrix": np.ones(len(NAMES)), "null": "1"},
        {},
    ],
)
def test_bad_matrices(options):
    with pytest.raises(lm.Error):
        rows(**options)


def test_junk_is_read_or_refused():
    pick, read = random.Random(1), 0
    parts = [*NAMES, *"+-*/^()=`[]:,. \n0129eé²\\'", "1e308", "**", "g[a]", "I("]
    for _ in range(4000):
        try:
            found = rows("".join(pick.choices(parts, k=pick.randint(1, 7))), whole_terms=True)
        except lm.Error:
            continue
        read += 1
        assert all(weights and np.isfinite([*weights.values(), null]).all() for weights, null in found)
    assert read > 100
