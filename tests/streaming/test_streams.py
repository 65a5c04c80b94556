import io
import pickle
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pieces import FORMULAS, assert_same, cut, simulated

import lminfer as lm

DATA = simulated()
FORMULA = "y ~ x + g"
WHOLE = lm.fit(FORMULA, DATA)
WRITERS = {"csv": "write_csv", "parquet": "write_parquet", "arrow": "write_ipc", "jsonl": "write_ndjson"}


def written(folder, parts, suffixes=("csv",)):
    paths = [folder / f"part{at:02}.{suffixes[at % len(suffixes)]}" for at in range(len(parts))]
    for path, part in zip(paths, parts, strict=True):
        getattr(part, WRITERS[path.suffix[1:]])(path)
    return paths


@pytest.mark.parametrize(("seed", "formula"), list(enumerate(FORMULAS)))
def test_any_split_into_batches_or_files_gives_the_whole_fit(seed, formula, tmp_path, monkeypatch):
    monkeypatch.setattr("lminfer.data.chains._FEWEST_ROWS", 0 if seed % 3 else 30)
    roles = {"weights": "w", "frequencies": "count"} if seed % 2 else {}
    whole = lm.fit(formula, DATA, **roles)
    parts = [
        part.select(part.columns[:: (-1) ** at]) for at, part in enumerate(cut(DATA, 3 + 2 * seed, seed))
    ]
    paths = written(tmp_path, parts, list(WRITERS))
    mixed = [(part, part.to_pandas(), part.to_arrow(), part.lazy())[at % 4] for at, part in enumerate(parts)]
    for data in (parts, iter(parts), mixed, iter(mixed), paths, tmp_path / "part*", DATA.iter_slices(1)):
        model = lm.fit(formula, data, **roles)
        assert_same(model, whole)
        assert model.notes == whole.notes


def test_second_passes_read_every_part_in_order(tmp_path):
    paths = written(tmp_path, cut(DATA, 4), ("csv", "parquet"))
    for data in (
        paths,
        dict(enumerate(cut(DATA, 3))).values(),
        DATA.lazy().filter(pl.int_range(pl.len()) >= 0),
    ):
        assert_same(lm.fit(FORMULA, data, cluster="site"), lm.fit(FORMULA, DATA, cluster="site"))
    assert len(lm.fit(FORMULA, tmp_path.glob("*")).predict()["estimate"]) == WHOLE.n
    model = pickle.loads(pickle.dumps(lm.fit(FORMULA, set(paths), weights=DATA["w"])))
    expected = lm.fit(FORMULA, DATA, weights="w").predict()["estimate"]
    np.testing.assert_allclose(model.predict()["estimate"], expected)


def test_parts_without_rows_are_passed_over_and_named(tmp_path):
    written(tmp_path, [DATA.clear(), DATA.clear(), DATA[:70], DATA[70:]], ("csv", "parquet"))
    (tmp_path / "empty.csv").touch()
    model = lm.fit(FORMULA, tmp_path / "*")
    assert_same(model, WHOLE)
    named = [note.split("/")[-1] for note in model.notes if "no rows" in note]
    assert named == [f"{name} has no rows." for name in ("empty.csv", "part00.csv", "part01.parquet")]
    assert_same(lm.fit(FORMULA, iter([pd.DataFrame(), DATA.clear(), DATA, pl.DataFrame()])), WHOLE)
    for pattern in ("part0[01]*", "*t[0y]*0.csv", "empty.csv"):
        with pytest.raises(lm.Error, match=r"no rows|empty"):
            lm.fit(FORMULA, tmp_path / pattern)


def test_a_note_that_many_files_share_is_not_repeated(tmp_path):
    for at, part in enumerate(DATA.select("y", "z").iter_slices(12)):
        (tmp_path / f"{at}.csv").write_text("Daily export\n\n" + part.write_csv())
    notes = lm.fit("y ~ z", tmp_path / "*.csv").notes
    assert notes[3:] == ["The same goes for 7 more files."]


@pytest.mark.parametrize(
    ("formula", "second", "words"),
    [
        (FORMULA, DATA.drop("x"), r"no column 'x' in \S*part01.csv"),
        (FORMULA, DATA.with_columns(x="h"), r"numbers in \S*part00.csv, but text in \S*part01.csv"),
        ("y ~ .", DATA.with_columns(more="z"), r"no column 'more' in \S*part00.csv"),
        (
            "y ~ log(w)",
            DATA.with_columns(w=pl.col("w") * (pl.int_range(120) != 5)),
            r"line 7 of \S*part01.csv",
        ),
    ],
)
def test_a_fault_names_its_file(formula, second, words, tmp_path):
    written(tmp_path, [DATA, second])
    for data in (tmp_path / "*.csv", [[tmp_path / "*.csv"]]):
        with pytest.raises(lm.Error, match=words):
            lm.fit(formula, data)


