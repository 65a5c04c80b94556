"""New rows given as values, and columns kept beside results."""

from collections.abc import Sequence

from lminfer.errors import counted, listed, quoted
from lminfer.text.message import either, message, option, subject


@message
def values_chosen() -> str:
    return option("at")


@message
def new_and_at() -> str:
    return f"Leave out {option('at')}: {option('new')} gives the new rows."


@message
def at_lacks(names: Sequence[str]) -> str:
    flags = listed(f"--at {name}=VALUE" for name in names)
    return f"Every predictor needs a value. Add {either(f'{listed(map(quoted, names))} to at=', flags)}."


@message
def not_a_number(name: str, text: str) -> str:
    return f"{subject('at')} {name}: {quoted(text)} is not a number."


@message
def at_twice(name: str) -> str:
    each = either("each mapping", "each --at")
    return f"{subject('at')} names {quoted(name)} twice. To list rows, give {each} the same names."


@message
def at_too_many(rows: int, limit: int) -> str:
    return f"{subject('at')} gives {counted(rows, 'row')}; the limit is {limit:,}. Use {option('new')}."
