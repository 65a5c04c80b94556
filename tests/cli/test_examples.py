"""Every example in the help and in the manual runs, and the two worked problems come out right."""

import re
from pathlib import Path

import pytest
from pytest import approx

import lminfer as lm
from lminfer.cli.commands import COMMANDS

MANUAL = (Path(__file__).parents[2] / "docs/command-line.md").read_text()
FILES = "summary --n 30 --mean x=126 --sd x=35 --mean y=0.04 --sd y=0.01 --corr 0.86 --response y"


def commands_in(text):
    return re.findall(r"^ *lminfer (.*)", text.replace("\\\n", ""), re.MULTILINE)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_fits_the_terminal_and_its_examples_run(cli, halves, name):
    cli(f"{FILES} --save files.lm")
    text = cli(f"{name} --help").out
    assert text.isascii() and max(map(len, text.splitlines())) <= 80
    examples = commands_in(text.split("Examples:")[1].split("\n\n")[0])
    assert examples
    for example in examples:
        status, out, err = cli(example)
        assert status == 0, err
        assert Path(example.split("--output")[1].split()[0]).read_bytes() if "--output" in example else out


def test_general_help_and_the_manual_list_every_command(cli):
    text = cli("--help").out
    assert text == cli("").out and max(map(len, text.splitlines())) <= 80
    assert all(f"\n  {name}" in text and f"`{name}" in MANUAL for name in COMMANDS)
    assert cli("--version").out == f"lminfer {lm.__version__}\n"


def test_the_manual_names_every_option():
    flags = {option.flag for c in COMMANDS.values() for group in c.groups for option in group.options}
    assert flags - set(re.findall(r"--[a-z-]+", MANUAL)) == set()


def test_the_manual_runs_and_shows_real_output(cli, halves):
    out = ""
    for kind, block in re.findall(r"```(sh|text)\n(.*?)```", MANUAL, re.DOTALL):
        if kind == "text":
            assert block in out
        for example in commands_in(block) if kind == "sh" else []:
            status, out, err = cli(example)
            assert status == 0, f"{example}: {err}"


def test_file_transfers(cli):
    assert cli(f"{FILES} --save files.lm --format json").rows["stats"]["r_squared"] == approx(0.7396)
    regression, error, total = cli("anova files.lm --format json").rows
    assert [row["sum_sq"] for row in (total, regression, error)] == approx([0.0029, 0.00214484, 0.00075516])
    assert error["mean_sq"] == approx(0.00002697)
    assert [regression["statistic"], regression["critical"]] == approx([79.5269, 4.19597], rel=1e-6)
    assert cli("predict files.lm --at x=126 --format json").column("estimate") == approx([0.04])
    assert "79.527" in cli("test files.lm x --explain").out


def test_cars_keeps_the_mean_and_one_car_apart(cli):
    start = 'predict cars.csv "mpg ~ weight + hp" --at weight=3000 --at hp=200'
    [mean], [car] = (cli(f"{start} {o} --format json").rows for o in ("--null 27", "--interval prediction"))
    model, new = lm.load("cars.lm"), {"weight": [3000], "hp": [200]}
    assert mean == {"weight": 3000, "hp": 200, **model.predict(new, null=27).rows()[0]}
    assert car["lower"] < mean["lower"] < mean["upper"] < car["upper"] and "p_value" not in car
    [both] = cli(f"{start} --null 27 --interval prediction --format json").rows
    assert (both["p_value"], both["lower"]) == (mean["p_value"], car["lower"])
