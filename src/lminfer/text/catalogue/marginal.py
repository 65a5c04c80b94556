"""Adjusted means and their contrasts."""

from collections.abc import Sequence

from lminfer.errors import counted, listed, quoted
from lminfer.text.message import either, fixed, message, option, subject

no_term = fixed('term must name a factor, as in "a" or "a:b".')


@message
def averaged_over(factors: Sequence[str]) -> str:
    return f"Averaged with equal weight over the levels of {listed(factors)}."


@message
def averaged_over_rows(set_in_rows: Sequence[str], subsets: Sequence[str], *, weighted: bool) -> str:
    within = f" in each level of {':'.join(subsets)}" if subsets else ""
    weights = ", by their sampling weights" if weighted else ""
    return f"Averaged over the rows used{within}{weights}, with {listed(set_in_rows)} set in every row."


@message
def taken_at(values: Sequence[str]) -> str:
    return f"Taken at {listed(values)}; a covariate is at its mean unless {option('at')} chooses a value."


@message
def nested(factor: str, parents: Sequence[str]) -> str:
    return f"{factor} is nested in {listed(parents)}, so only its levels that occur there are used."


@message
def averages_an_interaction(term: str, factors: Sequence[str], *, differences: bool) -> str:
    return (
        f"{term} interacts with {listed(factors)}, so {'these' if differences else 'its'} differences are "
        "averages that may hold at none of their levels. To see each, pass "
        f"{option('by', ':'.join(factors))}."
    )


@message
def interacts_with_covariates(term: str, covariates: Sequence[str]) -> str:
    return (
        f"{term} interacts with {listed(covariates)}, so the differences change with the values chosen by "
        f"{option('at')}."
    )


@message
def extrapolation(covariate: str, values: Sequence[str]) -> str:
    return f"{covariate} = {listed(values)} is outside the data's range: this is extrapolation."


@message
def not_estimable(noun: str, names: Sequence[str], empty_cells: Sequence[str]) -> str:
    cause = (
        f"there are no rows in {listed(empty_cells)}" if empty_cells else "the model's columns are collinear"
    )
    nouns = (f"{noun}s" if len(names) > 1 else noun) + (" for" if noun == "mean" else "")
    return f"The {nouns} {listed(map(quoted, names), most=6)} cannot be estimated, as {cause}."


@message
def how_a_mean_is_taken(adjustments: Sequence[str]) -> str:
    return " ".join(["The model's mean response at this setting.", *map(str, adjustments)])


def _at(name: str, values: str) -> str:
    return either(f'at={{"{name}": {values}}}', f"--at {name}=...")


@message
def too_many_rows(rows: float, limit: int) -> str:
    return (
        f"This asks for {rows:,.0f} rows, and the limit for this model is {limit:,}. Name fewer factors, "
        f"choose some levels with {option('at')}, or compare with a control."
    )


@message
def levels_not_together() -> str:
    return f"The levels chosen with {option('at')} do not occur together. Choose others."


@message
def not_finite(expression: str, settings: Sequence[str]) -> str:
    return f"{expression} has no finite value at {listed(settings)}. Choose other values with {option('at')}."


@message
def level_without_rows(factor: str, level: object) -> str:
    return (
        f"{quoted(factor)} is {quoted(level)} at the values chosen, a level that the model has no rows "
        f"for. Choose others with {option('at')}."
    )


@message
def offset_needs_value(column: str) -> str:
    return f"The offset needs a value of {quoted(column)}. Choose one with {_at(column, '...')}."


@message
def term_overflows(term: str) -> str:
    return f"{quoted(term)} is beyond floating point at these values. Choose others."


@message
def one_level(term: str, *, in_groups: bool) -> str:
    return (
        f"{quoted(term)} has one level{' in each group' if in_groups else ''}, so there is nothing to "
        "compare."
    )


@message
def unknown_control(control: object, term: str, hint: str) -> str:
    return f"The control {quoted(control)} is not a level of {quoted(term)}. {hint}"


@message
def smaller_families(smallest: int) -> str:
    return f"Other families are smaller, down to {counted(smallest, 'test')}."


@message
def family_for_each(by: str) -> str:
    return f"Each level of {by} is a family of its own; nothing is adjusted across them."


@message
def not_adjusted(tests: int, by: str) -> str:
    across = f" across the levels of {by}" if by else ""
    return f"The {counted(tests, 'test')} are not adjusted for their number{across}."


@message
def unknown_level(factor: str, level: object, hint: str) -> str:
    return f"{quoted(factor)} has no level {quoted(level)}. {hint}"


@message
def not_factors(argument: str, given: str) -> str:
    return f'{argument} must name factors, as in "a", "a:b" or ["a", "b"], not {given}.'


@message
def unknown_predictor(name: str, hint: str) -> str:
    return f"The model has no predictor {quoted(name)}. {hint}"


@message
def at_needs_values(name: str, given: str) -> str:
    return f"{subject('at')} needs a value or a list of values for {quoted(name)}, not {given}."


@message
def numeric_has_no_levels(name: str) -> str:
    return (
        f"{quoted(name)} is numeric in this model, so it has no levels. Choose values of it with "
        f"{_at(name, '[...]')}, or fit it as a factor, with factor({name})."
    )


@message
def impossible_value(name: str, given: str) -> str:
    return f"{subject('at')} has a missing or impossible value for {quoted(name)}, in {given}."
