import numpy as np
import pytest

from lminfer.table import Coded, Table, format_number, format_p

NAN = np.nan


def coefficients(terms, estimates, errors, df=197.0):
    estimates, errors = np.array(estimates), np.array(errors)
    return Table(
        {
            "term": terms,
            "estimate": estimates,
            "std_error": errors,
            "statistic": estimates / errors,
            "df": np.broadcast_to(df, len(terms)),
            "p_value": np.geomspace(2.39e-129, 0.5, len(terms)),
            "lower": estimates - 2 * errors,
            "upper": estimates + 2 * errors,
        }
    )


def shown(name, values):
    return Table({name: values}).to_text().split()[2:]


def widest(table):
    return max(map(len, table.to_text().splitlines()))


def test_an_anova_table_leaves_meaningless_cells_blank():
    columns = {
        "term": ["Regression", "Error", "Total"],
        "df": [1.0, 23.0, 24.0],
        "sum_sq": [252377.58, 54825.46, 307203.04],
        "mean_sq": [252377.58, 2383.7156, NAN],
        "statistic": [105.8757, NAN, NAN],
        "p_value": [4.4488e-10, NAN, NAN],
    }
    assert str(Table(columns, title="ANOVA", notes=["A note."])).splitlines() == [
        "ANOVA",
        "term        df  sum_sq   mean_sq  statistic   p_value",
        "----------  --  ------  --------  ---------  --------",
        "Regression   1  252378  252377.6    105.876  4.45e-10",
        "Error       23   54825    2383.7",
        "Total       24  307203",
        "",
        "Note: A note.",
    ]


def test_only_an_estimate_shows_nan():
    aliased = coefficients(["x", "twin"], [1.5, NAN], [0.1, NAN])
    untestable = Table({"term": ["a:b"], "sum_sq": [NAN], "statistic": [NAN]})
    assert aliased.to_text().splitlines()[-1].split() == ["twin", "NaN", "197", "0.500"]
    assert untestable.to_text().splitlines()[-1].split() == ["a:b"]


@pytest.mark.parametrize("term", ["origin[Europe]", "I(weight^2):origin[United States of America]"])
def test_a_coefficient_table_fits_one_grid_with_whole_names(term):
    table = coefficients(["Intercept", "weight", term], [49.2312, -0.005612, 1.2346], [0.81, 0.00031, 0.35])
    assert widest(table) <= 80
    assert table.to_text().splitlines()[0].split() == table.columns
    assert term in table.to_text()


def test_decimal_points_line_up():
    lines = Table({"x": [1234.5, -0.25, 1.5e-12, 3.1e11]}).to_text().splitlines()[2:]
    assert len({line.index(".") for line in lines}) == 1


def test_every_number_keeps_four_digits_at_any_scale():
    rng = np.random.default_rng(0)
    for _ in range(300):
        centre, spread = rng.choice([0, 3, -3, 10, 200, -200]), rng.choice([0.3, 2, 12])
        values = rng.normal(size=5) * 10.0 ** rng.normal(centre, spread, size=5)
        words = shown("estimate", values)
        assert list(map(float, words)) == pytest.approx(values, rel=5.001e-4, abs=0)
        assert max(map(len, words)) <= 15


def test_the_ends_of_an_interval_differ_and_every_table_fits():
    rng = np.random.default_rng(1)
    for _ in range(200):
        estimates = rng.normal(size=3) * 10.0 ** rng.integers(-15, 15, size=3)
        table = coefficients(["a", "b", "c"], estimates, abs(estimates) * 10.0 ** rng.uniform(-14, 1, size=3))
        rows = [line.split("|")[-3:-1] for line in table.to_markdown().splitlines()[2:]]
        widths = [float(upper) - float(lower) for lower, upper in rows]
        assert widths == pytest.approx(table["upper"] - table["lower"], rel=0.11, abs=0)
        assert widest(table) <= 80


def test_a_narrow_interval_far_from_zero():
    assert Table({"lower": [1000000050.21], "upper": [1000000050.34]}).to_text().split()[-2:] == [
        "1000000050.21",
        "1000000050.34",
    ]


