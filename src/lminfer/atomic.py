"""Writing a file so that it is either whole or untouched."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TypeAlias

from lminfer.errors import Error
from lminfer.lineage import check_not_input
from lminfer.text.catalogue import arguments, files

FilePath: TypeAlias = str | os.PathLike[str]

_STANDARD_STREAMS = {"/dev/stdout": 1, "/dev/fd/1": 1, "/dev/stderr": 2, "/dev/fd/2": 2}


def write_atomically(path: FilePath, content: str | bytes) -> None:
    """Replace the file at `path` with `content`, or leave it as it was. Text is written as UTF-8."""
    with atomic_file(path) as file:
        file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)


@contextmanager
def atomic_file(path: FilePath) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` once the block has ended without an exception."""
    name = os.fspath(path) if isinstance(path, str | os.PathLike) else None
    if not name or "\0" in name:
        raise Error(arguments.not_a_path(repr(path)))
    check_not_input(name)
    try:
        with _opened(os.path.expanduser(name)) as file:
            yield file
    except BrokenPipeError:
        raise  # The reader has seen enough, which is no fault in the input.
    except OSError as error:
        raise Error(files.cannot_write(name, error.errno, error.strerror or str(error))) from None


@contextmanager
def _opened(name: str) -> Iterator[BinaryIO]:
    if name in _STANDARD_STREAMS:
        # The shell may have pointed the stream at a file, which must be neither replaced nor emptied.
        with open(_STANDARD_STREAMS[name], "wb", closefd=False) as file:
            yield file
    elif name.endswith(os.sep) or (os.path.exists(name) and not os.path.isfile(name)):
        with open(name, "wb") as file:
            yield file
    else:
        with _replacement(os.path.realpath(name)) as file:
            yield file


@contextmanager
def _replacement(target: str) -> Iterator[BinaryIO]:
    try:
        mode = stat.S_IMODE(os.stat(target).st_mode)
    except FileNotFoundError:
        mode = None
    if mode is not None and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, target)  # A rename would get round the file's protection.
    temporary = os.path.join(os.path.dirname(target), f".lminfer-{os.urandom(8).hex()}.tmp")
    start_mode = 0o666 if mode is None else 0o600
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, start_mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if mode is not None:
            os.chmod(temporary, mode)
        os.replace(temporary, target)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary)
        raise
