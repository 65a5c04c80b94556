"""Faults in a command line's words and options."""

from collections.abc import Sequence

from lminfer.errors import listed, quoted, suggestion
from lminfer.text.message import fixed, message

standard_input_twice = fixed("Standard input (-) can be read only once. Name a file for its other use.")
save_needs_a_file = fixed("--save needs the name of a file.")
save_and_output_alike = fixed("--save and --output name the same file. Give each its own.")
needs_dask = fixed('--scheduler needs Dask. Install it with: pip install "lminfer[dask]"')
formula_needs_data = fixed("A formula needs a file of data, or - for standard input.")
no_model = fixed('Give a file and a formula in quotes, such as "y ~ x", or a saved model.')
unquoted_formula = fixed("Put the formula in quotes, so that the shell leaves it whole.")
each_needs_data = fixed("--by and --responses need a file of data and a formula.")
plot_needs_output = fixed("plot needs --output with a file that ends in .png, .svg or .pdf.")
report_needs_output = fixed("report needs --output with the name of the page.")
corr_needed = fixed("summary needs --corr R, the correlation of the two variables.")
merge_takes_models = fixed("merge takes saved models, and no formula.")
update_takes = fixed("update takes one saved model and the files of new rows, and no formula.")
columns_takes = fixed("columns takes one file, and no formula.")
hypothesis_needed = fixed("Give at least one hypothesis after the model.")
factor_needed = fixed("Name a factor after the model.")
rows_needed = fixed("Give new rows with --at or --new, or the model's own rows with --data.")
responses_needed = fixed("Give the observed responses after the model.")
out_of_memory = fixed("There is not enough memory. Use fewer rows, terms or levels.")


def _did_you_mean(near: Sequence[str], otherwise: str) -> str:
    return f"Did you mean {listed(near, last='or')}?" if near else otherwise


@message
def unknown_command(name: str, near: Sequence[str]) -> str:
    hint = _did_you_mean(near, "The command comes first; 'lminfer --help' lists them.")
    return f"There is no command {quoted(name)}. {hint}"


@message
def unknown_option(command: str, flag: str, near: Sequence[str]) -> str:
    hint = _did_you_mean(near, f"See 'lminfer {command} --help'.")
    return f"{command} has no option {quoted(flag)}. {hint}"


@message
def no_value(flag: str) -> str:
    return f"{flag}: give a value."


@message
def value_for_a_switch(flag: str) -> str:
    return f"{flag} takes no value."


@message
def given_twice(flag: str) -> str:
    return f"{flag} is given twice. Give it once."


@message
def bad_value(place: str, fault: str) -> str:
    return f"{place}: {fault}"


@message
def not_a_number(text: str) -> str:
    hint = " Write it with a decimal point, and no comma." if "," in text else ""
    return f"{quoted(text)} is not a number.{hint}"


@message
def not_a_choice(text: str, choices: Sequence[str]) -> str:
    return f"choose {listed(choices, last='or')}, not {quoted(text)}."


@message
def not_an_assignment(text: str) -> str:
    return f"write NAME=VALUE, not {quoted(text)}."


@message
def comma_in_a_number(text: str) -> str:
    return f"a comma separates values, so write {quoted(text)} without any in a number."


@message
def several_values(flag: str, name: str) -> str:
    return f"{flag} gives {quoted(name)} several values. Give one, with a point for decimals."


@message
def leave_out(flags: Sequence[str], reason: str) -> str:
    return f"Leave out {listed(flags)}: {reason}."


@message
def with_example(fault: str, example: str) -> str:
    return f"{fault} For example:\n  {example}"


@message
def no_scheduler(address: str, cause: str) -> str:
    return f"Cannot reach a Dask scheduler at {quoted(address)}: {cause}."


@message
def at_forgotten(word: str) -> str:
    return f"Put --at before {quoted(word)}, and before each other NAME=VALUE."


@message
def not_a_saved_model(path: str, *, takes_new: bool) -> str:
    new = ", and new rows with --new FILE" if takes_new else ""
    return f"{quoted(path)} is not a saved model. Give the model's own rows with --data FILE{new}."


@message
def saved_with_formula(path: str) -> str:
    return f"{quoted(path)} is a saved model, which has its formula. Give no other."


@message
def several_models(command: str, models: Sequence[str]) -> str:
    return (
        f"{command} takes one model, not {listed(map(quoted, models))}. For several, there are compare, "
        "side-by-side and merge."
    )


@message
def report_is_html(path: str) -> str:
    return f"A report is HTML, so end {quoted(path)} in .html. A browser can print it to PDF."


@message
def plot_terms(kind: str, terms: Sequence[str]) -> str:
    fault = f"has no use for {quoted(terms[-1])}" if terms else "needs a term after its name"
    return f"The {kind} plot {fault}. See 'lminfer plot --help'."


@message
def summary_takes_options(word: str) -> str:
    return f"summary takes only options, not {quoted(word)}; fit shows a file's model."


@message
def summary_lacks(flags: Sequence[str]) -> str:
    return f"summary needs {listed(flags)}."


@message
def corr_lacks(pairs: Sequence[str]) -> str:
    return f"Each pair of variables needs a correlation. Add --corr {listed(pairs)}."


@message
def corr_form(text: str) -> str:
    return f"--corr takes A:B=R for each pair of variables, not {quoted(text)}."


@message
def corr_unknown(name: str, known: Sequence[str]) -> str:
    return f"--corr names {quoted(name)}, which has no mean. {suggestion(name, known, 'variables')}"


@message
def corr_twice(pair: str) -> str:
    return f"--corr gives {quoted(pair)} twice. Give each pair once."


@message
def cannot_write(cause: str) -> str:
    return f"Cannot write the results: {cause}."
