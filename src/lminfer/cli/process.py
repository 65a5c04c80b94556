"""The program as a process: its threads, standard streams, signals and exit."""

import atexit
import codecs
import gc
import io
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from lminfer.cli.commands import PROGRAM
from lminfer.cli.running import complain, run

_THREAD_CAPS = ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS")
_SIGNS = (
    "²^2 ³^3 ⁻^- ¹1 ᵀ' −- ×* ·* √sqrt ±+/- ≤<= ≥>= ≠!= ≈~ ∞inf …... ‖| ₀0 ₁1 ₂2 ᵢ_i \u0304bar ȳybar ŷyhat ée"
)
_LETTERS = "αalpha βbeta εe λlambda μmu νnu σsigma χchi Σsum"
_IN_ASCII = {pair[0]: pair[1:] for pair in f"{_SIGNS} {_LETTERS}".split()}


def main() -> NoReturn:
    """The entry point of `lminfer`."""
    if "_LMINFER_COMPLETE" in os.environ:
        PROGRAM.main(prog_name="lminfer")
    received, outcome = _catch_signals(), list[int]()
    atexit.register(_leave, outcome)  # first, so that it runs after every other clean-up
    try:
        # Most objects are made by imports and live to the end, so looking for garbage among them is waste.
        gc.set_threshold(200_000)
        _limit_threads()
        _prepare_streams()
        status = run(sys.argv[1:])
    except BaseException as error:
        # A library that is interrupted may raise something else in place of KeyboardInterrupt.
        if not (received or isinstance(error, KeyboardInterrupt)):
            raise
        complain("Interrupted.")
        status = 128 + (received[0] if received else signal.SIGINT)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    outcome.append(status)
    sys.exit(status)


def _leave(outcome: list[int]) -> None:
    """Exit without taking the interpreter apart, which takes as long as a small fit."""
    for status in outcome:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with suppress(OSError):
                stream.flush()
        os._exit(status)


def _catch_signals() -> list[int]:
    """Stop by an exception, so that half-written files are removed. The list gets each signal's number."""
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)
    return received


def _limit_threads() -> None:
    # OpenBLAS's idle threads would spin for 2^28 cycles, on cores that the reader needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    if (cap := os.environ.get("LMINFER_THREADS", "").strip()).isdecimal() and int(cap) > 0:
        for name in _THREAD_CAPS:
            os.environ.setdefault(name, str(min(int(cap), os.cpu_count() or 1)))


def _spelt_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    signs = error.object[error.start : error.end]
    return "".join(_IN_ASCII.get(sign) or ascii(sign)[1:-1] for sign in signs), error.end


def _prepare_streams() -> None:
    codecs.register_error("lminfer.spell", _spelt_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="lminfer.spell")
