import html
import re

import numpy as np
import pytest

from lminfer.report import pictures


@pytest.fixture(scope="session")
def rows():
    """Simulated."""
    rng = np.random.default_rng(7)
    x, z = rng.normal(5, 2, 120), rng.lognormal(0, 1, 120)
    g, h = rng.choice(["a", "b", "c"], 120), rng.choice(["u", "v"], 120)
    y = 30 + 2 * x - np.log(z) + 3 * (g == "b") + rng.normal(size=120)
    noise, weight = rng.normal(size=120), rng.uniform(1, 2, 120)
    return {"y": y, "x": x, "z": z, "g": g, "h": h, "noise": noise, "w": weight, "twice": 2 * x}


class Page:
    def __init__(self, path):
        self.html = path.read_text(encoding="utf-8")

    def text(self, id):
        """The words of the section or block of code with this id."""
        inner = re.search(rf'<(\w+) id="{id}">(.*?)</\1>', self.html, re.S)
        return html.unescape(re.sub("<[^>]*>", "", inner[2])) if inner else None


@pytest.fixture
def report(tmp_path):
    def written(model, **options):
        model.report(tmp_path / "page.html", **options)
        return Page(tmp_path / "page.html")

    return written


@pytest.fixture
def no_plots(monkeypatch):
    """Drawing takes nearly all of a report's time."""
    monkeypatch.setattr(pictures, "_plans", lambda fit, focus, level: [])
