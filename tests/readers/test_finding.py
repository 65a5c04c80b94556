"""Headers, second tables and ranges. The samples are made up."""

import warnings

import polars as pl
import pytest

import lminfer as lm
from lminfer.readers import ReadWarning, delimited

FIRST = "g,x,y\na,1.5,2\nb,2.5,4\nc,4.5,5\n"
TABLE = {"g": ["a", "b", "c"], "x": [1.5, 2.5, 4.5], "y": [2, 4, 5]}
SURVEY = (
    "StartDate,Status,Duration (in seconds),Q1,Q2\n"
    'Start Date,Response Type,Duration (in seconds),"How old are you, in years?","Rate this.\n\n1 is poor"\n'
    '"{""ImportId"":""startDate"",""timeZone"":""UTC""}","{""ImportId"":""status""}",'
    '"{""ImportId"":""duration""}","{""ImportId"":""QID1_TEXT""}","{""ImportId"":""QID2""}"\n'
    "2024-01-31 10:00:00,IP Address,61,34,Good\n2024-01-31 11:00:00,IP Address,85,51,Poor\n"
)
DESCRIBED = """Weights of 4 loads, measured in 1998 at the mill.
There are 3 columns of data:

  1 I, the index;
  2 A1, the length in cm;
  3 B, the weight in kg.

3 columns
4 rows
Index
Length of load
Weight
 1   10.5   3
 2   12.0   4
 3   15.5   6
 4   17.0   7
"""


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("land,2021,2020,2019\nA,5,6,9\nB,7,8,3\n", ["land", "2021", "2020", "2019"], 2),
        ("Oven,1,2,3\nA,210,215,190\nB,205,220,200\n", ["Oven", "1", "2", "3"], 2),
        ("Oven,1,2,3\n1,210,215,190\n2,205,220,200\n", ["Oven", "1", "2", "3"], 2),
        ("Oven,150,175,200\nA,160,215,190\nB,205,120,200\n", ["Oven", "150", "175", "200"], 2),
        ("Kind,5,10,40\nA,1.5,2.5,1.9\nB,2.5,1.2,2.1\n", ["Kind", "5", "10", "40"], 2),
        ("a,1,2,3\nb,2,1,3\na,3,3,1\n", ["x1", "x2", "x3", "x4"], 3),
        ("a,1,2,3\nb,4,6,5\nc,9,7,8\n", ["x1", "x2", "x3", "x4"], 3),
        ("a,1,2,3\nb,2.5,3.1,4.7\nc,3.5,1.1,2.7\n", ["x1", "x2", "x3", "x4"], 3),
        ("S9,10,20,30\nS10,14,26,15\nS11,29,17,38\n", ["x1", "x2", "x3", "x4"], 3),
        ("g,1,2,3\na,210,215,190\nb,205,220,200\n", ["g", "1", "2", "3"], 2),
        ("Oven,1,2,3\nGas,210,215,190\nWood,205,220,200\n", ["Oven", "1", "2", "3"], 2),
        ("# x y\n1 2.5 3\n2 4.5 1\n3 1.5 2\n", ["#", "x", "y"], 3),
        (SURVEY, ["StartDate", "Status", "Duration (in seconds)", "Q1", "Q2"], 2),
        ("Trt,1,2\nA,210,215\nB,205,220\nC,199,231\n", ["Trt", "1", "2"], 3),
        ('Id,Q1\nResponse,Colour\n"{""ImportId"":1}","{""ImportId"":2}"\nR1,red\nR2,blue\n', ["Id", "Q1"], 2),
        ("V1,Q1,Q2\nResponse,How old are you?,Colour\nR1,31,red\nR2,45,blue\n", ["V1", "Q1", "Q2"], 2),
        (
            "Five women.\nColumns:\n1-4 age in years\n5-9 weight\n\n30 58.5 115\n31 59.1 117\n35 60.5 120\n",
            ["x1", "x2", "x3"],
            3,
        ),
        ("g,2019,2020\na,1,2\nb,2,4\nNote: dry\n\nExports\ng,2019,2020\na,1,2\n", ["g", "2019", "2020"], 2),
        (DESCRIBED, ["x1", "x2", "x3"], 4),
        ("Subject,0,30,60\nAnna,4,2,5\nBen,3,3,1\n", ["Subject", "0", "30", "60"], 2),
    ],
)
def test_names(text, names, rows, saved):
    frame = lm.read(saved(text))
    assert (frame.columns, frame.height) == (names, rows)


def test_a_first_row_that_may_be_names_or_data_is_refused(saved):
    path = saved("Judge,1,2,3\nAnna,4,2,5\nBen,3,3,1\n")
    with pytest.raises(lm.Error, match=r"Line 1 .* header or a row of data.*skip=0"):
        lm.read(path)
    assert lm.read(path, skip=0).columns == ["Judge", "1", "2", "3"]


def test_a_comment_that_names_only_some_columns_is_refused(saved):
    path = saved("# t y\n0.5 2.5 0.1\n1.5 4.5 0.2\n")
    with pytest.raises(lm.Error, match=r"names 2 of the 3 columns.*skip=1"):
        lm.read(path)
    assert lm.read(path, skip=1).columns == ["x1", "x2", "x3"]


