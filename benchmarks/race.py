"""Time rival calls in turn, and compare their answers."""

import shutil
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

import lminfer as lm
from benchmarks.data import simulated, with_factor

SIZES = (100, 100_000, 5_000_000)


class Entry(NamedTuple):
    """`run` is timed. `answer` is not: it turns the result into arrays that rivals must agree on."""

    name: str
    run: Callable[[], Any]
    answer: Callable[[Any], Sequence[Any]] | None = None


class SelfTimed(NamedTuple):
    """The result of a call that holds its own stopwatch, such as one in another language."""

    seconds: float
    result: Any


class Race(NamedTuple):
    """With `truth`, lminfer is held to 10 digits of that, and the peers' digits are only reported."""

    ours: Entry
    peers: Sequence[Entry] = ()
    baseline: Entry | None = None
    truth: Sequence[Any] | None = None
    too_slow: str = ""
    tolerance: float = 1e-6


class Outcome(NamedTuple):
    name: str
    time: float | None = None
    baseline: float | None = None
    peer: str = ""
    peer_time: float | None = None
    answers: str = ""


class Effort(NamedTuple):
    """Each rival has `turns` turns of at least `turn` seconds, and stops early after `patience` seconds."""

    turns: int
    turn: float
    patience: float


# A turn outlasts the spinning of the previous rival's idle BLAS threads.
CAREFUL, BRISK, ONCE = Effort(5, 0.25, 6), Effort(3, 0.04, 0.5), Effort(1, 0, 0)


def installed(name):
    """Whether the package that a name such as "polars-ds, with dummies" starts with is there."""
    package = name.split()[0].rstrip(",")
    return bool(shutil.which("Rscript") if package == "R" else find_spec(package.replace("-", "_")))


def warm_up():
    """Get past the point where lminfer changes to compiled kernels, as a long-lived process does."""
    frame = simulated(100_000, 3)
    for rows in (frame, *[frame.head(100)] * 500):
        lm.fit("y ~ .", rows).coefficients()
    # Numbering text and merging batches have kernels of their own.
    frame = with_factor(simulated(2_000_000, 3), "g", 20)
    for _ in range(30):
        lm.fit("y ~ .", frame)


def right_digits(answer, truth):
    """The fewest right digits in any number, from 0 to 15. Where the truth is 0, the error is absolute."""
    found, exact = (np.concatenate([np.asarray(part, float) for part in parts]) for parts in (answer, truth))
    errors = np.abs(found - exact) / np.where(exact == 0, 1, np.abs(exact))
    return abs(float(np.log10(np.clip(np.nan_to_num(errors, nan=1).max(), 1e-15, 1))))


def agree(first, second, tolerance):
    pairs = [(np.asarray(a, float), np.asarray(b, float)) for a, b in zip(first, second, strict=True)]
    return all(a.shape == b.shape and np.allclose(a, b, tolerance, 1e-9 * np.abs(b).max()) for a, b in pairs)


def _best_times(entries, effort):
    """The best time and the answer of each. A first run may import or compile, so it is never the last."""
    times, answers = [[] for _ in entries], [None] * len(entries)
    for turn in range(effort.turns):
        for i, entry in enumerate(entries):
            if turn >= 2 and sum(times[i]) > effort.patience:
                continue
            end = perf_counter() + effort.turn
            while len(times[i]) <= turn or perf_counter() < end:
                start = perf_counter()
                result = entry.run()
                seconds = perf_counter() - start
                if isinstance(result, SelfTimed):
                    seconds, result = result
                times[i].append(seconds)
                if entry.answer and answers[i] is None:
                    answers[i] = entry.answer(result)
                del result
    return [min(each) for each in times], answers


class Bench(NamedTuple):
    """The options of a run, a folder for its files, and the faults found so far."""

    folder: Path
    keyword: str
    most_rows: int
    once: bool
    nist: Path
    certified: Path
    faults: list[str]

    def selected(self, named):
        return {name: value for name, value in named.items() if self.keyword.lower() in name.lower()}

    def sizes(self):
        return sorted({min(size, self.most_rows) for size in SIZES})

    def race(self, name, race, effort=BRISK):
        peers = [peer for peer in race.peers if installed(peer.name)]
        entries = [race.ours, *peers, *filter(None, [race.baseline])]
        try:
            times, answers = _best_times(entries, ONCE if self.once else effort)
        except Exception as error:  # it fails the run, but the other rows are still worth having
            self.faults.append(f"{name}: {getattr(error, 'stderr', None) or repr(error)}")
            return Outcome(name, answers="**failed**")
        baseline = times[-1] if race.baseline else None
        absent = f"{race.peers[0].name}: not installed" if race.peers else ""
        peer, peer_time = f"{race.too_slow}: not run at this size" if race.too_slow else absent, None
        if peers:
            peer_time, peer = min(zip(times[1:], (peer.name for peer in peers), strict=False))
        rivals = [(p.name, answer) for p, answer in zip(peers, answers[1:], strict=False) if p.answer]
        return Outcome(name, times[0], baseline, peer, peer_time, self._judge(name, race, answers[0], rivals))

    def _judge(self, name, race, ours, rivals):
        if race.truth is not None:
            digits = right_digits(ours, race.truth)
            if digits < 10:
                self.faults.append(f"{name}: only {digits:.1f} digits are right.")
            others = (f"{rival} {right_digits(answer, race.truth):.1f}" for rival, answer in rivals)
            return "; ".join([f"{digits:.1f} right digits", *others])
        differing = [rival for rival, answer in rivals if not agree(ours, answer, race.tolerance)]
        self.faults.extend(f"{name}: the answer differs from that of {rival}." for rival in differing)
        return "**differ**" if differing else "agree" if rivals else ""
