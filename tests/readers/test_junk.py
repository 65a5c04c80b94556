"""Generated and mutated input is read or refused with lm.Error. Nothing else escapes."""

import gzip
import io
import random

import polars as pl
import pyreadstat
import pytest

from lminfer.errors import Error
from lminfer.readers import describe_columns, read

FRAME = pl.DataFrame({"g": ["a", "é", "b c"] * 2, "x": [1.5, None, -2e3] * 2, "day": ["2024-01-31"] * 6})
CELLS = [
    *(
        "",
        " ",
        "NA",
        "-",
        "#",
        "# a",
        '"',
        '""',
        '"a',
        "a",
        "b c",
        "Total",
        "Mean",
        "mm",
        "Note: x",
        "---",
        "```",
    ),
    *(
        "1",
        "2",
        "007",
        "1.5",
        "1,5",
        "1.234",
        "1,234",
        "$5",
        "(3)",
        "4-",
        "5%",
        "1e999",
        "inf",
        "9" * 25,
        "1 000",
    ),
    *(
        "2020",
        "2024-01-31",
        "1/2/2024",
        "31.12.99",
        "0000-00-00",
        "25:61",
        "09:30",
        "true",
        "\0",
        "\ufffe",
        "\uffff",
    ),
    *("\ufffeabc", "٣", "²", "é", "\r", "sep=;", "{", "["),
]


def attempt(function, path):
    """Whether the file was read. A refusal must be one printable line."""
    try:
        function(path)
    except Error as error:
        assert "\n" not in str(error)
        return False
    return True


def generated(rng):
    separator, width = rng.choice(",;\t| "), rng.randint(1, 4)
    pools = [rng.sample(CELLS, rng.randint(1, 3)) for _ in range(width)]
    rows = [list("wxyz"[:width])] * rng.randint(0, 1)
    for _ in range(rng.randint(0, 7)):
        odd = rng.random() < 0.15
        rows.append(rng.choices(CELLS, k=rng.randint(0, 5)) if odd else [rng.choice(pool) for pool in pools])
    return "\n".join(map(separator.join, rows))


def mutated(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(content) + 1)
        length = rng.choice([0, 1, 1, 1, 4, len(content)])
        content[start : start + length] = rng.choice(
            [rng.randbytes(min(length, 4)), rng.choice(CELLS).encode()]
        )
    return bytes(content)


def sample(kind, folder):
    if kind in ("dta", "sav"):
        getattr(pyreadstat, f"write_{kind}")(FRAME, folder / "sample")
        return (folder / "sample").read_bytes()
    if kind in ("gzip", "utf-16"):
        return (
            gzip.compress(FRAME.write_csv().encode(), mtime=0)
            if kind == "gzip"
            else FRAME.write_csv().encode(kind)
        )
    file = io.BytesIO()
    getattr(FRAME, f"write_{kind}")(file)
    return file.getvalue()


def test_generated_text(saved):
    rng = random.Random(0)
    outcomes = {attempt(rng.choice([read, describe_columns]), saved(generated(rng))) for _ in range(300)}
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    "kind", ["csv", "gzip", "utf-16", "json", "ndjson", "excel", "parquet", "ipc", "ipc_stream", "dta", "sav"]
)
def test_mutated_files(kind, saved, tmp_path):
    rng, content = random.Random(kind), sample(kind, tmp_path)
    assert attempt(read, saved(content))
    assert not all([attempt(read, saved(mutated(content, rng))) for _ in range(25)])  # noqa: C419
