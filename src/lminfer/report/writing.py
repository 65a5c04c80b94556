"""The report: one HTML file to hand over."""

from lminfer.atomic import FilePath
from lminfer.data.opening import Data
from lminfer.fitting.estimates import Estimates
from lminfer.inference.marginal_means.axes import Names


def report(
    fit: Estimates,
    path: FilePath,
    *,
    title: str | None = None,
    level: float = 0.95,
    controls: Names | None = None,
    data: Data = None,
) -> None:
    """Write one HTML file, under 1 MB, that needs no network and has no script.

    It gives the findings in sentences, then tables, plots, checks of the assumptions, what was dropped, and
    the call that reproduces it. A model with no rows to read takes `data`, or leaves out what needs them.
    `controls` names the predictors that get one line, and no finding; by default, blocks and long factors.

    >>> import lminfer as lm
    >>> lm.fit("mpg ~ weight + origin", "examples/cars.csv").report("cars.html", title="Fuel economy")
    """
    from lminfer.report.page import write_page  # a model that is only fitted needs no templates or plots

    write_page(fit, path, title, level, controls, data)
