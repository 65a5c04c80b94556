"""Respelling the library's messages, which name Python's options and methods, for the shell."""

import re

from lminfer.text.message import Message, worded

_OPTIONS = (
    "adjust|alpha|alternative|at|by|cluster|content|control|cov|data|errors|frequencies|interval|level|"
    "mean_of|method|new|null|over|power|reference|responses|runs|seed|sigma|truth|type|weights"
)
_COMMANDS = "anova|check|contrasts|estimate|influence|lack_of_fit|means|predict|simulate|stats|test|vif"
_VALUE = r"""(?:"[^"]*"|'[^']*'|[\d.]*\d)"""
_LITERAL = r"""(?:"(?:\\.|[^"\\])*"|\d+)"""
# What no rule can respell. A test checks that the library still says each of these.
_PHRASES = {
    "Pass weights=": "Pass --new-weights",
    "Give weights=": "Give --new-weights",
    "weights= and null= take": "--new-weights and --null take",
    "a number, one a row, or a column's name": "a number, or a column's name",
    "client=": "--scheduler",
    ", here or to lm.load": "",
    "plot.coefficients()": "the coefficients plot",
    "plot.adjusted()": "the adjusted plot",
    "with along=": "after the word fit",
    "model.save or ": "",
    "was loaded, merged, made from a summary, or fitted to an iterator that is used up": (
        "was saved, merged or made from a summary"
    ),
    "Pass the rows as data=": "Give the rows with --data FILE",
    "vif(); test() the": "vif; test the",
    ", a NumPy Generator or None": "",
    "new=": "--at or --new",
    ", or matrix=": "",
    " or matrix=": "",
    ". Numbers go in matrix=": "",
    ' or "greater"': " or greater",
    " in sds": " in --sd",
    "sds has": "--sd has",
    " in means": " in --mean",
}
_PATTERN = re.compile(
    rf"""(?P<kept>(?<!\w)'.*?'(?!\w) | `.*?` | (?<=[\w)])\[.*?\] | \ =\ \w+= | \n\ \ .*)
    | \b[a-z]+=(?:{_LITERAL}|\[".*?"\]|\{{".*?"\}})?\ \((?P<both>--[a-z]+(?:\ {_LITERAL})?)\)
    | (?P<phrase>{"|".join(map(re.escape, _PHRASES))})
    | \bat=\{{"(?P<name>[^"]*)":\ \[?(?P<values>[^]}}]*)\]?\}}
    | (?<![\w(])(?:model\.)?(?P<command>{_COMMANDS})\((?P<inside>(?:(?:[a-z]+=)?{_VALUE})?)\)
    | ^(?P<subject>{_OPTIONS}|digits|names|size|title)(?=\ (?:must\ be|needs|is\ the)\ )
    | (?<![\w-])(?P<option>{_OPTIONS})=(?P<value>{_VALUE})?""",
    re.VERBOSE,
)


def for_shell(text: str) -> str:
    """The user's own text stays as it is: what is quoted, a level, and a line that repeats the input."""
    return worded(text, "shell") if isinstance(text, Message) else _PATTERN.sub(_respelt, text)


def _respelt(match: re.Match[str]) -> str:
    if match["phrase"]:
        return _PHRASES[match["phrase"]]
    if match["name"]:
        return f"--at {match['name']}={match['values'].replace(', ', ',')}"
    if match["command"]:
        return f"lminfer {match['command'].replace('_', '-')} {for_shell(match['inside'])}".rstrip()
    if match["subject"]:
        return f"--{match['subject'].replace('_', '-')}"
    if match["option"]:
        value = match["value"] or ""
        value = value[1:-1] if re.fullmatch(r"""["'][\w-]+["']""", value) else value
        return f"--{match['option'].replace('_', '-')} {value}".rstrip()
    return match["both"] or match["kept"]
