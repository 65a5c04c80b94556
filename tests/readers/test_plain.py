"""The quick ways through a text file give what the careful ones do. The tables are simulated."""

import random

import pytest

import lminfer as lm
from lminfer.readers import delimited, open_table, reader, records, regular_blocks

COLUMNS = [
    lambda rng: f"{rng.gauss(0, 50):.{rng.choice([1, 3, 6])}f}",
    lambda rng: f"{rng.uniform(1, 900):.3f}",
    lambda rng: str(rng.randrange(-3, 3000)),
    lambda rng: str(rng.randrange(1990, 2020)),
    lambda rng: f"{rng.randrange(30):02}",
    lambda rng: f"2024-0{rng.randint(1, 9)}-1{rng.randrange(9)}",
    lambda rng: rng.choice(["a", "b c", "é", "Mean"]),
    lambda rng: f" {rng.gauss(0, 5):.2f} ",
    lambda rng: rng.choice(['5" pipe', 'u"', "v"]),
    lambda rng: rng.choice(['"u"', '"v w"']),
]
ODD_CELLS = [
    "",
    "NA",
    "",
    "NA",
    "-",
    ".",
    "e",
    "1e5",
    " 4",
    "Total",
    "#",
    '"',
    '"a,b"',
    '"a\nb"',
    '""',
    "---",
]
ODD_LINES = [
    "",
    "",
    ",",
    ",,",
    " ",
    "# remark",
    "Source: x",
    "Note:,2020",
    "---,---",
    "x0,x1",
    "1",
    "1,2,3,4,5,6",
]


def simulated(rng):
    makers, odd = rng.choices(COLUMNS, k=rng.randint(2, 4)), rng.choice([0, 0, 0.02, 0.1])
    lines = [",".join(f"x{at}" for at in range(len(makers)))]
    for _ in range(rng.choice([2, 5, 20, 70])):
        lines.append(",".join(rng.choice(ODD_CELLS) if rng.random() < odd else make(rng) for make in makers))
        if rng.random() < odd:
            lines.append(rng.choice(ODD_LINES))
    text = "\n".join(lines) + "\n"
    return rng.choice([text, text, text.replace(",", "\t"), text.replace(",", ";").replace(".", ",")])


def outcome(path, seen):
    try:
        table, notes = seen(path)
    except lm.Error as error:
        return str(error)
    return repr(table), sorted(notes.split()), open_table(path).locate(1)


@pytest.mark.parametrize("seed", range(4))
def test_shortcuts_change_no_value_note_or_refusal(seed, saved, seen, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(regular_blocks, "_CACHED_BYTES", 61)
    monkeypatch.setattr(delimited, "_SHORT_BYTES", 10_000 * (seed % 2))
    paths = [saved(simulated(rng)) for _ in range(30)]
    quick = [outcome(path, seen) for path in paths]
    monkeypatch.setattr(delimited, "plain_layout", lambda *_: None)
    monkeypatch.setattr(delimited.DelimitedReader, "is_plain_end", lambda *_: False)
    monkeypatch.setattr(regular_blocks.RegularParser, "parse", lambda *_: None)
    for path, expected in zip(paths, quick, strict=True):
        assert outcome(path, seen) == expected, path.read_text()


def test_a_plain_file_is_neither_searched_nor_split_row_by_row(saved, monkeypatch):
    for name in ("find_layout", "find_footer", "split_rows"):
        monkeypatch.delattr(delimited, name)
    assert lm.read(saved('"g","x","n"\n"a",1.5,NA\n"b",NA,2\n"a",2.25,7\n')).rows() == [
        ("a", 1.5, None),
        ("b", None, 2),
        ("a", 2.25, 7),
    ]


@pytest.mark.parametrize("late", ['"x": 1.5', '"x": "NA"', '"x": NaN', '"x": 1, "z": 2', '"x": 2, "g": 7'])
def test_long_json_lines_are_read_alike_by_both_parsers(late, saved, seen, monkeypatch):
    monkeypatch.setattr(records, "_SAMPLE_BYTES", 200)
    monkeypatch.setattr(reader, "BLOCK_BYTES", 1 << 14)
    rows = "".join(f'{{"x": {row}, "y": {row / 7}, "g": "é{row % 3}", "ok": true}}\n' for row in range(200))
    path = saved(f"{rows}{{{late}}}\n{rows}")
    quick = seen(path)
    monkeypatch.setattr(records.RecordReader, "_regular", lambda *_: None)
    assert seen(path) == quick


def test_line_breaks_in_cells_are_not_split_row_by_row(saved, monkeypatch):
    monkeypatch.delattr(delimited.DelimitedReader, "_row_by_row")
    path = saved("n,remark,y\n" + '1,"two\nlines, here",2.5\n2,one,3.5\n' * 50)
    assert lm.read(path)["remark"].to_list() == ["two\nlines, here", "one"] * 50
    assert open_table(path).locate(3).startswith("line 7 ")
