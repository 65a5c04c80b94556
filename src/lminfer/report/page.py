"""Gathering the parts of the report, and filling its template."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from typing import Any

import jinja2

from lminfer.atomic import FilePath, write_atomically
from lminfer.data.opening import Data
from lminfer.diagnostics.check import check
from lminfer.errors import Error, counted, listed, printable
from lminfer.fitting.estimates import Estimates
from lminfer.inference.anova.anova import anova
from lminfer.inference.coefficients import coefficients
from lminfer.inference.descriptives import is_summary
from lminfer.inference.given_rows import given_rows
from lminfer.inference.marginal_means.axes import Names, resolve
from lminfer.inference.overview import fitting_details
from lminfer.inference.stats import stats
from lminfer.lineage import check_not_input
from lminfer.options import check_probability, check_text
from lminfer.report import overall
from lminfer.report.findings import findings
from lminfer.report.focus import Focus, focus_of
from lminfer.report.page_tables import coefficient_table, labelled_stats, term_table, variance_table
from lminfer.report.phrases import clipped
from lminfer.report.pictures import pictures
from lminfer.report.provenance import file_names, reproduction
from lminfer.table import Table
from lminfer.table.digits import percent
from lminfer.table.wrapping import shortened
from lminfer.text.catalogue import arguments, fitting
from lminfer.text.catalogue.covariance import DESCRIPTIONS
from lminfer.text.message import without, worded

# Under 1 MB, with room left for the markup around the pictures.
_MOST_BYTES = 980_000
_MOST_NOTES = 30


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lminfer.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters["clipped"] = shortened
    return environment.get_template("report.html")


def write_page(
    fit: Estimates, path: FilePath, title: object, level: object, controls: Names | None, data: Data
) -> None:
    level = check_probability(level, "level")
    title = "" if title is None else check_text(title, "title")
    if not isinstance(path, str | os.PathLike):
        raise Error(arguments.not_a_path(repr(path)))
    fit = given_rows(fit, data)
    if fit.source is not None:
        fit.source.check_repeatable("the report")
    check_not_input(path)  # now, and not only once the page is drawn
    name = os.path.basename(os.fsdecode(path))
    focus = focus_of(fit, controls)
    asked: dict[str, Any] = {} if level == 0.95 else {"level": level}
    asked |= {} if controls is None else {"controls": resolve(fit, controls, "controls")}
    context = _context(fit, focus, level) | {
        "title": title or f"Regression of {fit.schema.response_name}",
        "reproduction": reproduction(fit, name if "." in name else "report.html", asked),
    }
    budget = _MOST_BYTES - len(_template().render(context, figures=[], left_out=[]).encode(errors="replace"))
    drawn, left_out = pictures(fit, focus, level, budget)
    write_atomically(path, _template().render(context, figures=drawn, left_out=left_out))


def _context(fit: Estimates, focus: Focus, level: float) -> dict[str, Any]:
    estimates, summary, tests = coefficients(fit, level=level), stats(fit), _term_tests(fit, level)
    checked = check(fit) if fit.source is not None else None
    checks, check_notes = overall.described_checks(checked) if checked else ([], [])
    terms = sum(bool(term.parts) for term in fit.schema.terms)
    p_values = dict(zip(tests["term"][:terms], tests["p_value"][:terms], strict=True)) if tests else {}
    tables = [] if fit.effects.one_error else [variance_table(fit, level)]
    tables += [*([term_table(fit, tests)] if tests else []), coefficient_table(fit, estimates)]
    # A file's notes are given without its path or its cells, and dropped rows have their own sentence.
    cautions = list(overall.cautions(fit, checks))
    said = [caution.text for caution in cautions]
    notes = [worded(n, "page") for n in without(fit.notes, fitting.dropped, *DESCRIPTIONS) if n not in said]
    return {
        "version": version("lminfer"),
        "formula": fit.formula,
        "facts": list(_facts(fit)),
        "level": percent(level),
        "overall": list(overall.fit_sentences(fit, summary, level)),
        "cautions": cautions,
        "findings": findings(fit, focus, estimates, p_values, level),
        "predictors": len(focus.subjects) + len(focus.controls),
        "tested": tests is not None,
        "method": overall.method_sentence(fit),
        "tables": tables,
        "stats": labelled_stats(summary),
        "checks": checks,
        "check_notes": check_notes,
        "dropped": "" if is_summary(fit) else overall.dropped_sentence(fit),
        "notes": notes[:_MOST_NOTES],
        "more_notes": len(notes[_MOST_NOTES:]),
    }


def _term_tests(fit: Estimates, level: float) -> Table | None:
    """None with no terms, or for a loaded model with CR2 errors, which needs its rows for these tests."""
    if any(term.parts for term in fit.schema.terms):
        with suppress(Error):
            return anova(fit, type=2 if fit.effects.one_error else 3, alpha=1 - level)
    return None


def _facts(fit: Estimates) -> Iterator[str]:
    names = file_names(fit.source)
    origin = f" of {listed(map(clipped, names), most=3)}" if names else ""
    yield counted(fit.n, "row") + (
        ", from summary statistics" if is_summary(fit) and not fit.schema.request.frequencies else origin
    )
    yield from map(clipped, fitting_details(fit))
    yield from fit.effects.summary(fit)
