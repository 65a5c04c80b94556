import datetime
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl
import pytest

from lminfer.errors import Error
from lminfer.table import Coded, Step, Table


def sample(**options):
    columns = {
        "term": ["a", "b", "a"],
        "group": Coded(np.array([1, 0, 1], dtype=np.uint8), ["low", "high"]),
        "estimate": np.array([1.5, np.nan, -2.0]),
        "df": np.broadcast_to(7.0, 3),
        "row": np.arange(3),
        "retained": np.array([True, False, True]),
    }
    return Table(columns, **options)


def test_columns_share_memory_and_leave_the_callers_array_writable():
    values = np.arange(3.0)
    column = Table({"x": values})["x"]
    assert np.shares_memory(column, values)
    assert values.flags.writeable
    assert not column.flags.writeable


def test_nothing_handed_out_changes_the_table():
    table = sample(notes=["One."])
    table.notes.append("Two.")
    table.columns.clear()
    for name in table:
        with pytest.raises(ValueError, match="read-only"):
            table[name][0] = table[name][1]
    with pytest.raises(AttributeError):
        table.title = "Other"
    frame = table.to_pandas()
    frame.loc[0, "estimate"] = 99.0
    assert table.notes == ["One."]
    assert table.rows()[0] == sample().rows()[0]


def test_rows_hold_plain_values():
    row = sample().rows()[0]
    assert row == {"term": "a", "group": "high", "estimate": 1.5, "df": 7.0, "row": 0, "retained": True}
    assert [type(value) for value in row.values()] == [str, str, float, float, int, bool]


def test_length_and_membership():
    assert len(sample()) == 3
    assert "df" in sample()
    assert "p_value" not in sample()


def test_an_unknown_column_gets_a_suggestion():
    with pytest.raises(KeyError) as caught:
        sample()["estimat"]
    assert isinstance(caught.value, Error)
    assert str(caught.value) == "The table has no column 'estimat'. Did you mean 'estimate'?"


@pytest.mark.parametrize("key", [0, slice(2), ["term", "df"]])
def test_only_names_index_a_table(key):
    with pytest.raises(Error, match="one column name"):
        sample()[key]


def test_unequal_columns_are_refused():
    with pytest.raises(Error, match="'a' has 1 and 'b' has 2"):
        Table({"a": [1], "b": [1, 2]})


def test_a_pickled_table_is_the_same_and_still_read_only():
    table = sample(title="T", notes=["N."], steps=partial(list, [Step("Formula", "t = 2")]))
    table["estimate"]
    copy = pickle.loads(pickle.dumps(table))
    assert copy.to_text() == table.to_text()
    assert copy.explain() == "Formula: t = 2"
    assert not copy["estimate"].flags.writeable


def test_to_polars_keeps_types():
    frame = sample().to_polars()
    assert frame.dtypes == [pl.String, pl.String, pl.Float64, pl.Float64, pl.Int64, pl.Boolean]
    assert frame.row(2, named=True) == sample().rows()[2]


def test_dates_stay_dates():
    table = Table({"when": np.array(["2024-03-01T12:00"], dtype="datetime64[ns]")})
    assert table.rows() == table.to_polars().to_dicts() == [{"when": datetime.datetime(2024, 3, 1, 12)}]
    assert table.to_csv() == "when\n2024-03-01 12:00:00\n"


def test_importing_loads_numpy_only_and_pandas_needs_no_pyarrow():
    script = """
import sys
from lminfer.table import Table
table = Table({"term": ["a"], "x": [1.5]})
repr(table)
assert not {"polars", "pandas", "scipy", "numba", "rich"} & set(sys.modules)
sys.modules["pyarrow"] = None
assert table.to_pandas().to_dict("records") == table.rows()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("method", ["to_text", "to_markdown", "to_latex", "to_html", "to_csv", "to_json"])
def test_each_rendering_writes_what_it_returns(method, tmp_path):
    text = getattr(sample(title="σ²"), method)(tmp_path / "out")
    assert (tmp_path / "out").read_text(encoding="utf-8").rstrip("\n") == text.rstrip("\n")


@pytest.mark.parametrize("method", ["to_text", "to_markdown", "to_latex", "to_html", "to_csv"])
def test_a_table_without_rows_keeps_its_header(method):
    table = Table({"term": [], "g": Coded(np.zeros(0, dtype=int), []), "estimate": np.zeros(0)})
    assert "estimate" in getattr(table, method)()
    assert table.to_json() == "[]\n"


def test_one_row_is_found_by_its_labels():
    table = Table({"dose": [1.0, 1.0, 2.5], "term": ["4", "x", "x"], "estimate": [7.0, 8.0, 9.0]})
    assert table.row(4) == {"dose": 1.0, "term": "4", "estimate": 7.0}
    assert table.row("x", 2.5) == table.row("x", dose=2.5) == table.rows()[2]
    assert Table({"n": [5]}).row() == {"n": 5}
    with pytest.raises(Error, match=r"2 rows for 'x'. Choose one by its dose and term"):
        table.row("x")
    with pytest.raises(Error, match=r"no row 'xx'. Did you mean 'x'"):
        table.row("xx")
    with pytest.raises(Error, match="no row '9'"):
        table.row(9)
