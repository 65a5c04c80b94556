"""A local file or a spooled pipe: its bytes, and whether they have changed."""

import contextlib
import importlib
import os
import re
import stat
import sys
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import polars as pl

from lminfer.errors import Error, quoted
from lminfer.text.privacy import Note, private

_COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9](1AY&SY|\x17rE8P)": "bz2", rb"\xfd7zXZ\x00": "lzma"}


class EmptyFile(Error):
    """A file or a sheet that holds nothing, not even a header."""


@dataclass(frozen=True)
class LocalFile:
    name: Note
    path: str
    size: int
    modified: int
    magic: bytes  # the first bytes, which tell the format

    @property
    def compression(self) -> str | None:
        return next((module for magic, module in _COMPRESSIONS.items() if re.match(magic, self.magic)), None)

    def check_unchanged(self) -> None:
        try:
            status = os.stat(self.path)
        except OSError:
            raise Error(f"{self.name} has changed since it was opened: it is gone.") from None
        if (status.st_size, status.st_mtime_ns) != (self.size, self.modified):
            raise Error(f"{self.name} has changed since it was opened. Start again from the new file.")

    def chunks(self, size: int) -> Iterator[bytes]:
        """The bytes, unpacked if they are compressed. Where it can, a chunk ends a line, to save a copy."""
        opener = importlib.import_module(self.compression).open if self.compression else open
        with self.failing_as(f"{self.compression or 'text'} file"), opener(self.path, "rb") as file:
            while chunk := file.read(size if self.compression else _to_line_end(file, size)):
                yield chunk

    @contextlib.contextmanager
    def failing_as(self, kind: str) -> Iterator[None]:
        """Turn whatever a library raises on a damaged file into one message."""
        try:
            yield
        except Error:
            raise
        except (Exception, pl.exceptions.PanicException) as error:
            self.check_unchanged()
            cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200].rstrip(".")
            raise Error(
                f"Cannot read {self.name}: the {kind} may be damaged or cut short ({cause}). Save it again."
            ) from None


def open_local(path: str | os.PathLike[str]) -> LocalFile:
    if not isinstance(path, str | os.PathLike):
        raise Error(f"Expected the path of a file, not {type(path).__name__}.")
    name = os.fsdecode(path)
    shown = name.encode(errors="replace").decode()
    try:
        if name == "-":
            if not hasattr(sys.stdin, "buffer"):
                raise Error("Standard input is closed. Name a file.")
            return _spooled("standard input", sys.stdin.buffer)
        local = name if os.path.lexists(name) else os.path.expanduser(name)
        with open(local, "rb") as file:
            mode, real = os.fstat(file.fileno()).st_mode, os.path.realpath(local)
            if stat.S_ISREG(mode) and os.path.exists(real):
                return _described(shown, real, file)
            if (stat.S_ISCHR(mode) or stat.S_ISBLK(mode)) and not file.isatty():
                raise Error(f"{shown} is a device. Name a file or a pipe.")
            return _spooled(shown, file)
    except FileNotFoundError:
        if re.match(r"\w\w+://", name):
            raise Error(
                f"{quoted(shown)} is a URL, and only local files are read. Download it first."
            ) from None
        raise Error(f"There is no file '{shown}'. Check the path and the current folder.") from None
    except IsADirectoryError:
        raise Error(f"{shown} is a folder. Name a file in it.") from None
    except Error:
        raise
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise Error(f"Cannot read {'standard input' if name == '-' else shown}: {cause}.") from None


def _to_line_end(file: IO[bytes], size: int) -> int:
    start = file.tell()
    file.seek(start + size)
    extra = len(file.readline(min(size, 1 << 16)))
    file.seek(start)
    return size + extra


def _described(name: str, path: str, file: IO[bytes]) -> LocalFile:
    status = os.fstat(file.fileno())
    if not status.st_size:
        raise EmptyFile(f"{name} is empty.")
    file.seek(0)
    return LocalFile(private(name, "the file"), path, status.st_size, status.st_mtime_ns, file.read(512))


def _spooled(name: str, pipe: IO[bytes]) -> LocalFile:
    """Copy a pipe to a private file, which lasts as long as the result."""
    import tempfile

    handle, path = tempfile.mkstemp(prefix="lminfer-")
    try:
        with open(handle, "w+b") as file:
            while chunk := pipe.read(1 << 20):
                file.write(chunk)
            file.flush()
            source = _described(name, path, file)
    except BaseException as error:
        os.unlink(path)
        if isinstance(error, OSError):
            raise Error(f"Cannot copy {name} to {os.path.dirname(path)}: {error.strerror}.") from None
        raise
    weakref.finalize(source, _remove, path, os.getpid())
    return source


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:  # a forked child leaves its parent's copy alone
        with contextlib.suppress(OSError):
            os.unlink(path)
