"""One table, saved in the ways that people save it."""

import bz2
import gzip
import lzma

import pytest

from lminfer.errors import Error
from lminfer.readers import read

HEADER = "site,rain,crop\n"
BODY = "Süd,12.5,3\nNorth,-0.25,14\nSüd,1040.75,5\nEast,7.5,9\nNorth,3.5,2\n"
CLEAN = HEADER + BODY
TABLE = {
    "site": ["Süd", "North", "Süd", "East", "North"],
    "rain": [12.5, -0.25, 1040.75, 7.5, 3.5],
    "crop": [3, 14, 5, 9, 2],
}


def each_line(change, text=CLEAN):
    return "".join(change(line) + "\n" for line in text.splitlines())


def row_names(line):
    return line if line.startswith("site") else f'"r{line[-1]}",{line}'


SILENT = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "one space": CLEAN.replace(",", " "),
    "aligned": each_line(lambda line: "".join(cell.rjust(9) for cell in line.split(","))),
    "lined up with tabs": CLEAN.replace("d,", "d\t\t").replace(",", "\t").replace("9\n", "9\t\t\n"),
    "names in single quotes": "'site','rain','crop'\n" + BODY,
    "commas in the header only": "site, rain, crop\n" + BODY.replace(",", " "),
    "markdown": each_line(lambda line: f"| {line.replace(',', ' | ')} |", HEADER + ":---,---:,---\n" + BODY),
    "fenced": f"```csv\n{CLEAN}```\n",
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN[:-1],
    "spaces": CLEAN.replace(",", " , "),
    "quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "quoted after spaces": each_line(lambda line: '"' + line.replace(",", '", "') + '"'),
    "empty rows": "\n\n" + CLEAN.replace("East", "\n,,\n  \nEast") + ",,\n\n",
    "empty columns": each_line(lambda line: f",{line.replace(',', ',,', 1)},"),
    "separator after the data only": HEADER + each_line(lambda line: line + ",", BODY),
    "separator after the header only": "site,rain,crop,\n" + BODY,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "minus sign": CLEAN.replace("-", "−"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "end-of-file mark": CLEAN + "\x1a",
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "utf-32": CLEAN.encode("utf-32"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}
NOTED = {
    "code page": (CLEAN.encode("cp1252"), "not UTF-8"),
    "decimal commas": (CLEAN.replace(",", ";").replace(".", ","), "decimal commas"),
    "aligned decimal commas": (CLEAN.replace(",", " ").replace(".", ","), "decimal commas"),
    "title": ("Field trial\n\n" + CLEAN, "Field trial"),
    "title with commas": ("Trial one, north farm, last year\n" + CLEAN, "Trial one"),
    "padded title": ("Field trial,,\nRuns,12,\n,,\n" + CLEAN, "Lines 1 to 2"),
    "long title": ("A line of text\n" * 30 + CLEAN, "Lines 1 to 30"),
    "group names": ("Place,Measures,\n" + CLEAN, "title"),
    "comments": ("# made today\n" + CLEAN.replace("East", "# a, b\nEast"), "Line 6"),
    "units": (HEADER + ",mm,t/ha\n" + BODY, "units"),
    "no units": (HEADER + ",-,-\n" + BODY, "units"),
    "descriptions": (HEADER + "Where was it?,How much rain fell?,What grew?\n" + BODY, "descriptions"),
    "survey export": (HEADER + "Where?,How wet?,What grew?\n{id:1},{id:2},{id:3}\n" + BODY, "Lines 2 to 3"),
    "stock names": ("C1-T,C2,C3\n" + CLEAN, "title"),
    "description": ("Trial 7\n\n3 columns, 5 rows\n\nData: " + CLEAN.replace(",", " "), "Lines 1 to 3"),
    "sections": ("[Header]\nRate=10\nGain=2\nMode=a\nUser=b\nRun=c\n[Data]\n" + CLEAN + "[End]\n", "notes"),
    "count of rows": (CLEAN + "(5 rows)\n", "notes"),
    "repeated header": (CLEAN.replace("East", HEADER + "East"), "repeated header"),
    "total": (CLEAN + "Total,1064,33\n", "totals"),
    "total and mean": (CLEAN + "Total,1064,33\nMean,212.8,6.6\n", "2 rows"),
    "total in other words": (CLEAN + "All sites,1064,33\n", "totals"),
    "subtotals": (CLEAN.replace("East", "Süd Total,1053,22\nEast") + "Grand Total,1064,33\n", "2 rows"),
    "statistics": (CLEAN + "SD,462.9,4.9\nMax,1040.75,14\nN,5,5\n", "3 rows"),
    "mean with no label": (CLEAN + "\n,212.8,6.6\n", "totals"),
    "statistics apart": (CLEAN + "\nMean,212.8,6.6\nCV,2.2,0.7\n", "2 rows"),
    "rounded mean": (CLEAN + "Mean,213,7\n", "totals"),
    "total with no label": (CLEAN + ",1064,33\n", "totals"),
    "notes": (CLEAN + "\nSource: Farm survey, 2020\n* provisional\n", "notes"),
    "padded note": (CLEAN + "All plots were weighed twice,,\n", "notes"),
    "total, note and empty rows": (CLEAN + "Total,1064,33\nNote: dry year\n" + ",,\n" * 500, "totals"),
    "row names": (each_line(row_names), "row labels"),
    "index": (
        each_line(lambda line: "," + line if line.startswith("site") else f"{line[-1]},{line}"),
        "labels",
    ),
}


@pytest.mark.parametrize("form", SILENT)
def test_forms_that_need_no_guess(form, saved, seen):
    assert seen(saved(SILENT[form])) == (TABLE, "")


@pytest.mark.parametrize("form", NOTED)
def test_forms_that_get_a_note(form, saved, seen):
    content, words = NOTED[form]
    table, notes = seen(saved(content))
    assert table == TABLE
    assert words in notes


@pytest.mark.parametrize(
    ("text", "table"),
    [
        ("1,2.5\n3,4.5\n", {"x1": [1, 3], "x2": [2.5, 4.5]}),
        ("1,2.5\n2,4\n3,7\n4,7.7\n", {"x1": [1, 2, 3, 4], "x2": [2.5, 4, 7, 7.7]}),
        (",g,h\n1,a,u\n2,b,v\n", {"g": ["a", "b"], "h": ["u", "v"]}),
        ("y,g\n\n,c\n1,a\n2,b\n", {"y": [None, 1, 2], "g": ["c", "a", "b"]}),
        ("Logger\n#,t,y\n1,2,3\n2,4,5\n", {"#": [1, 2], "t": [2, 4], "y": [3, 5]}),
        ("x,y\n1,.a\n2,3\n", {"x": [1, 2], "y": [None, 3]}),
        ("      x     y\n  <dbl> <int>\n1   1.5     2\n2   2.5     4\n", {"x": [1.5, 2.5], "y": [2, 4]}),
        (
            "            x  y\nBig Red 7 1.5 10\nBlue      2.5  4\nOld Grey  3.5  5\n",
            {"x": [1.5, 2.5, 3.5], "y": [10, 4, 5]},
        ),
        ("n x   y\n1 2.5 3\n2     4\n3 4.5 5\n", {"n": [1, 2, 3], "x": [2.5, None, 4.5], "y": [3, 4, 5]}),
        (
            "Trial 12\ng   x  y\na   1  2\nb   2  4\nc   3  5\n",
            {"g": list("abc"), "x": [1, 2, 3], "y": [2, 4, 5]},
        ),
        ("g,x,y\na,1,2\nb,3,9\nMax,2,7\n", {"g": ["a", "b", "Max"], "x": [1, 3, 2], "y": [2, 9, 7]}),
        ("g,y\nP,2\nK,9\nS,4\n\nN,5\n", {"g": ["P", "K", "S", "N"], "y": [2, 9, 4, 5]}),
        ("g,h\na,u\nb,v\nKey,w\n", {"g": ["a", "b", "Key"], "h": ["u", "v", "w"]}),
        (
            "Run of today\nBegin the data\n400\t1.5\n401\t2.5\n402\t4\n",
            {"x1": [400, 401, 402], "x2": [1.5, 2.5, 4]},
        ),
        ('"y"\n"1" 1.5\n"2" 2.5\n"3" 4\n', {"y": [1.5, 2.5, 4]}),
        ("In order:\nX the first one\nY the second\n\n1 2\n3 4\n5 7\n", {"x1": [1, 3, 5], "x2": [2, 4, 7]}),
        ("# t y\n#\n1 2\n3 4\n", {"t": [1, 3], "y": [2, 4]}),
        ("a\tb\tc\n1\t\t2\t\n4\t5\t6\n7\t\t8\n", {"a": [1, 4, 7], "b": [None, 5, None], "c": [2, 6, 8]}),
        ("x,y\n1,2\n2,4\n3,7\n5,8\n11,21\n", {"x": [1, 2, 3, 5], "y": [2, 4, 7, 8]}),
        ("x,y\n1,2\n2,4\n3,7\n5,8\n11,20\n", {"x": [1, 2, 3, 5, 11], "y": [2, 4, 7, 8, 20]}),
        ("g,2020-01-31\na,1\nb,2\n", {"g": ["a", "b"], "2020-01-31": [1, 2]}),
        (
            "k,y\n301,99\n302,98\n300,97\n303,99\n\n301,98\n",
            {"k": [301, 302, 300, 303, 301], "y": [99, 98, 97, 99, 98]},
        ),
        ("age sex\n21 m\n34 f\n25 m\n", {"age": [21, 34, 25], "sex": ["m", "f", "m"]}),
        ("21,m\n34,f\n25,m\n", {"x1": [21, 34, 25], "x2": ["m", "f", "m"]}),
        ("net weight\n5 kg\n7.5 kg\n", {"net weight": [5, 7.5]}),
        ("Trial 12\n\ng y\na 1\nb 2\n", {"g": ["a", "b"], "y": [1, 2]}),
        ("53 67\n192 112\n41 132\n", {"x1": [53, 192, 41], "x2": [67, 112, 132]}),
        ("a,1\nb,2\na,3\n", {"x1": ["a", "b", "a"], "x2": [1, 2, 3]}),
        ("a,NA\nb,2\na,3\n", {"x1": ["a", "b", "a"], "x2": [None, 2, 3]}),
        ("1;2,5\n3;4,5\n", {"x1": [1, 3], "x2": [2.5, 4.5]}),
        ("1,5;2,5\n3,5;4,5\n", {"x1": [1.5, 3.5], "x2": [2.5, 4.5]}),
        ("# t y\n1 2\n3 4\n", {"t": [1, 3], "y": [2, 4]}),
        ("#,y\n1,2\n3,4\n", {"#": [1, 3], "y": [2, 4]}),
        ("id,y\n#1,2\n#2,4\n", {"id": ["#1", "#2"], "y": [2, 4]}),
        ("x,y\n#N/A,2\n1,4\n", {"x": [None, 1], "y": [2, 4]}),
        ("y\n1,5\n2,25\n", {"y": [1.5, 2.25]}),
        ("y\n1\n2\n", {"y": [1, 2]}),
        ("By,Bob\nRuns,3\n\ng,y\na,2\nb,4\nc,5\n", {"g": ["a", "b", "c"], "y": [2, 4, 5]}),
        ("crop,rain\nbushels,inches\n1,2\n3,4\n", {"crop": [1, 3], "rain": [2, 4]}),
        ("x,y\n1,2\n", {"x": [1], "y": [2]}),
        ("town\nNew York\nSan José\nLa Paz\n", {"town": ["New York", "San José", "La Paz"]}),
        ("a,b\nu,v\nw,z\n", {"a": ["u", "w"], "b": ["v", "z"]}),
        ("land,2019,2020\nA,5,6\nB,7,8\n", {"land": ["A", "B"], "2019": [5, 7], "2020": [6, 8]}),
        ("plot id\ty\nPlot 1\t5\nPlot 2\t6\n", {"plot id": ["Plot 1", "Plot 2"], "y": [5, 6]}),
        (
            "town       y\nNew York   1\nRome       2\nLa Paz     3\n",
            {"town": ["New York", "Rome", "La Paz"], "y": [1, 2, 3]},
        ),
        ('g,y\n"a\nb, c",1\n"d ""e""",2\n', {"g": ["a\nb, c", 'd "e"'], "y": [1, 2]}),
        ('"crop\n(t)",y\n1,2\n3,4\n', {"crop (t)": [1, 3], "y": [2, 4]}),
        ('pipe,y\n5" wide,1\n6" wide,2\n7",3\n', {"pipe": ['5" wide', '6" wide', '7"'], "y": [1, 2, 3]}),
        ("grade,y\nGood,9\nPoor,1\nAverage,4\n", {"grade": ["Good", "Poor", "Average"], "y": [9, 1, 4]}),
        ("g,y\na,1\nb,2\nc,\n", {"g": ["a", "b", "c"], "y": [1, 2, None]}),
        ("m,g,s\n1,2,3\n4,5,6\n", {"m": [1, 4], "g": [2, 5], "s": [3, 6]}),
        (",y\n1990,1\n1991,2\n", {"x1": [1990, 1991], "y": [1, 2]}),
    ],
)
def test_small_tables_that_are_easily_misjudged(text, table, saved, seen):
    assert seen(saved(text))[0] == table


def test_a_firm_called_total_is_data_with_a_note(saved, seen):
    table, notes = seen(saved("firm,y\nShell,5\nEni,7\nTotal,4\n"))
    assert table["y"] == [5, 7, 4]
    assert "may be a total" in notes


def test_a_header_of_numbers_gets_a_note(saved, seen):
    assert "holds only numbers" in seen(saved("0,1,2\n0.5,1.5,2.5\n1.5,2.5,4.5\n"))[1]


def test_a_row_that_stands_apart_is_data_with_a_note(saved, seen):
    table, notes = seen(saved("x,y\n1,2\n2,4\n3,7\n5,8\n\n3,5\n"))
    assert table["y"] == [2, 4, 7, 8, 5]
    assert "stands apart" in notes


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN + "West,1.5\n", "Line 7 .* 2 cells"),
        (CLEAN + "North\n", "Line 7 .* 1 cell,"),
        (CLEAN.replace("12.5,3", "12.5"), "Line 2 .* 2 cells"),
        (CLEAN.replace("7.5", "7,5"), "Line 5 .* 4 cells"),
        (CLEAN.replace("East", '"East'), "Line 5 .* quote"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "Line 2 .* 4 cells"),
        ("x,y\n1,2,5\n1,4,5\n2,4\n", "Line 2 .* 3 cells"),
        (CLEAN + "\na,b,c\n1,2,3\n", "line 8"),
        ("g,y\nq,broken\nb,4\na,6\n", "'broken' on line 2"),
        ("y,x,note\n1,2\n3,4\n", "Line 2 .* 2 cells"),
        ("x,y\n<0.1,<0.5\n1,2\n3,4\n", "'<0.1' on line 2"),
        ("g,x,y\nblank,ND,ND\na,1,2\nb,3,4\n", "'ND' on line 2"),
        ("Wood data\n1.5 2 3\n2.5 4 5\n", "Line 2 .* 3 cells"),
        ("x y z\n1 2 3\n4 5\n6 7 8\n9 1 2\n", "Line 3 .* 2 cells"),
        (HEADER, "no rows"),
        ("\n \n", "empty"),
        ("<!DOCTYPE html><html>\n", "web page"),
    ],
)
def test_rows_that_do_not_fit_are_refused_with_their_line(text, words, saved):
    with pytest.raises(Error, match=words):
        read(saved(text))


