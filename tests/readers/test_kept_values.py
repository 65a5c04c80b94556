"""Fill values outside text files, and identifiers."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lminfer as lm
from lminfer.cli import run

RNG = np.random.default_rng(0)
CLEAN = pl.DataFrame({"x": RNG.uniform(310, 330, 30), "y": RNG.normal(size=30)})


def coded(code, dtype=pl.Float64):
    return CLEAN.with_columns(x=pl.when(pl.int_range(30) % 3 == 1).then(code).otherwise("x").cast(dtype))


@pytest.mark.parametrize(
    "form", [lambda d: d, pl.DataFrame.lazy, pl.DataFrame.to_pandas, lambda d: [d[:9], d[9:]]]
)
@pytest.mark.parametrize(("code", "dtype"), [(-99.99, pl.Float64), (-99.99, pl.Float32), (9999, pl.Int32)])
def test_a_frame_gets_a_note_and_an_alarm(form, code, dtype):
    model = lm.fit("y ~ x", form(coded(code, dtype)))
    assert f"'x' has {code}, a customary code" in " ".join(model.notes)
    last = model.check().rows()[-1]
    assert (last["check"], last["verdict"]) == ("fill values", "alarm")


@pytest.mark.parametrize("formula", ["y ~ x | g", "y ~ x + (1 | g)", "x ~ y", "y ~ poly(x, 2)"])
def test_every_kind_of_model_gets_the_note(formula):
    assert "customary code" in " ".join(
        lm.fit(formula, coded(-999).with_columns(g=pl.int_range(30) // 6)).notes
    )


def test_a_code_that_ends_a_range_is_a_value():
    model = lm.fit("y ~ x", CLEAN.with_columns(x=pl.int_range(70, 100)))
    assert not model.notes
    assert "fill values" not in model.check()["check"]


def test_a_typed_file_is_refused_too(tmp_path):
    coded(-99.99, pl.Float32).write_parquet(path := tmp_path / "t.parquet")
    with pytest.raises(lm.Error, match=r"'-99\.99' on row 2 .*missing="):
        lm.fit("y ~ x", path)
    assert lm.read(path, missing=["-99.99"])["x"].null_count() == 10
    assert lm.read(path, types={"x": "number"})["x"].min() < -99


@pytest.mark.parametrize(
    "ids",
    [
        ["12345678901234567891", "12345678901234567892", "3", "4", "5"],
        ["9007199254740993", "", "9007199254740992", "4", "5"],
        ["1.1", "1.10", "1e5", "NA", "7"],
        ["1", "2", "3", "4", "-999"],
    ],
)
@pytest.mark.parametrize("command", ["predict", "influence"])
def test_keep_copies_identifiers_as_written(ids, command, saved, tmp_path):
    path = saved("id,x,y\n" + "".join(f"{id_},{at},{at * at % 5}\n" for at, id_ in enumerate(ids)))
    assert not run([command, str(path), "y ~ x", "--keep", "id", "--output", str(tmp_path / "out.csv")])
    assert pl.read_csv(tmp_path / "out.csv", infer_schema=False)["id"].fill_null("").to_list() == ids


def test_plain_numbers_that_are_kept_stay_numbers(saved, tmp_path):
    path = saved("id,x,y\n7,1,2\n8,2,5\n9,3,5\n")
    run(["predict", str(path), "y ~ x", "--keep", "id", "--output", str(tmp_path / "out.json")])
    assert [row["id"] for row in json.loads((tmp_path / "out.json").read_text())] == [7, 8, 9]


def test_pandas_does_not_take_a_table_for_its_names():
    with pytest.raises(lm.Error, match="to_pandas"):
        pd.DataFrame(lm.fit("y ~ x", CLEAN).coefficients())


@pytest.mark.parametrize("codes", [(998, 999), (-888, -999), (7777, 9999), (-1.7976931348623157e308,)])
def test_one_code_does_not_hide_another(codes, saved):
    path = saved("x\n" + "".join(f"{x}\n" for x in (3, 1, 5, *codes, 2)))
    with pytest.raises(lm.Error, match="customary code"):
        lm.read(path)


def test_a_lone_88_is_a_value(saved):
    assert lm.read(saved("x\n3\n1\n88\n5\n"))["x"].max() == 88
