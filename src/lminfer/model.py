"""The model that users hold. Each method is a procedure, written and documented in its own module."""

from lminfer.inference import anova, coefficients, overview, prediction
from lminfer.methods.comparisons import Comparisons
from lminfer.methods.diagnostics import Diagnostics
from lminfer.methods.geometry import Geometry
from lminfer.methods.hypotheses import Hypotheses
from lminfer.methods.pictures import Pictures
from lminfer.methods.response import Response
from lminfer.methods.storage import Storage
from lminfer.methods.variance import Variance


class Model(Hypotheses, Response, Variance, Geometry, Comparisons, Diagnostics, Storage, Pictures):
    """A fitted linear model: immutable, picklable, and safe to share between threads."""

    vcov = coefficients.vcov
    stats = coefficients.stats
    coefficients = coefficients.coefficients
    anova = anova.anova
    predict = prediction.predict

    def __repr__(self) -> str:
        return overview.as_text(self)

    def _repr_html_(self) -> str:
        return overview.as_html(self)