@pytest.mark.parametrize(
    "text",
    [
        'g,y\na,1\n",2\n",3\nb,4\n',
        'x\ty\tg\n1\t2\ta\n2\t3\t"\n\n3\t5\tb\n4\t7\t"\n5\t8\tc\n',
        'g y\na 1\n" 2\n" 3\nb 4\n',
    ],
)
def test_ditto_marks_are_refused(text, saved):
    with pytest.raises(lm.Error, match=r"Line 3 .*quote"):
        lm.read(saved(text))


@pytest.mark.parametrize(
    "second",
    [
        "\nTable 2\nu,v\n" + "1,2\n" * 9,
        ",,\nNext year,,\ng,x,y\na,7.5,1\n",
        "\nNote: dry\n\nCosts\n\na,b,c,d\n1,2,3,4\n",
    ],
)
def test_a_titled_second_table_is_left_out(second, saved, seen):
    table, notes = seen(saved(FIRST + second))
    assert table == TABLE
    assert "second table" in notes


def test_a_second_table_far_down_is_refused_with_the_range_of_the_first(saved):
    path = saved("g,x,y\n" + "a,1,2\nb,2,4\n" * 600 + "\nExports,,\n" + FIRST)
    with pytest.raises(lm.Error, match='range="1:1202"'):
        lm.read(path)
    assert lm.read(path, range="1:1202").height == 1200


def test_a_range_of_lines_or_cells(saved, tmp_path):
    rows = [
        line.split(",") for line in ["7,8,9,1,2", *(f"k,{line},3" for line in FIRST.split()), "1,2,3,4,5"]
    ]
    pl.DataFrame(rows, orient="row").write_excel(tmp_path / "t.xlsx", include_header=False)
    for path in (saved("".join(",".join(row) + "\n" for row in rows)), tmp_path / "t.xlsx"):
        assert lm.read(path, range="B2:D5").to_dict(as_series=False) == TABLE
        assert lm.read(path, range="b2:d").height == 4
        with pytest.raises(lm.Error, match="empty"):
            lm.read(path, range="20:30")
    assert lm.read(saved(f"u,v\n1,2\n{FIRST}u,v\n3,4\n"), range="3:6").to_dict(as_series=False) == TABLE
    for bad in ({"range": "5:2"}, {"range": "A1"}, {"range": "2:5", "skip": 1}):
        with pytest.raises(lm.Error, match="range="):
            lm.read(saved(FIRST), **bad)


def test_read_warns_of_each_guess_and_only_then(saved):
    with pytest.warns(ReadWarning) as caught:
        lm.read(saved("Trial\n" + FIRST + "Total,8.5,11\n"))
    assert ["title" in str(w.message) for w in caught] == [True, False]
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        lm.read(saved(FIRST))


@pytest.mark.parametrize("end", ["\n", "\n\n", "\n,\n"])
def test_clean_and_double_spaced_files_are_not_split_row_by_row(end, saved, monkeypatch):
    monkeypatch.delattr(delimited.DelimitedReader, "_row_by_row")
    path = saved(end.join(["y,g", *(f"{row}.5,{'fgh'[row % 3]}" for row in range(300)), ""]))
    assert lm.read(path)["y"].to_list() == [row + 0.5 for row in range(300)]
    assert lm.readers.open_table(path).locate(10).startswith(f"line {1 + 11 * end.count(chr(10))} ")


def test_a_wide_table_is_read_as_its_columns_would_be(saved):
    cells = [
        ["1", "2", "-3"],
        ["1.5", "NA", "2e3"],
        ["007", "1", "2"],
        ["a", "b", ""],
        ["1", "", "?"],
        [""] * 3,
    ]
    columns = {f"c{at}": cells[at % 6] for at in range(300)}
    narrow, wide = (
        lm.read(saved(pl.DataFrame(columns)[:, :n].write_csv(quote_style="never"))) for n in (6, 300)
    )
    assert all(wide[:, at].equals(narrow[:, at % 6], check_dtypes=True) for at in range(300))


@pytest.mark.parametrize("sign", ["%", "//", "!", "##"])
def test_any_comment_that_names_too_few_columns_is_refused(sign, saved):
    with pytest.raises(lm.Error, match="names 2 of the 3"):
        lm.read(saved(f"{sign} t u\n1.5 2.5 3.1\n2.2 4.5 1.0\n7.5 1.5 2.0\n"))


def test_numbers_after_an_empty_corner_are_names(saved):
    assert lm.read(saved(",0.5,1.25,2\n71,0,3,1\n70,4,0,1\n64,2,2,9\n")).columns[-3:] == ["0.5", "1.25", "2"]


def test_a_first_row_with_a_stray_word_is_no_header(saved, seen):
    path = saved(",bag,g,n\n1,1 and 2,a,34\n2,3,a,11\n3,4,b,20\n4,5,b,7\n")
    assert seen(path, ["n"])[0] == {"n": [34, 11, 20, 7]}
