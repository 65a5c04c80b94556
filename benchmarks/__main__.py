"""Time lminfer beside its peers, compare the answers, and print Markdown tables."""

import argparse
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.markdown import machine
from benchmarks.race import Bench, warm_up

SECTIONS = (
    "targets",
    "panels",
    "mixed",
    "resampling",
    "features",
    "tenfold",
    "extras",
    "resources",
    "files",
    "contrasts",
    "many",
    "short_cuts",
    "digits",
    "levels",
    "forms",
    "methods",
    "commands",
)
SHARED = Path(__file__).resolve().parents[2] / "shared"


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="section", help=f"{', '.join(SECTIONS)}; all by default")
    add("-k", default="", metavar="TEXT", help="only the work whose name holds this text")
    add("--most-rows", type=int, default=5_000_000, metavar="N", help="shrink larger data to N rows")
    add("--once", action="store_true", help="run each call once: checks answers, but the times are cold")
    add("--nist", type=Path, default=SHARED / "data/nist", metavar="FOLDER", help="NIST's data, as CSV")
    add(
        "--certified",
        type=Path,
        default=SHARED / "acceptance/cases/nist.json",
        metavar="JSON",
        help="NIST's certified values, laid out as benchmarks/digits.py describes",
    )
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"no section {unknown[0]!r}; choose from {', '.join(SECTIONS)}")

    print(machine(), flush=True)
    if not options.once:
        warm_up()
    faults = []
    for name in options.sections or SECTIONS:
        with tempfile.TemporaryDirectory(prefix="lminfer-bench-") as folder:
            bench = Bench(
                Path(folder),
                options.k,
                options.most_rows,
                options.once,
                options.nist,
                options.certified,
                faults,
            )
            print(f"\n## {name.capitalize().replace('_', ' ')}", flush=True)
            for paragraph in import_module(f"benchmarks.{name}").run(bench):
                print(f"\n{paragraph}", flush=True)
    if faults:
        print("\n## Faults\n", *(f"- {fault}" for fault in faults), sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
