"""One simulated table with every type of column, in every format and frame library, gives one model."""

from datetime import datetime

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import rdata
import xlsxwriter

import lminfer as lm

ROWS = 48
LEVELS = ["low", "mid", "high"]
ZONE = "America/Los_Angeles"
# What only some formats can declare. Every format has the other columns.
DECLARED = {"factor", "coded", "single", "zoned", "offset", "long"}
FORMULAS = {
    "real": "y ~ real",
    "whole": "y ~ whole",
    "text": "y ~ text",
    "day": "y ~ day",
    "moment": "y ~ moment",
    "stay": "y ~ stay",
    "factor": "y ~ factor",
    "coded": "y ~ coded",
    "single": "y ~ I(single > 0.1)",
    "zoned": "y ~ I(zoned >= '2024-03-10')",
    "offset": "y ~ I(offset >= '2024-03-10')",
    "long": "y ~ I(long - 1700000000000000000)",
}


def simulated(seed):
    """The table, and each formula's columns worked out without the library. Each column lacks a value."""
    rng = np.random.default_rng(seed)
    real, whole, three = rng.normal(size=ROWS), rng.integers(-50, 50, ROWS), rng.permutation(ROWS) % 3
    days, seconds = rng.integers(15_000, 20_000, ROWS), rng.integers(1, 86_400, ROWS)
    clock = pd.Timestamp("2024-03-09 01:30") + pd.to_timedelta(rng.permutation(ROWS) % 24 * 2, "h")
    table = pd.DataFrame(
        {
            "real": real,
            "whole": pd.array(whole, "Int64"),
            "text": np.array(["Zürich", "New\xa0York", "Rome "])[three],
            "day": pd.to_datetime(days, unit="D"),
            "moment": pd.to_datetime(days * 86_400 + seconds, unit="s"),
            "stay": pd.to_timedelta(3 * seconds, "s"),
            "factor": pd.Categorical.from_codes(three, LEVELS),
            "coded": pd.Categorical.from_codes(three, [5, 20, 100]),
            "single": np.float32([0, 0.1, 0.2])[three],
            "zoned": clock.tz_localize(ZONE),
            "offset": clock.tz_localize("+05:30"),
            "long": pd.array(1_700_000_000_000_000_000 + whole, "Int64"),
        }
    )
    dummies, late = np.eye(3)[three], clock >= "2024-03-10"
    columns = {"real": real, "whole": whole, "text": dummies[:, [2, 0]], "day": days, "long": whole}
    columns |= {"moment": days + seconds / 86_400, "stay": 3 * seconds / 86_400, "single": three == 2}
    columns |= {"factor": dummies[:, 1:], "coded": dummies[:, 1:], "zoned": late, "offset": late}
    y, expected = rng.normal(size=ROWS), {}
    for name, values in columns.items():
        kept = np.arange(ROWS) != rng.integers(ROWS)
        table[name] = table[name].where(kept)
        expected[name] = np.linalg.lstsq(np.column_stack([np.ones(ROWS), values])[kept], y[kept])[0]
    return table.astype({"day": "M8[us]", "moment": "M8[us]", "stay": "m8[us]"}).assign(y=y), expected


def as_polars(table):
    frame = pl.from_pandas(table.drop(columns=["coded", "offset"]))
    return frame.cast({"factor": pl.Enum(LEVELS), "day": pl.Date})


def as_lists(table):
    return {name: [None if pd.isna(v) else v for v in table[name].array] for name in table}


