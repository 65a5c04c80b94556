"""The sentences about the model as a whole: how well it fits, and what endangers its findings."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from lminfer.errors import counted
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.notes import dropped_causes
from lminfer.report.phrases import Wording, p_phrase
from lminfer.table import Table, format_number
from lminfer.text.catalogue import checks as check_words
from lminfer.text.catalogue import fitting
from lminfer.text.catalogue.covariance import DESCRIPTIONS, sampling_weights
from lminfer.text.message import affecting, only, without, worded

# Dropping more than this share of the rows is worth a warning among the findings.
_MANY_DROPPED = 0.05
# Likewise, an adjusted R² this far below R² is worth a sentence.
_MUCH_ADJUSTED = 0.05


class Caution(NamedTuple):
    subject: str
    text: str


class CheckRow(NamedTuple):
    name: str
    verdict: str
    found: str
    endangers: str
    remedy: str


def _share(value: float) -> str:
    """A percentage that is not rounded to none or all."""
    if 0 < value < 0.001:
        return "less than 0.1%"
    return "more than 99.9%" if 0.999 < value < 1 else f"{value:.{0 if 0.1 <= value <= 0.99 else 1}%}"


def fit_sentences(fit: Estimates, stats: Table, level: float) -> Iterator[str]:
    response, solution = Wording(fit, level).response, fit.solution
    r_squared, p_value = float(stats["r_squared"][0]), float(stats["p_value"][0])
    weighted = bool(fit.schema.request.weights)
    if fit.rank > solution.centred and not math.isnan(r_squared):
        about_mean = solution.centred or fit.effects.absorbed
        kind = "variation in {}" if about_mean else "variation of {} from zero, as it has no constant"
        share = _share(r_squared) if solution.residual_norm else "all"
        kind = f"weighted {kind}" if weighted else kind
        whole = "The model accounts" if fit.effects.one_error else "The fixed terms account"
        yield f"{whole} for {share} of the {kind.format(response)}."
        if "within_r_squared" in stats:
            within = _share(float(stats["within_r_squared"][0]))
            yield f"Of what the absorbed effects leave, the terms account for {within} (within R²)."
    if not fit.effects.one_error and not math.isnan(whole_share := float(stats["conditional_r_squared"][0])):
        yield f"The random effects account for {_share(whole_share - r_squared)} of the variation."
    if fit.perfect:
        return
    if (
        not fit.effects.absorbed
        and r_squared - (adjusted := float(stats["adj_r_squared"][0])) > _MUCH_ADJUSTED
    ):
        share = _share(adjusted) if adjusted > 0 else "none"
        yield f"Allowing for what so many coefficients would fit by chance, it accounts for {share}."
    row = "A row of weight 1" if fit.schema.request.precision_weights else "A row"
    groups = "" if fit.effects.one_error else ", which allows for the effects of its groups"
    distance = format_number(fit.sigma, digits=2)
    yield f"{row} typically lies about {distance} from its fitted {response}{groups}."
    if fit.effects.absorbed:  # the overall test is then mostly of the effects
        return
    if p_value < 1 - level:
        yield f"Taken together, the terms fit better than chance would ({p_phrase(p_value)})."
    elif not math.isnan(p_value):
        yield (
            f"Taken together, the terms do not fit clearly better than chance would ({p_phrase(p_value)}). "
            "That does not show that there is no relation."
        )


def method_sentence(fit: Estimates) -> str:
    """The covariance, and where its degrees of freedom come from."""
    if fit.perfect:
        return ""
    classical = f"Standard errors are classical, on {counted(fit.df_resid, 'degree')} of freedom."
    return worded(fit.covariance.method(fit).description, "page") or classical


def described_checks(table: Table) -> tuple[list[CheckRow], list[str]]:
    """Each check with what it found, and the notes that are about them all."""
    details = {
        name.lower(): str(note.facts["detail"])
        for note in only(table.notes, check_words.found)
        for name in note.facts["checks"]
    }
    checks = []
    for row in table.rows():
        found = details.get(row["check"], "")
        name = row["check"].capitalize()
        checks.append(
            CheckRow(
                name,
                row["verdict"],
                found[:1].upper() + found[1:] + "." if found else "",
                row["endangers"],
                row["remedy"],
            )
        )
    return checks, without(table.notes, check_words.found)


def dropped_sentence(fit: Estimates) -> str:
    sufficient = fit.solved.sufficient
    if not sufficient.dropped:
        return "No row was dropped for a missing value or a weight of zero."
    total = fit.n + sufficient.dropped
    overlap = " A row may lack several values." if len(sufficient.missing) > 1 else ""
    return (
        f"{sufficient.dropped:,.0f} of {counted(total, 'row')} ({_share(sufficient.dropped / total)}) "
        f"{'was' if sufficient.dropped == 1 else 'were'} dropped: {dropped_causes(sufficient)}.{overlap}"
    )


def cautions(fit: Estimates, checks: list[CheckRow]) -> Iterator[Caution]:
    """What a reader must know before trusting the findings."""
    if fit.perfect:
        yield from (Caution("Exact fit", note) for note in only(fit.notes, fitting.exact_fit))
    elif not checks:
        yield Caution(
            "Not checked",
            "Without the rows, the assumptions behind the intervals and tests were not checked.",
        )
    for check in checks:
        if check.verdict == "alarm":
            remedy = f" Remedy: {check.remedy}." if check.remedy else ""
            yield Caution(check.name, f"{check.found} At risk: {check.endangers}.{remedy}")
    for note in without(affecting(fit.covariance.notes(fit), fit.names), *DESCRIPTIONS, sampling_weights):
        yield Caution("Robust errors", note)
    dropped = fit.solved.sufficient.dropped
    if dropped > _MANY_DROPPED * (fit.n + dropped):
        text = "If they differ from the rest, the findings may not hold for them."
        yield Caution("Dropped rows", f"{dropped_sentence(fit)} {text}")
