"""From arguments to an exit status."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from lminfer import __version__
from lminfer.cli.commands import COMMANDS, find, general_help
from lminfer.cli.parsing import Command, filled
from lminfer.cli.wording import for_shell
from lminfer.errors import Error

FAULT, CLOSED_PIPE = 2, 141


def run(arguments: Sequence[str]) -> int:
    """Run one command line. A fault in the input is one message on standard error."""
    try:
        _dispatch(list(arguments))
        if sys.stdout is not None:
            sys.stdout.flush()
    except Error as error:
        complain(for_shell(str(error)))
    except BrokenPipeError:
        return CLOSED_PIPE
    except OSError as error:  # files have messages of their own, so this is a standard stream
        complain(f"Cannot write the results: {error.strerror or error}.")
    except MemoryError:
        complain("There is not enough memory. Use fewer rows, terms or levels.")
    else:
        return 0
    return FAULT


def complain(message: str) -> None:
    with suppress(OSError):
        if sys.stderr is not None:
            first, *rest = f"lminfer: {message}".split("\n")
            # A terminal would break it inside a word. In a log, one line is easier to search.
            print(filled(first) if sys.stderr.isatty() else first, *rest, sep="\n", file=sys.stderr)


def _dispatch(arguments: list[str]) -> None:
    name, *rest = arguments or ["--help"]
    if name in ("--version", "-V", "version"):
        print(f"lminfer {__version__}")
    elif name in ("--help", "-h", "help"):
        print(COMMANDS[rest[0]].help() if rest and rest[0] in COMMANDS else general_help())
    elif {"--help", "-h"}.intersection(rest):
        print(find(name).help())
    else:
        _run_command(find(name), rest)


def _run_command(command: Command, arguments: list[str]) -> None:
    options, words = command.parse(arguments)
    import numpy

    from lminfer.cli.call import Call
    from lminfer.cli.output import chosen_format, write

    # scipy.special reads every attribute of numpy, and this one takes as long to import as scipy.special.
    vars(numpy).setdefault("f2py", None)
    with ExitStack() as resources:
        call = Call(command, options, words, resources)
        format = chosen_format(options.format, options.output) if "format" in options else ""
        if (result := command.work(call)) is not None:
            write(result, format, options.output, explain=call.option("explain", False))
