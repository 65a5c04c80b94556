"""Tables, and the table of a paper."""

from collections.abc import Mapping, Sequence

from lminfer.errors import counted, listed, quoted, suggestion
from lminfer.text.message import call, either, fixed, message, option, subject

needs_pandas = fixed("to_pandas() needs pandas. Install it with: pip install pandas")
no_models = fixed("side_by_side() needs at least one model, as in lm.side_by_side(small, large).")


@message
def not_an_array() -> str:
    return f'A table is no array. For a frame, use table.{call("to_pandas")}; for a column, table["name"].'


@message
def uneven_columns(lengths: Mapping[str, int]) -> str:
    sizes = (f"{quoted(name)} has {length:,}" for name, length in lengths.items())
    return f"The columns of a table need the same number of rows, but {listed(sizes)}."


@message
def not_a_column_name(given: str) -> str:
    return (
        f"A table is indexed by one column name, not {quoted(given)}. For rows, use table.row(name) or "
        "table.rows()."
    )


@message
def unknown_column(name: str, columns: Sequence[str]) -> str:
    return f"The table has no column {quoted(name)}. {suggestion(name, columns, 'columns')}"


@message
def unknown_row(label: str, known: Sequence[str]) -> str:
    return f"The table has no row {quoted(label)}. {suggestion(label, known, 'rows')}"


@message
def not_one_row(count: int, asked: Sequence[str], label_columns: Sequence[str]) -> str:
    found = f"The table has {counted(count, 'row')}" + (f" for {listed(map(quoted, asked))}" if asked else "")
    return f"{found}. Choose one by its {listed(label_columns) or 'values'}, or use table.rows()."


@message
def only_the_ends(sizes: Sequence[str]) -> str:
    return f"These are the ends of {listed(sizes)}; to_text() shows them all."


@message
def other_columns(expected: Sequence[str], found: Sequence[str]) -> str:
    return f"Tables in a stream need the columns {listed(expected)}, but one has {listed(found)}."


def _format(name: str) -> str:
    return either(f"to_{name}()", f"--format {name}")


@message
def too_large_for_word(most_columns: int, most_cells: int) -> str:
    return (
        f"A Word table is limited to {most_columns} columns and {most_cells:,} cells, and this one is "
        f"larger. Use {_format('xlsx')} or {_format('csv')}."
    )


@message
def too_large_for_excel(most_rows: int, most_columns: int) -> str:
    return (
        f"An Excel sheet holds {most_rows:,} rows and {most_columns:,} columns, and this table is larger. "
        f"Use {_format('csv')}."
    )


@message
def too_long_for_excel(row: int, most: int) -> str:
    return f"An Excel cell holds {most:,} characters, and row {row:,} has more in one. Use {_format('csv')}."


# The printed names of the columns of `stats()`.
STATISTICS = {
    "n": "n",
    "rank": "Coefficients",
    "df_resid": "Residual df",
    "sigma": "Residual SD",
    "r_squared": "R²",
    "adj_r_squared": "Adjusted R²",
    "within_r_squared": "Within R²",
    "statistic": "Overall F",
    "p_value": "Overall p",
    "log_lik": "Log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
}


@message
def brackets_and_stars(thresholds: Sequence[float]) -> str:
    marks = ", ".join(f"{'*' * count} p < {value:g}" for count, value in enumerate(thresholds, 1))
    return "Standard errors are in brackets." + (f" {marks}; two-sided." if marks else "")


@message
def reference_level(factor: str, models_by_level: Mapping[str, Sequence[str]]) -> str:
    choices = [f"{level} in {listed(models)}" for level, models in models_by_level.items()]
    return f"The reference level of {factor} is {'; '.join(choices if choices[1:] else models_by_level)}."


@message
def in_models(models: Sequence[str], note: str) -> str:
    return f"{listed(models)}: {note}"


@message
def aliased_in(models: Sequence[str]) -> str:
    return (
        f"A column of {listed(models)} is aliased with others, and the estimates are those of the model "
        "without it."
    )


@message
def row_of_wrong_length(label: str, values: int, models: int) -> str:
    return (
        f"The row {quoted(label)} has {counted(values, 'value')}, but needs one for each of "
        f"{counted(models, 'model')}."
    )


@message
def not_a_model(number: int, given: str) -> str:
    return (
        f"side_by_side() takes models from lm.fit(), but number {number} is {given}. The columns' headings "
        f"go in {option('names')}."
    )


@message
def bad_headings(given: Sequence[str], models: int) -> str:
    return (
        f"{subject('names')} needs {counted(models, 'different name')}, one for each model, other than "
        f"'term' and 'quantity'. It has {listed(map(quoted, given)) or 'none'}."
    )


@message
def bad_stars(given: str) -> str:
    return f"stars must be True, False or thresholds such as [0.1, 0.05, 0.01], not {given}."


@message
def unknown_term(name: str, action: str, known: Sequence[str]) -> str:
    return f"No model has a term {quoted(name)} to {action}. {suggestion(name, known, 'terms')}"


@message
def unknown_label(name: str, known: Sequence[str]) -> str:
    return f"The table has nothing called {quoted(name)} to label. {suggestion(name, known, 'names')}"


@message
def some_coefficients(shown: int, total: int) -> str:
    return (
        f"These are {shown} of {total:,} coefficients: the first few of each term. "
        f"{either('model.coefficients()', '--format csv')} gives them all."
    )


@message
def some_terms(shown: int, total: int) -> str:
    return f"These are the first {shown} of {total:,} terms. {call('anova', type=2)} gives them all."
