import numpy as np
import pytest
from matplotlib.figure import Figure


class Picture:
    """Bare axes, and ways to read back what is drawn on them."""

    def __init__(self, size=(6.4, 4.8)):
        self.figure = Figure(size, layout="constrained")
        self.ax = self.figure.add_subplot()

    def all(self, label):
        return [artist for artist in self.ax.get_children() if artist.get_label() == f"_{label}"]

    def one(self, label):
        [artist] = self.all(label)
        return artist

    def points(self):
        return np.concatenate([np.asarray(artist.get_offsets()) for artist in self.all("points")])

    def limits(self, label, number=0):
        """The x, lower and upper of a filled or outlined interval."""
        artist = self.all(label)[number]
        xy = artist.get_xydata() if hasattr(artist, "get_xydata") else artist.get_paths()[0].vertices
        x = np.unique(xy[~np.isnan(xy[:, 0]), 0])
        return x, *np.array([np.sort(xy[xy[:, 0] == at, 1])[[0, -1]] for at in x]).T

    def words(self):
        legend = self.ax.get_legend()
        texts = [self.ax.title, self.ax.xaxis.label, self.ax.yaxis.label, *self.ax.texts]
        texts += [legend.get_title(), *legend.get_texts()] if legend else []
        return " | ".join(text.get_text().replace("\n", " ") for text in texts)


@pytest.fixture
def picture():
    return Picture()


@pytest.fixture
def new_picture():
    return Picture


def simulated(n):
    rng = np.random.default_rng(1)
    x, z, g = rng.uniform(1, 9, n), rng.normal(size=n), np.arange(n) % 3
    return {
        "x": x,
        "z": z,
        "g": np.array(["a", "b", "c"])[g],
        "h": np.array(["u", "v"])[np.arange(n) // 3 % 2],
        "w": rng.uniform(0.5, 4, n),
        "f": rng.integers(1, 4, n),
        "firm": np.arange(n) % 11,
        "y": 1 + x / 2 - z + g + rng.normal(size=n),
    }


@pytest.fixture
def small():
    return simulated(60)


@pytest.fixture
def large():
    """Enough rows for several batches, with one wild response."""
    data = simulated(140_000)
    data["y"][777] = 60.0
    return data
