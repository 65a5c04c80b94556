"""One call of a command: which words are files, formulas and hypotheses, and the model that they give."""

import glob
import os
import re
import signal
import sys
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import click

from lminfer.api.fit import fit
from lminfer.api.load import load
from lminfer.cli.options import FITTING, READER
from lminfer.cli.parsing import Command
from lminfer.cli.values import single_numbers, single_values
from lminfer.data.opening import open_source
from lminfer.data.paths import expand_path
from lminfer.data.source import Source
from lminfer.errors import Error
from lminfer.lineage import check_not_input, record_input
from lminfer.model import Model
from lminfer.storage.archive import is_saved_model
from lminfer.text.catalogue import opening, points, usage

if TYPE_CHECKING:
    from lminfer.models import Models
    from lminfer.readers import ReadOptions

_DATA_SUFFIX = re.compile(
    r"\.(csv|tsv|txt|gz|bz2|xz|parquet|arrow|feather|jsonl?|xlsx?|ods|dta|sav|sas7bdat|xpt|rds|rdata)$", re.I
)
_SECONDS_TO_CONNECT = 10
_FITTING = [option.name for option in FITTING]


def _exists(word: str) -> bool:
    path = os.path.expanduser(word)
    return (
        word == "-"
        or os.path.exists(path)
        or (glob.has_magic(path) and any(glob.iglob(path, recursive=True)))
    )


def _is_formula(word: str) -> bool:
    return "~" in word and not word.startswith("~/") and not _exists(word)


def _sorted_out(words: Sequence[str], takes_words: bool) -> tuple[list[str], list[str], list[str]]:
    """Files, formulas and the rest. Files come first, so a term that is also a file's name can follow."""
    files, formulas, rest = list[str](), list[str](), list[str]()
    closed = False
    for word in words:
        if _is_formula(word):
            formulas.append(word)
            closed = bool(files)
        elif not (takes_words and files) or _DATA_SUFFIX.search(word) or (not closed and _exists(word)):
            files.append(word)
            closed = closed or is_saved_model(word)
        else:
            rest.append(word)
            closed = True
    return files, formulas, rest


