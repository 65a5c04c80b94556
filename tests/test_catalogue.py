"""Notes and errors are worded in the catalogue, for Python and for the shell."""

import ast
import importlib
import inspect
import pickle
import re
from pathlib import Path

import lminfer as lm
from lminfer.cli.commands import PROGRAM
from lminfer.text.catalogue import fitting, testing
from lminfer.text.message import is_kind, worded

ROOT = Path(lm.__file__).parent
SOURCES = {path.relative_to(ROOT).as_posix(): ast.parse(path.read_bytes()) for path in ROOT.rglob("*.py")}
OPTIONS = {
    option.name
    for command in PROGRAM.commands.values()
    for group in command.groups
    for option in group.options
}
METHODS = {name.replace("-", "_") for name in PROGRAM.commands}
OPTIONS -= {"boundary", "labels"}  # spline() and cut() have arguments of these names
PYTHON = re.compile(rf"(?<![\w(-])(?:({'|'.join(OPTIONS)})=|(?:model\.)?({'|'.join(METHODS)})\()")
# What the command line cannot bring about, so that Python's words are the only ones needed.
PYTHON_ONLY = {
    "anova.py:not_a_model",
    "arguments.py:merge_needs_a_list",
    "fitting.py:formula_comes_first",
    "fitting.py:role_given_as_values",
    "hints.py",
    "tables.py:no_models",
    "tables.py:not_a_model",
}


def is_text(node):
    if isinstance(node, ast.BinOp):
        return is_text(node.left) or is_text(node.right)
    if isinstance(node, ast.IfExp):
        return is_text(node.body) or is_text(node.orelse)
    return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str))


def error_classes():
    modules = [
        importlib.import_module("lminfer." + name[:-3].replace("/", "."))
        for name in SOURCES
        if "__" not in name
    ]
    classes = (member for module in modules for member in vars(module).values() if inspect.isclass(member))
    return {cls.__name__ for cls in classes if issubclass(cls, lm.Error)}


def test_no_error_is_worded_where_it_is_raised():
    errors = error_classes()
    assert {"Error", "NoRows"} <= errors
    assert [
        f"{name}:{node.lineno}"
        for name, tree in SOURCES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func) in errors and any(map(is_text, node.args))
    ] == []


def shared_words(node, place):
    """The text that Python and the shell both get: not docstrings, nor what `either` gives Python."""
    if isinstance(node, ast.FunctionDef):
        place = f"{place.partition(':')[0]}:{node.name}"
    if isinstance(node, ast.Assign) and ast.unparse(node.value).startswith("fixed("):
        place = f"{place}:{ast.unparse(node.targets[0])}"
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield place, node.value
    elif isinstance(node, ast.Call) and ast.unparse(node.func) == "either":
        yield from shared_words(node.args[1], place)
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from shared_words(child, place)


def test_every_option_that_is_named_is_spelt_for_the_shell():
    words = (
        pair
        for name, tree in SOURCES.items()
        for pair in shared_words(tree, name.removeprefix("text/catalogue/"))
    )
    unspelt = {place for place, text in words if " " in text and PYTHON.search(text)}
    assert unspelt - PYTHON_ONLY == set(), "spell them with option(), call() or either()"
    assert "hints.py" in unspelt


def test_a_message_has_its_facts_and_each_audiences_words():
    note = pickle.loads(pickle.dumps(testing.simple_effect("level=1", ["a:b"])))
    assert is_kind(note, testing.simple_effect) and note.facts["term"] == "level=1"
    assert note.startswith("'level=1'") and note.endswith("use anova(type=2).")
    assert worded(note, "shell") == note.replace("anova(type=2)", "lminfer anova --type 2")


def test_a_note_appears_only_on_results_that_it_affects():
    rows = {"y": [1.0, 3, 2, 5, 4, 7, None], "x": [1, 2, 3, 4, 5, 6, 7], "z": [1, 0, 0, 1, 1, 0, 1]}
    model = lm.fit("y ~ 0 + z + x + I(2 * x)", rows)

    def kinds(result):
        return {note.kind for note in result.notes} & {fitting.dropped, fitting.aliased, fitting.no_constant}

    assert kinds(model) == {fitting.dropped, fitting.aliased, fitting.no_constant}
    assert kinds(model.coefficients()) == kinds(model.estimate("x")) == {fitting.dropped, fitting.aliased}
    assert kinds(model.estimate("z")) == kinds(model.test("z")) == {fitting.dropped}
    assert kinds(model.stats()) == kinds(model.test()) == {fitting.dropped, fitting.no_constant}


def test_a_model_with_many_levels_prints_on_one_screen():
    rows = {
        "y": [k * k % 17 for k in range(1500)],
        "x": range(1500),
        "g": [f"g{k % 500}" for k in range(1500)],
    }
    text = repr(lm.fit("y ~ g + x", rows))
    assert len(text.splitlines()) <= 30 and "6 of 501 coefficients" in text and "\nx " in text


def test_a_message_without_facts_keeps_its_kind():
    note = pickle.loads(pickle.dumps(testing.no_overall_test()))
    assert is_kind(note, testing.no_overall_test) and not is_kind(note, testing.empty_list)
    assert note.facts == {} and worded(note, "shell") == note
