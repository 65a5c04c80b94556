"""Kernels that run under NumPy on small jobs, and are compiled once that pays.

A kernel is a function on arrays that allocates nothing. It may call the primitives and any other plain
function of this package, which are compiled along with it.

Compiling takes seconds, so the first large job after an install does without, unless that would take longer
still. It leaves a mark beside numba's cache, and the next large job compiles.
"""

import os
import sys
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import FunctionType
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from lminfer.numerics import primitives

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# About what it takes to import numba and load cached kernels, and to compile a large kernel.
_LOADING_SECONDS, _COMPILING_SECONDS = 0.3, 5.0
# Without reference counts, a slice of an array is free.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}

_lock = threading.RLock()
_registered: set[FunctionType] = set()


class _Process:
    uncompiled_seconds = 0.0
    jobs = 0


def begin_job() -> None:
    _Process.jobs += 1


def _callees(function: Any, found: set[FunctionType]) -> set[FunctionType]:
    for name in function.__code__.co_names:
        callee = function.__globals__.get(name)
        if (
            isinstance(callee, FunctionType)
            and callee.__module__.startswith("lminfer.")
            and callee not in found
        ):
            found.add(callee)
            _callees(callee, found)
    return found


def _load_lightly(dispatcher: Any) -> None:
    """Before it reads its cache, numba imports all that it can compile, scipy.linalg too: a quarter of a
    second. Cached code needs none of that. There is no public way round, so numba's version is bounded."""
    from numba.core.runtime import rtsys

    cache = dispatcher._cache

    def load(signature: object, context: object) -> object:
        rtsys.initialize(context)
        return cache._load_overload(signature, context)

    cache.load_overload = load


class Kernel(Generic[Arguments, Result]):
    """`Kernel(function).for_job(seconds)(arguments)`, given a rough uncompiled running time."""

    def __init__(self, function: Callable[Arguments, Result]) -> None:
        self.function = function
        self._dispatcher: Any = None
        self._seconds = 0.0  # spent uncompiled
        self._marked_in: int | None = None  # the job that left the mark

    def for_job(self, seconds: float) -> Callable[Arguments, Result]:
        return self.compiled if self.compiles(seconds) else self.uncompiled

    def compiles(self, seconds: float) -> bool:
        """Whether work that would take this long uncompiled is better compiled."""
        if self._dispatcher is not None:
            return True
        worth_loading = "numba" in sys.modules or _Process.uncompiled_seconds + seconds > _LOADING_SECONDS
        if worth_loading and self._is_cached:
            return True
        if self._seconds + seconds < _LOADING_SECONDS:
            return False
        if self._marked_in is None:
            self._marked_in = -1 if self._leave_mark() else _Process.jobs
        return self._marked_in != _Process.jobs or self._seconds + seconds > _COMPILING_SECONDS

    def compiles_or_counts(self, seconds: float) -> bool:
        """As `compiles`, for a caller that otherwise does the work in another way, in about this time."""
        if not (compiles := self.compiles(seconds)):
            self._count(seconds)
        return compiles

    def _count(self, seconds: float) -> None:
        self._seconds += seconds
        _Process.uncompiled_seconds += seconds

    def uncompiled(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        start = time.thread_time()
        with np.errstate(all="ignore"):
            result = self.function(*args, **kwargs)
        self._count(time.thread_time() - start)
        return result

    def compiled(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        dispatcher = self._dispatcher or self._new_dispatcher(cache=True)
        try:
            result: Result = dispatcher(*args, **kwargs)
        except Exception:
            # A kernel raises nothing, so it has not run: the cache is damaged, or cannot be written.
            # Any other fault comes again from the second attempt.
            for file in self._cache_files("*.nb?"):
                with suppress(OSError):
                    file.unlink()
            result = self._new_dispatcher(cache=False, replacing=dispatcher)(*args, **kwargs)
        return result

    @cached_property
    def _cache_name(self) -> str:
        """Changes with any callee's file: numba itself watches only the kernel's own."""
        files = {callee.__code__.co_filename for callee in _callees(self.function, set())}
        files |= {__file__, str(Path(__file__).with_name("intrinsics.py"))}
        stamp = zlib.crc32(repr([os.stat(file).st_mtime for file in sorted(files)]).encode())
        return f"{self.function.__name__}_{stamp:08x}"

    @cached_property
    def _cache_folder(self) -> Path:
        """Where numba keeps this kernel, or a folder above that."""
        home = Path(self.function.__code__.co_filename).parent
        if chosen := os.environ.get("NUMBA_CACHE_DIR"):
            return Path(chosen)
        if os.access(home, os.W_OK):
            return home / "__pycache__"
        return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "numba")

    def _cache_files(self, ending: str) -> list[Path]:
        return list(self._cache_folder.rglob(f"*.{self._cache_name}-{ending}"))

    @cached_property
    def _is_cached(self) -> bool:
        return bool(self._cache_files("*.nbi"))

    def _leave_mark(self) -> bool:
        """Returns whether an earlier process had left it."""
        try:
            self._cache_folder.mkdir(parents=True, exist_ok=True)
            (self._cache_folder / f"{self._cache_name}.wanted").touch(exist_ok=False)
        except OSError as error:
            return isinstance(error, FileExistsError)
        return False

    def _new_dispatcher(self, *, cache: bool, replacing: object = None) -> Any:
        with _lock:
            if self._dispatcher is replacing:
                import numba

                import lminfer.numerics.intrinsics  # noqa: F401

                for callee in _callees(self.function, set()) - _registered:
                    if callee.__module__ != primitives.__name__:
                        # A call copies every array's description, which is half of a small model's time.
                        numba.extending.register_jitable(forceinline=True, **_OPTIONS)(callee)
                    _registered.add(callee)
                named = FunctionType(self.function.__code__, self.function.__globals__)
                named.__qualname__ = self._cache_name
                dispatcher = numba.njit(named, nogil=True, **_OPTIONS)
                if cache:
                    with suppress(RuntimeError):  # no folder to keep a cache in
                        dispatcher.enable_caching()
                        _load_lightly(dispatcher)
                self._dispatcher = dispatcher
            return self._dispatcher
