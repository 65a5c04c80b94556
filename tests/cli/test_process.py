"""The real program, with real pipes and signals."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

PROGRAM = [sys.executable, "-m", "lminfer"]
FIT = ["fit", "cars.csv", "mpg ~ hp"]

pytestmark = pytest.mark.usefixtures("folder")


def start(arguments, stdout=subprocess.PIPE, **variables):
    os.makedirs("spool", exist_ok=True)
    env = os.environ | {"TMPDIR": os.path.abspath("spool"), "PYTHONUNBUFFERED": ""} | variables
    pipes = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": subprocess.PIPE}
    return subprocess.Popen([*PROGRAM, *arguments], env=env, **pipes)


def test_a_fit_imports_only_what_it_needs():
    _, imports = start(FIT, PYTHONPROFILEIMPORTTIME="1").communicate()
    assert b"scipy.special" in imports
    assert not any(name in imports for name in (b"numpy.f2py.", b"numba", b"matplotlib", b"jinja2"))


def test_help_imports_nothing_heavy():
    _, imports = start(["predict", "--help"], PYTHONPROFILEIMPORTTIME="1").communicate()
    assert b"lminfer.cli" in imports
    assert not any(name in imports for name in (b"numpy", b"polars", b"rich", b"scipy"))


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("lminfer contr", "plain,contrasts"),
        ("lminfer fit cars.csv --wei", "plain,--weights"),
        ("lminfer fit cars.csv --format ma", "plain,markdown"),
        ("lminfer fit ca", "file,ca"),
        ("lminfer fit cars.csv --cov E", "plain,EWC"),
        ("lminfer predict cars.csv --interval t", "plain,tolerance"),
        ("lminfer fit cars.csv --level high --output ca", "file,ca"),
    ],
)
def test_the_shell_completes_commands_options_and_values(line, offered):
    asked = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" ")), "_LMINFER_COMPLETE": "bash_complete"}
    assert start([], **asked).communicate() == (f"{offered}\n".encode(), b"")


def test_standard_input_is_read_twice_and_leaves_no_copy():
    process = start(["fit", "-", "mpg ~ hp", "--cov", "HC3", "--format", "json"], LMINFER_THREADS="1")
    out, err = process.communicate(Path("cars.csv").read_bytes())
    assert (process.returncode, err, os.listdir("spool")) == (0, b"", [])
    assert json.loads(out)["stats"]["n"] == 200


def test_an_ascii_terminal():
    out, err = start([*FIT, "--explain"], PYTHONIOENCODING="ascii").communicate()
    assert err == b"" and b"R^2" in out and b"\\u" not in out and b"\\x" not in out


def test_a_damaged_parquet_file_is_one_line():
    pl.DataFrame({"y": [1.0, 2.0] * 50, "g": ["a", "b", "c", "d"] * 25}).write_parquet(
        "d.parquet", compression="uncompressed"
    )
    content = Path("d.parquet").read_bytes()
    at = (
        content.index(b"\xe4" * 25) - 2
    )  # the bit width of the levels' codes, of which polars expects at most 32
    Path("d.parquet").write_bytes(content[:at] + b"\x46" + content[at + 1 :])
    [line] = start(["fit", "d.parquet", "y ~ g"]).communicate()[1].splitlines()
    assert line.startswith(b"lminfer: Cannot read d.parquet")


def test_a_closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    process = start(FIT, writing)
    os.close(writing)
    assert (process.communicate()[1], process.returncode) == (b"", 141)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk():
    with open("/dev/full", "w") as full:
        process = start(FIT, full)
    assert process.communicate()[1] == b"lminfer: Cannot write the results: No space left on device.\n"
    assert process.returncode == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_while_waiting_for_input(number):
    Path("out.txt").write_text("old")
    with start(["fit", "-", "mpg ~ hp", "--output", "out.txt"]) as process:
        while not any(Path("spool").glob("lminfer-*")) and process.poll() is None:
            time.sleep(0.02)
        time.sleep(0.1)
        process.send_signal(number)
        assert process.wait(timeout=30) == 128 + number
        assert process.stderr.read() == b"lminfer: Interrupted.\n"
    assert Path("out.txt").read_text() == "old" and os.listdir("spool") == []


def test_workers_read_the_files(cli, halves):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "processes": False, "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", scheduler_port=0, **options) as cluster:
        for name in ("anova", "predict"):
            line = f"{name} north.csv south.csv 'mpg ~ hp + origin' --format json"
            remote = cli(f"{line} --scheduler {cluster.scheduler_address}").rows
            assert remote == [pytest.approx(row) for row in cli(line).rows]
