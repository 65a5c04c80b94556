"""Faults in the text of a formula, a condition or a hypothesis, and in the values of its expressions."""

import re
from collections.abc import Sequence

from lminfer.errors import listed, quoted, suggestion
from lminfer.text.catalogue.data import read_once
from lminfer.text.message import call, either, fixed, message, option

# What to write for the functions that users know from R, patsy, Stata and statsmodels.
_INSTEAD = {
    "mean sd std standardize zscore": "Use center(x) or scale(x).",
    "power pow square": "Write a power as x^2.",
    "bs cr cc s te lo pspline mkspline": "For a smooth curve, use spline(x, 4), a natural cubic spline.",
    "rcs": "A restricted cubic spline with k knots is spline(x, k - 1), as in spline(x, 4) for 5 knots.",
    "pol polym Poly": "For a polynomial, use poly(x, 3).",
    "lsp pmax pmin maximum minimum max min clip": "A hinge is written I((x > 5) * (x - 5)).",
    "ifelse if_else where cond": "A comparison is a term, as in I(x > 5), and is 0 or 1 in arithmetic.",
    "qcut ntile quantile xtile": "For bins, give their limits, as in cut(x, [0, 5, 10]).",
    "lag lead shift diff l L d D f F cumsum rank": (
        "A formula works on one row at a time, so make that column in the data first. For a lag, sort by "
        "time and use shift() in pandas or polars, within each unit of a panel."
    ),
    "i ordered as.ordered as.character Categorical pd.Categorical str": "For levels, use factor(g).",
    "interaction": "Write the combinations of factors as a:b.",
    "absorb fe": "Absorbed factors follow a bar, as in y ~ x | firm.",
    "as.integer int float": "For the numbers that text spells, use numeric(x).",
    "tolower toupper upper": "To join levels that differ in letter case, use lower(g).",
    "is.na isna isnull": "Rows with missing values are dropped. Only a condition on rows may test for them.",
}
_OPERATORS = {"and": "&", "&": "a single &", "or": "|", "in": "%in%", "=": "==", "#": ":", "%": "%in%"}
_CONSTANTS = {"pi": "3.141592653589793", "true": "1", "false": "0"}
_USAGE = {
    "log": "a column and perhaps a base, as in log(x, 10)",
    "round": "a column and a number of decimals, as in round(x, 2)",
    "factor": 'a column, and a reference level or the levels in order, as in factor(g, ref="b") or '
    'factor(g, levels=["low", "high"])',
    "poly": "a column and a degree from 1 to 20, as in poly(x, 3)",
    "spline": "a column, and either degrees of freedom from 1 to 100 or rising knots, as in spline(x, 4) or "
    "spline(x, knots=[2, 5], boundary=[0, 10])",
    "cut": "a column and rising limits, as in cut(x, [0, 5, Inf]), and perhaps labels= for the bins, "
    "right=False or include_lowest=True",
}

not_an_expression = fixed("Only arithmetic, comparisons and functions can be used here.")
chained_comparison = fixed("Join comparisons with &, as in I(a < x & x < b).")
bad_date = fixed('A date is written as "2025-01-31", and a time of day as "14:30".')
comma_in_number = fixed(
    "A comma parts two hypotheses, so write a number without one, as in 1500 or 0.5. If these are two "
    "hypotheses, put a space after the comma."
)
offset_alone = fixed("An offset is added on its own, as in y ~ x + offset(z).")
quoted_name = fixed("A name goes in backticks, not quotes, as in `lot size`.")
bracketed_name = fixed("A name with square brackets goes in backticks, as in `mass[kg]`.")
not_a_term = fixed("This is not a term. Arithmetic and comparisons go inside I(), as in I(2 * x).")
fractional_power = fixed("Terms can be raised only to a whole power, as in (a + b)^2.")


@message
def pointing(cause: str, text: str, at: int) -> str:
    start = max(0, at - 50)
    shown = re.sub(r"\s", " ", text[start : at + 24])
    before, after = "..." if start else "", "..." if at + 24 < len(text) else ""
    return f"{cause}\n  {before}{shown}{after}\n  {' ' * (len(before) + at - start)}^"


@message
def too_long(subject: str, limit: int) -> str:
    return f"The {subject} is longer than the limit of {limit:,} characters. Use fewer or shorter names."


@message
def too_deep(subject: str, limit: int) -> str:
    return f"The {subject} is nested more than {limit} deep. Use fewer brackets."


@message
def ends_early(subject: str, wanted: str) -> str:
    return f"The {subject} ends where {wanted} should come."


@message
def never_closed(subject: str, quote: str) -> str:
    return f"This {quote} in the {subject} is never closed."


@message
def unexpected(subject: str, found: str, wanted: str, in_name: bool) -> str:
    cause = f"The {subject} has {quoted(found)} where {wanted} should come."
    if found in _OPERATORS and subject != "hypothesis":
        cause += f" As an operator, write {_OPERATORS[found]}."
    return f"{cause} Put a name with spaces or signs in backticks, as in `lot size`." if in_name else cause


@message
def no_tilde(formula: str) -> str:
    return f'The formula {quoted(formula)} has no ~. Write it as "response ~ predictor + predictor".'


@message
def unknown_column(name: str, cause: str) -> str:
    if number := _CONSTANTS.get(name.lower().removeprefix("np.")):
        return f"{cause} A formula has no named constants: for {name}, write {number}."
    if stata := re.fullmatch(r"(i|ib\d+|c|[LFD]\d?)\.(.+)", name):
        instead = {"i": f"For levels, write factor({stata[2]}).", "c": f"Write {stata[2]} alone."}
        return f"{cause} {instead.get(stata[1][0]) or _hint('lag')}"
    return str(cause)


