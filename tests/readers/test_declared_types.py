"""A column means what its source declares, and a bad source ends in one error. Data are simulated."""

import decimal
import gzip
import multiprocessing
import subprocess
import sys
from datetime import date, datetime, timedelta

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import rdata

import lminfer as lm
from lminfer.columns import merged_order
from lminfer.data.conversion import convert, sliceable
from lminfer.readers import describe_columns, read, records

Y = np.random.default_rng(0).normal(size=24)


def terms(*args, **options):
    return list(lm.fit(*args, **options).coefficients()["term"])


@pytest.mark.parametrize("unit", ["tc", "td", "tw", "tm", "tq", "th", "ty"])
def test_stata_dates_agree_with_pandas(unit, tmp_path):
    moments = pd.DataFrame({"t": pd.to_datetime(["1955-08-17 10:00", "2024-12-31 23:59", None])})
    moments.to_stata(tmp_path / "t", convert_dates={"t": unit}, write_index=False)
    expected = pl.from_pandas(pd.read_stata(tmp_path / "t"))["t"].cast(pl.Datetime("us"))
    assert read(tmp_path / "t")["t"].cast(pl.Datetime("us")).equals(expected)


@pytest.mark.parametrize(
    ("kind", "display", "stored", "meant"),
    [
        ("dta", "%tdDD/NN/CCYY", 366, date(1961, 1, 1)),
        ("dta", "%tC", 21_915 * 86_400_000 + 27_000, datetime(2020, 1, 1)),
        ("dta", "%tcHH:MM", 27 * 3_600_000, timedelta(hours=27)),
        ("sav", "DTIME11", 93_600.5, timedelta(hours=26, seconds=0.5)),
        ("sav", "MOYR8", 86_400, date(1582, 10, 15)),
        ("sav", "WKDAY3", 3, 3),
        ("xport", "MONYY7.", 31, date(1960, 2, 1)),
        ("xport", "HHMM5.", 93_600, timedelta(hours=26)),
        ("xport", "E8601DT19.", 93_600, datetime(1960, 1, 2, 2)),
    ],
)
def test_a_display_format_gives_the_meaning(kind, display, stored, meant, tmp_path):
    write = getattr(pyreadstat, f"write_{kind}")
    write(pl.DataFrame({"t": [float(stored), None]}), tmp_path / "t", variable_format={"t": display})
    assert read(tmp_path / "t")["t"].to_list() == [meant, None]


@pytest.mark.parametrize(
    "narrow",
    [
        lambda v: pd.Series(v, dtype=pd.SparseDtype("float32")),
        lambda v: list(np.float32(v)),
        lambda v: pl.Series(v, dtype=pl.Float16),
        lambda v: pa.array(np.float16(v)),
    ],
)
def test_a_rounded_total_is_aliased(narrow):
    a, b = np.random.default_rng(1).normal(5, 2, (2, 24))
    assert (
        lm.fit("y ~ a + b + total", {"y": Y, "a": narrow(a), "b": narrow(b), "total": narrow(a + b)}).rank
        == 3
    )


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32, pl.Int64, pl.UInt8])
def test_nulls_in_a_long_sliced_column(dtype):
    values = pl.select((pl.when(pl.int_range(60_000) % 7 != 3).then(pl.int_range(60_000) % 100)).cast(dtype))
    for series in (values.to_series()[13:], pl.concat([values[5:], values[:999]], rechunk=False).to_series()):
        np.testing.assert_array_equal(convert(sliceable(series, "x"), "x").values, series.to_numpy())


def test_levels_do_not_depend_on_which_part_comes_first(tmp_path):
    labels = {"g": {1: "low", 2: "mid", 3: "high"}}
    for name, codes in (("a", [2, 3]), ("b", [1, 2])):
        pyreadstat.write_sav(
            pl.DataFrame({"g": codes * 12, "y": Y}), tmp_path / name, variable_value_labels=labels
        )
    for order in ("ab", "ba"):
        assert terms("y ~ g", [tmp_path / name for name in order])[1:] == ["g[mid]", "g[high]"]
    for first, second, both in (("bc", "ad", "abcd"), ("ya", "zy", "zya"), ("za", "zma", "zma")):
        assert merged_order(first, second) == merged_order(second, first) == list(both)


def test_a_polars_categorical_declares_no_order(tmp_path):
    frame = pl.DataFrame({"g": pl.Series(["b", "a"] * 12, dtype=pl.Categorical), "y": Y})
    frame.write_parquet(tmp_path / "t")
    for data in (frame, pa.table(frame), tmp_path / "t"):
        assert terms("y ~ g", data) == ["Intercept", "g[b]"]


def test_a_category_that_is_a_number_can_be_named(tmp_path):
    frame = pd.DataFrame({"g": pd.Categorical([10, 20] * 12), "y": Y})
    frame.to_parquet(tmp_path / "t")
    for data in (frame, tmp_path / "t"):
        for level in (20, 20.0, "20"):
            assert lm.fit("y ~ g", data).predict({"g": level})["estimate"][0] == pytest.approx(Y[1::2].mean())


