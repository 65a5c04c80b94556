"""Several files are read as one would be."""

import os

import numpy as np
import polars as pl
import pytest

import lminfer as lm
from lminfer.readers import ReadOptions, open_tables

ROWS = "x,y\n1.5,2\n2.5,4.5\n4.25,7\n5.5,8\n"


@pytest.mark.parametrize("link", [os.link, os.symlink, None])
def test_a_file_reached_twice_is_refused(link, saved, tmp_path):
    path = saved(ROWS)
    if link:
        link(path, tmp_path / "other.csv")
    with pytest.raises(lm.Error, match=r"t0\.csv.*count twice"):
        lm.fit("y ~ x", str(tmp_path / "*.csv") if link else [path, str(tmp_path / "t*.csv")])


def test_merge_and_update_refuse_rows_that_the_model_has(saved, tmp_path):
    first, second = saved(ROWS), saved(ROWS + "7,9\n")
    model = lm.fit("y ~ x", first)
    model.save(tmp_path / "m.lm")
    for twice in ([model, model], [tmp_path / "m.lm"] * 2, [model, lm.fit("y ~ x", [second, first])]):
        with pytest.raises(lm.Error, match="count twice"):
            lm.merge(twice)
    with pytest.raises(lm.Error, match="count twice"):
        model.update(first)
    assert lm.merge([model, lm.fit("y ~ x", second)]).stats()["n"] == 9


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ("1.5 kg|2.5 kg|4 kg", "1500 g|2500 g|4000 g", "'kg' in .* 'g' in"),
        ("31/01/2024|1/2/2024|3/2/2024", "01/31/2024|2/1/2024|3/2/2024", "day-first .* month-first"),
    ],
)
def test_files_that_write_a_column_in_two_ways_are_refused(first, second, words, saved):
    paths = [
        saved("x,y\n" + "".join(f"{x},{len(x)}\n" for x in cells.split("|"))) for cells in (first, second)
    ]
    for pool in (
        lambda: lm.fit("y ~ x", paths),
        lambda: lm.merge([lm.fit("y ~ x", path) for path in paths]),
        lambda: lm.fit("y ~ x", paths[0]).update(paths[1]),
    ):
        with pytest.raises(lm.Error, match=words):
            pool()


def test_a_unit_in_one_file_only_and_a_file_of_fill_values(saved):
    with pytest.raises(lm.Error, match=r"no unit .* '%'"):
        lm.fit("y ~ x", [saved(ROWS), saved("x,y\n5%,1\n7%,2\n")])
    with pytest.raises(lm.Error, match=r"'-999' on line 2 of .*t3"):
        lm.fit("y ~ x", [saved(ROWS), saved("x;y\n-999;1\n-999;2\n")])


def test_small_files_are_joined_unless_they_need_a_closer_look(saved):
    rng = np.random.default_rng(0)
    frames = [
        pl.DataFrame({"g": list("abcab"), "x": rng.uniform(1, 9, 5).round(2), "y": rng.normal(size=5)})
        for _ in range(9)
    ]
    texts = [frame.write_csv() for frame in frames]
    texts[2] += "a,{},{}\n".format(*frames[2].drop("g").sum().row(0))
    texts[4] += "Source: simulated,,\n"
    texts[5] = texts[5].replace("\n", "\r\n").rstrip()
    texts[8] = frames[8].select("y", "g", "x").write_csv()
    paths = [str(saved(text)) for text in texts]
    tables = list(open_tables(paths, ReadOptions()))
    assert [len(table.sources) for table in tables] == [2, 1, 1, 1, 3, 1]
    assert tables[4].locate(6) == f"line 3 of {paths[6]}"
    expected = lm.fit("y ~ x + g", pl.concat(frames)).coefficients()["estimate"]
    assert lm.fit("y ~ x + g", paths).coefficients()["estimate"] == pytest.approx(expected, rel=1e-12)


def test_units_under_the_headers_must_agree(saved):
    kilos, grams, more = (saved(f"x,y\n{unit},m\n1,2\n2,5\n4,4\n") for unit in ("kg", "g", "(kg)"))
    assert lm.fit("y ~ x", [kilos, more]).n == 6
    with pytest.raises(lm.Error, match=r"'kg' .* 'g'"):
        lm.fit("y ~ x", [kilos, grams])
    with pytest.raises(lm.Error, match=r"'kg' .* 'g'"):
        lm.fit("y ~ x", kilos).update(grams)
