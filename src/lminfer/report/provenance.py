"""Where a model came from, and the calls that fit it again. No folder of the author's is named."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import asdict
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from lminfer.data.inputs import file_parts
from lminfer.data.source import Source
from lminfer.errors import printable
from lminfer.fitting.estimates import Estimates
from lminfer.formula.request import is_values
from lminfer.inference.descriptives import correlations, is_summary, knows_means, variable_range

_MOST_FILES = 50
_MOST_SUMMARISED = 20
_LONGEST_CALL = 15_000
_SAVED = "model.lm"


class Reproduction(NamedTuple):
    python: str
    shell: str  # empty where no command can do the same
    remarks: list[str]


def file_names(source: Source | None) -> list[str]:
    """Each file's name, with folders only below the one that they all share."""
    given = [file.name for part in file_parts(source) for file in part.file.sources]
    paths = [os.path.abspath(os.path.expanduser(name)) for name in given]
    names = list(map(os.path.basename, paths))
    if len(set(names)) == len(set(paths)):
        return names
    shared = os.path.commonpath(paths)
    return [os.path.relpath(path, shared) for path in paths]


def _literal(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    if not isinstance(value, str):
        return repr(value)
    plain = value.isprintable() and '"' not in value
    return json.dumps(value, ensure_ascii=False) if plain else repr(value)


def _call(function: str, *arguments: str, options: Mapping[str, Any] = {}) -> str:
    words = [*arguments, *(f"{name}={_literal(value)}" for name, value in options.items())]
    return f"{function}({', '.join(words)})"


def _flags(options: Mapping[str, Any]) -> list[str]:
    words = []
    for name, value in options.items():
        values = [f"{key}={item}" for key, item in value.items()] if isinstance(value, dict) else value
        flag = f"--{name.replace('_', '-')}"
        for item in map(str, (values or [""]) if isinstance(values, list | tuple) else [values]):
            words += [f"{flag}={item}"] if item.startswith("-") else [flag, item]
    return words


def _summary(fit: Estimates) -> dict[str, Any]:
    """The arguments of `from_summary`."""
    schema, corr = fit.schema, np.round(correlations(fit), 15).tolist()
    variables = {variable.node.value: at for at, variable in enumerate(schema.variables)}
    names = list(schema.column_numbers)
    means = {"means": {name: fit.column_summary(name).mean for name in names}} if knows_means(fit) else {}
    return {
        "n": fit.n,
        **means,
        "sds": {name: float(f"{variable_range(fit, variables[name]).deviation:.15g}") for name in names},
        "corr": corr[0][1] if len(names) == 2 else corr,
        "response": schema.response_node.value,
    }


def _summary_command(summary: Mapping[str, Any]) -> list[str]:
    names, corr = list(summary["sds"]), summary["corr"]
    if len(names) != 2:
        corr = {f"{names[i]}:{names[j]}": corr[i][j] for i, j in combinations(range(len(names)), 2)}
    means = {"mean": summary["means"]} if "means" in summary else {}
    options = {"n": summary["n"], **means, "sd": summary["sds"], "corr": corr}
    return ["lminfer", "summary", *_flags(options | {"response": summary["response"], "save": _SAVED})]


def reproduction(fit: Estimates, page: str, asked: Mapping[str, Any]) -> Reproduction:
    """How to fit the model again and write its report to the file `page`, with the options `asked`."""
    commands = []
    if not is_summary(fit):
        call, shell, remarks = _from_rows(fit)
    elif len(fit.schema.column_numbers) <= _MOST_SUMMARISED and not fit.schema.request.frequencies:
        summary = _summary(fit)
        given = "".join(f"    {name}={_literal(value)},\n" for name, value in summary.items())
        call, shell, remarks = f"lm.from_summary(\n{given})", [], []
        if not re.search("[,:=]", "".join(summary["sds"])):  # the command splits its values at these
            commands, shell = [_summary_command(summary)], [_SAVED]
    else:
        remark = "The model rests on summary statistics. model.save() writes the file that this loads."
        call, shell, remarks = _call("lm.load", _literal(_SAVED)), [_SAVED], [remark]
    writing = _call("model.report", _literal(page), options=asked)
    python = f"import lminfer as lm\n\nmodel = {call}\n{writing}"
    if len(python) > _LONGEST_CALL:
        return Reproduction("", "", ["The call is too long to show. model.formula has the formula."])
    commands.append(["lminfer", "report", *shell, *_flags({**asked, "output": page})])
    command = "\n".join(map(shlex.join, commands))
    return Reproduction(python, command if shell and printable(command) == command else "", remarks)


def _from_rows(fit: Estimates) -> tuple[str, list[str], list[str]]:
    """The Python call, the command's words if there can be one, and what the reader must supply."""
    request = fit.schema.request
    dependence = request.dependence
    roles = {role.replace(" ", "_"): name for role, name in request.weighting.items()}
    roles |= {
        "cluster": max(dependence.ways, key=is_values, default=None),  # if any way is values, all count so
        "time": dependence.time,
        "strata": dependence.strata,
    }
    as_values = [role for role, name in roles.items() if name and is_values(name)]
    options: dict[str, Any] = {role: name for role, name in roles.items() if name and role not in as_values}
    if "cluster" in options and len(dependence.ways) > 1:
        options["cluster"] = dependence.ways
    if fit.covariance.robust:
        options["cov"] = fit.covariance.name
    if request.where:
        options["where"] = request.where
    if dependence.lags is not None:
        options["lags"] = dependence.lags
    remarks = [f"The variable {role} stands for the values that were given as {role}=." for role in as_values]

    names, reading = file_names(fit.source), {}
    if 0 < len(names) <= _MOST_FILES:
        given = asdict(file_parts(fit.source)[0].options)
        reading = {name: value for name, value in given.items() if value is not None}
        files = [_call("lm.read", _literal(n), options=reading) if reading else _literal(n) for n in names]
        data = f"[{', '.join(files)}]" if files[1:] else files[0]
        remarks.append("Run it in a folder that holds the data.")
    else:
        names, data = ["data.csv"], "data"
        subject = "The variable data stands" if as_values else "The variable data and the file data.csv stand"
        remarks.append(f"{subject} for the rows that were fitted.")
    call = _call("lm.fit", _literal(fit.formula), data, *(f"{r}={r}" for r in as_values), options=options)
    # A word that starts with a dash would be taken for an option.
    words = [
        *(f"./{name}" if name.startswith("-") else name for name in names),
        f" {fit.formula}" if fit.formula.startswith("-") else fit.formula,
    ]
    return call, [*words, *_flags(options | reading)] if not as_values else [], remarks
