"""What a column's cells become."""

from datetime import date, datetime, time, timedelta

import pytest

from lminfer import fit
from lminfer.errors import Error
from lminfer.readers import describe_columns, read


@pytest.fixture
def column(saved, seen):
    """Read cells, given with bars between them, as the column v."""

    def get(cells, separator="\t", **options):
        rows = "".join(f"{i}{separator}{cell}\n" for i, cell in enumerate(cells.split("|")))
        table, notes = seen(saved(f"id{separator}v\n{rows}"), **options)
        return table["v"], notes

    return get


@pytest.mark.parametrize(
    ("cells", "values", "note"),
    [
        ("1|+2|-3", [1, 2, -3], ""),
        ("1.|.5|1e3|2E-2| 4 ", [1, 0.5, 1000, 0.02, 4], ""),
        ("1.234|5.678", [1.234, 5.678], ""),
        ("1.5D+02|１２", [150, 12], ""),
        ("1|NA||nan", [1, None, None, None], ""),
        ("1|.|?|#N/A|-|#DIV/0!", [1, None, None, None, None, None], "read as missing"),
        ("1.5|inf|-Infinity", [1.5, float("inf"), -float("inf")], ""),
        ("9007199254740993|1", [9007199254740993, 1], ""),
        ("1,5|2,250|3", [1.5, 2.25, 3], "decimal commas"),
        ("1.234,5|1.000|0,5", [1234.5, 1000, 0.5], "thousands"),
        ("1,234.5|1,000", [1234.5, 1000], "thousands"),
        ("1,234,567|1,000|12,34,567", [1234567, 1000, 1234567], "thousands"),
        ("1\u202f234,5|1\xa0000", [1234.5, 1000], "thousands"),
        ("1'234.5|12", [1234.5, 12], "thousands"),
        ("987|1.204", [987, 1.204], "If '1.204' holds thousands"),
        ("$1,200|-$5|$-6|($7)|8", [1200, -5, -6, -7, 8], "'$'"),
        ("1,50 €|2,00 €", [1.5, 2], "'€'"),
        ("Rs. 5|Rs. 6.5", [5, 6.5], "'Rs.'"),
        ("5%|12.5 %", [5, 12.5], "'%'"),
        ("1.5 kg|2 kg|3kg", [1.5, 2, 3], "'kg'"),
        ("(1.5)|2|3-", [-1.5, 2, -3], "negative"),
        ("01.5|02", [1.5, 2], ""),
        ("007|12|NA", ["007", "12", None], "leading zeros"),
        ("5 mg|10 mg|5 mg|10 mg", ["5 mg", "10 mg", "5 mg", "10 mg"], "labels"),
        ("0.5mM|1mM|0.5mM|1mM", ["0.5mM", "1mM", "0.5mM", "1mM"], "labels"),
        ("8.7 p|9.1|:|7.5 ep|: c|***", [8.7, 9.1, None, 7.5, None, None], "status letters"),
        (
            "12345678901234567891|12345678901234567892",
            ["12345678901234567891", "12345678901234567892"],
            "codes",
        ),
        (
            "27:02:05|09:30:00|-0:00:01.5|2 days 01:00:00",
            [timedelta(0, s) for s in (97325, 34200, -1.5, 176400)],
            "",
        ),
        ("8.7 p|9.1 e", [8.7, 9.1], "status letters"),
        ("20|45|99|80", [20, 45, 99, 80], ""),
        ("1|10|1e3|1e5|1e7|1e9|1e11", [1, 10, 1e3, 1e5, 1e7, 1e9, 1e11], ""),
        ("250|10000|980", [250, 10000, 980], ""),
        ("250|-10000|980", [250, -10000, 980], ""),
        ("2500|1000000|980", [2500, 1000000, 980], ""),
        ("-150|-99|30", [-150, -99, 30], ""),
        ("1a|1b|2a", ["1a", "1b", "2a"], "labels"),
        ("low|high|none|1", ["low", "high", "none", "1"], "words and numbers"),
        ("a|None|Na|-| b ", ["a", "None", "Na", "-", "b"], ""),
        ("EU|NA", ["EU", None], "missing="),
        ("TRUE|false|NA", [True, False, None], ""),
        ("NA|", [None, None], ""),
        ("2024-01-31|2024/2/1|NA", [date(2024, 1, 31), date(2024, 2, 1), None], ""),
        ("31/01/2024|1/2/2024", [date(2024, 1, 31), date(2024, 2, 1)], "day-first"),
        ("1/31/99|1/2/24", [date(1999, 1, 31), date(2024, 1, 2)], "two digits"),
        ("01.02.2024|03.02.2024", [date(2024, 2, 1), date(2024, 2, 3)], "day-first"),
        (
            "3 Jan 2024|March 4th, 2024|05OCT2024|2024-Aug-06",
            [date(2024, m, d) for m, d in ((1, 3), (3, 4), (10, 5), (8, 6))],
            "",
        ),
        (
            "2024-01-31T10:20:30.5|2024-01-31 00:00:00",
            [datetime(2024, 1, 31, 10, 20, 30, 500000), datetime(2024, 1, 31)],
            "",
        ),
        ("1/31/2024 12:05 AM|1/31/2024", [datetime(2024, 1, 31, 0, 5), datetime(2024, 1, 31)], "month-first"),
        (
            "2024-01-31T10:00-05:30|2024-01-31T10:00Z",
            [datetime(2024, 1, 31, 15, 30), datetime(2024, 1, 31, 10)],
            "UTC",
        ),
        (
            "2024-01-31T10:00:05Z|2024-02-01T00:00:00Z",
            [datetime(2024, 1, 31, 10, 0, 5), datetime(2024, 2, 1)],
            "",
        ),
        ("09:30|1:15 pm", [time(9, 30), time(13, 15)], ""),
        ("1:10|1:20", ["1:10", "1:20"], "ratio"),
    ],
)
def test_cells(cells, values, note, column):
    found, notes = column(cells)
    assert found == values
    assert note in notes if note else not notes


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ("1|2|broken|3", "'broken' on line 4 .*missing=.*types="),
        ("1.5|<0.1|2.5", "'<0.1' on line 3"),
        ("<LOD|<LOD|<LOD|<LOD|<LOD|<LOD|1.1|1.2|1.3|1.4|1.5", "'<LOD' on line 2"),
        ("315.7|-99.99|410.2|-99.990", r"'-99.99' on line 3 .*missing=..-99.99.*number"),
        ("1|2|5|99", "'99' on line 5"),
        ("1.5|1e20|2.5|-999", r"'1e\+20' on line 3 .*-999"),
        ("1.5|-1e10|2.5", "'-10000000000' on line 3"),
        ("150|-9.99e8|2500", "'-999000000' on line 3"),
        ("1.5|2.5|1e15", "on line 4 .*missing value"),
        ("0|52000|-999", "'-999' on line 4"),
        ("05:30|27:02", "minutes and seconds"),
        ("12|13|14a", "'14a' on line 4"),
        ("1,234|5", "'1,234' on line 2 .*decimal="),
        ("1,5|2.5", "'2.5' on line 3 .*'1,5'"),
        ("$5|-|$6", "'-' on line 3 .*zero"),
        ("$5|€6", "one unit"),
        ("5%|0.06", "one unit"),
        ("1.5 kg|300 g", "one unit"),
        ("01/02/2024|03/04/2024", "line 2 .*day-first.*month-first"),
        ("24-01-15|24-02-16", "year-first"),
        ("31/01/2024|01/31/2024", "line 3"),
        ("2024-01-31|2024-02-30", "'2024-02-30' on line 3"),
        ("2024-01-31|soon|2024-02-01", "'soon' on line 3"),
    ],
)
def test_doubtful_cells_are_refused(cells, words, column):
    with pytest.raises(Error, match=words):
        column(cells)


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        ("1,234|5", {"decimal": ","}, [1.234, 5]),
        ("1,234|5", {"decimal": "."}, [1234, 5]),
        ("1.234|5", {"decimal": ","}, [1234, 5]),
        ("$5|-", {"missing": ["-"]}, [5, None]),
        ("1.5|-999.0|-999|", {"missing": [-999]}, [1.5, None, None, None]),
        ("1|broken|2", {"missing": "broken"}, [1, None, 2]),
        ("EU|NA|", {"missing": [""]}, ["EU", "NA", None]),
        ("0|5.0|control", {"types": {"v": "text"}}, ["0", "5.0", "control"]),
        ("1|2|-999", {"types": {"v": "number"}}, [1, 2, -999]),
        ("1|2|1e20", {"missing": ["1e+20"]}, [1, 2, None]),
        ("007|010", {"types": {"v": "number"}}, [7, 10]),
        ("01/02/2024", {"types": {"v": "month-first"}}, [date(2024, 1, 2)]),
    ],
)
def test_options_settle_them(cells, options, values, column):
    assert column(cells, **options)[0] == values


