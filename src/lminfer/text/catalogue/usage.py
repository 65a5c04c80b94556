"""Faults in a command line's words and options."""

from collections.abc import Sequence

from lminfer.errors import listed, quoted
from lminfer.text.message import message


def _did_you_mean(near: Sequence[str], otherwise: str) -> str:
    return f"Did you mean {listed(near, last='or')}?" if near else otherwise


@message
def unknown_command(name: str, near: Sequence[str]) -> str:
    hint = _did_you_mean(near, "The command comes first; 'lminfer --help' lists them.")
    return f"There is no command {quoted(name)}. {hint}"


@message
def unknown_option(command: str, flag: str, near: Sequence[str]) -> str:
    hint = _did_you_mean(near, f"See 'lminfer {command} --help'.")
    return f"{command} has no option {quoted(flag)}. {hint}"


@message
def no_value(flag: str) -> str:
    return f"{flag}: give a value."


@message
def value_for_a_switch(flag: str) -> str:
    return f"{flag} takes no value."


@message
def given_twice(flag: str) -> str:
    return f"{flag} is given twice. Give it once."


@message
def bad_value(place: str, fault: str) -> str:
    return f"{place}: {fault}"


@message
def not_a_number(text: str) -> str:
    hint = " Write it with a decimal point, and no comma." if "," in text else ""
    return f"{quoted(text)} is not a number.{hint}"


@message
def not_a_choice(text: str, choices: Sequence[str]) -> str:
    return f"choose {listed(choices, last='or')}, not {quoted(text)}."


@message
def not_an_assignment(text: str) -> str:
    return f"write NAME=VALUE, not {quoted(text)}."


@message
def comma_in_a_number(text: str) -> str:
    return f"a comma separates values, so write {quoted(text)} without any in a number."


@message
def several_values(flag: str, name: str) -> str:
    return f"{flag} gives {quoted(name)} several values. Give one, with a point for decimals."