@pytest.mark.parametrize("frequency", ["M", "Q", "D"])
def test_periods_in_a_file_are_their_starts(frequency, tmp_path):
    frame = pd.DataFrame({"t": pd.period_range("2020-01", periods=24, freq=frequency)})
    frame.to_parquet(tmp_path / "t")
    assert read(tmp_path / "t")["t"].to_list() == frame["t"].dt.start_time.to_list()


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "+05:30"])
def test_new_times_are_in_the_zone_of_the_fit(zone, tmp_path):
    times = pd.date_range("2024-03-09", periods=24, freq="3h", tz=zone)
    model = lm.fit("y ~ t + I(t >= '2024-03-10')", pd.DataFrame({"t": times, "y": Y}))
    model.save(tmp_path / "m")
    clocks = times.tz_localize(None)
    for new in (clocks, [str(clock) for clock in clocks], times.tz_convert("Asia/Tokyo")):
        for fitted in (model, lm.load(tmp_path / "m")):
            np.testing.assert_allclose(fitted.predict({"t": new})["estimate"], model.predict()["estimate"])
    parts = [pd.DataFrame({"t": t, "y": Y}) for t in (times, times.tz_convert("UTC"))]
    assert lm.fit("y ~ t", parts).n == 48
    with pytest.raises(lm.Error, match="one zone"):
        lm.fit("y ~ I(t >= '2024-03-10')", parts)


def test_a_no_break_space_joins_groups_and_clusters():
    data = {"g": ["a b", "a\xa0b", "c", "c\u200b", "d", "d "] * 4, "y": Y}
    assert list(lm.fit_each("y ~ 1", data, by="g").keys()) == ["a b", "c", "d"]
    clean = data | {"g": ["a", "a", "c", "c", "d", "d"] * 4}
    errors = [
        lm.fit("y ~ 1", pl.DataFrame(d), cluster="g").coefficients()["std_error"][0] for d in (data, clean)
    ]
    assert errors[0] == pytest.approx(errors[1])
    blank = pl.DataFrame(data | {"g": ["\u200b", *clean["g"][1:]]})
    assert lm.fit("y ~ 1", blank, cluster="g").n == 23


def test_values_are_not_paired_with_a_query_in_no_set_order():
    frame, weights = pl.DataFrame({"g": range(24), "y": Y}), np.arange(1.0, 25)
    relation = duckdb.connect().from_arrow(pa.table(frame))
    for query in (frame.lazy().filter(pl.col("g") >= 0), relation.filter("g >= 0")):
        mean = lm.fit("y ~ 1", query, weights=weights).coefficients()["estimate"][0]
        assert mean == pytest.approx(np.average(Y, weights=weights))
    grouped = frame.lazy().group_by("g").mean()
    for query in (
        grouped,
        [grouped],
        frame.lazy().join(frame.lazy(), on="g"),
        relation.aggregate("g, avg(y) y"),
    ):
        with pytest.raises(lm.Error, match="another order"):
            lm.fit("y ~ 1", query, weights=weights)


def test_an_interval_of_months_is_refused_only_if_it_is_used():
    query = duckdb.connect().sql("select range x, range % 3 y, to_months(range::int) m from range(9)")
    assert lm.fit("y ~ x", query).n == 9
    with pytest.raises(lm.Error, match="vary in length"):
        lm.fit("y ~ m", query)


def test_a_stata_file_in_latin_1(tmp_path):
    pd.DataFrame({"g": ["Süd"]}).to_stata(tmp_path / "t", write_index=False, version=114)
    assert read(tmp_path / "t", encoding="latin-1")["g"][0] == "Süd"


def test_dates_outside_the_calendar(tmp_path):
    days = pa.array([4_000_000, -900_000] * 12, pa.int32()).cast(pa.date32())
    pq.write_table(pa.table({"t": days, "y": Y}), tmp_path / "t")
    assert "12921" in describe_columns(tmp_path / "t")[0]["example"][0]
    assert lm.fit("y ~ factor(t)", tmp_path / "t").rank == 2


def test_json_that_would_fill_the_memory(tmp_path, monkeypatch):
    (tmp_path / "keys").write_text("".join(f'{{"x": 1, "k{row}": 2}}\n' for row in range(2000)))
    with pytest.raises(lm.Error, match="few in common"):
        read(tmp_path / "keys")
    monkeypatch.setattr(records, "MOST_ITEMS", 1000)
    (tmp_path / "many").write_bytes(gzip.compress(b"[" + b"{}," * 1000 + b"{}]"))
    with pytest.raises(lm.Error, match="past the limit"):
        read(tmp_path / "many")


