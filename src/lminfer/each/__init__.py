"""Many models at once: one for each group of rows, or for each of many responses."""

from lminfer.each.fitting import fit_each
from lminfer.each.models import Models

__all__ = ["Models", "fit_each"]
