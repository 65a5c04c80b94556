import pickle

from lminfer.table import Explanation, Step, Table

STEPS = [
    Step("Test of $x$", ""),
    Step("Formula", "t = 3/2", r"t = \frac{3}{2}"),
    Step("Meaning", "A <b> sentence that goes on. " * 6),
]


def test_steps_are_worked_out_only_when_asked_for():
    calls = []
    table = Table({"x": [1]}, steps=lambda: calls.append(1) or STEPS)
    repr(table)
    assert not calls
    assert table.explain().steps == tuple(STEPS)


def test_it_is_wrapped_text_that_shows_as_itself():
    explanation = Explanation(STEPS)
    lines = explanation.splitlines()
    assert isinstance(explanation, str)
    assert repr(explanation) == explanation
    assert lines[:2] == ["Test of $x$", "Formula: t = 3/2"]
    assert lines[3].startswith(" " * len("Meaning: "))
    assert max(map(len, lines)) <= 80


def test_a_notebook_typesets_the_formula_and_nothing_else():
    markdown = pickle.loads(pickle.dumps(Explanation(STEPS)))._repr_markdown_()
    assert r"**Formula:** $\displaystyle t = \frac{3}{2}$" in markdown
    assert r"#### Test of <span>\$</span>x<span>\$</span>" in markdown
    assert "<b>" not in markdown


def test_a_long_or_unprintable_label_stays_in_bounds():
    explanation = Explanation([Step("\x1b" + "long " * 30, "text\x1b")])
    assert "\x1b" not in explanation
    assert max(map(len, explanation.splitlines())) <= 80


def test_a_table_without_steps_describes_itself():
    table = Table({"term": ["a"], "vif": [1.0]}, title="Variance inflation", notes=["A note."])
    assert table.explain() == "Variance inflation\nContents: 1 row of term and vif.\nNote:     A note."
    assert "no columns" in Table({}).explain()
