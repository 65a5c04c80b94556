import io
import sys

import pytest

import lminfer.progress
from lminfer.progress import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(lminfer.progress, "monotonic", lambda: now[0])
    monkeypatch.setenv("TERM", "xterm")
    return now


@pytest.mark.parametrize(("stream", "seconds"), [(Terminal, 0.5), (io.StringIO, 60)])
def test_short_or_redirected_work_is_silent(clock, monkeypatch, stream, seconds):
    monkeypatch.setattr(sys, "stderr", stream())
    with progress("Reading") as update:
        clock[0] = seconds
        update(0.5)
    assert sys.stderr.getvalue() == ""


def test_long_work_shows_a_bar_and_leaves_results_on_standard_output(clock, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stderr", Terminal())
    with progress("Reading [bold]") as update:
        clock[0] = 2
        update(None)
        update(0.5)
        print("result")
    assert "Reading [bold]" in sys.stderr.getvalue()
    assert "50%" in sys.stderr.getvalue()
    assert capsys.readouterr().out == "result\n"


def test_one_bar_at_a_time_and_ctrl_c_frees_the_terminal(clock, monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    with pytest.raises(KeyboardInterrupt), progress("Outer") as outer, progress("Inner") as inner:
        clock[0] = 2
        outer(0.1)
        inner(0.1)
        raise KeyboardInterrupt
    with progress("Later") as update:
        clock[0] = 4
        update(0.1)
    shown = sys.stderr.getvalue()
    assert [name in shown for name in ("Outer", "Inner", "Later")] == [True, False, True]
    assert shown.count("\x1b[?25l") == shown.count("\x1b[?25h") == 2  # The cursor is hidden, then restored.
