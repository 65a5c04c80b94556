"""The regression table of a paper: a column a model."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lminfer.atomic import FilePath
from lminfer.columns import unnamed
from lminfer.covariance.sandwich import Sandwich
from lminfer.errors import Error, counted, listed, quoted, suggestion, type_of
from lminfer.fitting.estimates import Estimates, HasEstimates, estimates_of
from lminfer.formula.syntax import label
from lminfer.formula.vocabulary import term_number
from lminfer.inference.coefficients import coefficients
from lminfer.inference.stats import stats
from lminfer.options import check_count, check_probability
from lminfer.report.paper import Cell, Line, Paper, as_html, as_latex, as_markdown, as_text
from lminfer.report.rounding import rounded
from lminfer.table import Table
from lminfer.table.columns import TableColumn

_USUAL_STARS = (0.05, 0.01, 0.001)
_QUANTITIES = ("estimate", "std_error", "p_value")
_STATS = ("n", "r_squared", "adj_r_squared", "sigma")


class PaperTable(Table):
    """Its text, Markdown, LaTeX and HTML are laid out as in a paper. Its columns hold every digit."""

    __slots__ = ("_paper",)

    def __init__(self, columns: Mapping[str, TableColumn], paper: Paper) -> None:
        super().__init__(columns, title=paper.title, notes=paper.notes)
        self._paper = paper

    def __reduce__(self) -> tuple[Any, ...]:
        return PaperTable, (self._columns, self._paper)

    def __repr__(self) -> str:
        return as_text(self._paper)

    def _repr_html_(self) -> str:
        return as_html(self._paper)

    def to_text(self, path: FilePath | None = None) -> str:
        return self._saved([as_text(self._paper), "\n"], path)[:-1]

    def to_markdown(self, path: FilePath | None = None) -> str:
        return self._saved([as_markdown(self._paper)], path)

    def to_latex(self, path: FilePath | None = None) -> str:
        return self._saved([as_latex(self._paper)], path)

    def to_html(self, path: FilePath | None = None) -> str:
        return self._saved([as_html(self._paper)], path)


class _Entry(NamedTuple):
    name: str
    order: int  # 0 for the intercept, 1 for a main effect, and more for an interaction
    estimate: float = math.nan
    std_error: float = math.nan
    p_value: float = math.nan


def side_by_side(
    *models: HasEstimates,
    names: Sequence[str] | None = None,
    stars: bool | Sequence[float] = False,
    omit: str | Sequence[str] = (),
    digits: int = 3,
    title: str = "",
) -> Table:
    """A column a model: each estimate, with its standard error beneath in brackets, and then the fit.

    `stars=True` marks p < 0.05, 0.01 and 0.001, or give your own thresholds. `omit` names terms, such as
    fixed effects, that get one row of "yes" or "no". A standard error has `digits` significant digits, and
    its estimate ends at the same place.

    >>> import lminfer as lm
    >>> small, large = (lm.fit(f, "examples/cars.csv") for f in ("mpg ~ weight", "mpg ~ weight + hp"))
    >>> lm.side_by_side(small, large, names=["Weight", "Both"]).columns
    ['term', 'quantity', 'Weight', 'Both']
    """
    fits = _checked_models(models)
    heads, thresholds = _checked_names(names, len(fits)), _checked_stars(stars)
    digits = check_count(digits, "digits", most=15)
    if not isinstance(title, str):
        raise Error(f"title must be text, not {title!r}.")
    omitted = _omitted(fits, omit)
    entries = [dict(_entries(fit, {found[at] for found in omitted.values()})) for at, fit in enumerate(fits)]
    labels = _labels(entries)

    body: list[Line] = []
    for key, name in labels.items():
        pairs = [
            _cells(fit, own.get(key), thresholds, digits) for fit, own in zip(fits, entries, strict=True)
        ]
        body += map(Line, (name, ""), zip(*pairs, strict=True))
    for name, found in omitted.items():
        body.append(Line(name, [Cell("no" if term is None else "yes") for term in found]))
    head = [Line("", list(map(Cell, heads))), Line("Response", [Cell(f.schema.response_name) for f in fits])]
    summaries = [stats(fit) for fit in fits]
    notes = list(_notes(fits, heads, entries, thresholds))

    columns: dict[str, TableColumn] = {
        "term": [*(name for name in labels.values() for _ in _QUANTITIES), *[""] * len(_STATS)],
        "quantity": [*_QUANTITIES * len(labels), *_STATS],
    }
    for name, own, summary in zip(heads, entries, summaries, strict=True):
        values = [value for key in labels for value in own.get(key, _Entry("", 0))[2:]]
        columns[name] = np.array([*values, *(summary[stat][0] for stat in _STATS)], float)
    return PaperTable(columns, Paper(title, head, body, list(_foot(fits, summaries, digits)), notes))


def _checked_models(models: Sequence[Any]) -> Sequence[Estimates]:
    if len(models) == 1 and isinstance(models[0], list | tuple):
        models = models[0]
    if not models:
        raise Error("side_by_side() needs at least one model, as in lm.side_by_side(small, large).")
    for at, model in enumerate(models, 1):
        if not isinstance(model, HasEstimates):
            raise Error(
                f"side_by_side() takes models from lm.fit(), but number {at} is {type_of(model)}. "
                "The columns' headings go in names=."
            )
    return [estimates_of(model) for model in models]


def _checked_names(names: object, count: int) -> list[str]:
    if names is None:
        return [f"({at + 1})" for at in range(count)]
    heads = list(map(str, names)) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not len(heads) == len(set(heads) - {"term", "quantity"}) == count:
        raise Error(
            f"names needs {counted(count, 'different name')}, one for each model, other than 'term' and "
            f"'quantity'. It has {listed(map(quoted, heads)) or 'none'}."
        )
    return list(map(str, heads))


def _checked_stars(stars: object) -> Sequence[float]:
    if isinstance(stars, bool | np.bool_):
        return _USUAL_STARS if stars else ()
    if isinstance(stars, str) or not isinstance(stars, Iterable):
        raise Error(f"stars must be True, False or thresholds such as [0.1, 0.05, 0.01], not {stars!r}.")
    return sorted({check_probability(value, "stars") for value in stars}, reverse=True)


def _omitted(fits: Sequence[Estimates], omit: object) -> dict[str, list[int | None]]:
    """Each omitted term's number in each model."""
    wanted = omit if isinstance(omit, Iterable) and not isinstance(omit, str) else [omit]
    omitted = {name: [term_number(fit.design, name) for fit in fits] for name in map(str, wanted)}
    for name, found in omitted.items():
        if set(found) == {None}:
            known = list(dict.fromkeys(term.label for fit in fits for term in fit.schema.terms))
            raise Error(f"No model has a term {quoted(name)} to omit. {suggestion(name, known, 'terms')}")
    return omitted


