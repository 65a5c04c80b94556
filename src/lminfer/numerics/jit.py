"""Kernels that run as plain Python on small jobs, and are compiled once that pays.

A kernel is a function on arrays that allocates nothing. It may call the primitives and any other plain
function of this package, which are compiled along with it.
"""

import os
import threading
import zlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from types import FunctionType
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from lminfer.numerics import primitives

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Seconds of uncompiled work that a process accepts: about the cost of loading cached kernels, and a good
# part of the cost of compiling them.
_PATIENCE_IF_CACHED, _PATIENCE = 0.3, 2.5
_MOST_UNCOMPILED_CALLS = 400
# Without reference counts, a slice of an array is free.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}

_lock = threading.RLock()
_registered: set[FunctionType] = set()


class _Uncompiled:
    seconds = 0.0
    calls = 0
    over = False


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
    second. Cached code needs none of that, and the compiler imports it for itself."""
    from numba.core.runtime import rtsys

    def load(signature: object, context: object) -> object:
        rtsys.initialize(context)
        with cache._guard_against_spurious_io_errors():
            return cache._load_overload(signature, context)

    # These are private to numba. Without them it only starts more slowly.
    cache: Any = getattr(dispatcher, "_cache", None)
    if hasattr(cache, "_load_overload") and hasattr(cache, "_guard_against_spurious_io_errors"):
        cache.load_overload = load


class Kernel(Generic[Arguments, Result]):
    """`Kernel(function).for_job(seconds)(arguments)`, given a rough uncompiled running time."""

    def __init__(self, function: Callable[Arguments, Result]) -> None:
        self.function = function
        self._dispatcher: Callable[Arguments, Result] | None = None

    def for_job(self, seconds: float) -> Callable[Arguments, Result]:
        if not _Uncompiled.over:
            _Uncompiled.seconds += seconds
            _Uncompiled.calls += 1
            spent = _Uncompiled.seconds
            patient = spent < _PATIENCE_IF_CACHED or (spent < _PATIENCE and not self._cached())
            if patient and _Uncompiled.calls < _MOST_UNCOMPILED_CALLS:
                return self.uncompiled
            _Uncompiled.over = True
        return self._dispatcher or self._compile()

    def uncompiled(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with np.errstate(all="ignore"):
            return self.function(*args, **kwargs)

    @cached_property
    def _cache_name(self) -> str:
        """Changes with any callee's file: numba itself watches only the kernel's own."""
        files = {callee.__code__.co_filename for callee in _callees(self.function, set())}
        files |= {__file__, str(Path(__file__).with_name("intrinsics.py"))}
        stamp = zlib.crc32(repr([os.stat(file).st_mtime for file in sorted(files)]).encode())
        return f"{self.function.__name__}_{stamp:08x}"

    def _cached(self) -> bool:
        folder = Path(self.function.__code__.co_filename).with_name("__pycache__")
        return any(folder.glob(f"*.{self._cache_name}-*.nbi"))

    def _compile(self) -> Callable[Arguments, Result]:
        with _lock:
            if self._dispatcher is None:
                import numba

                import lminfer.numerics.intrinsics  # noqa: F401

                for callee in _callees(self.function, set()) - _registered:
                    if callee.__module__ != primitives.__name__:
                        # A call copies every array's description, which is half of a small model's time.
                        numba.extending.register_jitable(forceinline=True, **_OPTIONS)(callee)
                    _registered.add(callee)
                named = FunctionType(self.function.__code__, self.function.__globals__)
                named.__qualname__ = self._cache_name
                try:
                    self._dispatcher = numba.njit(named, nogil=True, cache=True, **_OPTIONS)
                    _load_lightly(self._dispatcher)
                except RuntimeError:  # no folder to keep a cache in
                    self._dispatcher = numba.njit(named, nogil=True, **_OPTIONS)
            return self._dispatcher