class Call:
    def __init__(self, command: Command, context: click.Context) -> None:
        self.command, self._options, self._context = command, context.params, context
        words: list[str] = context.params["words"]
        files, self.formulas, self.words = (
            _sorted_out(words, command.takes_words)
            if command.reads_files
            else (list[str](), list[str](), words)
        )
        if self.formulas and self.option("data") and command.takes_words and not all(map(_exists, files)):
            files, self.words = [], [*files, *self.words]  # --data has the rows, so the first word is no file
        named = [(path, word) for word in files for path in expand_path(word)]
        self.files = [path for path, _ in named]
        self._places = {word: at for at, word in enumerate(words)}
        self._places |= {path: self._places[word] for path, word in named}
        self.saved = [path for path in self.files if is_saved_model(path)]
        self._check_inputs()

    def option(self, name: str, default: Any = None) -> Any:
        value = self._options.get(name)
        return default if value is None else value

    def given(self, *names: str) -> dict[str, Any]:
        """Those of some options that the user gave, as keywords, so that the defaults are the library's."""
        return {name: self._options[name] for name in names if self._options.get(name) is not None}

    def gathered(self, option: str) -> list[Any]:
        """The items in all the repeats of an option."""
        return [item for some in self.option(option, ()) for item in some]

    def at(self) -> dict[str, list[str]] | None:
        """All the values that --at gives each name."""
        values: dict[str, list[str]] = {}
        for name, some in self.gathered("at"):
            values.setdefault(name, []).extend(some)
        return values or None

    def new_rows(self) -> dict[str, Any]:
        """The options `new` and `at`, with a mapping for each --at."""
        if any(len(dict(repeat)) < len(repeat) for repeat in self.option("at", ())):
            names = [name for name, _ in self.gathered("at")]
            raise Error(points.at_twice(max(names, key=names.count)))
        return {
            "new": self.open(self.option("new"), local=True) if self.option("new") else None,
            "at": [dict(sorted(repeat)) for repeat in self.option("at", ())] or None,
        }

    def figures(self, *names: str) -> list[dict[str, float]]:
        """The NAME=VALUE options of a command that takes figures in place of files."""
        if stray := [*self.files, *self.formulas]:
            raise self.misuse(usage.summary_takes_options(stray[0]))
        return [single_numbers(self.option(name, ()), f"--{name}") for name in names]

    def truth(self) -> dict[str, float] | None:
        return single_numbers(self.option("truth", ()), "--truth") or None

    def refuse(self, names: Sequence[str], reason: str) -> None:
        if given := [f"--{name.replace('_', '-')}" for name in self.given(*names)]:
            raise Error(usage.leave_out(given, reason))

    def misuse(self, fault: str) -> Error:
        return Error(usage.with_example(fault, self.command.examples[0]))

    def _check_inputs(self) -> None:
        others = (*self.option("data", ()), *self.option("new", ()))
        inputs = [*self.files, *(path for word in others for path in expand_path(word))]
        if inputs.count("-") > 1:
            raise Error(usage.standard_input_twice())
        targets = self.given("save", "output")
        if "save" not in targets:
            self.refuse(["effects"], "it goes with --save")
        if targets.get("save") == "-":
            raise Error(usage.save_needs_a_file())
        if len({os.path.realpath(target) for target in targets.values()}) < len(targets):
            raise Error(usage.save_and_output_alike())
        for path in inputs:
            record_input(path)
        for target in targets.values():  # now, and not only after a long fit
            check_not_input(target)

    def read_options(self) -> "ReadOptions":
        from lminfer.readers import ReadOptions

        if sys.platform != "win32":  # importing polars has made a wait for input deaf to Ctrl-C
            signal.siginterrupt(signal.SIGINT, True)
        given = self.given(*(option.name for option in READER.options))
        if "types" in given:
            given["types"] = single_values(given["types"], "--types")
        return ReadOptions(**given)

    def open(self, paths: Sequence[str], *, local: bool = False) -> Source:
        return open_source(paths, self.read_options(), client=None if local else self._client)

    @cached_property
    def _client(self) -> object:
        if (address := self.option("scheduler")) is None:
            return None
        try:
            from distributed import Client
        except ImportError:
            raise Error(usage.needs_dask()) from None
        try:
            return self._context.with_resource(Client(address, timeout=_SECONDS_TO_CONNECT))
        except (OSError, ValueError, TypeError) as error:
            raise Error(usage.no_scheduler(address, str(error))) from None

    @cached_property
    def rows(self) -> Source | None:
        """All the data that was named, as one source."""
        paths = [*(path for path in self.files if path not in self.saved), *self.option("data", ())]
        return self.open(paths) if paths else None

    def models(self) -> list[Model]:
        """The saved models, and one for each formula, in the order given."""
        if not self.formulas:
            self._check_saved()
        elif self.rows is None:
            raise self.misuse(usage.formula_needs_data())
        return [
            fit(word, self.rows, **self.given(*_FITTING)) if word in self.formulas else load(word, self.rows)
            for word in sorted([*self.saved, *self.formulas], key=self._places.__getitem__)
        ]

    def _check_saved(self) -> None:
        for path in self.files:
            if not _exists(path) and (path == self.files[0] or _DATA_SUFFIX.search(path)):
                raise Error(opening.absent(path))
        if not self.saved:
            raise self.misuse(usage.no_model())
        if stray := [path for path in self.files if path not in self.saved]:
            if "=" in stray[0] and "at" in self._options:
                raise Error(usage.at_forgotten(stray[0]))
            raise Error(usage.not_a_saved_model(stray[0], takes_new="new" in self._options))
        self.refuse(_FITTING, "a saved model keeps the options that it was fitted with")

    def _check_one_model(self) -> None:
        if self.saved and self.formulas:
            raise Error(usage.saved_with_formula(self.saved[0]))
        if "~" in self.formulas:
            raise self.misuse(usage.unquoted_formula())
        if len(models := self.formulas or self.saved) > 1:
            raise Error(usage.several_models(self.command.name, models))

    def model(self) -> Model:
        self._check_one_model()
        return self.models()[0]

    def model_or_each(
        self, *, not_for_each: Sequence[str] = (), only_each: Sequence[str] = (), by: list[str] | None = None
    ) -> "Model | Models":
        """A model for each group or response if the options ask for that, and else the one model.

        `by` is for a command whose --by has another meaning too.
        """
        by = self.gathered("by") if by is None else by
        if not by and not self.given("responses"):
            self.refuse(only_each, "here it works across the models of --by or --responses")
            return self.model()
        from lminfer.api.fit_each import fit_each

        self._check_one_model()
        self.refuse(not_for_each, "--by and --responses do not take it")
        if not self.formulas or self.rows is None:
            raise Error(usage.each_needs_data())
        return fit_each(
            self.formulas[0],
            self.rows,
            by=by or None,
            responses=self.gathered("responses") or None,
            **self.given(*_FITTING),
        )
