"""A command as click knows it: its options, its help and its completions."""

import inspect
import re
import sys
from collections.abc import Callable, Sequence
from importlib.util import LazyLoader, find_spec, module_from_spec
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, get_args

import click

from lminfer.errors import Error, quoted
from lminfer.text.catalogue import usage

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from lminfer.cli.call import Call
    from lminfer.cli.output import Result

WIDTH = 80
Format: TypeAlias = Literal["text", "json", "csv", "markdown", "latex", "html", "docx", "xlsx"]
FORMATS = get_args(Format)
# Click would find these inside a hypothesis such as "-hp = 1", so they count only as whole words.
SHORT_FLAGS = {"-o": "--output", "-h": "--help", "-V": "--version"}


class Option(NamedTuple):
    """`value` is the placeholder in the help; an option without one is a switch."""

    flag: str
    value: str
    help: str
    read: Callable[[str], Any] = str
    repeats: bool = False
    choices: object = None  # a Literal, whose values the shell completes; the library checks the one given

    @property
    def name(self) -> str:
        return self.flag.removeprefix("--").replace("-", "_")

    def about(self, help: str) -> "Option":
        return self._replace(help=help)

    def for_click(self) -> click.Option:
        if not self.value:
            return click.Option([self.flag], is_flag=True, default=None)
        return click.Option([self.flag], multiple=True, callback=self._read, shell_complete=self._complete)

    def _read(self, context: click.Context, _: click.Parameter, texts: Sequence[str]) -> Any:
        if any(text in other.opts for other in context.command.params for text in texts):
            raise Error(usage.no_value(self.flag))
        try:
            values = [self.read(text) for text in texts]
        except Error as error:
            raise Error(usage.bad_value(self.flag, error.message)) from None
        if not self.repeats and any(value != values[0] for value in values[1:]):
            raise Error(usage.given_twice(self.flag))
        return (values if self.repeats else values[0]) if values else None

    def _complete(self, context: click.Context, parameter: click.Parameter, start: str) -> Any:
        if self.value in ("FILE", "MODEL"):
            return _files(context, parameter, start)
        return [choice for choice in map(str, get_args(self.choices)) if choice.startswith(start)]


class OptionGroup(NamedTuple):
    title: str
    options: Sequence[Option]


def _files(context: click.Context, parameter: click.Parameter, start: str) -> "list[CompletionItem]":
    return click.Path().shell_complete(context, parameter, start)


class Command(click.Command):
    """The docstring of `work` is the help: a summary, any details, and examples that start with "lminfer"."""

    name: str

    def __init__(
        self,
        work: Callable[["Call"], "Result | None"],
        usage: Sequence[str],
        groups: Sequence[OptionGroup],
        takes_words: bool = False,  # whether hypotheses, terms or values follow the data and the formula
        reads_files: bool = True,
    ) -> None:
        *self.paragraphs, examples = (inspect.getdoc(work) or "").split("\n\n")
        self.work, self.usage, self.groups, self.takes_words = work, usage, groups, takes_words
        self.reads_files = reads_files
        self.examples = examples.splitlines()
        # Every option has two dashes, so "-hp = 1" and "-1e-3" are words.
        settings = {"ignore_unknown_options": True}
        super().__init__(work.__name__.replace("_", "-"), settings, short_help=self.paragraphs[0])

    def get_params(self, context: click.Context) -> list[click.Parameter]:
        if not self.params:  # built late, as one command of forty is run
            self.params = [option.for_click() for group in self.groups for option in group.options]
            self.params.append(click.Argument(["words"], nargs=-1, shell_complete=_files))
        return super().get_params(context)

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        end = arguments.index("--") if "--" in arguments else len(arguments)
        try:
            super().parse_args(context, [SHORT_FLAGS.get(word, word) for word in arguments[:end]])
        except click.BadOptionUsage as error:
            switch = any(
                isinstance(p, click.Option) and p.is_flag for p in self._with_flag(error.option_name)
            )
            fault = usage.value_for_a_switch if switch else usage.no_value
            raise Error(fault(error.option_name)) from None
        words = context.params["words"] or ()
        for word in () if context.resilient_parsing else words:
            # Where a hypothesis may follow, "-x" is one.
            if word.startswith("--") or (re.fullmatch("-[A-Za-z]+", word) and not self.takes_words):
                raise self._unknown(word.partition("=")[0])
        context.params["words"] = [*words, *arguments[end + 1 :]]
        return []

    def _with_flag(self, flag: str) -> list[click.Parameter]:
        return [parameter for parameter in self.params if flag in parameter.opts]

    def _unknown(self, flag: str) -> Error:
        import difflib

        name = flag.lstrip("-")
        known = [option.flag[2:] for group in self.groups for option in group.options]
        near = [option for option in known if name and option.startswith(name)]
        if not near and name in FORMATS and "format" in known:
            near = [f"format {name}"]
        near = near or difflib.get_close_matches(name[:200].lower(), known)
        return Error(usage.unknown_option(self.name, flag, [quoted(f"--{option}") for option in near]))

    def invoke(self, context: click.Context) -> None:
        _defer_numpys_extras()
        from lminfer.cli.call import Call
        from lminfer.cli.output import chosen_format, write

        call = Call(self, context)
        output = call.option("output")
        format = chosen_format(call.option("format"), output) if "format" in context.params else ""
        if (result := self.work(call)) is not None:
            write(result, format, output, explain=call.option("explain", False))

    def format_help(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        write_opening(
            formatter, [f"{self.name} {form}" for form in self.usage], self.paragraphs, self.examples
        )
        for title, options in self.groups:
            if options:
                with formatter.section(title):
                    formatter.write_dl([(f"{o.flag} {o.value}".strip(), o.help) for o in options], col_max=20)


def _defer_numpys_extras() -> None:
    """scipy.special names every submodule of NumPy, and these two would slow a small fit by a tenth."""
    import numpy

    for name in ("f2py", "testing"):
        if f"numpy.{name}" not in sys.modules and (spec := find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            sys.modules[spec.name] = module = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(numpy, name, module)


def write_opening(
    formatter: click.HelpFormatter, forms: Sequence[str], paragraphs: Sequence[str], examples: Sequence[str]
) -> None:
    formatter.write("Usage: " + "       ".join(f"lminfer {form}\n" for form in forms))
    for text in paragraphs:
        formatter.write_paragraph()
        formatter.write_text(text)
    with formatter.section("Examples"):
        formatter.write("".join(map(_pastable, examples)))


def _pastable(command_line: str) -> str:
    """Broken between options, with backslashes."""
    first, *options = command_line.split(" --")
    lines = [f"  {first}"]
    for option in options:
        if len(lines[-1]) + len(f" --{option} \\") > WIDTH:
            lines.append("     ")
        lines[-1] += f" --{option}"
    return " \\\n".join(lines) + "\n"