def _entries(fit: Estimates, omitted: set[int | None]) -> Iterator[tuple[Hashable, _Entry]]:
    """Each coefficient, under a key that is the same for x:g[b] and g[b]:x, or for x^2 and I(x^2)."""
    design, schema, table = fit.design, fit.schema, coefficients(fit)
    values = np.column_stack([table[name] for name in _QUANTITIES]).tolist()
    variables = [(label(node), learning) for node, learning in schema.variables]
    seen: Counter[Hashable] = Counter()
    for j in (j for at, span in enumerate(design.spans) if at not in omitted for j in span):
        _, monomial, indicator = design.coefficients[j]
        levels = frozenset((schema.factors[f].name, str(design.levels[f][at])) for f, at in indicator)
        key = tuple(sorted(variables[v] for v in monomial)), levels
        seen[key] += 1
        yield (key, seen[key]), _Entry(design.names[j], len(set(monomial)) + len(levels), *values[j])


def _labels(entries: Sequence[Mapping[Hashable, _Entry]]) -> dict[Hashable, str]:
    """The rows: the intercept, main effects and then interactions, each as the models first give them."""
    first: dict[Hashable, _Entry] = {}
    for own in entries:
        first |= {key: entry for key, entry in own.items() if key not in first}
    return {key: first[key].name for key in sorted(first, key=lambda key: first[key].order)}


def _number(value: float, text: str) -> Cell:
    return Cell(text, numeric=True) if math.isfinite(value) else Cell("undefined")


