"""A progress bar that appears only for long work, and only on a terminal."""

import sys
import threading
from time import monotonic
from typing import TYPE_CHECKING

from lminfer.errors import printable

if TYPE_CHECKING:
    from rich.progress import Progress

_DELAY_SECONDS = 1.0
# Held while a bar is shown, so that nested or parallel work does not draw over it.
_TERMINAL = threading.Lock()


class progress:
    """A context manager that gives `update(share)`: the share of the work done, or None if unknown.

    >>> with progress("Reading") as update:
    ...     update(0.5)
    """

    __slots__ = ("_bar", "_description", "_due")

    def __init__(self, description: str) -> None:
        self._description = description
        self._due = monotonic() + _DELAY_SECONDS
        self._bar: Progress | None = None

    def __enter__(self) -> "progress":
        return self

    def __call__(self, share: float | None) -> None:
        if self._bar is None and monotonic() >= self._due:
            self._show()
        if self._bar is not None and share is not None:
            self._bar.update(self._bar.task_ids[0], total=1.0, completed=share)

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            try:
                self._bar.stop()
            finally:
                _TERMINAL.release()

    def _show(self) -> None:
        self._due = float("inf")
        if sys.stderr is None or not sys.stderr.isatty():
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

        bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=Console(file=sys.stderr),
            transient=True,
            redirect_stdout=False,  # Results must stay on standard output.
            redirect_stderr=False,
        )
        bar.add_task(printable(self._description), total=None)
        if _TERMINAL.acquire(blocking=False):
            self._bar = bar
            bar.start()
