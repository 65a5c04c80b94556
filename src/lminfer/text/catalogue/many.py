"""Many models at once. `models` is a phrase from `among`."""

from collections.abc import Sequence

from lminfer.errors import counted, listed, quoted
from lminfer.text.catalogue.testing import ADJUSTMENTS
from lminfer.text.message import either, message, option, subject


@message
def among(names: str, count: int, everyone: int) -> str:
    if count == everyone:
        return "every model"
    return f"the model for {names}" if count == 1 else f"{count:,} models ({names})"


@message
def said_of(models: str, note: str) -> str:
    return f"In {models}: {note}"


@message
def more_notes(models: str) -> str:
    return f"Notes like the last hold in {models}; see each one's own table."


@message
def keyless_rows(rows: int, by: Sequence[str]) -> str:
    return f"Dropped {counted(rows, 'row')} with no value of {listed(by, last='or')}."


@message
def dropped_rows(rows: float, models: str, causes: str) -> str:
    return f"Dropped {counted(rows, 'row')} from {models}: {causes}."


@message
def not_fitted(names: str, cause: str) -> str:
    return f"Not fitted, and so undefined: {names}. {cause}"


@message
def also_not_fitted(names: str) -> str:
    return f"Also not fitted: {names}." + either(" `failures` has the cause for each.", "")


@message
def not_answered(models: str, cause: str) -> str:
    return f"There is no result for {models}. {cause}"


@message
def lacking_levels(factor: str, models: str) -> str:
    return f"Some levels of {factor} have no rows, and so no coefficients, in {models}."


@message
def other_reference(factor: str, level: object, models: str) -> str:
    return (
        f"The reference level of {factor} is not {quoted(level)} in {models}, so coefficients of one name "
        f"mean something else there. With factor({factor}, ref=...), a model without that level is blank."
    )


@message
def adjusted_across(method: str, left: str | None) -> str:
    rest = f" {left} are not adjusted." if left else ""
    return f"P-values are adjusted across the models, each test apart, by {ADJUSTMENTS[method]}.{rest}"


@message
def nothing_to_adjust() -> str:
    return f"{option('adjust')} adjusts p-values across the models, and this table has none."


@message
def no_model_for_rows(names: str) -> str:
    return f"There is no model for {names}, so those rows are undefined."


@message
def level_unknown_to_model(rows: int) -> str:
    return f"Undefined in {counted(rows, 'row')}: the model has no rows of that level."


@message
def new_lacks_keys(lacking: Sequence[str]) -> str:
    return (
        f"The new data lacks {listed(map(quoted, lacking))}. Give all the columns of {option('by')}, or none "
        "for every model."
    )


@message
def values_for_fitted_rows(name: str) -> str:
    return f"For the fitted rows of many models, {subject(name)} takes one number or a column's name."


@message
def one_model_only(what: str) -> str:
    how = either(f"Choose one, as in models[key].{what}", "Leave out --by and --responses")
    return f"{what} is for one model at a time. {how}."


@message
def keeps_its_rows() -> str:
    return f"Many models keep their own rows, so leave out {option('data')}."


@message
def no_groups(by: Sequence[str]) -> str:
    return f"No usable row has a value of {listed(map(quoted, by))}, so there are no groups."


@message
def none_fitted(name: str, cause: str) -> str:
    return f"No model could be fitted. For {name}: {cause}"


@message
def model_failed(name: str, cause: str) -> str:
    return f"The model for {name} could not be fitted. {cause}"


@message
def no_columns(name: str) -> str:
    return f"{subject(name)} is empty. Name at least one column."


@message
def response_in_formula() -> str:
    return f'With {option("responses")}, the formula has none. Start it with the ~, as in "~ x1 + x2".'


@message
def neither_by_nor_responses() -> str:
    return (
        f"Give {option('by')} for a model of each group, or {option('responses')} for a model of each of "
        "several columns."
    )


@message
def not_on_a_cluster() -> str:
    return f"Many models are fitted on this machine. Leave out {either('client=', '--scheduler')}."


@message
def example_keys(columns: Sequence[str], keys: Sequence[str]) -> str:
    return f"The keys are values of {listed(columns)}, such as {listed(keys, last='or')}."


@message
def unknown_key(key: str, hint: str) -> str:
    return f"There is no model with the key {key}. {hint}"
