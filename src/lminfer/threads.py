"""One pool of threads for batches. The kernels release the GIL, so they run side by side."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeVar

from lminfer.errors import Error
from lminfer.text.catalogue import arguments

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

Item = TypeVar("Item")
Result = TypeVar("Result")

_PREFIX = "lminfer-worker"


def thread_count() -> int:
    """The cores that this process may use, capped by LMINFER_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cap = os.environ.get("LMINFER_THREADS", "").strip()
    if cap and not (cap.isdecimal() and int(cap) > 0):
        raise Error(arguments.bad_thread_count(cap))
    return min(cores, int(cap)) if cap else cores


@cache
def _pool(threads: int, process: int) -> "ThreadPoolExecutor":
    """Keyed by process, because a forked child inherits a pool but none of its threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(threads, _PREFIX)


def map_in_order(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on the pool. Items are drawn on the calling thread, and only a few are held at a time."""
    rest = iter(items)
    head = list(islice(rest, 2))
    alone = len(head) < 2 or threading.current_thread().name.startswith(_PREFIX)
    items = chain(iter(head), rest)
    del head
    if alone or (threads := thread_count()) == 1:
        yield from map(work, items)
        return
    pool = _pool(threads, os.getpid())
    running: deque[Future[Result]] = deque()
    try:
        with one_blas_thread():
            for item in items:
                running.append(pool.submit(work, item))
                while running and (len(running) > threads + 1 or running[0].done()):
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


class _Blas:
    lock = threading.Lock()
    callers = 0  # that are within `one_blas_thread`
    limiter: Any = None


@cache
def _blas_libraries() -> Any:
    """Finding them takes milliseconds."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For many middling products. BLAS's threads spin as they wait, and so take cores from all other work.

    The limit is the whole process's, so it is lifted when the last caller leaves.
    """
    with _Blas.lock:
        if not _Blas.callers:
            _Blas.limiter = _blas_libraries().limit(limits=1)
        _Blas.callers += 1
    try:
        yield
    finally:
        with _Blas.lock:
            _Blas.callers -= 1
            if not _Blas.callers:
                _Blas.limiter.restore_original_limits()


def one_blas_thread_for(multiplications: float) -> AbstractContextManager[None]:
    """`one_blas_thread`, unless the work is too small for BLAS to share out, or to repay finding it."""
    return one_blas_thread() if multiplications > 2e5 else nullcontext()