def test_other_columns_settle_the_decimal_mark(saved, column):
    assert read(saved("a;b\n1,5;1.234\n2,5;5\n"))["b"].to_list() == [1234, 5]
    assert read(saved('a,b\n1.5,"1,234"\n2.5,5\n'))["b"].to_list() == [1234, 5]
    with pytest.raises(Error, match="decimal="):
        column("1.234|5", separator=";")


def test_a_shared_name_is_kept_by_neither_column(saved, seen):
    path = saved("a,a,a_1,b\n1,2,3,4\n")
    assert read(path).to_dicts() == [{"a_2": 1, "a_3": 2, "a_1": 3, "b": 4}]
    assert seen(path, ["b"])[0] == {"b": [4]}
    with pytest.raises(Error, match=r"2 columns of .* are named 'a'"):
        fit("b ~ a", path)


def test_names_stay_text(saved):
    names = ["=1+1", "<b>", "a|b", "50%_x", "^a.*$", "*", "\x1b[31m"]
    assert read(saved(",".join(names) + "\n1,2,3,4,5,6,7\n")).to_dicts() == [
        dict(zip(names, range(1, 8), strict=True))
    ]


def test_a_refused_column_is_described_and_stops_no_other(saved):
    columns, notes = describe_columns(saved("g,x,y,e\na,1,,\nb,oops,2.5,\na,3,NA,\n"))
    assert columns == {
        "column": ["g", "x", "y", "e"],
        "type": ["text", "refused", "number", "empty"],
        "missing": [0, None, 2, 3],
        "example": ["a", "", "2.5", ""],
    }
    assert len(notes) == 1
    assert "'oops' on line 3" in notes[0]


def test_long_columns_of_repeated_cells(saved):
    frame = read(saved("day,pay,ok\n" + '31/01/2024,"$1,200.50",TRUE\n,NA,\nNA,$3,false\n' * 1000))
    assert frame["day"].cast(str).to_list() == ["2024-01-31", None, None] * 1000
    assert frame["pay"].to_list() == [1200.5, None, 3] * 1000
    assert frame["ok"].to_list() == [True, None, False] * 1000
