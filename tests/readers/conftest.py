import itertools

import pieces
import polars as pl
import pytest

from lminfer.passes import StartAgain
from lminfer.readers import ReadOptions, open_table, reader


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes under a new name, and give the path."""
    numbers = itertools.count()

    def save(content, suffix=".csv"):
        path = tmp_path / f"t{next(numbers)}{suffix}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def seen():
    """What a fit would see of a file: its columns as lists, and the notes as one string."""

    def see(path, columns=None, **options):
        table = open_table(path, ReadOptions(**options))
        columns = columns or table.names
        try:
            frames = list(pieces.frames(table, columns))
        except StartAgain:
            frames = list(pieces.frames(table, columns))
        return pl.concat(frames, how="vertical_relaxed").to_dict(as_series=False), " ".join(
            table.notes(columns)
        )

    return see


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(reader, "BLOCK_BYTES", 2048)
