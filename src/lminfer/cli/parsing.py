"""A command: its options, how they are read, and its help."""

import argparse
import inspect
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from lminfer.errors import Error, listed, quoted, suggestion

if TYPE_CHECKING:
    from lminfer.cli.call import Call
    from lminfer.cli.output import Result

WIDTH = 80
FORMATS = ("text", "json", "csv", "markdown", "latex", "html")
_HELP_COLUMN = 24


class Option(NamedTuple):
    """`value` is the placeholder in the help; an option without one is a switch."""

    flag: str
    value: str
    help: str
    read: Callable[[str], Any] = str
    repeats: bool = False

    @property
    def name(self) -> str:
        return self.flag.removeprefix("--")

    def about(self, help: str) -> "Option":
        return self._replace(help=help)


class Group(NamedTuple):
    title: str
    options: Sequence[Option]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error(message.removeprefix("argument ").replace("expected one argument", "give a value") + ".")

    def _parse_optional(self, word: str) -> Any:
        # Every option has two dashes, so "-hp = 1" and "-1e-3" are values.
        return super()._parse_optional(word) if word.startswith("--") else None


class _Once(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) not in (None, value):
            parser.error(f"{flag} is given twice. Give it once")
        setattr(namespace, self.dest, value)


class Command(NamedTuple):
    """The docstring of `work` is the help: a summary, any details, and examples that start with "lminfer"."""

    work: Callable[["Call"], "Result | None"]
    usage: Sequence[str]
    groups: Sequence[Group]
    takes_words: bool = False  # whether hypotheses, terms or values follow the data and the formula

    @property
    def name(self) -> str:
        return self.work.__name__.replace("_", "-")

    @property
    def summary(self) -> str:
        return self._paragraphs()[0]

    @property
    def examples(self) -> list[str]:
        return self._paragraphs()[-1].splitlines()

    def _paragraphs(self) -> list[str]:
        return (inspect.getdoc(self.work) or "").split("\n\n")

    def help(self) -> str:
        usage = "\n       ".join(f"lminfer {self.name} {form}" for form in self.usage)
        blocks = [f"Usage: {usage}", *(filled(text) for text in self._paragraphs()[:-1])]
        blocks.append("\n".join(["Examples:", *map(example_text, self.examples)]))
        for title, options in self.groups:
            entries = ((f"{option.flag} {option.value}", option.help) for option in options)
            blocks += [listing(title, entries, _HELP_COLUMN)] if options else []
        return "\n\n".join(blocks)

    def parse(self, arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
        """The options, each None unless given, and the other words in order."""
        parser = _Parser(add_help=False, allow_abbrev=False)
        options = [option for group in self.groups for option in group.options]
        for option in options:
            if option.value:
                parser.add_argument(
                    option.flag, type=option.read, action="append" if option.repeats else _Once
                )
            else:
                parser.add_argument(option.flag, action="store_true", default=None)
        end = arguments.index("--") if "--" in arguments else len(arguments)
        given, words = parser.parse_known_args(["--output" if w == "-o" else w for w in arguments[:end]])
        for word in words:
            # Where a hypothesis may follow, "-x" is one.
            if word.startswith("--") or (re.fullmatch("-[A-Za-z]+", word) and not self.takes_words):
                raise self._unknown(word.partition("=")[0], [option.name for option in options])
        return given, [*words, *arguments[end + 1 :]]

    def _unknown(self, flag: str, known: Sequence[str]) -> Error:
        name = flag.lstrip("-")
        hint = suggestion(name, known, "options").replace(" '", " '--")
        if longer := [quoted(f"--{option}") for option in known if name and option.startswith(name)]:
            hint = f"Did you mean {listed(longer, last='or')}?"
        elif name in FORMATS and "format" in known:
            hint = f"Did you mean '--format {name}'?"
        elif not hint.endswith("?"):
            hint = f"See 'lminfer {self.name} --help'."
        return Error(f"{self.name} has no option {quoted(flag)}. {hint}")


def filled(text: str, first: str = "") -> str:
    return textwrap.fill(
        text, WIDTH, initial_indent=first, subsequent_indent=" " * len(first), break_on_hyphens=False
    )


def listing(title: str, entries: Iterable[tuple[str, str]], column: int) -> str:
    lines = [f"{title}:"]
    for name, text in entries:
        if len(first := f"  {name} ") > column:
            lines.append(first.rstrip())
            first = ""
        lines.append(filled(text, first.ljust(column)))
    return "\n".join(lines)


def example_text(command_line: str) -> str:
    """Broken between options, with backslashes, so that it can be pasted."""
    first, *options = command_line.split(" --")
    lines = [f"  {first}"]
    for option in options:
        if len(lines[-1]) + len(f" --{option} \\") > WIDTH:
            lines.append("     ")
        lines[-1] += f" --{option}"
    return " \\\n".join(lines)
