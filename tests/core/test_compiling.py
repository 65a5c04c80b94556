"""When kernels are compiled, and that no fault of the cache reaches the user."""

import os
import subprocess
import sys

import numpy as np
import pytest

from lminfer.numerics import jit

PRODUCT = """
import sys, numpy as np
from lminfer.numerics import jit, matrices
jit.Kernel.compiles = lambda *_: True
{before}
ones = np.ones((2, 1, 1)) * [[[1]], [[0]]]
print(matrices.product(2 * ones, 3 * ones).sum(), 'numba.np.arraymath' in sys.modules)
"""


def product_in_a_new_process(cache, before=""):
    """The answer, and whether the compiler was loaded."""
    env = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    return subprocess.check_output([sys.executable, "-c", PRODUCT.format(before=before)], env=env).split()


def test_a_cache_spares_the_compiler_and_a_damaged_one_is_a_miss(tmp_path):
    assert product_in_a_new_process(tmp_path) == [b"6.0", b"True"]
    assert product_in_a_new_process(tmp_path) == [b"6.0", b"False"]
    [code] = tmp_path.rglob("*.nbc")
    code.write_bytes(code.read_bytes()[:100])
    assert product_in_a_new_process(tmp_path) == [b"6.0", b"True"]
    assert not code.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_cache_folder_is_a_miss(tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))"
    assert product_in_a_new_process(tmp_path, full) == [b"6.0", b"True"]


def _double(values):
    values[0] *= 2


def test_the_first_large_job_does_not_wait_for_the_compiler_but_the_next_does(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    kernel = jit.Kernel(_double)
    jit.begin_job()
    assert [kernel.compiles(seconds) for seconds in (0.01, 1.0, 1.0, 60.0)] == [False, False, False, True]
    assert jit.Kernel(_double).compiles(1.0), "as in a later process"
    jit.begin_job()
    assert [kernel.compiles(seconds) for seconds in (0.01, 1.0)] == [False, True]
    kernel.for_job(0.01)(values := np.ones(1))
    assert values == [2]
