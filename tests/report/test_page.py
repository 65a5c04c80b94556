import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lminfer as lm
from lminfer.cli import run
from lminfer.data.opening import open_source
from lminfer.readers import ReadOptions
from lminfer.report import pictures
from lminfer.report.focus import focus_of

SUMMARY = {
    "n": 30,
    "means": {"x": 126, "y": 0.04},
    "sds": {"x": 35, "y": 0.01},
    "corr": 0.86,
    "response": "y",
}


def test_fitting_imports_neither_templates_nor_plots():
    code = (
        "import sys, lminfer as lm; m = lm.fit('y ~ x', {'x': [1, 2, 3], 'y': [1, 3, 2]}); m.report;"
        "print(lm.side_by_side(m)); assert not {'jinja2', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_a_crowd_of_rows_stays_under_a_megabyte(report):
    x, z, noise = np.random.default_rng(1).standard_t(3, size=(3, 60_000))
    page = report(lm.fit("y ~ x + z", {"x": x, "z": z, "y": x + noise}))
    assert page.html.count("<img") == 5
    assert len(page.html.encode()) < 1_000_000
    assert re.findall(r'<section id="(\w+)"', page.html)[0] == "findings"


def test_pictures_that_do_not_fit_are_named():
    fit = lm.from_summary(**SUMMARY)._estimates
    drawn, notes = pictures.pictures(fit, focus_of(fit, None), 0.95, 100)
    assert not drawn and "to keep this file small: “The fit along x”" in notes[0]


def test_long_tables_and_names_are_cut(report, no_plots):
    rng = np.random.default_rng(2)
    levels = [f"{'<&>' * 2000}{at % 400}" for at in range(1200)]
    page = report(
        lm.fit("y ~ g + last", {"g": levels, "last": rng.normal(size=1200), "y": rng.normal(size=1200)})
    )
    assert len(page.html.encode()) < 200_000
    assert "These are 12 of 401 coefficients" in page.text("tables")
    assert page.html.count(">last</th>") == 2
    assert "400 levels" in page.text("findings")
    wide = report(lm.fit_arrays(rng.normal(size=(200, 110)), rng.normal(size=200)))
    assert re.search("also allows for .* and 90 more", wide.text("findings"))
    assert "100 of 111 coefficients" in wide.text("tables") and "100 of 110 terms" in wide.text("tables")


def test_a_summary_says_what_is_left_out_and_can_be_made_again(report, tmp_path, monkeypatch):
    page = report(lm.from_summary(**SUMMARY))
    assert page.html.count("<img") == 1
    assert "need the rows" in page.text("plots") and "need the rows" in page.text("checks")
    assert "were not checked" in page.text("findings")
    monkeypatch.chdir(tmp_path)
    exec(page.text("python"), {})
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == page.html


@pytest.mark.parametrize("corr", [-0.5, [[1, 0.2, -0.5], [0.2, 1, 0.4], [-0.5, 0.4, 1]]])
@pytest.mark.parametrize("has_means", [True, False])
def test_the_commands_reproduce_a_summary(report, tmp_path, monkeypatch, no_plots, corr, has_means):
    names = ["y", "lot size", "b"][: 2 if corr == -0.5 else 3]
    means, sds = (dict(zip(names, values, strict=False)) for values in ([-1, 2, 3], [4, 5, 6]))
    model = lm.from_summary(n=40, means=means if has_means else None, sds=sds, corr=corr, response="y")
    page = report(model)
    monkeypatch.chdir(tmp_path)
    assert [run(shlex.split(line)[1:]) for line in page.text("shell").splitlines()] == [0, 0]
    assert report(lm.load("model.lm")).text("tables") == page.text("tables")


def test_a_merged_summary_is_reproduced_as_one(rows, report, tmp_path, monkeypatch, no_plots):
    merged = lm.merge([lm.from_summary(**SUMMARY), lm.fit("y ~ x", rows)])
    monkeypatch.chdir(tmp_path)
    exec(report(merged).text("python"), names := {})
    np.testing.assert_allclose(names["model"].coefficients()["upper"], merged.coefficients()["upper"], 1e-10)


def test_a_summary_without_means_has_a_page(report):
    page = report(lm.from_summary(n=30, sds={"x": 1, "y": 2}, corr=0.5, response="y"))
    assert "is 1.00 higher" in page.text("findings") and "means" not in page.text("python")


def test_a_loaded_model_takes_its_rows(rows, report, tmp_path, no_plots, monkeypatch):
    monkeypatch.setattr("lminfer.covariance.working.SAVED_RANK", 1)  # as for a model of many coefficients
    rows = rows | {"id": np.arange(120) % 15}
    model = lm.fit("y ~ x + g", rows, cluster="id", weights="w")
    model.save(tmp_path / "model.lm")
    loaded = lm.load(tmp_path / "model.lm")
    assert "tests of whole terms are left out" in report(loaded).text("tables")
    assert report(loaded, data=rows).html == report(model).html
    with pytest.raises(lm.Error, match=r"other rows|not those of the fit"):
        report(loaded, data=rows | {"y": rows["noise"]})
    with pytest.raises(lm.Error, match="iterator"):
        report(lm.fit("y ~ x", rows), data=iter([rows]))


@pytest.mark.parametrize("y", [[3, 5, 7, 9], [3, 3, 3, 3], [3, 5.5], [0.1, 0.2, 0.3, 0.4]])
def test_an_exact_fit_has_no_intervals(report, no_plots, y):
    text = report(lm.fit("y ~ x", {"x": range(1, len(y) + 1), "y": y})).text("findings")
    assert "Exact fit" in text and "interval:" not in text and "NaN" not in text


@pytest.mark.parametrize(
    "formula", ["y ~ 1", "y ~ 0 + x", "y ~ x * g * h", "y ~ g:h + offset(x)", "y ~ x + one"]
)
@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_no_sentence_has_an_undefined_number(rows, report, no_plots, formula, scale):
    data = rows | {"y": rows["y"] * scale, "one": ["k"] * 120}
    text = report(lm.fit(formula, data, cov="HC3")).text("findings")
    assert re.search("interval:|confidence intervals", text) and not re.search(
        r"(?i)\b(nan|inf)\b|\d{18}", text
    )


def test_the_calls_reproduce_the_report_and_name_no_folder(rows, report, tmp_path, monkeypatch, no_plots):
    folder = tmp_path / "private folder"
    folder.mkdir()
    path = folder / "-it's $HOME.csv"
    frame = pl.DataFrame(rows).rename({"x": 'a "b" $c\\', "w": "-w w"})
    frame.with_columns(y=pl.when(pl.int_range(120) > 2).then("y")).write_csv(path, null_value="-99")
    source = open_source(path, ReadOptions(missing=["-99"]))
    page = report(lm.fit('y ~ `a "b" $c\\` + g', source, weights="-w w", cov="HC1"), level=0.9)
    assert "private folder" not in page.html and tmp_path.name not in page.html
    assert "3 of 120 rows" in page.text("data")

    monkeypatch.chdir(folder)
    made = {}
    exec(page.text("python"), made)
    assert report(made["model"], level=0.9).text("tables") == page.text("tables")
    (folder / "page.html").unlink()
    assert run(shlex.split(page.text("shell"))[1:]) == 0
    assert (folder / "page.html").read_text(encoding="utf-8") == page.html


def test_notes_on_files_name_no_folder(report, tmp_path, no_plots):
    for part in ("first", "second"):
        (tmp_path / part).mkdir()
        (tmp_path / part / "d.csv").write_text("My survey\n\nx,y\n1,2%\n2,5%\n3,5%\n4,9%\nTotal,21%\n")
    model = lm.fit("y ~ x", str(tmp_path / "*" / "d.csv"))
    assert any(str(tmp_path) in note for note in model.notes)
    page = report(model)
    assert tmp_path.name not in page.html
    assert '["first/d.csv", "second/d.csv"]' in page.text("python")


def test_values_given_in_python_have_no_command(rows, report, no_plots):
    page = report(lm.fit("y ~ x", rows, weights=rows["w"]))
    assert 'lm.fit("y ~ x", data, weights=weights)' in page.text("python") and page.text("shell") is None


def test_bad_arguments_leave_files_alone(rows, tmp_path, no_plots):
    path = tmp_path / "rows.csv"
    pl.DataFrame(rows).write_csv(path)
    model, before = lm.fit("y ~ x", path), path.read_bytes()
    for target, options, message in [
        (path, {}, "would overwrite"),
        (None, {}, "path"),
        (tmp_path / "no" / "page.html", {}, "folder does not exist"),
        (tmp_path / "page.html", {"level": 95}, "level=0.95"),
        (tmp_path / "page.html", {"title": 3}, "title"),
    ]:
        with pytest.raises(lm.Error, match=message):
            model.report(target, **options)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == before


@pytest.mark.parametrize(
    "options",
    [
        {"where": "x > 3 & g != 'a'"},
        {"time": "t", "cov": "NW", "lags": 2},
        {"cluster": ["firm", "year"]},
        {"cluster": "firm:h"},
        {"sampling_weights": "w", "strata": "year"},
    ],
)
def test_the_calls_repeat_every_option(rows, report, tmp_path, monkeypatch, no_plots, options):
    monkeypatch.chdir(tmp_path)
    t = np.arange(120)
    pl.DataFrame(rows | {"t": t, "firm": t // 10, "year": t % 10}).write_csv("rows.csv")
    page = report(lm.fit("y ~ x + z", "rows.csv", **options), controls="z")
    exec(page.text("python"), {})
    assert Path("page.html").read_text(encoding="utf-8") == page.html
    Path("page.html").unlink()
    assert run(shlex.split(page.text("shell"))[1:]) == 0
    assert Path("page.html").read_text(encoding="utf-8") == page.html


def test_clusters_that_are_partly_values_are_not_named(rows, report, no_plots):
    page = report(lm.fit("y ~ x", rows, cluster=["g", np.arange(120) % 7]))
    assert "cluster=cluster" in page.text("python") and "(cluster 2)" not in page.text("python")


def test_the_coefficients_have_plain_headings(rows, report, no_plots):
    headings = re.findall(r"<th\b[^>]*>([^<]*)</th>", report(lm.fit("y ~ x", rows)).html)
    assert headings[headings.index("Lower") - 1] == "Estimate"
