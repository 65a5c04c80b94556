import csv
import io
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

from lminfer.errors import Error
from lminfer.table import (
    FORMATS,
    Coded,
    Explanation,
    Step,
    Table,
    escape_latex,
    escape_markdown,
    write_stream,
)
from lminfer.table.derived import with_notes
from lminfer.table.escape import math_text

NAMES = [
    *["=1+1", "<b>", "a|b", "50%_x", "$x$", "*", "^a.*$", "_a_", "**a**", "`a`", "~~a~~", "a\\|b", "a\\"],
    *[
        "[a](b)",
        "![a](b)",
        "[a]: b",
        "&amp;",
        '"a",b',
        "# a",
        "- a",
        "1. a",
        "---",
        "> a",
        "g[b]:h[c]",
        "重量",
    ],
]
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def named(name):
    return Table({name: [name], "x": [-1.5]}, title=name, notes=[name])


def texts_in(html):
    """The text of each element that holds some, by tag."""
    root = ElementTree.fromstring(f"<root>{html}</root>")
    return [(element.tag, element.text) for element in root.iter() if (element.text or "").strip()]


def csv_rows(table):
    return list(csv.reader(io.StringIO(table.to_csv())))


@pytest.mark.parametrize("name", NAMES)
def test_names_survive_a_parser_of_each_format(name):
    cells = [("th", name), ("th", "x"), ("td", name), ("td", "-1.5000"), ("p", f"Note: {name}")]
    table = named(name)
    assert texts_in(table.to_html()) == [("caption", name), *cells[:2], ("th", name), *cells[3:]]
    assert texts_in(MARKDOWN.render(table.to_markdown())) == [("strong", name), *cells]
    assert texts_in(MARKDOWN.render(escape_markdown(name))) == [("p", name)]
    assert json.loads(table.to_json()) == table.rows()
    assert [row[0].removeprefix("'") for row in csv_rows(table)] == [name, name]


def test_generated_punctuation_stays_text_in_markdown():
    rng = np.random.default_rng(0)
    for _ in range(500):
        name = "".join(rng.choice(list("ab1 _*[]()!<>&#|\\`~:-+.="), size=7)).strip()
        assert texts_in(MARKDOWN.render(escape_markdown(name))) == [("p", name)]


def test_ordinary_names_stay_legible_in_markdown():
    assert escape_markdown("std_error of x:g[b] is 0.5. So") == "std_error of x:g[b] is 0.5. So"


@pytest.mark.parametrize("format", FORMATS)
def test_control_characters_are_spelt_out(format):
    assert not re.search("[\x1b\x9b\r\u202e]", render(named("\x1b[2J\x9b\r\u202e"), format))


@pytest.mark.parametrize("format", ["text", "markdown", "latex", "json"])
def test_a_newline_in_a_name_adds_no_line(format):
    assert render(named("a\nb"), format).count("\n") == render(named("ab"), format).count("\n")


@pytest.mark.parametrize("name", ["=1+1", "+a", "-x1 + x2", "@SUM(A1)", "  =1", "\n=1", "-1+1"])
def test_csv_guards_text_and_leaves_numbers(name):
    assert csv_rows(named(name)) == [[f"'{name}", "x"], [f"'{name}", "-1.5"]]


def test_a_level_that_is_a_number_needs_no_guard():
    assert csv_rows(Table({"dose": ["-1", "+0.5"]})) == [["dose"], ["-1"], ["+0.5"]]


def test_csv_and_json_keep_every_bit():
    values = np.random.default_rng(0).integers(0, 2**64, size=5000, dtype=np.uint64).view(np.float64)
    values = np.append(values[np.isfinite(values)], [5e-324, 0.1, 1e22, 123456.789e-9])
    table = Table({"x": values})
    assert [float(row[0]) for row in csv_rows(table)[1:]] == values.tolist()
    assert json.loads(table.to_json()) == table.rows()


