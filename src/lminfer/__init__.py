"""Inference in linear models: tests, intervals, regions, bands and ANOVA, from rows or summaries."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lminfer.errors import Error

if TYPE_CHECKING:
    from lminfer.data.files import read
    from lminfer.each import Models, fit_each
    from lminfer.fitting import fit, fit_arrays
    from lminfer.inference.geometry.drawing import draw_normal
    from lminfer.inference.variance.comparing import compare
    from lminfer.merging import merge
    from lminfer.model import Model
    from lminfer.report.side_by_side import side_by_side
    from lminfer.saving import load
    from lminfer.summaries import from_summary
    from lminfer.table import Table

__version__ = "0.1.0"

# Each name is imported when it is first used, so that importing the package costs nothing.
_HOMES = {
    "Model": "model",
    "Models": "each",
    "Table": "table",
    "compare": "inference.variance.comparing",
    "draw_normal": "inference.geometry.drawing",
    "fit": "fitting",
    "fit_arrays": "fitting",
    "fit_each": "each",
    "from_summary": "summaries",
    "load": "saving",
    "merge": "merging",
    "read": "data.files",
    "side_by_side": "report.side_by_side",
}
__all__ = [
    "Error",
    "Model",
    "Models",
    "Table",
    "compare",
    "draw_normal",
    "fit",
    "fit_arrays",
    "fit_each",
    "from_summary",
    "load",
    "merge",
    "read",
    "side_by_side",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lminfer' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"lminfer.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
