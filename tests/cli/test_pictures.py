"""Plots, the report and the table of a paper."""

import html
import re
from pathlib import Path

import pytest

import lminfer as lm

MODEL = "cars.csv 'mpg ~ weight + hp + origin'"


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("fit hp --by '' --at weight=2500 --intervals band --no-points", "2500"),
        ("residuals", "esidual"),
        ("qq --level 0.9", "90%"),
        ("leverage", "everage"),
        ("adjusted hp", "hp"),
        ("coefficients origin", "origin[Japan]"),
        ("region weight hp --null -0.005,-0.03 --level 0.8", "80%"),
        ("test hp=-0.02 --alternative less --alpha 0.01", "0.01"),
        ("means origin --at hp=123", "123"),
        ("coverage hp --runs 37 --truth hp=0 --errors heavy --seed 2", "37"),
    ],
)
def test_each_plot_takes_its_options(cli, words, shown):
    assert cli(f"plot {MODEL} {words} --output plot.svg") == (0, "", "")
    assert shown in " ".join(re.findall("<!-- (.*?) -->", Path("plot.svg").read_text("utf-8")))


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_the_suffix_gives_the_picture_format(cli, name, start):
    assert cli(f"plot cars.lm coefficients -o {name}").status == 0
    assert Path(name).read_bytes().startswith(start)


def test_the_command_in_a_report_reproduces_it(cli):
    assert cli(f"report {MODEL} --cov HC3 --missing -9 --level 0.9 --output page.html") == (0, "", "")
    page = Path("page.html").read_text("utf-8")
    Path("page.html").unlink()
    [line] = re.findall(r"lminfer (report [^<\n]*)", page)
    assert cli(html.unescape(line)).status == 0
    assert Path("page.html").read_text("utf-8") == page


def test_side_by_side_keeps_its_layout_and_the_order_given(cli):
    table = lm.side_by_side(lm.fit("mpg ~ hp", "cars.csv"), lm.load("cars.lm"), names=["A", "B"], stars=True)
    line = "side-by-side cars.csv 'mpg ~ hp' cars.lm --names A,B --stars --format"
    assert cli(f"{line} latex").out == table.to_latex()
    assert cli(f"{line} html").out == table.to_html()
