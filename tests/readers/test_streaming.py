"""Passes over files of many blocks, and the traps in polars."""

import gc
import io
import os
import pickle
import random
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pieces
import polars as pl
import pytest

from lminfer import fit
from lminfer.data import inputs
from lminfer.errors import Error
from lminfer.passes import StartAgain
from lminfer.readers import TableFile, decoding, line_blocks, open_table, read, reader

pytestmark = pytest.mark.usefixtures("small_blocks")
ROWS = "".join(f"{i % 7},{i}.5,g{i % 3}\n" for i in range(1200))


def with_late(line):
    """A file whose line 1202 is this one."""
    return f"k,x,g\n{ROWS}{line}\n{ROWS}"


def test_whole_numbers_turn_decimal_without_a_restart(saved):
    frames = list(pieces.frames(open_table(saved(with_late("1.5,2,g0"))), ["k"]))
    assert len(frames) > 5
    assert sum(frame["k"].sum() for frame in frames) == 2 * sum(i % 7 for i in range(1200)) + 1.5


def test_a_late_marker_is_missing_and_late_text_is_refused_with_its_line(saved, seen):
    assert read(saved(with_late("NA,NA,g0"))).row(1200) == (None, None, "g0")
    path = saved(with_late("1,oops,g0"))
    with pytest.raises(Error, match="'oops' on line 1202 of"):
        read(path)
    assert len(seen(path, ["k", "g"])[0]["k"]) == 2401


def test_late_leading_zeros_restart_the_pass_once(saved):
    table = open_table(saved(with_late("007,2,g0")))
    with pytest.raises(StartAgain):
        list(pieces.frames(table, ["k"]))
    codes = pl.concat(pieces.frames(pickle.loads(pickle.dumps(table)), ["k"]))["k"]
    assert (codes[1], codes[1200]) == ("1", "007")


@pytest.mark.parametrize("early", ["1.234", "1,234"])
def test_a_late_cell_settles_the_decimal_mark(early, saved, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK_BYTES", 8192)
    values = read(saved("k\tx\n" + f"1\t{early}\n" * 3000 + "1\t0,5\n"))["x"]
    assert (values[0], values[-1]) == (1234 if "." in early else 1.234, 0.5)


@pytest.mark.parametrize("columns", [["k"], ["g"], ["k", "x", "g"]])
@pytest.mark.parametrize("line", ["1,2", "1,2,g0,4", "1,2\n1,2,g0,4", "1,2,g0,4\n1,2", '1,"2,g0"', "1,2,g0,"])
def test_short_and_overlong_rows_never_pass(columns, line, saved, seen):
    with pytest.raises(Error, match="Line 1202 of"):
        seen(saved(with_late(line)), columns)


def test_a_point_among_decimal_commas_is_no_decimal_point(saved):
    text = "k;x\n" + "1;2,5\n" * 1000
    assert read(saved(text + "1;1.234\n"))["x"][-1] == 1234
    with pytest.raises(Error, match="line 1002"):
        read(saved(text + "1;1.25\n"))


def test_a_late_code_page(saved, seen):
    table, notes = seen(saved(f"k,x,g\n{ROWS * 6}1,2,Café\n".encode("cp1252")), ["g"])
    assert table["g"][-1] == "Café"
    assert "not UTF-8" in notes


def test_cells_that_look_like_compressed_data(saved):
    assert read(saved("term,y\n" + "x^2,1\n" * 900))["term"].to_list() == ["x^2"] * 900


@pytest.mark.parametrize("seed", range(4))
def test_any_block_size_gives_the_rows_that_were_written_and_their_lines(seed, saved, monkeypatch):
    rng = random.Random(seed)
    text, rows, lines = "Title\ng,x,k\n", [], []
    for index in range(400):
        if index > 5 and rng.random() < 0.02:
            text += rng.choice(["\n", ",,\n", "# remark\n", "g,x,k\n"])
        label = rng.choice(["a", "b c", "é"] * 20 + ["d,e", "f\ng", 'h"i'])
        row = (label, rng.choice([rng.gauss(0, 1)] * 30 + [None]), rng.choice([index] * 30 + [None]))
        rows.append(row)
        lines.append(text.count("\n") + 1)
        cell = '"' + label.replace('"', '""') + '"' if set(label) & set(',\n"') else label
        text += f"{cell},{'NA' if row[1] is None else row[1]},{'' if row[2] is None else row[2]}\n"
    path = saved((text + "\nSource: simulated\n").replace("\n", rng.choice(["\n", "\r\n", "\r"])))
    for size in (rng.randrange(700, 3000), 1 << 20):
        monkeypatch.setattr(reader, "BLOCK_BYTES", size)
        assert read(path).rows() == rows
        for row in rng.sample(range(400), 3):
            assert open_table(path).locate(row) == f"line {lines[row]} of {path}"


def test_floats_are_rounded_correctly(saved):
    rng = random.Random(1)
    cells = [f"{rng.uniform(-1, 1):.25f}e{rng.randrange(-300, 300)}" for _ in range(300)]
    assert read(saved("x\n" + "\n".join(cells)))["x"].to_list() == [float(cell) for cell in cells]


def test_blocks_are_bounded_and_read_on_demand(saved, tmp_path):
    path = saved(with_late("1,2"))
    assert next(pieces.frames(open_table(path), ["x"])).height < 300  # and the bad row is not yet reached
    frame = pl.DataFrame({"x": range(5000)})
    for write in (frame.write_parquet, frame.write_ipc, frame.write_ipc_stream):
        write(tmp_path / "t")
        blocks = list(pieces.frames(open_table(tmp_path / "t"), ["x"]))
        assert max(block.height for block in blocks) <= 256
        assert pl.concat(blocks).equals(frame)


@pytest.mark.parametrize("write", ["write_csv", "write_parquet", "write_ipc"])
def test_a_path_is_never_a_glob_or_a_partition(write, tmp_path):
    folder = tmp_path / "year=2020"
    folder.mkdir()
    getattr(pl.DataFrame({"x": [1]}), write)(folder / "d[1].dat")
    getattr(pl.DataFrame({"x": [2]}), write)(folder / "d1.dat")
    assert read(folder / "d[1].dat").to_dicts() == [{"x": 1}]


def test_a_url_is_never_fetched(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame({"x": [1]}).write_parquet("d.parquet")
    with pytest.raises(Error, match="only local files"):
        read(f"file://{tmp_path}/d.parquet")


def test_passes_may_run_in_threads_and_from_another_folder(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = open_table(saved(with_late("1,2,g0")).name)
    monkeypatch.chdir(tmp_path.parent)
    with ThreadPoolExecutor(3) as pool:
        counts = pool.map(
            lambda name: sum(frame.height for frame in pieces.frames(table, [name])), table.names
        )
    assert list(counts) == [2401] * 3
    assert table.progress(1200) == pytest.approx(0.5, abs=0.05)


def test_a_changed_file_is_refused_before_and_during_a_pass(saved):
    path = saved(with_late("1,2,g0"))
    table = open_table(path)
    frames = pieces.frames(table, ["x"])
    next(frames)
    os.utime(path, ns=(0, 0))
    for unread in (frames, pieces.frames(table, ["x"])):
        with pytest.raises(Error, match="has changed"):
            list(unread)


def test_standard_input_is_spooled_privately_and_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"x,y\n1,2\n")))
    table = open_table("-")
    assert [next(pieces.frames(table, ["y"])).item() for _ in range(2)] == [2, 2]
    assert table.locate(0) == "line 2 of standard input"
    assert [path.stat().st_mode & 0o077 for path in tmp_path.iterdir()] == [0]
    del table
    with pytest.raises(Error, match="standard input is empty"):
        open_table("-")
    gc.collect()
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=("x,y\n1,2\n",)).start()
    assert read(tmp_path / "pipe").rows() == [(1, 2)]