def _hint(function: str) -> str | None:
    if function == "cbind":
        return f"For several responses, use {either('fit_each with responses=', '--responses')}."
    return next((hint for names, hint in _INSTEAD.items() if function in names.split()), None)


@message
def unknown_function(name: str, known: Sequence[str]) -> str:
    otherwise = f"{suggestion(name, known, 'functions')} A column's name with brackets goes in backticks."
    return f"There is no function {quoted(name)}. {_hint(name) or otherwise}"


@message
def usage(function: str) -> str:
    takes = _USAGE.get("spline" if function == "ns" else function, "one column or expression")
    return f"{function}() takes {takes}."


@message
def other_coding(coding: str, column: str) -> str:
    return (
        f"{coding} is a coding of contrasts, and factors here have treatment coding alone. Write "
        f"factor({column}): no test of a term depends on the coding, {call('anova', type=3)} included, and "
        f"{call('contrasts', column)} with {option('method', 'mean')} sets each level against the mean."
    )


@message
def own_term(function: str) -> str:
    return f"{function}() must be a term of its own, on the right of the ~."


@message
def no_column(expression: str) -> str:
    return f"{expression} uses no column. A name that is a number goes in backticks."


@message
def needs_text(function: str) -> str:
    return f"{function}() needs a column of text. For numbers as levels, use factor()."


@message
def other_time(column: str, measures: str, text: str) -> str:
    wanted = {"instant": 'a date, as in "2025-01-31"', "duration": "a number of days"}
    return f"{column} cannot be set against {quoted(text)}. Write {wanted.get(measures, 'a time of day')}."


@message
def quoted_number(text: str) -> str:
    return f"{text} is text, where a number is needed. Drop the quotes."


@message
def text_as_number(expression: str) -> str:
    return f"{expression} is text, not numbers. If it spells numbers, use numeric({expression})."


@message
def infinite_column(name: str, place: str) -> str:
    return f"Column {quoted(name)} is infinite at {place}. Correct or remove that row."


@message
def no_finite_value(expression: str, place: str, inputs: Sequence[str]) -> str:
    where = f"{place}, where {', '.join(inputs)}" if inputs else place
    return f"{expression} has no finite value at {where}. Change the transform, or remove that row."


@message
def not_a_number(expression: str, level: object, place: str) -> str:
    return f"{expression} holds {quoted(level)} at {place}, which is not a number."


@message
def unlisted_level(expression: str, level: object, place: str) -> str:
    return (
        f"{expression} is {quoted(level)} at {place}, which is not among its levels=. List it, or leave "
        f"those rows out with {option('where')}."
    )


@message
def outside_bins(expression: str, place: str) -> str:
    return (
        f"{expression} has no bin for {place}. Widen the limits, which may be -Inf and Inf; a bin leaves out "
        f"its lower limit, unless include_lowest=True. Or leave such rows out with {option('where')}."
    )


@message
def learning_inside(inner: str, outer: str) -> str:
    return f"{inner} cannot go inside {outer}(). Use one of the two."


@message
def knots_need_rows(spline: str) -> str:
    return f"{read_once(f'the knots of {spline}')} Or set both knots= and boundary=."


@message
def too_few_for_knots(spline: str) -> str:
    return (
        f"{spline} has too few distinct values, or too many ties, to place its knots. Use fewer degrees of "
        "freedom, set knots= yourself, or take the column as a factor."
    )


@message
def knots_outside(spline: str) -> str:
    return f"The knots of {spline} must rise, and lie strictly inside the boundary or the range of the data."


@message
def knots_at(spline: str, knots: Sequence[str], *, about: Sequence[str]) -> str:
    inner = f"has knots at {listed(knots[1:-1])}, and " if knots[1:-1] else ""
    return f"{spline} {inner}is straight below {knots[0]} and above {knots[-1]}."


@message
def knots_differ(spline: str, first: str, other: str) -> str:
    return (
        f"{spline} has other knots in {other} than in {first}, as each took them from its own rows. Fit "
        "every part with the same ones, as in spline(x, knots=[2, 5], boundary=[0, 10])."
    )


@message
def no_inverse(expression: str, name: str) -> str:
    return f"{expression} cannot be solved for {name}: it is not a chain of monotone steps on one {name}."


@message
def equation_wanted() -> str:
    return (
        f"A null hypothesis is an equation, with =. For a one-sided test, use {call('estimate')} with "
        f"{option('alternative', 'less')} or {option('alternative', 'greater')}."
    )


@message
def number_or_coefficient(number: str) -> str:
    return (
        f"{number} could be a number or the coefficient of that name. Write `{number}` for the coefficient, "
        f"or {number}{'0' if '.' in number else '.0'} for the number."
    )


@message
def not_finite(hypothesis: str) -> str:
    return (
        f"The hypothesis {quoted(hypothesis)} divides by zero, or has a number that is undefined or beyond "
        "floating point."
    )


@message
def says_nothing(hypothesis: str, uses_reference: bool) -> str:
    advice = "Name at least one that does not cancel."
    if uses_reference:
        advice = (
            "A reference level's coefficient is 0 by definition: compare another level with it, "
            f"or use {call('means')} for its mean."
        )
    return f"The hypothesis {quoted(hypothesis)} says nothing of the coefficients. {advice}"


@message
def too_many_terms(limit: int) -> str:
    return (
        f"The formula expands to too many terms; the limit is {limit:,}. Use fewer interactions or columns."
    )
