"""Runs the examples on a page of the manual. As a script, it redraws the pictures that the pages show."""

import contextlib
import doctest
import io
import re
import shutil
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    """The language and the text of each fenced block, in order."""
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    return [(language, text) for language, text in found if language in languages]


@contextlib.contextmanager
def scratch_folder():
    """Work in an empty folder that has a copy of the example data."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(ROOT / "examples", "examples")
        yield Path(folder)


def check_transcript(test):
    report = []
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    assert not runner.run(test, out=report.append, clear_globs=False).failed, "".join(report)


def run_python(page):
    """A page's blocks share their names. The output in a `pycon` block must be what comes."""
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    names = {"__name__": "example"}
    for language, text in blocks(page, "python", "pycon"):
        if language == "python":
            with contextlib.redirect_stdout(io.StringIO()):
                exec(compile(text, page.name, "exec"), names)
        else:
            # To doctest, a blank line would end the output.
            test = doctest.DocTestParser().get_doctest(
                text.replace("\n\n", "\n"), names, page.name, page.name, 0
            )
            check_transcript(test)
            names = test.globs
    plt.close("all")


if __name__ == "__main__":
    for page in PAGES:
        if shown := re.findall(r"images/([\w-]+\.png)", page.read_text(encoding="utf-8")):
            with scratch_folder() as folder:
                run_python(page)
                for name in shown:
                    shutil.copy(folder / name, ROOT / "docs" / "images" / name)
