"""The report's pictures: which plots suit a model, and their images within a budget of bytes."""

import base64
import io
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lminfer.choices import ContrastMethod
from lminfer.errors import Error, listed
from lminfer.fitting.estimates import Estimates
from lminfer.formula.request import is_values
from lminfer.inference.descriptives import two_values
from lminfer.inference.predictors import Predictor
from lminfer.inference.variance_components import effect_name, standardized_effects
from lminfer.plots import Plots
from lminfer.report.findings import MOST_LETTERED, MOST_PAIRED
from lminfer.report.focus import Focus
from lminfer.report.phrases import clipped
from lminfer.text.catalogue import fitting, reporting
from lminfer.text.message import only

# Small enough on the page that a phone shows the labels at a size that can be read.
_INCHES, _DPI = (5.2, 4.3), 200
_MOST_PREDICTORS = 2
_MOST_LINES = 6
_MOST_NAMES = 25  # along an axis


class PlannedPicture(NamedTuple):
    title: str
    caption: str
    draw: Callable[..., Axes]


class Picture(NamedTuple):
    title: str
    caption: str
    image: str  # WebP in base 64: a crowd of points takes a fraction of what PNG or SVG would
    width: int = round(_INCHES[0] * _DPI)
    height: int = round(_INCHES[1] * _DPI)


def _factor_plans(fit: Estimates, factor: Predictor, focus: Focus, level: float) -> Iterator[PlannedPicture]:
    plots, name = Plots(fit), clipped(factor.name)
    by = _few_levels(focus, factor.partners)
    if by and (focus.subjects[by[0]].levels, by[0]) > (factor.levels, factor.name):
        return  # the other factor's plot shows both
    if not fit.effects.refusal("means"):
        lettered = 2 < factor.levels <= MOST_LETTERED and not fit.perfect
        caption = "Two means can differ though their bars overlap."
        caption = f"Lines that are not parallel suggest an interaction. {caption}" if by else caption
        draw: Callable[..., Axes] = partial(plots.means, factor.name, by=by, letters=lettered, level=level)
        yield PlannedPicture(f"Means by {listed([name, *map(clipped, by)])}", caption, draw)
    if factor.levels > 2 or fit.effects.refusal("means"):
        method: ContrastMethod | None = "control" if factor.levels > MOST_PAIRED else None
        draw = partial(plots.contrasts, factor.name, method=method, by=by, level=level)
        yield PlannedPicture(
            f"Differences by {name}", "A bar that misses zero marks a clear difference.", draw
        )


def _number_plans(fit: Estimates, x: Predictor, focus: Focus, level: float) -> Iterator[PlannedPicture]:
    plots, name = Plots(fit), clipped(x.name)
    caption = "Any shading is the uncertainty of the mean, not the scatter of single rows."
    by = _few_levels(focus, [*x.partners, *focus.subjects])
    yield PlannedPicture(f"The fit along {name}", caption, partial(plots.fit, x.name, by=by, level=level))
    later = list(focus.subjects.values())[list(focus.subjects).index(x.name) + 1 :]
    for other in [one for one in later if one.name in x.partners and not one.levels][:1]:
        if x.curved and other.curved:
            draw = partial(plots.contour, x.name, other.name)
            yield PlannedPicture(
                "The fitted surface", "Each line joins settings with one mean response.", draw
            )
        else:
            draw = partial(plots.slopes, x.name, other.name, level=level)
            yield PlannedPicture(
                f"The slope in {name}", "Without an interaction, the line would be flat.", draw
            )


def _few_levels(focus: Focus, names: list[str]) -> list[str]:
    """The first subject among these that can have a colour for each level."""
    return [n for n in names if n in focus.subjects and 1 < focus.subjects[n].levels <= _MOST_LINES][:1]


def _plans(fit: Estimates, focus: Focus, level: float) -> Iterator[PlannedPicture]:
    plots, subjects = Plots(fit), list(focus.subjects.values())
    # A line along a column of 0 and 1 shows less than its coefficient does.
    switches = [x for x in subjects if not x.levels and two_values(fit, x.name) == [0, 1]]
    legible = [one for one in subjects if one.levels <= _MOST_NAMES and one not in switches]
    for subject in legible[:_MOST_PREDICTORS] or [one for one in subjects[:1] if one.levels]:
        yield from (_factor_plans if subject.levels else _number_plans)(fit, subject, focus, level)
    single = [one for one in subjects if one in switches or (one.levels <= 2 and len(one.terms) == 1)]
    terms = list(dict.fromkeys(fit.schema.terms[at].label for one in single for at in one.terms))
    if switches or len(terms) > _MOST_PREDICTORS:
        caption = "Each is in its own units, so a larger one need not matter more."
        yield PlannedPicture("Coefficients", caption, partial(plots.coefficients, terms, level=level))
    if fit.source is not None and not fit.perfect:
        yield PlannedPicture(
            "Residuals", "A sound model leaves an even, flat band: no curve and no funnel.", plots.residuals
        )
        if (time := fit.dependence.time) and not is_values(time):
            caption = "Long runs on one side of zero are serial correlation."
            yield PlannedPicture("Residuals in time", caption, partial(plots.residuals, time))
        caption = "Normal errors follow the line. A few points stray from the envelope by chance."
        yield PlannedPicture("Q-Q plot", caption, partial(plots.qq, level=level))
        yield PlannedPicture(
            "Influence", "Rows far to the right and far from zero move the fit the most.", plots.leverage
        )
        for group, term, _, scores in islice(standardized_effects(fit), _MOST_PREDICTORS):
            if len(scores):
                title = f"Effects of {clipped(effect_name(group, term))}"
                yield PlannedPicture(
                    title, "Normal effects follow the line.", partial(plots.effects, group, term)
                )


def _image(draw: Callable[..., Axes]) -> str:
    figure, file = Figure(figsize=_INCHES, layout="constrained"), io.BytesIO()
    draw(ax=figure.add_subplot())
    figure.savefig(file, format="webp", dpi=_DPI, pil_kwargs={"quality": 85, "method": 2})
    return base64.b64encode(file.getvalue()).decode()


def pictures(fit: Estimates, focus: Focus, level: float, budget: int) -> tuple[list[Picture], list[str]]:
    """The pictures that can be drawn and fit in `budget` bytes, and sentences on those that are left out."""
    drawn, undefined, too_large = [], [], []
    for title, caption, draw in _plans(fit, focus, level):
        try:
            image = _image(draw)
        except Error:
            undefined.append(title)
            continue
        if len(image) > budget:
            too_large.append(title)
        else:
            budget -= len(image)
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
