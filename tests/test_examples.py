"""Every example in the README, the manual and the docstrings runs."""

import doctest
import importlib
import os
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest
from pages import PAGES, blocks, check_transcript, run_python, scratch_folder

import lminfer

MODULES = [module.name for module in pkgutil.walk_packages(lminfer.__path__, "lminfer.")]
WITH_EXAMPLES = [
    name
    for name in MODULES
    if ">>>" in Path(importlib.util.find_spec(name).origin).read_text(encoding="utf-8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    with scratch_folder():
        run_python(page)
        # The page on the command line has tests of its own, which also check the output.
        commands = [] if page.name == "command-line.md" else blocks(page, "sh")
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        for line in (line for _, text in commands for line in text.replace("\\\n", "").splitlines()):
            if line.startswith("lminfer ") and "--scheduler" not in line:
                done = subprocess.run(line, shell=True, env=os.environ | {"PATH": path}, capture_output=True)
                assert done.returncode == 0, (line, done.stderr)


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_docstrings(name):
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    tests = [test for test in doctest.DocTestFinder().find(importlib.import_module(name)) if test.examples]
    assert tests
    with scratch_folder():
        for test in tests:
            check_transcript(test)
    plt.close("all")