def test_options_override(saved, seen):
    assert seen(saved("1,2\n3,4\nx:y\n5:6\n"), skip=2, separator=":") == ({"x": [5], "y": [6]}, "")
    assert seen(saved("g,y\nŁódź,1\n".encode("cp1250")), encoding="cp1250") == ({"g": ["Łódź"], "y": [1]}, "")


@pytest.mark.parametrize(
    "options",
    [
        {"decimal": ";"},
        {"skip": -1},
        {"encoding": "hex"},
        {"separator": "ab"},
        {"sheet": "A"},
        {"types": {"rain": "x"}},
        {"types": {"nope": "text"}},
        {"skip": 99},
    ],
)
def test_bad_options_are_refused(options, saved):
    with pytest.raises(Error):
        read(saved(CLEAN), **options)


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("Москва и область", "cp1251"),
        ("Größe", "cp1252"),
        ("µg ±5 °C", "cp1252"),
        ("Un café crème à côté", "cp1252"),
        ("Łódź", "cp1250"),
        ("東京都", "cp932"),
    ],
)
def test_code_pages(word, encoding, saved, seen):
    assert seen(saved(f"g,y\n{word},1\nb,2\n".encode(encoding)))[0]["g"] == [word, "b"]


def test_bad_bytes_matter_only_in_a_used_column(saved, seen):
    path = saved(CLEAN.encode().replace(b"East", b"E\xffst"))
    assert seen(path, ["crop"], encoding="utf-8")[0] == {"crop": TABLE["crop"]}
    with pytest.raises(Error, match=r"line 5 .*encoding"):
        read(path, encoding="utf-8")


