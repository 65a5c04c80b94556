"""Answering a name from another library with what to write here."""

from lminfer.errors import Error
from lminfer.text.catalogue import hints


class ForeignName(Error, AttributeError):
    """Still an AttributeError, so that `hasattr` works."""


def refuse_foreign(owner: str, name: str) -> None:
    if ours := hints.OUR_WAY[owner].get(name):
        raise ForeignName(hints.called_otherwise(owner, name, ours))
