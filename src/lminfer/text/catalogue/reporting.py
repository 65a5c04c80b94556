"""The report, and the plots in it or on their own."""

from collections.abc import Sequence

from lminfer.errors import listed
from lminfer.text.message import fixed, message

plots_need_rows = fixed("The points and the plots of residuals are left out, because they need the rows.")


def _left_out(titles: Sequence[str], reason: str) -> str:
    return f"Some plots are left out, {reason}: {listed(f'“{title}”' for title in titles)}."


@message
def plots_unsupported(titles: Sequence[str], *, has_rows: bool) -> str:
    return _left_out(titles, f"as this model {'' if has_rows else 'without its rows '}cannot support them")


@message
def plots_too_large(titles: Sequence[str]) -> str:
    return _left_out(titles, "to keep this file small")
