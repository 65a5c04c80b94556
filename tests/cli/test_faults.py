"""A fault is one message and status 2, in the shell's words, and it damages no file."""

import os
import sys
from pathlib import Path

import pytest

FIT = "cars.csv 'mpg ~ hp'"
SUMMARY = "summary --n 9 --mean a=1,b=2,y=3 --sd a=1,b=1,y=1 --response y"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fti", "Did you mean 'fit'?"),
        ("cars.csv", "The command comes first"),
        ("fit", "Give a file and a formula"),
        ("fit cars.csv", "Give a file and a formula"),
        ("fit cars.csv mpg=hp", "Give a file and a formula"),
        ("fit 'mpg ~ hp'", "needs a file"),
        ("fit cars.csv mpg '~' hp", "in quotes"),
        ("fit none.csv 'mpg ~ hp'", "no file 'none.csv'"),
        ("test none.lm hp", "no file 'none.lm'"),
        ("test cars.csv none.csv 'mpg ~ hp' hp", "no file 'none.csv'"),
        ("fit examples 'mpg ~ hp'", "is a folder"),
        (f"fit {FIT} --effects", "goes with --save"),
        ("fit - - 'mpg ~ hp'", "only once"),
        (f"fit {FIT} 'mpg ~ weight'", "takes one model"),
        (f"fit {FIT} --weigths hp", "Did you mean '--weights'?"),
        (f"fit {FIT} --level", "--level: give a value"),
        (f"fit {FIT} --level high", "'high' is not a number"),
        (f"fit {FIT} --level 95", "write --level 0.95"),
        (f"fit {FIT} --cov HC1 --cov HC3", "given twice"),
        (f"fit {FIT} --cov CR1", "--cov CR1 needs --cluster"),
        (f"fit {FIT} --format xml", "choose text, json"),
        (f"fit {FIT} --output out.xls", "not written as '.xls'"),
        (f"fit {FIT} --output none/out.txt", "folder does not exist"),
        (f"fit {FIT} --save x --output x", "same file"),
        (f"fit {FIT} --by origin --save m.lm", "Leave out --save"),
        (f"fit {FIT} --adjust fdr", "Leave out --adjust"),
        (f"fit {FIT} --types hp", "NAME=VALUE"),
        ("fit cars.lm 'mpg ~ hp'", "has its formula"),
        ("fit cars.lm --cov HC3", "Leave out --cov"),
        ("fit cars.lm --by origin", "need a file of data"),
        ("influence cars.lm", "--data FILE"),
        ("predict cars.lm", "--at or --new"),
        ("predict cars.lm cars.csv", "--new FILE"),
        ("predict cars.lm --at hp=1", "Add --at weight=VALUE"),
        ("predict cars.lm --at hp=1,wieght=2", "Did you mean 'weight'?"),
        ("predict cars.lm --at hp=1,weight=heavy", "'heavy' is not a number"),
        ("predict cars.lm --at hp=1,weight=3,000", "a comma separates values"),
        ("predict cars.lm --at hp=1,weight=2 --at hp=3", "twice"),
        ("predict cars.lm --at hp=1,weight=2 --new cars.csv", "Leave out --at"),
        (f"predict {FIT} --weights weight --at hp=1 --interval prediction", "Pass --new-weights"),
        (f"estimate {FIT}", "at least one hypothesis"),
        (f"means {FIT}", "Name a factor"),
        (f"power {FIT} hp --truth hp=0,5", "several values"),
        (f"compare {FIT}", "lminfer anova --type 2"),
        (f"calibrate {FIT} high", "not a number"),
        ("merge cars.lm cars.csv", "not a saved model"),
        ("update cars.lm", "files of new rows"),
        ("summary --n 30", "needs --sd and --response"),
        (f"{SUMMARY} --corr 0.5", "A:B=R"),
        (f"{SUMMARY} --corr a:b=0.5", "a:y=R and b:y=R"),
        (f"{SUMMARY} --corr a:c=0.5", "'c', which has no mean"),
        (f"plot {FIT}", "needs --output"),
        (f"plot {FIT} residual -o a.png", "Did you mean 'residuals'?"),
        (f"plot {FIT} adjusted -o a.png", "needs a term"),
        (f"plot {FIT} qq hp -o a.png", "no use for 'hp'"),
        (f"plot {FIT} qq --runs 5 -o a.png", "Leave out --runs"),
        (f"report {FIT}", "needs --output"),
        (f"report {FIT} -o a.pdf", "A report is HTML"),
        (f"fit {FIT} --sep ';'", "Did you mean '--separator'?"),
        (f"fit {FIT} -f json", "no option '-f'. Did you mean '--format'"),
        (f"fit {FIT} --json", "Did you mean '--format json'?"),
        (f"fit {FIT} --cov HC9", "--cov must be"),
        ("predict cars.lm --at weight=3000 hp=200", "Put --at before 'hp=200'"),
    ],
)
def test_one_message(cli, line, words):
    status, out, err = cli(line)
    assert (status, out) == (2, "")
    assert err.startswith("lminfer: ") and words in err and err.count("\n") <= 1 + ("For example:" in err)


@pytest.mark.parametrize(
    "line",
    [
        f"fit {FIT} --output cars.csv",
        f"fit {FIT} --save ./link",
        "fit 'c*.csv' 'mpg ~ hp' --save cars.csv",
        "predict cars.lm --new cars.csv --output cars.csv",
        "influence cars.lm --data cars.csv --output cars.csv",
        "update cars.lm cars.csv --save cars.lm",
        f"report {FIT} --output cars.csv",
    ],
)
def test_an_input_is_never_overwritten(cli, line):
    os.symlink("cars.csv", "link")
    before = [Path(name).read_bytes() for name in ("cars.csv", "cars.lm")]
    assert "would overwrite" in cli(line).err
    assert [Path(name).read_bytes() for name in ("cars.csv", "cars.lm")] == before


def test_a_late_fault_leaves_the_old_output(cli, folder):
    for at in range(9):
        Path(f"new{at}.csv").write_text(f"weight,hp\n3000,200\n3000,{'inf' if at == 8 else 100}\n")
    Path("out.csv").write_text("old")
    before = sorted(folder.iterdir())
    assert cli("predict cars.lm --new 'new*.csv' --output out.csv").status == 2
    assert Path("out.csv").read_text() == "old" and sorted(folder.iterdir()) == before


def test_notes_errors_and_working_are_in_the_shells_words(cli):
    assert "use lminfer anova --type 2" in " ".join(
        cli("test cars.csv 'mpg ~ hp * origin' origin").out.split()
    )
    assert "For 95%, write --level 0.95." in cli("fit cars.lm --level 95").err
    assert "at=" not in cli("means cars.csv 'mpg ~ hp * origin' origin --explain").out
    assert "'level=1'" in cli("fit cars.csv 'mpg ~ `level=1`'").err


def test_a_terminal_gets_a_long_message_wrapped(cli, monkeypatch):
    whole = cli("check cars.lm").err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    wrapped = cli("check cars.lm").err
    assert wrapped.split() == whole.split() and max(map(len, wrapped.splitlines())) <= 80 < len(whole)
