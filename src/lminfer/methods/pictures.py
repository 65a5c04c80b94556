"""Methods of the model."""

from typing import TYPE_CHECKING

from lminfer.engine.fit import Fit
from lminfer.report import writing

if TYPE_CHECKING:
    from lminfer.plots import Plots


class Pictures(Fit):
    report = writing.report

    @property
    def plot(self) -> "Plots":
        """The model's plots, as in `model.plot.fit()`. Each takes `ax=` and returns the axes."""
        from lminfer.plots import Plots  # Matplotlib is slow to import

        return Plots(self)
