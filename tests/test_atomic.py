import errno
import os
import stat
import subprocess
import sys

import pytest

from lminfer.atomic import atomic_file, write_atomically
from lminfer.errors import Error


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "old"
    path.write_text("old")
    return path


def is_untouched(path):
    return path.read_text() == "old" and list(path.parent.iterdir()) == [path]


def test_text_is_utf8_and_bytes_are_kept(old):
    write_atomically(old, "σ\n")
    assert old.read_bytes() == b"\xcf\x83\n"
    write_atomically(str(old), b"\xff")
    assert old.read_bytes() == b"\xff"
    assert list(old.parent.iterdir()) == [old]


def test_a_new_file_honours_umask_and_an_old_one_keeps_its_mode(old, tmp_path):
    old.chmod(0o664)
    previous = os.umask(0o027)
    try:
        write_atomically(tmp_path / "new", "new")
        write_atomically(old, "new")
    finally:
        os.umask(previous)
    assert stat.S_IMODE((tmp_path / "new").stat().st_mode) == 0o640
    assert stat.S_IMODE(old.stat().st_mode) == 0o664


def test_a_link_and_a_tilde_are_followed(old, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "link").symlink_to("old")
    write_atomically("~/link", "new")
    assert (tmp_path / "link").is_symlink()
    assert old.read_text() == "new"


def test_the_longest_name_can_be_written(tmp_path):
    write_atomically(tmp_path / ("x" * 255), "new")
    assert (tmp_path / ("x" * 255)).read_text() == "new"


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_atomically(tmp_path / "pipe", "new")
    assert os.read(reader, 10) == b"new"
    os.close(reader)


def test_standard_output_that_appends_to_a_file_keeps_the_file(old):
    script = "from lminfer.atomic import write_atomically; write_atomically('/dev/stdout', ' new')"
    with old.open("a") as file:
        subprocess.run([sys.executable, "-c", script], stdout=file, check=True)
    assert old.read_text() == "old new"


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ZeroDivisionError])
def test_a_failure_leaves_the_old_file(old, failure):
    with pytest.raises(failure), atomic_file(old) as file:
        file.write(b"half")
        raise failure
    assert is_untouched(old)


@pytest.mark.parametrize(("code", "cause"), [(errno.ENOSPC, "disk is full"), (errno.EACCES, "permission")])
def test_a_failing_disk_gives_one_error(old, monkeypatch, code, cause):
    def fail(descriptor):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(Error, match=cause):
        write_atomically(old, "new")
    assert is_untouched(old)


def test_a_protected_file_is_not_replaced(old, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # Root ignores real modes.
    with pytest.raises(Error, match="permission"):
        write_atomically(old, "new")
    assert is_untouched(old)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing/file", "folder does not exist"),
        ("old/file", "folder does not exist"),
        (".", "it is a folder"),
        ("missing/", "it is a folder"),
        ("a\0b", "Give the path"),
    ],
)
def test_a_bad_path_gives_one_error(old, name, cause):
    with pytest.raises(Error, match=cause):
        write_atomically(f"{old.parent}/{name}", "new")
    assert is_untouched(old)