def test_limits_and_paths_that_are_no_table(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "LONGEST_LINE", 1 << 20)
    causes = {
        tmp_path: "folder",
        tmp_path / "absent.csv": "no file",
        saved(""): "empty",
        saved(random.Random(0).randbytes(5000)): "binary",
        saved(b"\0" * 5000): "binary",
        saved("x" * (2 << 20)): "line of over 1 MB",
        saved("a," * 100_001 + "\n" + "1," * 100_001): "limit is 100,000",
    }
    for path, words in causes.items():
        with pytest.raises(Error, match=words):
            read(path)


def test_a_clean_csv_loads_no_optional_library(saved):
    code = (
        "import sys; from lminfer.readers import read; read(sys.argv[1]);"
        "print({'python_calamine', 'pyreadstat', 'chardet', 'pandas', 'pyarrow'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", code, saved("g,y\né,1\n")], capture_output=True, text=True)
    assert result.stdout == "set()\n"


def test_one_odd_line_in_a_large_block_keeps_rows_and_lines(saved):
    rows = "".join(f"{row},{'x' * 90}\n" for row in range(15_000))
    text = f"n,g\n{rows}\n{rows}"
    assert read(saved(text))["n"].to_list() == [*range(15_000)] * 2
    with pytest.raises(Error, match="line 30003 "):
        read(saved(f"{text}oops,x\n1,x\n"))


@pytest.mark.parametrize(("most_bytes", "passes"), [(1 << 20, 1), (1 << 10, 2)])
def test_a_short_file_is_parsed_once_for_robust_errors(most_bytes, passes, saved, monkeypatch):
    path, calls, blocks = saved(f"k,x,g\n{ROWS}"), [], TableFile.named_blocks
    monkeypatch.setattr(inputs, "_MOST_CACHED_BYTES", most_bytes)
    monkeypatch.setattr(TableFile, "named_blocks", lambda *args: calls.append(1) or blocks(*args))
    model = fit("x ~ k + g", path, cov="HC3")
    assert len(calls) == passes
    assert dict(model.se) == pytest.approx(dict(fit("x ~ k + g", read(path), cov="HC3").se))
    assert b"polars" not in pickle.dumps(model)  # no rows are left in it


def test_numbers_that_turn_out_to_be_labels_keep_their_spelling(saved, monkeypatch):
    monkeypatch.setattr(line_blocks, "_HEAD_BYTES", 512)
    monkeypatch.setattr(reader, "BLOCK_BYTES", 1 << 14)
    cells = ["1.50"] * 300 + [f"word{row % 20}" for row in range(6000)] + ["1.50"] * 3000 + ["word1"] * 3000
    assert read(saved("k,g\n" + "".join(f"1,{cell}\n" for cell in cells)))["g"].to_list() == cells
