"""From arguments to an exit status."""

import sys
import textwrap
from collections.abc import Sequence
from contextlib import suppress

import click

from lminfer.cli.commands import PROGRAM
from lminfer.cli.parsing import WIDTH
from lminfer.errors import Error, printable
from lminfer.lineage import tracked
from lminfer.text.catalogue import usage
from lminfer.text.message import worded

FAULT, CLOSED_PIPE = 2, 141


@tracked
def run(arguments: Sequence[str]) -> int:
    """Run one command line. A fault in the input is one message on standard error."""
    try:
        # Not click's main(), which has its own ways with faults, interrupts and closed pipes.
        with suppress(click.exceptions.Exit), PROGRAM.make_context("lminfer", list(arguments)) as context:
            PROGRAM.invoke(context)
        if sys.stdout is not None:
            sys.stdout.flush()
    except Error as error:
        complain(printable(worded(error.message, "shell")))
    except BrokenPipeError:
        return CLOSED_PIPE
    except OSError as error:  # files have messages of their own, so this is a standard stream
        complain(usage.cannot_write(error.strerror or str(error)))
    except MemoryError:
        complain(usage.out_of_memory())
    else:
        return 0
    return FAULT


def complain(message: str) -> None:
    with suppress(OSError):
        if sys.stderr is not None:
            first, *rest = f"lminfer: {message}".split("\n")
            # A terminal would break it inside a word. In a log, one line is easier to search.
            if sys.stderr.isatty():
                first = textwrap.fill(first, WIDTH, break_on_hyphens=False)
            print(first, *rest, sep="\n", file=sys.stderr)
