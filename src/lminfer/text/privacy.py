"""A saved model must hold no path and no cell of the data."""

from lminfer.text.message import worded


def shareable(note: str) -> str:
    return worded(note, "page")
