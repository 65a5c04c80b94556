"""The commands give what the library gives, beside the right rows, in every format."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx

import lminfer as lm
from lminfer.data.opening import open_source
from lminfer.data.source import Source
from lminfer.passes import StartAgain

FORMULA = "mpg ~ weight + hp + origin"


@pytest.mark.parametrize(
    ("line", "ask"),
    [
        ("anova --type 3 --alpha 0.1", lambda m: m.anova(type=3, alpha=0.1)),
        ("test origin -hp=0.03 --alpha 0.01", lambda m: m.test("origin", "hp = -0.03", alpha=0.01)),
        ("test hp --sigma 2", lambda m: m.test("hp", sigma=2)),
        ("estimate '-hp = 0.02' --alternative less", lambda m: m.estimate("-hp = 0.02", alternative="less")),
        ("estimate hp weight --adjust holm", lambda m: m.estimate("hp", "weight", adjust="holm")),
        ("boxcox --level 0.5", lambda m: m.boxcox(level=0.5)),
        ("retention hp", lambda m: m.retention("hp")),
        ("region origin --level 0.9", lambda m: m.region("origin", level=0.9).to_table()),
        ("means origin --at hp=100 --at hp=200", lambda m: m.means("origin", at={"hp": [100, 200]})),
        ("contrasts origin --control Japan", lambda m: m.contrasts("origin", control="Japan")),
        (
            "means origin --average observed --letters",
            lambda m: m.means("origin", average="observed", letters=True),
        ),
        (
            "contrasts origin --custom 'a: America=-1,Japan=1/2,Europe=0.5' --margin 2 --alternative less",
            lambda m: m.contrasts(
                "origin",
                custom={"a": {"America": -1, "Japan": 0.5, "Europe": 0.5}},
                margin=2,
                alternative="less",
            ),
        ),
        ("estimate hp --margin 0.05", lambda m: m.estimate("hp", margin=0.05)),
        ("anova --type 2 --effect-size", lambda m: m.anova(type=2, effect_size=True)),
        ("power hp --truth hp=-0.01 --sigma 3", lambda m: m.power("hp", truth={"hp": -0.01}, sigma=3)),
        (
            "power hp --truth hp=-0.01 --power 0.9",
            lambda m: m.sample_size("hp", truth={"hp": -0.01}, power=0.9),
        ),
        ("simulate --runs 200 --seed 3", lambda m: m.simulate(runs=200, seed=3)),
        ("influence", lambda m: m.influence()),
        ("influence --explain", lambda m: m.influence()),
        ("vif", lambda m: m.vif()),
        ("stats", lambda m: m.stats()),
    ],
)
def test_same_as_python(cli, line, ask):
    name, _, rest = line.partition(" ")
    expected = json.loads(ask(lm.fit(FORMULA, "cars.csv")).to_json())
    assert cli(f"{name} cars.csv '{FORMULA}' {rest} --format json").rows == expected


def test_fit_as_json_is_one_object(cli):
    model = lm.fit(FORMULA, "cars.csv", weights="hp", cov="HC3")
    outcome = cli(f"fit cars.csv '{FORMULA}' --weights hp --cov HC3 --level 0.9 --format json")
    coefficients, [stats] = model.coefficients(level=0.9).rows(), model.stats().rows()
    assert outcome.rows == {"coefficients": coefficients, "stats": stats, "notes": model.notes}
    each = cli("fit cars.csv 'mpg ~ hp' --by origin --format json").rows
    assert [row["origin"] for row in each["stats"]] == ["America", "Europe", "Japan"]


def test_questions_of_each_group(cli):
    models, start = lm.fit_each("mpg ~ hp", "cars.csv", by="origin"), "cars.csv 'mpg ~ hp' --by origin"
    assert cli(f"anova {start} --type 2 --format csv").out == models.anova(type=2).to_csv()
    tested = cli(f"predict {start} --at hp=200 --null 25 --adjust holm --format json").column("p_value")
    assert tested == models.predict({"hp": [200]}, null=25, adjust="holm")["p_value"].tolist()
    [row] = cli(f"predict {start} --at hp=200,origin=Japan --format json").rows
    assert row["estimate"] == approx(models["Japan"].predict({"hp": [200]})["estimate"][0])


def test_fit_prints_the_model(cli):
    assert "Analysis of variance" not in cli("fit cars.lm --sigma 2").out
    assert cli(f"fit cars.csv '{FORMULA}'").out == f"{lm.fit(FORMULA, 'cars.csv')}\n"


@pytest.mark.parametrize(
    ("formula", "line"),
    [
        ("mpg ~ hp * origin", "200 rows; reference level origin = America"),
        ("mpg ~ factor(origin, ref='Japan')", "200 rows; reference level origin = Japan"),
        ("mpg ~ 0 + origin", "200 rows"),
        ("mpg ~ hp:origin", "200 rows"),
    ],
)
def test_the_heading_names_reference_levels(folder, formula, line):
    assert str(lm.fit(formula, "cars.csv")).splitlines()[:2] == [formula, line]


@pytest.mark.parametrize(
    "words",
    [
        "'mpg ~ weight + hp' cars.csv hp",
        "cars.csv hp=0 'mpg ~ weight + hp'",
        "north.csv --alpha 0.05 south.csv 'mpg ~ weight + hp' hp",
        "'*th.csv' 'mpg ~ weight + hp' -- hp",
        "'mpg ~ weight + hp' weight=weight-hp --data cars.csv",
        "a~b.csv 'mpg ~ weight + hp' 2*hp",
        "cars.lm hp",
        "cars.lm hp --data north.csv --data south.csv",
    ],
)
def test_words_in_any_order(cli, halves, words):
    Path("a~b.csv").write_bytes(Path("cars.csv").read_bytes())
    if not words.startswith("'mpg"):
        Path("hp").touch()
    expected = lm.load("cars.lm").test("hp")["statistic"]
    assert cli(f"test --format json {words}").column("statistic") == approx(expected)


def test_merge_and_update_give_the_whole_fit(cli, halves):
    whole = lm.load("cars.lm").coefficients()["estimate"]
    for line in ("merge north.lm south.lm", "update north.lm south.csv"):
        assert cli(f"{line} --save both.lm").status == 0
        assert lm.load("both.lm").coefficients()["estimate"] == approx(whole, rel=1e-12)


def test_correlations_go_by_name(cli):
    line = "summary --n 50 --mean a=0,y=5,b=1 --sd b=3,a=1,y=2 --corr y:b=0.4 --corr a:b=0.2,a:y=-0.5"
    corr = [[1, -0.5, 0.2], [-0.5, 1, 0.4], [0.2, 0.4, 1]]
    means, sds = {"a": 0, "y": 5, "b": 1}, {"a": 1, "y": 2, "b": 3}
    model = lm.from_summary(n=50, means=means, sds=sds, corr=corr, response="y")
    assert cli(f"{line} --response y --format json").rows["coefficients"] == model.coefficients().rows()


@pytest.mark.parametrize(
    ("at", "points"),
    [
        ("--at weight=1,2 --at hp=3,4", [(1, 3), (1, 4), (2, 3), (2, 4)]),
        ("--at weight=1,2,hp=-3.5", [(1, -3.5), (2, -3.5)]),
        ("--at weight=1,hp=3 --at hp=4,weight=2", [(1, 3), (2, 4)]),
    ],
)
def test_at(cli, at, points):
    rows = cli(f"predict cars.lm {at} --format json").rows
    assert [(row["weight"], row["hp"]) for row in rows] == points
    b = lm.load("cars.lm").coefficients()["estimate"]
    assert [row["estimate"] for row in rows] == approx([b @ (1, *point) for point in points])


def test_at_takes_levels_dates_and_names_of_results(cli):
    rows = [f'{i * i},"{"ab"[i % 2]}, c",2025-01-0{i + 1},{i % 3}' for i in range(9)]
    Path("d.csv").write_text("\n".join(["y,g,day,lower", *rows]))
    [row] = cli("""predict d.csv 'y ~ .' --at 'g="b, c",day=2025-01-04,lower=1' --format json""").rows
    assert (row["g"], row["day"], row["`lower`"]) == ("b, c", "2025-01-04", 1)
    new = {"g": ["b, c"], "day": ["2025-01-04"], "lower": [1]}
    assert row["lower"] == lm.fit("y ~ .", "d.csv").predict(new)["lower"][0]


@pytest.mark.parametrize(
    "line",
    [
        "predict",
        "predict --adjust bonferroni",
        "predict --new 'p?.csv'",
        "predict --by g",
        "band",
        "influence",
    ],
)
def test_labels_stay_with_their_rows_across_batches_and_gaps(cli, line):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    data = pl.DataFrame({"id": range(300), "x": x, "y": x + rng.normal(size=300), "g": ["a", "b"] * 150})
    gap = pl.col("id").is_between(95, 204) | (pl.col("id") % 7 == 0)
    data = data.with_columns(y=pl.when(~gap).then("y"))
    for at in range(3):
        data.slice(100 * at, 100).write_csv(f"p{at}.csv")
    formula = "y ~ x" if "--by" in line else "y ~ x * g"
    rows = cli(f"{line} 'p?.csv' '{formula}' --keep id,x --format json").rows
    kept = data if "--new" in line else data.drop_nulls()
    assert sorted(row["id"] for row in rows) == kept["id"].to_list()
    assert all(row["x"] == x[row["id"]] and row.get("row", row["id"]) == row["id"] for row in rows)
    means = lm.fit("y ~ x * g", data).predict(data)["estimate"]
    assert [row.get("estimate", row.get("fitted")) for row in rows] == approx([means[r["id"]] for r in rows])


def test_labels_survive_a_pass_that_starts_again():
    class Restarting(Source):
        names, fresh = ("x",), True

        def batches(self, columns):
            for at, batch in enumerate(
                open_source([{"x": [i, i + 0.5]} for i in range(20)]).batches(columns)
            ):
                if at == 12 and self.fresh:
                    self.fresh = False
                    raise StartAgain
                yield batch

    model, source = lm.fit("y ~ x", {"x": [1, 2, 3], "y": [2, 4, 6]}), Restarting()
    rows = [row for table in model.predict_batches(source, keep="x") for row in table.rows()]
    assert [row["x"] for row in rows] == [i / 2 for i in range(40)]
    assert [row["estimate"] for row in rows] == approx(list(range(40)), abs=1e-12)


def test_notes_and_working_leave_csv_clean(cli):
    outcome = cli("predict cars.lm --at weight=9000,hp=200 --explain --format csv")
    assert len(outcome.rows) == 1 and outcome.err.startswith("Note: ") and "Meaning" in outcome.err


@pytest.mark.parametrize(
    ("suffix", "format"),
    [("txt", "text"), ("csv", "csv"), ("json", "json"), ("md", "markdown"), ("tex", "latex")],
)
def test_output_goes_by_its_suffix(cli, suffix, format):
    for line in ("fit cars.lm --explain", "test cars.lm hp --explain"):
        assert cli(f"{line} -o out.{suffix}").out == ""
        assert Path(f"out.{suffix}").read_text("utf-8") == cli(f"{line} --format {format}").out


@pytest.mark.parametrize(
    ("format", "raw"), [("markdown", "<b>"), ("html", "<b>"), ("latex", "50%_"), ("text", "\x1b")]
)
def test_names_stay_text(cli, format, raw):
    Path("d.csv").write_text("y,g\n" + "".join(f"{i * i},{'ab'[i % 2]}<b>50%_\x1b[1m\n" for i in range(6)))
    outcome = cli(f"fit d.csv 'y ~ g' --explain --format {format}")
    assert outcome.status == 0 and raw not in outcome.out.replace("\\<", "")


def test_reader_options_reach_the_reader(cli):
    Path("d.txt").write_bytes(
        "y;é;code\n1;1,500;1\n-9;2,000;1\n4;3,000;2\n3;2,250;2\n9;4,000;1\n".encode("cp1252")
    )
    options = "--separator ';' --decimal , --encoding cp1252 --skip 0 --missing -9 --types code=text"
    found = cli(f"fit d.txt 'y ~ é + code' {options} --format json").rows["coefficients"]
    data = {"y": [1, 4, 3, 9], "é": [1.5, 3, 2.25, 4], "code": list("1221")}
    assert found == lm.fit("y ~ é + code", data).coefficients().rows()
    assert cli(f"columns d.txt {options} --format json").column("missing") == [1, 0, 0]