@pytest.mark.usefixtures("small_blocks")
def test_a_transport_file_is_read_in_parts(tmp_path):
    frame = pl.DataFrame({"X": np.arange(1001.0), "G": ["a", "bcd"] * 500 + ["e"]})
    pyreadstat.write_xport(frame, tmp_path / "t")
    assert read(tmp_path / "t").equals(frame)


def test_a_workspace_of_r(tmp_path, monkeypatch):
    first, second = pd.DataFrame({"x": [1.5, 2]}), pd.DataFrame({"ok": pd.array([True, None], "boolean")})
    rdata.write_rda(tmp_path / "t", {"a": first, "b": second, "n": 3})
    with pytest.raises(lm.Error, match="'a' and 'b'"):
        read(tmp_path / "t")
    assert read(tmp_path / "t", sheet="b")["ok"].to_list() == [True, None]
    monkeypatch.setitem(sys.modules, "rdata", None)
    with pytest.raises(lm.Error, match=r"lminfer\[r\]"):
        read(tmp_path / "t")


@pytest.mark.parametrize(
    ("suffix", "program"), [("omv", "jamovi"), ("MTW", "Minitab"), ("jmp", "JMP"), ("gdt", "gretl")]
)
def test_other_programs_are_named(suffix, program, tmp_path):
    (tmp_path / f"t.{suffix}").write_bytes(b"PK\x03\x04")
    with pytest.raises(lm.Error, match=program):
        read(tmp_path / f"t.{suffix}")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_is_told_to_spawn(tmp_path):
    pl.DataFrame({"y": Y}).write_csv(tmp_path / "t.csv")
    lm.fit("y ~ 1", tmp_path / "t.csv")
    with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(lm.Error, match="spawn"):
        pool.apply_async(lm.fit, ("y ~ 1", tmp_path / "t.csv")).get(60)


def test_nanoseconds_cancel_exactly():
    sent, delay = 1_700_000_000_000_000_000 + np.arange(24) * 1_000_003, np.arange(24) * 37
    frame = pd.DataFrame(
        {"sent": pd.to_datetime(sent, utc=True), "got": pd.to_datetime(sent + delay, utc=True)}
    )
    for data in (frame.assign(y=Y), pl.from_pandas(frame.assign(y=Y))):
        slope = lm.fit("y ~ I(got - sent)", data).coefficients()["estimate"][1]
        assert slope == pytest.approx(np.polyfit(delay, Y, 1)[0] * 86_400e9, rel=1e-9)


def test_a_duration_can_be_given_as_text():
    model = lm.fit("hours ~ stay", {"hours": np.arange(9.0), "stay": pd.to_timedelta(np.arange(9), "h")})
    assert list(model.predict({"stay": ["27:30", "-1:15:00"]})["estimate"]) == pytest.approx([27.5, -1.25])


def test_the_bins_of_pandas_keep_their_names(tmp_path):
    frame = pd.DataFrame({"g": pd.cut(np.arange(24), [0, 5, 12, 30], right=False), "y": Y})
    frame.to_feather(tmp_path / "t")
    assert terms("y ~ g", pa.table(frame)) == terms("y ~ g", frame)
    # In a fresh process, where pandas has registered no type.
    code = "import sys, lminfer as lm; print(list(lm.fit('y ~ g', sys.argv[1]).coefficients()['term']))"
    shown = subprocess.check_output([sys.executable, "-c", code, tmp_path / "t"], text=True)
    assert shown.strip() == str(terms("y ~ g", frame))


def test_bins_in_a_feather_file_that_pandas_has_just_written(tmp_path):
    frame = pd.DataFrame({"g": pd.cut(np.arange(9), [-1, 2, 5, 10]), "y": np.arange(9.0) ** 2})
    frame.to_feather(tmp_path / "t")
    assert lm.fit("y ~ g", tmp_path / "t").coef == lm.fit("y ~ g", frame).coef


def test_types_that_polars_lacks_stop_no_other_column_and_print_nothing(tmp_path, capfd):
    wide, values = pa.decimal256(50, 2), [decimal.Decimal("0.07"), None]
    table = pa.table({"d": pa.array(values, wide), "l": pa.array([values] * 2, pa.list_(wide)), "y": [1, 2]})
    pq.write_table(table, tmp_path / "t")
    columns, notes = describe_columns(tmp_path / "t")
    assert (columns["type"], columns["example"]) == (["number", "refused", "number"], ["0.07", "", "1"])
    assert "'l' holds list" in notes[0] and capfd.readouterr().err == ""


def test_a_note_says_that_parquet_has_lost_the_order_of_categories(tmp_path):
    frame = pd.DataFrame({"g": pd.Categorical([10, 20] * 12, [20, 10], ordered=True), "y": Y})
    frame.to_parquet(tmp_path / "p")
    frame.to_feather(tmp_path / "f")
    assert "are sorted" in lm.fit("y ~ g", tmp_path / "p").notes[0]
    assert terms("y ~ g", tmp_path / "f") == terms("y ~ g", frame) == ["Intercept", "g[10]"]
