"""Word and Excel files, opened by readers that share no code with the writers."""

import math
import shutil
import zipfile
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pytest

import lminfer as lm
from lminfer.cli.running import run

WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
NAMES = ["=1+1", "+SUM(A1)", "http://example.com", "007", "<b>&é\x1b\uffff", "{=A1}", "<r>&</r>", "TRUE"]
SHOWN = [*NAMES[:4], "<b>&é\\x1b\ufffd", *NAMES[5:]]
VALUES = [1 / 3, -2.5e-300, math.nan, math.inf, 0.0, 1e15 + 2, 1.0, 2.0]


def document(path):
    """Its tables as rows of text, and its paragraphs."""
    body = ElementTree.fromstring(zipfile.ZipFile(path).read("word/document.xml")).find(f"{WORD}body")
    tables = [
        [["".join(cell.itertext()) for cell in row.iter(f"{WORD}tc")] for row in table.iter(f"{WORD}tr")]
        for table in body.iter(f"{WORD}tbl")
    ]
    return tables, ["".join(paragraph.itertext()) for paragraph in body.findall(f"{WORD}p")]


@pytest.fixture
def table():
    columns = {
        "=term": NAMES,
        "estimate": np.array(VALUES),
        "id": np.full(8, 2**62 + 1),
        "kept": np.ones(8, bool),
    }
    return lm.Table(columns, title="=Title", notes=["@note"])


@pytest.fixture
def data(tmp_path):
    x, noise = np.random.default_rng(0).normal(size=(2, 40))
    lm.Table({"x": x, "y": 1 - 2 * x + noise}).to_csv(tmp_path / "data.csv")
    return str(tmp_path / "data.csv")


def test_excel_has_text_as_text_and_numbers_as_numbers(table, tmp_path):
    table.to_xlsx(tmp_path / "t.xlsx")
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    header, *rows = book["Table"].rows
    assert [cell.value for cell in header] == table.columns
    assert [(row[0].value, row[0].data_type, row[0].hyperlink) for row in rows] == [
        (n, "s", None) for n in SHOWN
    ]
    assert [row[1].value for row in rows] == [1 / 3, -2.5e-300, None, "inf", 0, 1e15 + 2, 1, 2]
    assert [cell.value for cell in rows[0][2:]] == [str(2**62 + 1), True]
    assert [(cell.value, cell.data_type) for cell in book["Notes"]["A"]] == [("=Title", "s"), ("@note", "s")]


def test_word_has_the_words_of_the_other_renderings(table, tmp_path):
    table.to_docx(tmp_path / "t.docx")
    [cells], paragraphs = document(tmp_path / "t.docx")
    assert cells[0] == table.columns and [row[0] for row in cells[1:]] == SHOWN
    assert all(row[1] in table.to_text() for row in cells) and cells[3][1] == "NaN"
    assert paragraphs == ["=Title", "Note: @note"]


def test_a_papers_table_keeps_its_layout_and_its_digits_in_excel(data, tmp_path):
    model = lm.fit("y ~ x", data)
    lm.side_by_side(model, keep="x", stars=True, decimals=2).to_xlsx(tmp_path / "t.xlsx")
    cells, slope = openpyxl.load_workbook(tmp_path / "t.xlsx")["Table"]["B"], model.coefficients().row("x")
    assert [cell.value for cell in cells[2:5]] == pytest.approx(
        [slope["estimate"], slope["std_error"], 40], rel=1e-15
    )
    assert [cell.number_format for cell in cells[2:5]] == ['0.00"***"', "(0.00)", "0"]


@pytest.mark.parametrize(
    ("method", "columns"),
    [
        ("to_docx", {"x": np.zeros(10**6)}),
        ("to_xlsx", {"x": np.zeros(2**20)}),
        ("to_xlsx", {"x": ["a" * 40_000]}),
    ],
)
def test_what_the_format_cannot_hold_is_refused_and_the_old_file_stays(method, columns, tmp_path):
    (path := tmp_path / "old").write_text("old")
    with pytest.raises(lm.Error, match="to_csv"):
        getattr(lm.Table(columns), method)(path)
    assert path.read_text() == "old" and len(list(tmp_path.iterdir())) == 1


def test_the_command_line_writes_both(data, tmp_path, capsys):
    word, excel = str(tmp_path / "t.docx"), str(tmp_path / "t.xlsx")
    copy = str(shutil.copy(data, tmp_path / "copy.csv"))
    assert run(["fit", data, "y ~ x", "--output", word]) == 0
    tables, paragraphs = document(word)
    assert [rows[1][0] for rows in tables] == ["Intercept", "Regression"] and paragraphs[0] == "y ~ x"
    assert run(["predict", data, "y ~ x", "--new", data, "--new", copy, "--output", excel]) == 0
    header, *rows = openpyxl.load_workbook(excel)["Table"].values
    means = lm.fit("y ~ x", data).predict()["estimate"].tolist()
    assert [row[header.index("estimate")] for row in rows] == pytest.approx(means * 2)
    assert run(["predict", data, "y ~ x", "--new", data, "--new", copy, "--output", word]) == 0
    assert len(document(word)[0][0]) == 81
    options = ["--keep", "x", "--labels", "x=Dose", "--rows", "Sites=12", "--stats", "n", "--decimals", "1"]
    assert run(["side-by-side", data, "y ~ x", *options, "--format", "docx", "--output", word]) == 0
    assert [row[0] for row in document(word)[0][0]] == ["", "Response", "Dose", "", "Sites", "n"]
    assert run(["fit", data, "y ~ x", "--format", "xlsx"]) == 2 and "--output" in capsys.readouterr().err
