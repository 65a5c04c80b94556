"""What the model says of each predictor, at places within the data.

A number that enters once gets its coefficient as a difference. Any other gets `slopes`, and a factor gets
`means` and `contrasts`, so that nothing depends on a reference level or on where zero is.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from lminfer.errors import Error, counted, listed
from lminfer.fitting.estimates import Estimates
from lminfer.formula.request import parsed
from lminfer.formula.schema import Term
from lminfer.inference.descriptives import is_estimable, reaches_zero, two_values, usual_values
from lminfer.inference.marginal_means.contrasts import contrasts
from lminfer.inference.marginal_means.describing import level_heading
from lminfer.inference.marginal_means.means import means
from lminfer.inference.predictors import Predictor, predictors_in, predictors_of
from lminfer.inference.slopes import slopes
from lminfer.plots.bars import held_notes
from lminfer.report.focus import Focus
from lminfer.report.page_tables import PageTable, level_table
from lminfer.report.phrases import IntervalEstimate, Wording, clipped, p_phrase
from lminfer.table import Table
from lminfer.table.derived import some_rows
from lminfer.text.message import worded

MOST_LETTERED, MOST_PAIRED = 12, 5  # levels
_MOST_GROUPS, _MOST_MEANS = 6, 30
_MOST_PARTNERS, _MOST_INTERACTIONS = 2, 8
_NO_ESTIMATE = "There is no estimate: the data cannot tell this from the rest of the model."
_INCLUDES_ZERO = "The interval includes zero: the data show neither a direction nor that there is none."


class Finding(NamedTuple):
    subject: str
    sentences: Sequence[str]
    remarks: Sequence[str] = ()
    tables: Sequence[PageTable] = ()


class _Writer:
    def __init__(
        self, fit: Estimates, coefficients: Table, p_values: Mapping[str, float], level: float
    ) -> None:
        self.fit, self.terms, self.words = fit, fit.schema.terms, Wording(fit, level)
        self.coefficients, self.level, self.predictors = coefficients, level, predictors_of(fit)
        self.members = [predictors_in(fit, term) for term in self.terms]
        self.p_values = [p_values.get(term.label, math.nan) for term in self.terms]
        self.cells_shown: list[set[str]] = []

    def estimates(self, table: Table) -> list[IntervalEstimate]:
        rows = zip(*(table[name].tolist() for name in ("estimate", "lower", "upper")), strict=True)
        exact = self.fit.solution.nearly_exact
        return [
            IntervalEstimate(x, x, x) if exact or not high > low else IntervalEstimate(x, low, high)
            for x, low, high in rows
        ]

    def coefficient(self, at: int) -> IntervalEstimate | None:
        """That of a term with one, unless it is aliased or tangled with one that is."""
        span = self.fit.design.spans[at]
        if len(span) != 1 or not is_estimable(self.fit, span[0]):
            return None
        return self.estimates(some_rows(self.coefficients, [span[0]]))[0]

    def change(self, term: Term, names: list[str]) -> tuple[str, float] | None:
        """For a term whose columns are in no other: the change that its coefficient is for, and its size."""
        if term.grouping or len(term.monomials) > 1 or any(self.predictors[n].terms[1:] for n in names):
            return None
        [monomial] = term.monomials
        if len(monomial) == 1 and (names[1:] or self.words.has_step(monomial[0])):
            return self.words.step(monomial[0])
        if len(set(monomial)) > 1 and all(map(self.words.is_indicator, monomial)):
            return f"{listed(map(self.words.name, monomial))} are 1 together", 1.0
        return None

    def of_difference(
        self, subject: str, estimate: IntervalEstimate | None, change: str, size: float = 1.0
    ) -> Finding:
        if estimate is None or math.isnan(estimate.value):
            return Finding(subject, [], [_NO_ESTIMATE])
        sentence = _placed("", f"{self.words.difference(estimate.times(size))} when {change}.")
        return Finding(subject, [sentence], [_INCLUDES_ZERO] if estimate.lower < 0 < estimate.upper else [])

    def of_number(self, x: Predictor) -> Finding:
        places, refusal = list[tuple[str, IntervalEstimate]](), ""
        for other in [None, *([x.name] if x.curved else []), *x.partners[:_MOST_PARTNERS]]:
            try:
                places += self.slopes_by(x.name, self.predictors[other] if other else None)
            except Error as error:  # a loaded model may lack the rows for some
                refusal = worded(error.message, "page")
        name, sentences = clipped(x.name), list[str]()
        unit = " a day" if self.fit.schema.kinds[x.name] == "date" else ""
        for place, estimate in (pair for pair in places if not math.isnan(pair[1].value)):
            if not x.curved and two_values(self.fit, x.name) == [0, 1]:
                clause = f"{self.words.difference(estimate)} when {name} is 1 rather than 0."
            else:
                subject = "the slope" if sentences else f"the slope of {self.words.response} on {name}"
                clause = f"{subject} is {self.words.with_interval(estimate, unit)}."
            sentences.append(_placed(place, clause) if place else f"On average over the rows, {clause}")
        lacking = _NO_ESTIMATE if places else f"Its slope is left out. {refusal}"
        return Finding(name, sentences, [] if sentences else [lacking])

    def can_be_set(self, name: str) -> bool:
        """A column that is not numbers, as in numeric(g), has no usual values."""
        return bool(self.predictors[name].levels) or name in self.fit.schema.column_numbers

    def slopes_by(self, x: str, other: Predictor | None) -> list[tuple[str, IntervalEstimate]]:
        """Over all rows; or within each level of a factor, or at some usual values of a number."""
        if not other:
            return [("", self.estimates(slopes(self.fit, x, level=self.level))[0])]
        if other.levels > _MOST_GROUPS or not self.can_be_set(other.name):
            return []
        if other.levels:
            table = slopes(self.fit, x, by=other.name, level=self.level)
        else:
            table = slopes(self.fit, x, at={other.name: usual_values(self.fit, other.name)}, level=self.level)
        places = [
            f"{clipped(other.name)} is {self.words.value(v)}"
            for v in table[level_heading(other.name)].tolist()
        ]
        return list(zip(places, self.estimates(table), strict=True))

    def of_factor(self, factor: Predictor) -> Finding:
        name, alpha = clipped(factor.name), 1 - self.level
        if factor.levels < 2:
            return Finding(name, [], ["It has one level only, so there is nothing to compare."])
        evident = [at for at in factor.terms if _nests(self.terms[at]) or not self.p_values[at] > alpha]
        inner = {
            n
            for at in factor.terms
            if _nests(self.terms[at])
            for n in self.members[at][self.members[at].index(factor.name) + 1 :]
        }
        by = [
            other
            for other in factor.partners
            if other not in inner
            and self.can_be_set(other)
            and any(other in self.members[at] for at in evident)
        ]
        by = by[:_MOST_PARTNERS]
        numbers = {n: usual_values(self.fit, n, middle=False) for n in by if not self.predictors[n].levels}
        groups = math.prod(self.predictors[other].levels or 2 for other in by)
        asked: dict[str, Any] = {"by": by, "at": numbers, "level": self.level}
        if factor.levels == 2 and not by and not any(_nests(self.terms[at]) for at in factor.terms):
            return self.of_pair(factor, asked)
        if by:
            sentences = [f"Its levels are compared at each setting of {listed(map(clipped, by))}."]
        else:
            main = [self.p_values[at] for at in factor.terms if self.members[at] == [factor.name]]
            differ = f"The means of {self.words.response} at its {factor.levels:,} levels"
            sentences = _evidence(
                main[0] if main else math.nan,
                alpha,
                f"{differ} differ",
                f"{differ} do not clearly differ",
                "no difference",
            )
        if factor.levels * groups > _MOST_MEANS:
            return Finding(name, sentences, ["Its means are too many to list here."])
        tables, cells = [], {factor.name, *by}
        if cells not in self.cells_shown and all(self.predictors[n].levels <= factor.levels for n in by):
            self.cells_shown.append(cells)
            with suppress(Error):  # absorbed effects leave differences, but no means
                tables.append(means(self.fit, factor.name, letters=factor.levels <= MOST_LETTERED, **asked))
        paired = factor.levels <= MOST_PAIRED and math.comb(factor.levels, 2) * groups <= _MOST_MEANS
        with suppress(Error):
            tables.append(
                contrasts(self.fit, factor.name, method="pairwise" if paired else "control", **asked)
            )
        shown = [
            level_table(self.fit, table) for table in tables if not all(map(math.isnan, table["estimate"]))
        ]
        return Finding(name, sentences, held_notes(tables[0]) if shown else [_NO_ESTIMATE], shown)

    def of_pair(self, factor: Predictor, asked: Mapping[str, Any]) -> Finding:
        name, number = clipped(factor.name), self.words.factor_number(factor.name)
        first, second = (self.words.level(number, at) for at in (0, 1))
        table = contrasts(self.fit, factor.name, method="control", **asked)
        [gap] = self.estimates(table)
        found = self.of_difference(name, gap, f"{name} is {second} rather than {first}")
        remarks = [*found.remarks, *(held_notes(table) if factor.partners and found.sentences else ())]
        with suppress(Error):
            table = means(self.fit, factor.name, **asked)
            pairs = zip(table[level_heading(factor.name)].tolist(), self.estimates(table), strict=True)
            if known := [
                f"{x.written(x.value)} for “{clipped(at)}”" for at, x in pairs if not math.isnan(x.value)
            ]:
                remarks.append(f"The adjusted mean of {self.words.response} is {listed(known)}.")
        return found._replace(remarks=remarks)

    def of_interaction(self, at: int) -> Finding:
        term, sentences = self.terms[at], []
        if not _nests(term):
            others = "the rest" if self.members[at][2:] else "the other"
            claim = f"There is an interaction: how {self.words.response} goes with one depends on {others}"
            sentences = _evidence(
                self.p_values[at], 1 - self.level, claim, "No interaction is evident", "none"
            )
            sentences += self.difference_of_differences(at)
        return Finding(clipped(term.label), sentences)

    def difference_of_differences(self, at: int) -> list[str]:
        """What the one coefficient of a two-way interaction says, if no other term has both its parts."""
        words, names = self.words, self.members[at]
        joint = set.intersection(*(set(self.predictors[name].terms) for name in names))
        if len(names) != 2 or len(joint) > 1 or not (estimate := self.coefficient(at)):
            return []
        _, monomial, indicator = self.fit.design.coefficients[self.fit.design.spans[at][0]]
        if len(monomial) + len(indicator) != 2:
            return []
        steps = [*map(words.step, monomial)]
        steps += [
            (f"{words.factor(f)} is {words.level(f, k)} rather than {words.level(f, 0)}", 1)
            for f, k in indicator
        ]
        if monomial and not words.is_indicator(monomial[0]):
            subject = f"The slope of {words.response} on {words.name(monomial[0])}"
        else:
            subject = f"The gap in {words.mean} when {steps[0][0]}"
        return [
            f"{subject} differs by {words.with_interval(estimate.times(steps[1][1]))} where {steps[1][0]}."
        ]

    def of_intercept(self) -> Iterator[Finding]:
        """Only for a mean alone, or a line whose data reach zero."""
        names, terms = list(self.predictors), self.terms
        if not self.fit.schema.intercept or len(terms) > 2 or not (estimate := self.coefficient(0)):
            return
        if not names or (terms[1].label == names[0] and reaches_zero(self.fit, names[0])):
            clause = f"{self.words.mean} is {self.words.with_interval(estimate)}."
            yield Finding("Intercept", [_placed(f"{clipped(names[0])} is 0" if names else "", clause)])


def _nests(term: Term) -> bool:
    """Whether it holds main effects too, as a:b does in a / b."""
    return any(part.full for part in term.parts)


def _placed(where: str, clause: str) -> str:
    return f"Where {where}, {clause}" if where else clause[0].upper() + clause[1:]


def _evidence(p_value: float, alpha: float, claim: str, no_claim: str, nothing: str) -> list[str]:
    if p_value <= alpha:
        return [f"{claim} ({p_phrase(p_value)})."]
    doubt = f"That does not show that there is {nothing}."
    return [] if math.isnan(p_value) else [f"{no_claim} ({p_phrase(p_value)}). {doubt}"]


def _controls(fit: Estimates, controls: list[Predictor]) -> Iterator[Finding]:
    formula = parsed(fit.formula)
    names = [clipped(c.name) + (f" ({counted(c.levels, 'level')})" if c.levels else "") for c in controls]
    parts = [listed(names, most=8)] if names else []
    for kind, terms in (("absorbed", formula.absorbed), ("random", formula.random)):
        if terms:
            parts.append(
                f"the {kind} effects of {listed(dict.fromkeys(clipped(t.name) for t in terms), most=8)}"
            )
    if parts:
        yield Finding("Allowed for", [f"The model also allows for {', and for '.join(parts)}."])


def findings(
    fit: Estimates, focus: Focus, coefficients: Table, p_values: Mapping[str, float], level: float
) -> list[Finding]:
    """The subjects, then their interactions, then the rest. `p_values` has the test of each term."""
    writer, found, told = _Writer(fit, coefficients, p_values, level), [], set[int]()
    for subject in focus.subjects.values():
        at = subject.terms[0]
        if subject.levels:
            found.append(writer.of_factor(subject))
        elif not (change := writer.change(writer.terms[at], writer.members[at])):
            found.append(writer.of_number(subject))
        elif at not in told:
            told.add(at)
            found.append(
                writer.of_difference(clipped(writer.terms[at].label), writer.coefficient(at), *change)
            )
    joint = [
        at
        for at, names in enumerate(writer.members)
        if at not in told
        and len(writer.terms[at].parts) > 1
        and len(names) > 1
        and set(names) <= focus.subjects.keys()
    ]
    found += [one for one in map(writer.of_interaction, joint[:_MOST_INTERACTIONS]) if one.sentences]
    return [*found, *writer.of_intercept(), *_controls(fit, focus.controls)]
