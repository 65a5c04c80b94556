"""The report's pictures: which plots suit a model, and their images within a budget of bytes."""

import base64
import io
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.inference.variance_components import effect_name, standardized_effects
from lminfer.plots import Plots
from lminfer.report.phrases import clipped
from lminfer.text.catalogue import fitting, reporting
from lminfer.text.message import only

# Small enough on the page that a phone shows the labels at a size that can be read.
_INCHES, _DPI = (5.2, 4.3), 200
_MOST_PREDICTORS = 2
_MOST_NAMES = 25  # along an axis


class Plan(NamedTuple):
    title: str
    caption: str
    draw: Callable[..., Axes]


class Picture(NamedTuple):
    title: str
    caption: str
    image: str  # WebP in base 64: a crowd of points takes a fraction of what PNG or SVG would
    width: int = round(_INCHES[0] * _DPI)
    height: int = round(_INCHES[1] * _DPI)


def _plans(fit: Estimates, level: float) -> Iterator[Plan]:
    plots, schema, design = Plots(fit), fit.schema, fit.design
    levels = {factor.name: len(some) for factor, some in zip(schema.factors, design.levels, strict=True)}
    legible = [name for name in schema.predictor_columns if levels.get(name, 0) <= _MOST_NAMES]
    for name in legible[:_MOST_PREDICTORS] or schema.predictor_columns[:1]:
        if name in levels:
            caption = "A bar is the interval of one mean. Two means can differ though their bars overlap."
            yield Plan(f"Means by {clipped(name)}", caption, partial(plots.means, name, level=level))
        else:
            caption = "The coloured band is the uncertainty of the mean, not the scatter of single rows."
            yield Plan(f"The fit along {clipped(name)}", caption, partial(plots.fit, name, level=level))
    if 1 < len(design.names) - schema.intercept <= _MOST_NAMES:
        caption = "Each is in its own units, so a larger one need not matter more."
        yield Plan("Coefficients", caption, partial(plots.coefficients, level=level))
    if fit.source is not None and not fit.perfect:
        yield Plan(
            "Residuals", "A sound model leaves an even, flat band: no curve and no funnel.", plots.residuals
        )
        caption = "Normal errors follow the line. A few points stray from the envelope by chance."
        yield Plan("Q-Q plot", caption, partial(plots.qq, level=level))
        yield Plan(
            "Influence", "Rows far to the right and far from zero move the fit the most.", plots.leverage
        )
        for group, term, _, scores in islice(standardized_effects(fit), _MOST_PREDICTORS):
            if len(scores):
                title = f"Effects of {clipped(effect_name(group, term))}"
                yield Plan(title, "Normal effects follow the line.", partial(plots.effects, group, term))


def _image(draw: Callable[..., Axes]) -> str:
    figure, file = Figure(figsize=_INCHES, layout="constrained"), io.BytesIO()
    draw(ax=figure.add_subplot())
    figure.savefig(file, format="webp", dpi=_DPI, pil_kwargs={"quality": 85, "method": 2})
    return base64.b64encode(file.getvalue()).decode()


def pictures(fit: Estimates, level: float, room: int) -> tuple[list[Picture], list[str]]:
    """The pictures that can be drawn and fit in `room` bytes, and sentences on those that are left out."""
    drawn, undefined, too_large = [], [], []
    for title, caption, draw in _plans(fit, level):
        try:
            image = _image(draw)
        except Error:
            undefined.append(title)
            continue
        if len(image) > room:
            too_large.append(title)
        else:
            room -= len(image)
            drawn.append(Picture(title, caption, image))
    notes: list[str] = []
    if undefined:
        notes.append(reporting.plots_unsupported(undefined, has_rows=fit.source is not None))
    if too_large:
        notes.append(reporting.plots_too_large(too_large))
    if fit.perfect:
        notes += only(fit.notes, fitting.exact_fit)
    elif fit.source is None:
        notes.append(reporting.plots_need_rows())
    return drawn, notes
