"""What a paper's table has below its coefficients: effects, statistics, the kind of errors, and notes."""

import math
import numbers
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.formula.request import GROUP_SIZES, is_values, parsed
from lminfer.formula.syntax import label
from lminfer.report.paper_terms import PrintedNames, ShownCoefficients, absorbed_names, terms_named
from lminfer.table import Table, format_number, format_p
from lminfer.table.digits import rounded
from lminfer.table.printed import PrintedNumber
from lminfer.text.catalogue import arguments, fitting, tables
from lminfer.text.message import affecting, only

_USUAL_STATS = ("n", "r_squared", "adj_r_squared", "within_r_squared", "sigma")


class PaperRow(NamedTuple):
    label: str
    cells: Sequence[str]


class Rounding(NamedTuple):
    digits: int
    decimals: int | None

    def figure(self, value: float, uncertainty: float, *, stars: str = "", bracketed: bool = False) -> str:
        """Blank where there is no value."""
        if not math.isfinite(value):
            return ""
        text = (
            rounded(value, uncertainty, self.digits)
            if self.decimals is None
            else f"{value:z.{self.decimals}f}"
        )
        return PrintedNumber.of(value, text, stars=stars, bracketed=bracketed)


def user_cell(value: object) -> str:
    """A value in one of the user's rows."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, numbers.Integral):
        return PrintedNumber.of(int(value), str(value))
    if isinstance(value, numbers.Real):
        return PrintedNumber.of(float(value), format_number(float(value))) if math.isfinite(value) else ""
    return value if isinstance(value, str) else "" if value is None else str(value)


def presence_rows(
    fits: Sequence[Estimates], omitted: Mapping[str, list[bool]], printed: PrintedNames
) -> Iterator[PaperRow]:
    """A row of "yes" or "no" for each omitted term, and for each absorbed or random one."""
    present = {printed(name): found for name, found in omitted.items()}
    for name in dict.fromkeys(name for fit in fits for name in absorbed_names(fit) if name not in omitted):
        present[f"{printed(name)} fixed effects"] = [
            name in absorbed_names(fit) or any(not fit.schema.terms[at].variables for at in as_dummies)
            for fit, as_dummies in zip(fits, terms_named(fits, name), strict=True)
        ]
    random = [[term.name for term in parsed(fit.formula).random] for fit in fits]
    for name in dict.fromkeys(name for names in random for name in names):
        present[f"{printed(name)} random effects"] = [name in names for names in random]
    return (PaperRow(name, list(map(user_cell, found))) for name, found in present.items())


def chosen_stats(summaries: Sequence[Table], names: Sequence[str] | None) -> list[str]:
    known = list(dict.fromkeys(name for summary in summaries for name in summary))
    if names is None:
        return [name for name in _USUAL_STATS if name in known]
    if unknown := [name for name in names if name not in known]:
        raise Error(arguments.unknown("statistic", unknown[0], known))
    return list(dict.fromkeys(names))


def stat(summary: Table, name: str) -> float:
    return float(summary[name][0]) if name in summary else math.nan


def stats_rows(
    summaries: Sequence[Table], names: Sequence[str], rounding: Rounding, printed: PrintedNames
) -> Iterator[PaperRow]:
    for name in names:
        cells = [_stat_cell(name, stat(summary, name), rounding) for summary in summaries]
        yield PaperRow(printed(name, tables.STATISTICS.get(name)), cells)


def _stat_cell(name: str, value: float, rounding: Rounding) -> str:
    if not math.isfinite(value):
        return ""
    if name in ("n", "rank") or (name.startswith("df") and value.is_integer()):
        return PrintedNumber.of(value, f"{value:,.0f}")
    if name == "p_value":
        return PrintedNumber.of(value, format_p(value)) if value >= 1e-300 else format_p(value)
    if name in ("log_lik", "aic", "bic"):  # only their differences matter
        return rounding.figure(value, 10.0)
    if name.endswith("r_squared"):  # never rounded up to 1, unless the fit is exact
        places = 3 if rounding.decimals is None else rounding.decimals
        places = max(places, math.ceil(-math.log10(1 - value))) if value < 1 - 1e-12 else places
        return PrintedNumber.of(value, f"{value:z.{places}f}")
    return rounding.figure(value, abs(value))


_LAST = ("Weights", "Sampling weights", "Frequencies", "Offset")


def design_rows(
    fits: Sequence[Estimates], printed: PrintedNames, *, name_classical: bool
) -> Iterator[PaperRow]:
    """How the errors were estimated. A row appears only if some model needs it."""
    if name_classical or any(fit.covariance.own_df for fit in fits):
        yield PaperRow("Covariance", [fit.covariance.name for fit in fits])
    details = [_details(fit) for fit in fits]
    order = sorted({name: None for found in details for name in found}, key=lambda name: name in _LAST)
    for name in order:
        cells = [found.get(name, "") for found in details]
        if any(cells):
            yield PaperRow(
                name, [cell if isinstance(cell, PrintedNumber) else printed(cell) for cell in cells]
            )


def _details(fit: Estimates) -> dict[str, str]:
    request = fit.schema.request
    roles = fit.covariance.counts(fit) | {
        role.capitalize(): name or "" for role, name in request.weighting.items() if name != GROUP_SIZES
    }
    roles["Offset"] = " + ".join(map(label, fit.schema.offsets))
    return {
        role: PrintedNumber.of(value, f"{value:,}")
        if isinstance(value, int)
        else "given"
        if is_values(value)
        else value
        for role, value in roles.items()
    }


def notes(
    fits: Sequence[Estimates],
    heads: Sequence[str],
    selection: ShownCoefficients,
    thresholds: Sequence[float],
    printed: PrintedNames,
) -> Iterator[str]:
    yield tables.brackets_and_stars(thresholds)
    references: dict[str, dict[str, list[str]]] = {}
    aliased = []
    for at, (fit, head) in enumerate(zip(fits, heads, strict=True)):
        shown = [entry for row in selection.rows if (entry := row.entries[at])]
        parts = (
            part for term in dict.fromkeys(e.term for e in shown) for part in fit.schema.terms[term].parts
        )
        for factor in dict.fromkeys(part.factor for part in parts if part.factor >= 0 and not part.full):
            levels = references.setdefault(printed(fit.schema.factors[factor].name), {})
            levels.setdefault(str(fit.design.levels[factor][0]), []).append(head)
        if only(affecting(fit.notes, (entry.name for entry in shown)), fitting.without_aliased):
            aliased.append(head)
    yield from (tables.reference_level(factor, levels) for factor, levels in references.items())
    if aliased:
        yield tables.aliased_in(aliased)
    for kind in (fitting.no_constant, fitting.exact_fit):
        said: dict[str, list[str]] = {}
        for fit, head in zip(fits, heads, strict=True):
            for note in only(fit.notes, kind):
                said.setdefault(note, []).append(head)
        yield from (tables.in_models(some, note) for note, some in said.items())
