import csv
import io
import json
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

import lminfer as lm
from lminfer.cli import run

ROOT = Path(__file__).parents[2]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return json.loads(self.out) if self.out[0] in "[{" else list(csv.DictReader(io.StringIO(self.out)))

    def column(self, name):
        return [row[name] for row in self.rows]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with two examples, the cars also as cars.csv, and their model cars.lm."""
    (tmp_path / "examples").mkdir()
    for name in ("examples/cars.csv", "cars.csv"):
        shutil.copy(ROOT / "examples/cars.csv", tmp_path / name)
    shutil.copy(ROOT / "examples/wages.csv", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    lm.fit("mpg ~ weight + hp", "cars.csv").save("cars.lm")
    return tmp_path


@pytest.fixture
def halves(folder):
    header, *lines = Path("cars.csv").read_text().splitlines(keepends=True)
    for name, some in (("north", lines[:120]), ("south", lines[120:])):
        Path(f"{name}.csv").write_text("".join([header, *some]))
        lm.fit("mpg ~ weight + hp", f"{name}.csv").save(f"{name}.lm")


@pytest.fixture
def cli(folder, capsys):
    def call(line):
        return Outcome(run(shlex.split(line)), *capsys.readouterr())

    return call