def as_text(table):
    seconds = pl.col("stay").dt.total_seconds()
    parts = (part.cast(str).str.zfill(2) for part in (seconds // 3600, seconds // 60 % 60, seconds % 60))
    return as_polars(table).drop("zoned").with_columns(stay=pl.concat_str(parts, separator=":"))


def write_stream(table, path):
    arrow = pa.table(table)
    with pa.ipc.new_stream(path, arrow.schema) as writer:
        writer.write_table(arrow, max_chunksize=7)


def write_xlsx(table, path):
    displays = {"day": "yyyy-mm-dd", "moment": "yyyy-mm-dd hh:mm", "stay": "[h]:mm"}
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for at, (name, values) in enumerate(as_lists(table.drop(columns=list(DECLARED))).items()):
            sheet.write(0, at, name)
            sheet.write_column(1, at, values, book.add_format({"num_format": displays.get(name, "General")}))


def stored(table, origin, day, moment):
    """The table as a statistical package holds it, with these units for dates and for times."""
    return table[["y", "real", "text", "single"]].assign(
        whole=table["whole"].astype(float),
        day=(table["day"] - origin) / pd.Timedelta(day),
        moment=(table["moment"] - origin) / pd.Timedelta(moment),
        stay=table["stay"] / pd.Timedelta(moment),
        factor=table["factor"].cat.codes.replace(-1, np.nan),
    )


def write_dta(table, path):
    columns = table[["y", "real", "text", "single", "day", "moment", "factor"]].fillna({"text": ""})
    columns = columns.assign(whole=table["whole"].astype(float))
    columns.to_stata(path, convert_dates={"day": "td", "moment": "tc"}, write_index=False, version=118)


def write_sav(table, path):
    pyreadstat.write_sav(
        stored(table, datetime(1582, 10, 14), "1s", "1s"),
        path,
        variable_format={"day": "ADATE10", "moment": "DATETIME20", "stay": "TIME8"},
        variable_value_labels={"factor": dict(enumerate(LEVELS))},
    )


def write_xpt(table, path):
    displays = {"day": "YYMMDD10.", "moment": "DTDATE9.", "stay": "TIME8."}
    pyreadstat.write_xport(stored(table, datetime(1960, 1, 1), "1D", "1s"), path, variable_format=displays)


class SymbolsInFull(rdata.conversion.ConverterFromPythonToR):
    """References to earlier symbols would go stale when attributes are added."""

    def convert_to_r_sym(self, name):
        return rdata.conversion.ConverterFromPythonToR().convert_to_r_sym(name)


def write_rds(table, path):
    columns = stored(table, datetime(1970, 1, 1), "1D", "1s").drop(columns="single")
    columns["zoned"] = (table["zoned"] - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    columns = columns.assign(factor=table["factor"], stay=columns["stay"] / 3600)
    converter = SymbolsInFull()
    content = converter.convert_to_r_data(columns.astype({"text": object}).replace({"text": {np.nan: None}}))
    classes = {
        "day": {"class": np.array(["Date"])},
        "moment": {"class": np.array(["POSIXct", "POSIXt"])},
        "zoned": {"class": np.array(["POSIXct", "POSIXt"]), "tzone": ZONE},
        "stay": {"class": np.array(["difftime"]), "units": "hours"},
    }
    for name, vector in zip(columns, content.object.value, strict=True):
        if name in classes:
            vector.attributes = converter.convert_to_r_attributes(classes[name])
            vector.info.attributes = vector.info.object = True
    rdata.unparser.unparse_file(path, content)


# Each form, and the columns whose type it has no way to declare.
FRAMES = {
    "pandas": (lambda table: table, set()),
    "pandas on Arrow": (lambda table: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype), set()),
    "Arrow": (pa.table, set()),
    "polars": (as_polars, {"coded", "offset"}),
    "lazy": (lambda table: as_polars(table).lazy().select(pl.all()), {"coded", "offset"}),
    "DuckDB": (
        lambda table: duckdb.connect().from_df(table.drop(columns="offset")),
        {"coded", "zoned", "offset"},
    ),
    "dict": (as_lists, {"factor", "coded"}),
}
FILES = {
    "parquet": (lambda table, path: table.to_parquet(path, row_group_size=5), set()),
    "polars.parquet": (lambda table, path: as_polars(table).write_parquet(path), {"coded", "offset"}),
    "feather": (pd.DataFrame.to_feather, set()),
    "arrows": (write_stream, set()),
    "csv": (lambda table, path: as_text(table).write_csv(path), DECLARED - {"long", "single"}),
    "json": (lambda table, path: as_text(table).write_json(path), DECLARED - {"long", "single"}),
    "jsonl": (lambda table, path: as_text(table).write_ndjson(path), DECLARED - {"long", "single"}),
    "xlsx": (write_xlsx, DECLARED),
    "dta": (write_dta, DECLARED - {"factor", "single"} | {"stay"}),
    "sav": (write_sav, DECLARED - {"factor"}),
    "xpt": (write_xpt, DECLARED),
    "rds": (write_rds, DECLARED - {"factor", "zoned"}),
}


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("form", [*FRAMES, *FILES])
def test_every_form_gives_the_same_model(form, seed, tmp_path):
    table, expected = simulated(seed)
    make, lacking = (FRAMES | FILES)[form]
    if form in FILES:
        make(table, data := str(tmp_path / f"table.{form}"))
    else:
        data = make(table)
    for name in FORMULAS.keys() - lacking:
        model, reference = lm.fit(FORMULAS[name], data), lm.fit(FORMULAS[name], table)
        assert model.n == ROWS - 1, name
        found = model.coefficients()
        assert list(found["term"]) == list(reference.coefficients()["term"]), name
        np.testing.assert_allclose(found["estimate"], expected[name], rtol=1e-8, err_msg=name)
        # Each knows the other's levels and times.
        fitted = reference.predict(table)["estimate"]
        np.testing.assert_allclose(model.predict(table)["estimate"], fitted, rtol=1e-8, err_msg=name)
        np.testing.assert_allclose(reference.predict(data)["estimate"], fitted, rtol=1e-8, err_msg=name)
