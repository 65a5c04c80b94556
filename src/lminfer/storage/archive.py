"""The bytes of a saved model: a JSON document and arrays of floats, with a version and a checksum."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from typing import Any

import numpy as np

from lminfer.atomic import FilePath, atomic_file
from lminfer.errors import Error, type_of
from lminfer.storage.migration import migrated
from lminfer.text.catalogue import arguments, opening, saving

VERSION = 2
# The first byte is no text, and the line end shows a transfer that changed line ends.
SIGNATURE = b"\x89lminfer model\r\n"
MOST_BYTES = 2 << 30
MOST_DOCUMENT_BYTES = 64 << 20

# The signature, the version, and the bytes in the document and in the arrays.
_PREFIX = struct.Struct("<16sQQQ")
_CHECKSUM_BYTES = 32
_FLOAT = np.dtype("<f8")
_ARRAY = "$array"


def write_archive(path: FilePath, document: dict[str, Any]) -> None:
    """Write a document of JSON values and NumPy arrays."""
    import hashlib
    import json

    arrays: list[bytes] = []

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        arrays.append(value.astype(_FLOAT, copy=False).tobytes())
        return {_ARRAY: value.shape}

    text = json.dumps(document, default=set_aside, allow_nan=False, separators=(",", ":")).encode()
    array_bytes = sum(map(len, arrays))
    if len(text) > MOST_DOCUMENT_BYTES or len(text) + array_bytes > MOST_BYTES:
        raise Error(saving.too_large())
    checksum = hashlib.sha256()
    with atomic_file(path) as file:
        for piece in (_PREFIX.pack(SIGNATURE, VERSION, len(text), array_bytes), text, *arrays):
            checksum.update(piece)
            file.write(piece)
        file.write(checksum.digest())


def is_saved_model(path: FilePath) -> bool:
    """Whether a regular file begins as a saved model does. A pipe is left unread."""
    try:
        if not os.path.isfile(name := os.path.expanduser(path)):
            return False
        with open(name, "rb") as file:
            return file.read(8) == SIGNATURE[:8]
    except OSError:
        return False


def damaged(path: FilePath, cause: str) -> Error:
    return Error(saving.damaged(os.fspath(path), cause))


@contextmanager
def refusing_nonsense(path: FilePath) -> Iterator[None]:
    """Anyone can compute a checksum, so the contents are still foreign input."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        cause = str(error).splitlines()[0].rstrip(".") if isinstance(error, Error) else ""
        raise damaged(path, "its contents are not those of a model" + (cause and f" ({cause})")) from None


def _verified(path: FilePath) -> tuple[int, bytes, bytes]:
    import hashlib

    with open(os.path.expanduser(path), "rb") as file:
        prefix = file.read(_PREFIX.size)
        if not prefix or not SIGNATURE[:8].startswith(prefix[:8]):
            raise Error(saving.not_a_model(os.fspath(path)))
        if len(prefix) < _PREFIX.size:
            raise damaged(path, "it is cut short")
        signature, version, text_bytes, array_bytes = _PREFIX.unpack(prefix)
        if signature == SIGNATURE and version > VERSION:
            raise Error(saving.newer_format(os.fspath(path), version, VERSION))
        too_large = text_bytes > MOST_DOCUMENT_BYTES or text_bytes + array_bytes > MOST_BYTES
        if signature != SIGNATURE or version < 1 or too_large:
            raise damaged(path, "its first bytes have been altered")
        text, numbers, checksum = (
            file.read(text_bytes),
            file.read(array_bytes),
            file.read(_CHECKSUM_BYTES + 1),
        )
    if len(checksum) < _CHECKSUM_BYTES:
        raise damaged(path, "it is cut short")
    expected = hashlib.sha256(prefix + text)
    expected.update(numbers)
    if checksum != expected.digest():
        raise damaged(path, "it has been altered, and its checksum does not match")
    return version, text, numbers


def read_archive(path: FilePath) -> Any:
    """The document in a file, with its arrays back in their places, in the present format version."""
    import json

    if not isinstance(path, str | os.PathLike) or "\0" in os.fsdecode(path):
        raise Error(arguments.not_a_path(type_of(path)))
    try:
        version, text, numbers = _verified(path)
    except FileNotFoundError:
        raise Error(opening.absent(os.fspath(path))) from None
    except OSError as error:
        raise Error(opening.unreadable(f"'{os.fspath(path)}'", str(error.strerror))) from None
    taken = 0

    def put_back(entry: dict[str, Any]) -> Any:
        nonlocal taken
        if _ARRAY not in entry:
            return entry
        shape = entry[_ARRAY]
        if len(shape) > 8 or not all(type(extent) is int and extent >= 0 for extent in shape):
            raise Error(saving.bad_shape())
        array = np.frombuffer(numbers, _FLOAT, prod(shape), taken)
        taken += array.nbytes
        return array.astype(float).reshape(shape)

    with refusing_nonsense(path):
        return migrated(json.loads(text, object_hook=put_back), version)
