"""Workbooks, JSON, Arrow, and the files of statistical packages."""

import gzip
import pickle
import subprocess
import sys
import zipfile
from datetime import date, datetime, time, timedelta
from pathlib import Path

import openpyxl
import pieces
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import xlsxwriter

from lminfer.errors import Error
from lminfer.readers import open_table, read


@pytest.fixture
def workbook(tmp_path):
    def save(corner=(0, 0), **sheets):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for index, row in enumerate(rows):
                    sheet.write_row(corner[0] + index, corner[1], row)
                    if "#DIV/0!" in row:
                        sheet.write_formula(
                            corner[0] + index, corner[1] + row.index("#DIV/0!"), "=1/0", None, "#DIV/0!"
                        )
        return tmp_path / "book.xlsx"

    return save


def test_a_workbook_as_it_is_kept(workbook, seen):
    rows = [
        ["Trial"],
        [],
        ["plot", "x", "day", "ok", "at"],
        [None, "mm"],
        ["007", 1e-20, date(2024, 1, 2), True, time(9, 30)],
        ["010", "2,5", date(2024, 1, 3), False, time(10, 0)],
        [],
        [12, "#DIV/0!", "2024-01-04", True, None],
        ["013", 1.234, None, False, time(0, 0)],
        ["Total", 3.734],
    ]
    path = workbook((2, 1), About=[["Made by the farm"]], Data=rows)
    table, notes = seen(path)
    assert table == {
        "plot": ["007", "010", "12", "013"],
        "x": [1e-20, 2.5, None, 1.234],
        "day": [date(2024, 1, 2), date(2024, 1, 3), date(2024, 1, 4), None],
        "ok": [True, False, True, False],
        "at": [time(9, 30), time(10, 0), None, time(0, 0)],
    }
    assert all(words in notes for words in ("Sheet 'Data'", "title", "units", "totals"))
    assert open_table(path).locate(2) == f"row 10 of sheet 'Data' in {path}"


def test_stored_numbers_keep_every_digit_and_ignore_the_decimal_option(workbook):
    values = [0.1234567890123456, 1.234, -5e-300, 1.5e25]
    assert read(workbook(A=[["x"], *([value] for value in values)]), decimal=",")["x"].to_list() == values


def test_sheets_by_name_or_number(workbook):
    path = workbook(A=[["x"], [1]], B=[["y", "t"], [2, datetime(2024, 1, 2, 3, 4)]])
    for sheet in ("B", "b", 2, "2"):
        assert read(path, sheet=sheet).rows() == [(2, datetime(2024, 1, 2, 3, 4))]
    with pytest.raises(Error, match="count from 1"):
        read(path, sheet=0)


def test_a_pickled_workbook_holds_no_rows(workbook):
    pickled = pickle.dumps(open_table(workbook(A=[["g", "x"], ["secret", 1], ["b", 2]])))
    assert b"secret" not in pickled
    assert next(pieces.frames(pickle.loads(pickled), ["g"]))["g"].to_list() == ["secret", "b"]


def test_a_stray_cell_far_away_is_refused_before_it_fills_the_memory(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "x")
        sheet.write("AT1000000", 1)
    with pytest.raises(Error, match="stray cells"):
        read(tmp_path / "far.xlsx")