def test_globs(tmp_path):
    DATA.write_csv(tmp_path / "data[1].csv")
    assert_same(lm.fit(FORMULA, tmp_path / "data[1].csv"), WHOLE)
    assert_same(lm.fit(FORMULA, tmp_path / "**" / "**" / "*.csv"), WHOLE)
    with pytest.raises(lm.Error, match="No file matches"):
        lm.fit(FORMULA, tmp_path / "*.parquet")


def test_a_file_that_changed_between_passes_is_named(tmp_path):
    paths = written(tmp_path, cut(DATA, 3))
    model = lm.fit(FORMULA, paths)
    DATA.write_csv(paths[1])
    with pytest.raises(lm.Error, match=r"part01\.csv has changed"):
        model.predict()


def test_a_lazy_frame_whose_file_changed_is_refused(tmp_path):
    (path,) = written(tmp_path, [DATA])
    model = lm.fit(FORMULA, pl.scan_csv(path))
    DATA.with_columns(pl.col("y") + 1).write_csv(path)
    with pytest.raises(lm.Error, match="changed"):
        model.predict()
    path.unlink()
    with pytest.raises(lm.Error, match="cannot be read"):
        model.predict()


def test_standard_input_can_be_read_twice(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(DATA.write_csv().encode())))
    assert_same(lm.fit(FORMULA, "-", cov="HC3"), lm.fit(FORMULA, DATA, cov="HC3"))


def arrow_reader():
    return DATA.to_arrow().to_reader(max_chunksize=25)


class Stream:
    def __init__(self, reader=None):
        self.reader = reader or arrow_reader()

    def __arrow_c_stream__(self, requested_schema=None):
        return self.reader.__arrow_c_stream__(requested_schema)


class Relation:
    """As in DuckDB, each stream runs the query again."""

    def __len__(self):
        return len(DATA)

    def __arrow_c_stream__(self, requested_schema=None):
        return arrow_reader().__arrow_c_stream__(requested_schema)


ONCE = {
    "arrow": arrow_reader,
    "stream": Stream,
    "pandas": lambda: pd.read_csv(io.StringIO(DATA.write_csv()), chunksize=25),
    "slices": lambda: DATA.iter_slices(25),
    "polars": lambda: DATA.lazy().collect_batches(chunk_size=25),
    "records": lambda: DATA.iter_rows(named=True),
}


@pytest.mark.parametrize("make", ONCE.values(), ids=ONCE)
def test_what_can_be_read_once(make):
    data = make()
    model = lm.fit(FORMULA, data)
    assert_same(model, WHOLE)
    with pytest.raises(lm.Error, match="data="):
        model.predict()
    with pytest.raises(lm.Error, match=r"used up|no rows"):
        lm.fit(FORMULA, data)
    with pytest.raises(lm.Error, match="only once"):
        lm.fit(FORMULA, make(), cov="HC3")
    np.testing.assert_allclose(model.predict(data=make())["estimate"], WHOLE.predict()["estimate"])


def test_a_relation_can_be_read_again():
    assert_same(lm.fit(FORMULA, Relation(), cov="HC3"), lm.fit(FORMULA, DATA, cov="HC3"))


@pytest.mark.parametrize(
    "wrap",
    [
        dict,
        pl.DataFrame,
        pa.table,
        lambda columns: pd.DataFrame(columns, copy=False),
        lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_a_generator_may_reuse_its_buffer(wrap):
    def batches():
        buffer = {"y": np.empty(4), "z": np.empty(4)}
        for part in DATA.iter_slices(4):
            for name, values in buffer.items():
                values[:] = part[name]
            yield wrap(buffer)

    assert_same(lm.fit("y ~ z", batches()), lm.fit("y ~ z", DATA))


def test_thousands_of_tiny_batches():
    data, formula = simulated(9000), "y ~ x * g + stamp"
    assert_same(lm.fit(formula, data.iter_slices(3)), lm.fit(formula, data))
    rows = lm.fit(formula, list(data.iter_slices(30))).influence()["row"]
    assert list(rows) == list(lm.fit(formula, data).influence()["row"])
    with pytest.raises(lm.Error, match="row 8,000 "):
        lm.fit("y ~ log(k)", data.with_columns(k=8000 - pl.int_range(9000)).iter_slices(30))
    with pytest.raises(lm.Error, match="numbers in batch 0, but text in batch 2"):
        lm.fit("y ~ z", [data[:3], data[:3], data[:3].with_columns(z="g")])


@pytest.mark.parametrize("wrap", [lambda reader: reader, Stream])
def test_a_stream_that_breaks_off_gives_no_model(wrap):
    def batches():
        yield from DATA.to_arrow().to_batches(25)
        raise OSError("connection lost")

    with pytest.raises((lm.Error, OSError), match="connection lost"):
        lm.fit(FORMULA, wrap(pa.RecordBatchReader.from_batches(DATA.to_arrow().schema, batches())))


@pytest.mark.parametrize(
    "data", [[], [1, 2], [DATA, None], iter([{"y": 1, "x": 2, "g": "a"}, DATA]), b"a.csv"]
)
def test_what_is_no_sequence_of_tables_is_refused(data):
    with pytest.raises(lm.Error):
        lm.fit(FORMULA, data)
