"""polars hangs in a process that was forked after its threads had started."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from lminfer.errors import Error
from lminfer.text.catalogue import data

_THREAD_NAMES = ("polars-", "async-executor", "tokio-")
_started = _orphaned = False


def _before_fork() -> None:
    global _started
    _started = "polars" in sys.modules
    if _started and sys.platform == "linux":  # where it can be seen whether importing was all
        with suppress(OSError):
            names = Path("/proc/self/task").glob("*/comm")
            _started = any(name.read_text().startswith(_THREAD_NAMES) for name in names)


def _in_child() -> None:
    global _orphaned
    _orphaned |= _started


def check_polars_usable() -> None:
    if _orphaned:
        raise Error(data.forked())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