def _cells(
    fit: Estimates, entry: _Entry | None, thresholds: Sequence[float], digits: int
) -> tuple[Cell, Cell]:
    if entry is None or math.isnan(entry.estimate):
        return Cell("aliased" if entry else ""), Cell()
    estimate, error, p_value = entry[2:]
    exact = fit.solution.nearly_exact
    above = _number(estimate, rounded(estimate, 0.0 if exact else error, digits))
    marks = "" if exact else "*" * sum(p_value < threshold for threshold in thresholds)
    return above._replace(stars=marks), _number(error, f"({rounded(error, error, digits)})")


def _r_squared(value: float) -> Cell:
    """Never rounded up to 1, unless the fit is exact."""
    places = max(3, math.ceil(-math.log10(1 - value))) if value < 1 - 1e-12 else 3
    return _number(value, f"{value:z.{places}f}")


def _foot(fits: Sequence[Estimates], summaries: Sequence[Table], digits: int) -> Iterator[Line]:
    yield Line("n", [Cell(f"{fit.n:,}") for fit in fits])
    yield Line("R²", [_r_squared(summary["r_squared"][0]) for summary in summaries])
    yield Line("Adjusted R²", [_r_squared(summary["adj_r_squared"][0]) for summary in summaries])
    yield Line("Residual SD", [_number(fit.sigma, rounded(fit.sigma, fit.sigma, digits)) for fit in fits])
    yield Line("Covariance", [Cell(fit.covariance.name) for fit in fits])
    details = [_details(fit) for fit in fits]
    for name in details[0]:
        if any(own[name] for own in details):
            yield Line(name, [Cell(own[name]) for own in details])


def _details(fit: Estimates) -> dict[str, str]:
    """The rows that appear only if some model needs them."""
    request, covariance = fit.schema.request, fit.covariance
    clusters = covariance.meat.clusters if isinstance(covariance, Sandwich) else 0
    roles = {
        "Clustered by": request.cluster,
        "Clusters": f"{clusters:,}" if clusters else None,
        "Weights": request.weights,
        "Frequencies": request.frequencies,
        "Offset": " + ".join(map(label, fit.schema.offsets)),
    }
    as_values = (unnamed("cluster"), unnamed("weights"), unnamed("frequencies"))
    return {role: "given" if name in as_values else name or "" for role, name in roles.items()}


def _references(fit: Estimates, shown: Mapping[Hashable, _Entry]) -> Iterator[tuple[str, str]]:
    """Each factor in the table whose levels are compared with one of them, and that level."""
    design, names = fit.design, {entry.name for entry in shown.values()}
    for term, span in zip(fit.schema.terms, design.spans, strict=True):
        for part in term.parts if span and design.names[span[0]] in names else ():
            if part.factor >= 0 and not part.full:
                yield fit.schema.factors[part.factor].name, str(design.levels[part.factor][0])


def _notes(
    fits: Sequence[Estimates],
    heads: Sequence[str],
    entries: Sequence[Mapping[Hashable, _Entry]],
    thresholds: Sequence[float],
) -> Iterator[str]:
    marks = ", ".join(f"{'*' * count} p < {value:g}" for count, value in enumerate(thresholds, 1))
    yield "Standard errors are in brackets." + (f" {marks}; two-sided." if marks else "")
    references: dict[str, dict[str, list[str]]] = {}
    for fit, head, own in zip(fits, heads, entries, strict=True):
        for factor, level in dict.fromkeys(_references(fit, own)):
            references.setdefault(factor, {}).setdefault(level, []).append(head)
    for factor, levels in references.items():
        choices = [f"{level} in {listed(some)}" for level, some in levels.items()]
        yield f"The reference level of {factor} is {'; '.join(choices if choices[1:] else levels)}."
    remarks = {
        "A column of {} is aliased with others, and the estimates are those of the model without it.": [
            fit.rank < len(fit.names) for fit in fits
        ],
        "With no constant in {}, R² measures variation from zero, not from the mean.": [
            not fit.solution.centred for fit in fits
        ],
        "The fit of {} is exact, so there are no tests.": [fit.perfect for fit in fits],
    }
    for remark, applies in remarks.items():
        if any(applies):
            yield remark.format(listed(head for head, yes in zip(heads, applies, strict=True) if yes))
