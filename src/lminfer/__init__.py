"""Inference in linear models: tests, intervals, regions, bands and ANOVA, from rows or summaries."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lminfer.errors import Error as Error

if TYPE_CHECKING:
    from lminfer.api.fit import fit as fit
    from lminfer.api.fit import fit_arrays as fit_arrays
    from lminfer.api.fit_each import fit_each as fit_each
    from lminfer.api.from_groups import from_groups as from_groups
    from lminfer.api.from_summary import from_summary as from_summary
    from lminfer.api.load import load as load
    from lminfer.api.merge import merge as merge
    from lminfer.api.plan import Plan as Plan
    from lminfer.api.plan import plan as plan
    from lminfer.api.quantile import quantile as quantile
    from lminfer.inference.anova.nested import compare as compare
    from lminfer.inference.geometry.draw import draw_normal as draw_normal
    from lminfer.model import Model as Model
    from lminfer.models import Models as Models
    from lminfer.readers import ReadWarning as ReadWarning
    from lminfer.readers import read as read
    from lminfer.report.side_by_side import side_by_side as side_by_side
    from lminfer.table import Table as Table

__version__ = "0.3.0"

# Each name is imported when it is first used, so that importing the package costs nothing.
_HOMES = {
    "Model": "model",
    "Models": "models",
    "Plan": "api.plan",
    "Table": "table",
    "compare": "inference.anova.nested",
    "draw_normal": "inference.geometry.draw",
    "fit": "api.fit",
    "fit_arrays": "api.fit",
    "fit_each": "api.fit_each",
    "from_groups": "api.from_groups",
    "from_summary": "api.from_summary",
    "load": "api.load",
    "merge": "api.merge",
    "plan": "api.plan",
    "ReadWarning": "readers",
    "quantile": "api.quantile",
    "read": "readers",
    "side_by_side": "report.side_by_side",
}
__all__ = sorted(["Error", *_HOMES])


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        from lminfer.text.foreign import refuse_foreign

        refuse_foreign("lminfer", name)
        raise AttributeError(f"module 'lminfer' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"lminfer.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
