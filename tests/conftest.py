import pytest

from lminfer.numerics.jit import Kernel


@pytest.fixture(params=["compiled", "uncompiled"])
def kernels(request, monkeypatch):
    """Runs a test both ways. Otherwise the order of the tests would decide which way it runs."""
    monkeypatch.setattr(Kernel, "compiles", lambda kernel, seconds: request.param == "compiled")