@pytest.mark.parametrize(
    ("name", "values", "words"),
    [
        ("df", [197.0, 12.3456, np.inf], ["197", "12.35", "inf"]),
        ("n", [5_000_000_000.0], ["5000000000"]),
        ("x", [-0.0, 3.0], ["0", "3"]),
        ("time", [1700000001.5, 1700000002.5], ["1700000001.5", "1700000002.5"]),
        ("std_error", [0.5, 0.5000000000000001], ["0.50000", "0.50000"]),
        ("r_squared", [0.99999987, 0.5], ["0.99999987", "0.5000"]),
        ("statistic", [79.5269, -0.00041], ["79.527", "-0.00041"]),
        ("p_adjusted", [0.0, NAN, 1.0], ["<1e-300", "1.00"]),
        ("p_wave", [-3.0, 0.0], ["-3", "0"]),
    ],
)
def test_digits_suit_the_column(name, values, words):
    assert shown(name, values) == words


def test_p_values_keep_three_digits():
    for p in np.geomspace(1.01e-300, 1, 2000):
        assert float(format_p(p)) == pytest.approx(p, rel=5e-3, abs=0)
        assert not format_p(p).startswith("0.000")


@pytest.mark.parametrize(("p", "text"), [(0.04996, "0.04996"), (0.05, "0.0500"), (0.0100004, "0.0100004")])
def test_a_p_value_is_not_rounded_onto_alpha(p, text):
    assert format_p(p) == text


@pytest.mark.parametrize(
    ("value", "text"),
    [(28, "28"), (-0.0, "0"), (99999.7, "100000"), (3.1e11, "3.1e+11"), (NAN, "NaN"), (-np.inf, "-inf")],
)
def test_numbers_for_sentences(value, text):
    assert format_number(value) == text


def test_a_wide_row_turns_vertical():
    table = Table({f"measure_{index}": [index + 0.5] for index in range(12)})
    pairs = [line.split() for line in table.to_text().splitlines()]
    assert {name: float(word) for name, word in pairs} == table.rows()[0]


def test_many_columns_split_into_blocks_that_repeat_the_labels():
    table = Table({"term": ["first", "second"]} | {f"measure_{index}": [1.5, 2.5] for index in range(20)})
    words = table.to_text().split()
    assert widest(table) <= 80
    assert set(table.columns) <= set(words)
    assert words.count("first") == words.count("term") > 1


def test_data_named_like_a_result_keeps_its_digits():
    table = Table({"n": [1.2345], "p_x": [0.12345], "estimate": [1.5], "df": [1.2345]})
    assert table.to_text().split()[-4:] == ["1.2345", "0.12345", "1.5000", "1.23"]


def test_blocks_repeat_the_keys_before_the_term():
    keys = {"dose": [5, 5], "site": ["north", "north"], "term": ["first", "second"]}
    words = Table(keys | {f"measure_{index}": [1.5, 2.5] for index in range(20)}).to_text().split()
    assert words.count("dose") == words.count("site") == words.count("term") == words.count("second") > 1


def test_sentences_titles_and_notes_wrap_and_lose_nothing():
    sentence = " ".join(f"word{index}" for index in range(40))
    table = Table({"p_value": [0.5, 0.2], "advice": [sentence, "x" * 200]}, title=sentence, notes=[sentence])
    assert widest(table) <= 80
    assert all(table.to_text().split().count(word) == 3 for word in sentence.split())
    assert table.to_text().count("x") == 200


def test_wide_and_combining_characters_align():
    lines = Table({"term": ["重量", "e\u0301", "abcd"], "n": [1, 2, 3]}).to_text().splitlines()
    assert lines[2:] == ["重量  1", "e\u0301     2", "abcd  3"]


def test_repr_shows_the_ends_without_touching_the_rest():
    rows = 10**12  # Any pass over these columns would exhaust memory or time.
    table = Table({"g": Coded(np.broadcast_to(0, rows), ["a"]), "x": np.broadcast_to(1.5, rows)})
    for text in (repr(table), table._repr_html_()):
        assert text.count("1.5") == 20
        assert "1,000,000,000,000 rows" in text


def test_explicit_renderings_hold_every_row():
    table = Table({"g": ["label"] * 100})
    for text in (table.to_text(), table.to_markdown(), table.to_latex(), table.to_html()):
        assert text.count("label") == 100


def test_a_wide_table_shows_only_its_ends_until_asked():
    table = Table({f"c{at}": np.arange(100) + at for at in range(500)})
    assert "ends of 100 rows and 500 columns" in repr(table) and len(repr(table)) < 6000
    assert "c499" in repr(table) and "c250" not in repr(table) + table._repr_html_()
    assert "c250" in table.to_text()