def test_missing_and_infinite_values():
    table = Table({"x": [np.nan, np.inf, -np.inf], "g": [None, "NaN", "inf"], "ok": [True, False, True]})
    assert json.loads(table.to_json(), parse_constant=pytest.fail) == [
        {"x": None, "g": None, "ok": True},
        {"x": "Infinity", "g": "NaN", "ok": False},
        {"x": "-Infinity", "g": "inf", "ok": True},
    ]
    assert table.to_csv() == "x,g,ok\n,,true\ninf,NaN,false\n-inf,inf,true\n"
    assert csv_rows(Table({"x": [np.nan, 1.0]})) == [["x"], [""], ["1.0"]]


def test_latex():
    table = Table({"term": ["[a]", "50%_x"], "p_value": [0.0, 4.4e-10], "upper": [np.inf, np.nan]})
    assert table.to_latex().splitlines() == [
        r"\noindent\begin{tabular}{lrr}",
        r"\toprule",
        r"term & p\_value & upper \\",
        r"\midrule",
        r"{}[a] & $<1 \times 10^{-300}$ & $\infty$ \\",
        r"50\%\_x & $4.40 \times 10^{-10}$ &  \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    assert escape_latex(r"\input{a}$σ") == r"\textbackslash{}input\{a\}\$\ensuremath{\sigma}"
    assert math_text(r"$\a}<b") == r"\${\backslash}\text{a}\}{<}\text{b}"


def render(table, format):
    write_stream([table], file := io.StringIO(), format)
    return file.getvalue()


def batch(codes, notes=()):
    codes = np.array(codes, dtype=int)
    return Table({"g": Coded(codes, ["a", "b", "c"]), "estimate": codes + 1.5}, title="Title", notes=notes)


@pytest.mark.parametrize("format", FORMATS)
def test_a_stream_reads_as_one_table(format):
    file = io.StringIO()
    batches = [batch([]), batch([0, 1], ["One."]), batch([]), batch([2], ["One.", "Two."])]
    assert write_stream(batches, file, format) == ["One.", "Two."]
    whole = batch([0, 1, 2], ["One.", "Two."])
    assert file.getvalue() == render(whole, format)
    assert render(whole, format).rstrip("\n") == getattr(whole, f"to_{format}")().rstrip("\n")


@pytest.mark.parametrize("format", FORMATS)
def test_a_stream_is_written_as_it_comes(format):
    file = io.StringIO()

    def batches():
        yield from [batch([0]), batch([1])]
        assert "2.5" in file.getvalue()
        yield batch([2])

    write_stream(batches(), file, format)
    assert "3.5" in file.getvalue()


def test_a_whole_table_keeps_a_layout_of_its_own():
    class Own(Table):
        def to_latex(self, path=None):
            return "own\n"

    assert render(with_notes(Own({"x": [1]}), ["Other."]), "latex") == "own\n"


@pytest.mark.parametrize("format", FORMATS)
def test_bytes_that_were_not_text_are_spelt_out(format):
    assert b"udcff" in render(named("a\udcff"), format).encode()


def test_a_bad_format_or_stream_is_refused():
    with pytest.raises(Error, match="Did you mean 'json'"):
        render(batch([0]), "jsn")
    with pytest.raises(Error, match="need the columns g and estimate"):
        write_stream([batch([0]), Table({"x": [1]})], io.StringIO(), "csv")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_pdflatex_sets_names_and_working_with_booktabs_alone(tmp_path):
    names = ["ποσοστός ΑΒΥ ΐ", "«ą» Łódź đ þ „x“", "x̄ β̂ µg °C € ½"]
    working = Explanation(Step(name, name, math_text(name)) for name in names).to_latex()
    body = Table({"term": names}, title=names[0], notes=names).to_latex() + working
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "a.tex").write_text(start + body + r"\end{document}", encoding="utf-8")
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "a.tex"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout.decode(errors="replace")
