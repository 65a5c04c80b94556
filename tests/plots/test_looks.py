"""What all the plots promise: nothing overlaps, names stay text, and no global state is touched."""

import subprocess
import sys
from itertools import combinations

import matplotlib as mpl
import numpy as np
import pytest

import lminfer as lm

X, Y = r"_cost in $\frac$ Жук", "a response with $ a very long name $, " * 4 + "as surveys have"
PLOTS = {
    "fit": (),
    "residuals": (),
    "qq": (),
    "leverage": (),
    "adjusted": (X,),
    "coefficients": (),
    "region": (X, "z"),
    "test": (f"`{X}` = 0.5",),
    "means": ("_g",),
    "coverage": (),
}


def assert_tidy(picture):
    picture.figure.draw_without_rendering()
    ax, page = picture.ax, picture.figure.bbox.padded(1)
    texts = [ax.title, ax.xaxis.label, ax.yaxis.label, ax.yaxis.get_offset_text(), *ax.texts]
    for axis, (low, high) in (ax.xaxis, sorted(ax.get_xlim())), (ax.yaxis, sorted(ax.get_ylim())):
        ticks = zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True)
        texts += [label for place, label in ticks if low <= place <= high and not label.get_rotation()]
    boxes = [mpl.text.Text.get_window_extent(text) for text in texts if text.get_text()]
    if legend := ax.get_legend():
        boxes.append(legend.get_window_extent())
        assert boxes[-1].y0 >= ax.bbox.y1 - 1
    assert all(page.contains(box.x0, box.y0) and page.contains(box.x1, box.y1) for box in boxes)
    assert not any(first.padded(-1).overlaps(second) for first, second in combinations(boxes, 2))


@pytest.mark.parametrize("size", [(6.4, 4.8), (4.2, 4.0)])
@pytest.mark.parametrize("kind", PLOTS)
def test_awkward_names_stay_text_and_nothing_overlaps(small, new_picture, kind, size):
    levels = np.array(["_low", r"$\bad{$", "a level with a long name, and $5 to $10"])[np.arange(60) % 3]
    model = lm.fit(
        f"`{Y}` ~ `{X}` + z + `_g`", {Y: 1e9 * small["y"], X: small["x"], "z": small["z"], "_g": levels}
    )
    picture, settings = new_picture(size), repr(mpl.rcParams)
    getattr(model.plot, kind)(*PLOTS[kind], ax=picture.ax)
    assert_tidy(picture)
    assert repr(mpl.rcParams) == settings
    if kind == "fit":
        assert X in picture.words()
        assert "_g = _low" in picture.words()


@pytest.mark.parametrize(("kind", "terms"), [("coefficients", ()), ("means", ("site",)), ("fit", ("site",))])
def test_two_hundred_levels_are_all_drawn_and_some_named(picture, kind, terms):
    data = {"site": [f"site {at % 200}" for at in range(600)], "y": np.sin(np.arange(600))}
    getattr(lm.fit("y ~ 0 + site", data).plot, kind)(*terms, ax=picture.ax)
    assert_tidy(picture)
    assert "Of 200" in picture.words()


def test_matplotlib_is_imported_only_to_plot_and_pyplot_only_without_axes():
    script = """
import sys
import lminfer as lm
model = lm.fit("y ~ x + z + g", {"x": [1, 2, 3, 4, 5, 7, 9], "z": [3, 1, 4, 1, 5, 9, 2],
                                 "g": list("abababa"), "y": [2, 7, 1, 8, 2, 8, 1]})
assert "matplotlib" not in sys.modules
from matplotlib.figure import Figure
terms = {"adjusted": ["x"], "region": ["x", "z"], "means": ["g"], "contrasts": ["g"], "slopes": ["x"]}
terms |= {"contour": ["x", "z"], "retention": ["x"]}
grouped = lm.fit("y ~ (1 | g)", {"g": list("aabbcc"), "y": [1, 2, 5, 7, 9, 8]})
for kind, plot in (vars(model.plot) | {"effects": grouped.plot.effects}).items():
    plot(*terms.get(kind, []), ax=Figure().add_subplot())
assert "matplotlib.pyplot" not in sys.modules
import matplotlib
matplotlib.use("agg")
ax = model.plot.fit()
assert ax.figure is sys.modules["matplotlib.pyplot"].gcf()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