def open_document(path, *rows):
    """Each row is its attributes, then each cell's."""
    body = "".join(
        f"<table:table-row {own}>{''.join(f'<table:table-cell {cell}/>' for cell in cells)}</table:table-row>"
        for own, *cells in rows
    ).replace("/>", "></table:table-cell>")
    spaces = " ".join(
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table")
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        sheet = f'<table:table table:name="A">{body}</table:table>'
        archive.writestr("content.xml", f"<office:spreadsheet {spaces}>{sheet}</office:spreadsheet>")
    return path


def test_open_document(tmp_path, seen):
    header = [
        "",
        *(f'office:value-type="string" office:string-value="{name}"' for name in ("x", "day", "at")),
    ]
    number = 'office:value-type="float" office:value="1.234"'
    day = 'office:value-type="date" office:date-value="2024-01-02" table:number-rows-spanned="2"'
    early, late = (f'office:value-type="time" office:time-value="PT{h}H30M00S"' for h in ("09", "27"))
    rows = [header, ["", number, day, early], ['table:visibility="collapse"', number, "", late]]
    table, notes = seen(open_document(tmp_path / "t.ods", *rows))
    assert table == {
        "x": [1.234] * 2,
        "day": [date(2024, 1, 2)] * 2,
        "at": [timedelta(hours=9.5), timedelta(hours=27.5)],
    }
    assert "1 row hidden" in notes
    far = [['table:number-rows-repeated="90000"', ""], ["", 'table:number-columns-repeated="900"', number]]
    with pytest.raises(Error, match="stray cells"):
        read(open_document(tmp_path / "far.ods", *rows, *far))


def test_merged_hidden_and_uncalculated_cells(tmp_path, seen):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("B2", ["soil", "dose", "y", "twice"])
        for top, soil, dose in ((2, "clay", 10), (5, "sand", 25)):
            sheet.merge_range(top, 1, top + 2, 1, soil)
            sheet.merge_range(top, 2, top + 2, 2, dose)
        sheet.write_column("D3", [1.5, 2.5, 7, 3, 9, 4])
        sheet.write_column("E3", [3, "=2*D4", 14, 6, "=2*D7", 8])
        sheet.set_row(4, options={"hidden": True})
    table, notes = seen(tmp_path / "t.xlsx")
    assert (table["soil"], table["dose"]) == (["clay"] * 3 + ["sand"] * 3, [10] * 3 + [25] * 3)
    assert table["twice"] == [3, None, 14, 6, None, 8]
    assert "'twice' has 2 formulas with no saved value" in notes
    assert "1 row hidden" in notes

    book = openpyxl.Workbook()
    for row in (["x", "z"], [1, 5], [2, "=A3"], [4, 7]):
        book.active.append(row)
    book.save(tmp_path / "u.xlsx")
    assert "'z' has 1 formula with no saved value" in seen(tmp_path / "u.xlsx")[1]


@pytest.mark.parametrize("display", ["[h]:mm:ss", "h:mm"])
def test_hours_in_a_workbook_run_past_a_day(display, tmp_path):
    days = [0.25, 1, 1.5, 0, 70.25, 0.5 + 0.25 / 86_400, *([-0.5] if "[" in display else [])]
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["stay", *days], book.add_format({"num_format": display}))
    assert read(tmp_path / "t.xlsx")["stay"].to_list() == [timedelta(days=day) for day in days]


@pytest.mark.parametrize(
    "text",
    [
        '{"x": 1, "g": "a"}\n\n{"g": " b", "x": 1.234}\n{"g": "a"}\n',
        '[{"x": 1, "g": "a"},\n {"x": "1.234", "g": "b"}, {"x": "NA", "g": "a"}]',
        '{"count": 3, "data": [{"x": 1, "g": "a"}, {"x": 1.234, "g": "b"}, {"x": NaN, "g": "a"}]}',
        '{"x": [1, 1.234, null], "g": ["a", "b", "a"]}',
        '{"x": {"0": 1, "1": 1.234, "2": null}, "g": {"0": "a", "1": "b", "2": "a"}}',
    ],
)
def test_json(text, saved):
    for content in (text, gzip.compress(text.encode("utf-8-sig"))):
        assert read(saved(content, ".json")).to_dict(as_series=False) == {
            "x": [1, 1.234, None],
            "g": ["a", "b", "a"],
        }


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"x": 1}\n\n{"x": "oops"}\n{"x": 2}\n', "'oops' on line 3"),
        ('{"x": 1}\n{"x": \n', "Line 2 .* not valid JSON"),
        ("[[1, 2]]", "holds no table"),
        ("[]", "no records"),
        ("[" * 100_000, "nested too deep"),
    ],
    ids=range(5),
)
def test_bad_json(text, words, saved):
    with pytest.raises(Error, match=words):
        read(saved(text, ".json"))