def test_a_large_last_row_called_total_is_dropped_only_if_it_sums_a_column(saved):
    firms = "firm,sales,staff\nAcme,12,3\nBolt,20,5\nCorax,9,4\n"
    assert read(saved(firms + "Total,41,4\n")).height == 3
    with pytest.raises(Error, match=r"line 5 .* looks like totals"):
        read(saved(firms + "Total,190,100\n"))


def test_one_bad_byte_does_not_turn_utf8_into_a_code_page(saved, seen):
    path = saved("g,y,remark\nKöln,1,a\nZürich,2,b\nMálaga,4,5".encode() + b"\xb0C\n")
    assert seen(path, ["g"]) == ({"g": ["Köln", "Zürich", "Málaga"]}, "")
    with pytest.raises(Error, match=r"line 4 .*encoding"):
        read(path)


@pytest.mark.parametrize(
    ("towns", "encoding"),
    [
        ("Málaga León Cádiz Logroño", "cp1252"),
        ("Ærø Læsø Fanø", "cp1252"),
        ("Tromsø Bodø Ålesund", "cp1252"),
        ("Rīga Liepāja Jūrmala", "cp1257"),
        ("Plzeň Děčín Třebíč Brno", "cp1250"),
    ],
)
def test_a_few_words_among_many_numbers(towns, encoding, saved, seen):
    text = "site,rain,crop\n" + "".join(f"{town},12.5,33.1\n" for town in towns.split() * 3)
    assert seen(saved(text.encode(encoding)), ["site"])[0]["site"] == towns.split() * 3
