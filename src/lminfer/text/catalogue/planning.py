"""Plans and sample sizes."""

from lminfer.errors import counted, quoted
from lminfer.text.message import call, either, fixed, message, option

formula_needed = fixed('A plan starts with a formula, such as "~ arm + block".')
random_terms = fixed(
    "A plan has one σ, so it takes no random terms. For comparisons within blocks or subjects, add the "
    "factor as a fixed term. For others, fit a pilot and ask that model for its sample size."
)
plan_needs_truth = fixed("A formula with no response is a plan, which needs --truth and --sigma.")


@message
def grow_what(factor: str, may_copy: bool) -> str:
    copy = f", or {option('grow', 'replicates')} to run the same levels again" if may_copy else ""
    return (
        f"The rows come in sets by {factor}, so the answer depends on what is added. Give "
        f"{option('grow', factor)} to add whole levels of it{copy}."
    )


@message
def cannot_grow(name: str) -> str:
    return (
        f"{option('grow')} takes a factor that the test does not involve, such as subjects or blocks, and "
        f"{quoted(name)} is not one. If the test is the overall one, name the term to be tested."
    )


@message
def unknown_growth(name: str, hint: str) -> str:
    return f"{option('grow')} names {quoted(name)}, which is no factor of the model. {hint}"


@message
def not_the_outermost(name: str, other: str) -> str:
    return (
        f"More levels of {name} would bring no more levels of {other}, so the power does not follow from "
        "this fit. Only a factor that holds every random term can grow."
    )


@message
def too_many_levels(name: str, most: int) -> str:
    return (
        f"{quoted(name)} and the other factors have over {most:,} combinations. Plan from a part of the rows."
    )


@message
def counted_in_rows() -> str:
    return f"This counts single rows. To count whole copies of the design, give its rows as {option('data')}."


@message
def design_of_size(units: int, copies: bool, rows_each: float) -> str:
    return f"That is {counted(units, 'replicate' if copies else 'level')} of {rows_each:,.4g} rows each."


@message
def no_residual_df() -> str:
    sample_size = either(call("sample_size"), option("power", 0.8))
    return (
        "One copy of this design leaves no degrees of freedom for the error. Repeat its rows, or let "
        f"{sample_size} find the number of copies."
    )