def test_parquet_keeps_its_types_and_tidies_its_levels(tmp_path):
    levels = pl.Enum(["low ", "high"])
    columns = {
        " g": ["NA", "u\u0308 "],
        "*": [float("nan"), 1],
        "e": pl.Series(["high", "low "], dtype=levels),
    }
    pl.DataFrame(columns, strict=False).write_parquet(tmp_path / "t")
    frame = read(tmp_path / "t")
    assert frame.to_dict(as_series=False) == {"g": ["NA", "ü"], "*": [None, 1], "e": ["high", "low"]}
    assert frame["e"].dtype == pl.Enum(["low", "high"])


@pytest.mark.usefixtures("small_blocks")
def test_an_arrow_stream_whose_dictionary_is_replaced(tmp_path):
    batches = [pa.record_batch({"g": pa.array([word] * 900).dictionary_encode()}) for word in "abc"]
    with pa.ipc.new_stream(tmp_path / "t", batches[0].schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
    assert read(tmp_path / "t")["g"].to_list() == [word for word in "abc" for _ in range(900)]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("kind", ["dta", "sav"])
def test_value_labels_are_levels_in_code_order(kind, tmp_path, seen):
    frame = pl.DataFrame({"dose": [2, 1, 3] * 100, "scale": [1, 2, 3] * 100, "g": ["a", "", "b"] * 100})
    labels = {"dose": {1: "low", 2: "mid", 3: "high"}, "scale": {1: "never", 3: "always"}}
    getattr(pyreadstat, f"write_{kind}")(frame, tmp_path / "t", variable_value_labels=labels)
    found = read(tmp_path / "t")
    assert found["dose"].dtype == pl.Enum(["low", "mid", "high"])
    assert found.rows() == [("mid", 1, "a"), ("low", 2, None), ("high", 3, "b")] * 100
    assert "1 is 'never'" in seen(tmp_path / "t")[1]
    assert read(tmp_path / "t", types={"dose": "number"})["dose"][0] == 2


def test_declared_missing_codes(tmp_path, seen):
    pyreadstat.write_sav(pl.DataFrame({"age": [30.0, 99.0]}), tmp_path / "t", missing_ranges={"age": [99]})
    table, notes = seen(tmp_path / "t")
    assert table == {"age": [30, None]}
    assert "99" in notes


@pytest.mark.parametrize("kind", ["xport", "por"])
def test_transport_files(kind, tmp_path):
    getattr(pyreadstat, f"write_{kind}")(pl.DataFrame({"X": [1.5, None, 2.0]}), tmp_path / "t")
    assert read(tmp_path / "t")["X"].to_list() == [1.5, None, 2]


def test_no_format_needs_pandas(tmp_path, workbook):
    frame = pl.DataFrame({"x": [1.5, 2.5], "day": [date(2024, 1, 2)] * 2})
    frame.write_parquet(tmp_path / "a")
    frame.write_ipc_stream(tmp_path / "b")
    pyreadstat.write_dta(frame, tmp_path / "c")
    paths = [*(tmp_path / name for name in "abc"), workbook(A=[frame.columns, *frame.rows()])]
    code = (
        "import sys; from lminfer.readers import read;"
        "print({read(path).write_csv() for path in sys.argv[1:]});"
        "print('pandas' in sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", code, *paths], capture_output=True, text=True)
    assert result.stdout.strip() == f"{ {frame.write_csv()} }\nFalse", result.stderr


def test_an_old_excel_workbook(seen):
    """Simulated data at B3, under a title, with one number stored as text."""
    table, notes = seen(Path(__file__).with_name("trial.xls"))
    assert table["site"] == ["Süd", "North", "East"]
    assert list(map(str, table["day"])) == ["2024-01-31", "2024-02-01", "2024-02-02"]
    assert (table["rain"], table["crop"]) == ([1 / 3, 1234.567, None], [3, 14, 5])
    assert "Simulated trial" in notes
