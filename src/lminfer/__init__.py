"""Inference in linear models: tests, intervals, regions, bands and ANOVA, from rows or summaries."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lminfer.errors import Error

if TYPE_CHECKING:
    from lminfer.data.files import read
    from lminfer.fitting import fit, fit_arrays
    from lminfer.model import Model
    from lminfer.table import Table

__version__ = "0.1.0"

# Each name is imported when it is first used, so that importing the package costs nothing.
_HOMES = {
    "Model": "model",
    "Models": "each",
    "Table": "table",
    "compare": "inference.comparing",
    "draw_normal": "inference.drawing",
    "fit": "fitting",
    "fit_arrays": "fitting",
    "fit_each": "each",
    "from_summary": "summaries",
    "load": "saving",
    "merge": "merging",
    "read": "data.files",
    "side_by_side": "report.side_by_side",
}
__all__ = ["Error", "Model", "Table", "fit", "fit_arrays", "read"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lminfer' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"lminfer.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
