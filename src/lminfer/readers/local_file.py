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
from functools import cached_property
from typing import IO

import polars as pl

from lminfer.errors import Error, type_of
from lminfer.forking import check_polars_usable
from lminfer.text.catalogue import arguments, opening

_COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9](1AY&SY|\x17rE8P)": "bz2", rb"\xfd7zXZ\x00": "lzma"}


class EmptyFile(Error):
    """A file or a sheet that holds nothing, not even a header."""


@dataclass(frozen=True)
class LocalFile:
    name: str  # as a message, so that a page leaves it out
    path: str
    size: int
    modified: int
    magic: bytes  # the first bytes, which tell the format

    @cached_property
    def compression(self) -> str | None:
        return next((module for magic, module in _COMPRESSIONS.items() if re.match(magic, self.magic)), None)

    def check_unchanged(self) -> None:
        check_polars_usable()  # every pass starts here
        try:
            status = os.stat(self.path)
        except OSError:
            raise Error(opening.gone(self.name)) from None
        if (status.st_size, status.st_mtime_ns) != (self.size, self.modified):
            raise Error(opening.changed(self.name))

    def chunks(self, size: int, lead: int = 0) -> Iterator[bytes]:
        """The bytes, unpacked if they are compressed.

        To save copies, a chunk ends a line where it can, and the `lead` lines come apart from the rest.
        """
        opener = importlib.import_module(self.compression).open if self.compression else open
        with self.failing_as(f"{self.compression or 'text'} file"), opener(self.path, "rb") as file:
            yield from filter(None, (file.readline(1 << 16) for _ in range(min(lead, 1000))))
            while chunk := file.read(size if self.compression else self._to_line_end(file, size)):
                yield chunk

    def _to_line_end(self, file: IO[bytes], size: int) -> int:
        if (start := file.tell()) + size >= self.size:
            return max(self.size - start, 0)
        file.seek(start + size)
        extra = len(file.readline(min(size, 1 << 16)))
        file.seek(start)
        return size + extra

    @contextlib.contextmanager
    def failing_as(self, kind: str) -> Iterator[None]:
        """Turn whatever a library raises on a damaged file into one message."""
        try:
            yield
        except Error:
            raise
        except MemoryError:
            raise Error(opening.unreadable(self.name, "there is not enough memory")) from None
        except (Exception, pl.exceptions.PanicException) as error:
            self.check_unchanged()
            cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200].rstrip(".")
            raise Error(opening.damaged(self.name, kind, cause)) from None


def open_local(path: str | os.PathLike[str]) -> LocalFile:
    if not isinstance(path, str | os.PathLike):
        raise Error(arguments.not_a_path(type_of(path)))
    check_polars_usable()
    name = os.fsdecode(path)
    shown = name.encode(errors="replace").decode()
    try:
        if name == "-":
            if not hasattr(sys.stdin, "buffer"):
                raise Error(opening.closed_input())
            return _spooled("standard input", sys.stdin.buffer)
        local = name if os.path.lexists(name) else os.path.expanduser(name)
        with open(local, "rb") as file:
            mode, real = os.fstat(file.fileno()).st_mode, os.path.realpath(local)
            if stat.S_ISREG(mode) and os.path.exists(real):
                return _described(shown, real, file)
            if (stat.S_ISCHR(mode) or stat.S_ISBLK(mode)) and not file.isatty():
                raise Error(opening.device(shown))
            return _spooled(shown, file)
    except FileNotFoundError:
        if re.match(r"\w\w+://", name):
            raise Error(opening.url(shown)) from None
        raise Error(opening.absent(shown)) from None
    except IsADirectoryError:
        raise Error(opening.folder(shown)) from None
    except Error:
        raise
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise Error(opening.unreadable("standard input" if name == "-" else shown, str(cause))) from None


def _described(name: str, path: str, file: IO[bytes]) -> LocalFile:
    status = os.fstat(file.fileno())
    if not status.st_size:
        raise EmptyFile(opening.empty(name))
    file.seek(0)
    return LocalFile(opening.file_name(name), path, status.st_size, status.st_mtime_ns, file.read(512))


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
            raise Error(opening.not_copied(name, os.path.dirname(path), str(error.strerror))) from None
        raise
    weakref.finalize(source, _remove, path, os.getpid())
    return source


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:  # a forked child leaves its parent's copy alone
        with contextlib.suppress(OSError):
            os.unlink(path)
