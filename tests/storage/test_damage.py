import copy
import gzip
import hashlib
import pickle
import random
import struct

import numpy as np
import pytest
from pieces import simulated

import lminfer as lm
from lminfer.storage.archive import SIGNATURE, read_archive, write_archive

JUNK = [None, True, -1, 0, 3, 10**30, 10**400, 1e308, 0.5, "", "x", "\x1b[2J", "y ~", [], [[]], [0, 1], {}]
JUNK += [np.zeros(3), np.zeros((0, 0))]


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.lm"
    lm.fit("y ~ scale(x) + g + day", simulated(60), weights="w", cluster="site").save(path)
    return path


def refusal(path, content):
    path.write_bytes(content)
    with pytest.raises(lm.Error) as caught:
        lm.load(path)
    assert path.name in str(caught.value)
    return str(caught.value)


def signed(text, numbers=b"", version=1, sizes=None):
    content = SIGNATURE + struct.pack("<QQQ", version, *(sizes or (len(text), len(numbers)))) + text + numbers
    return content + hashlib.sha256(content).digest()


def test_a_truncated_file_is_refused(path):
    content = path.read_bytes()
    for size in [*range(1, 50), *range(50, len(content), 97), len(content) - 1]:
        assert "cut short" in refusal(path, content[:size])


def test_an_altered_file_is_refused(path):
    content = path.read_bytes()
    for at in [*range(50), *range(50, len(content), 31), len(content) - 1]:
        refusal(path, content[:at] + bytes([content[at] ^ 1 << at % 8]) + content[at + 1 :])
    assert "altered" in refusal(path, content + b"\n")
    assert "altered" in refusal(path, content.replace(b"\r\n", b"\n", 1))


def test_a_newer_file_asks_for_an_upgrade(path):
    assert "newer" in refusal(path, signed(b"anything", version=2))


def test_foreign_files_are_refused(path):
    for content in (
        b"",
        b"x,y\n1,2\n",
        b"{}",
        pickle.dumps(print),
        gzip.compress(bytes(10**6)),
        b"\x89PNG\r\n",
    ):
        assert "not a saved model" in refusal(path, content)


@pytest.mark.parametrize(
    "content",
    [
        signed(b"{}", sizes=(2**62, 2**62)),
        signed(b"{}", sizes=(2, 2**30)),
        signed(b"[" * 200_000),
        signed(b"9" * 100_000),
        signed(b"\xff\xfe"),
        signed(b'{"$array":[1000000000,1000000000]}', bytes(8)),
        signed(b'{"$array":[-1]}', bytes(8)),
        signed(b'{"$array":[0,100000000000000000000]}'),
        signed(b"null"),
    ],
    ids=range(9),
)
def test_hostile_files_are_refused(path, content):
    assert "damaged" in refusal(path, content)


def test_what_is_no_file_is_refused(tmp_path):
    for given in (tmp_path, tmp_path / "absent", None, 0, b"bytes", "a\0b", ""):
        with pytest.raises(lm.Error):
            lm.load(given)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def test_changed_contents_with_a_true_checksum_load_or_raise_our_error(path):
    original, rng, outcomes = read_archive(path), random.Random(0), set()
    for _ in range(400):
        document = copy.deepcopy(original)
        every = list(places(document))
        arrays = [place for place in every if isinstance(place[0][place[1]], np.ndarray)]
        holder, key = rng.choice(arrays if rng.random() < 0.3 else every)
        if isinstance(array := holder[key], np.ndarray) and array.size and rng.random() < 0.8:
            array.flat[rng.randrange(array.size)] = rng.choice(
                [0, -1, np.nan, np.inf, 1e308, 5e-324, 2.0**900]
            )
        elif rng.random() < 0.2:
            del holder[key]
        else:
            holder[key] = rng.choice(JUNK)
        write_archive(path, document)
        try:
            with np.errstate(all="ignore"):
                outcomes.add("\x1b" in str(lm.load(path)))
        except lm.Error:
            outcomes.add("refused")
    assert outcomes == {False, "refused"}
