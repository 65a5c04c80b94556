"""Methods of the model."""

from typing import TYPE_CHECKING

from lminfer.engine.fit import Fit

if TYPE_CHECKING:
    from lminfer.plots import Plots


class Pictures(Fit):
    @property
    def plot(self) -> "Plots":
        """The model's plots, as in `model.plot.fit()`. Each takes `ax=` and returns the axes."""
        from lminfer.plots import Plots  # Matplotlib is slow to import

        return Plots(self)
