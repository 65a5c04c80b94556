"""A row is left out only if its figures sum up others, at any size and place."""

import numpy as np
import pieces
import polars as pl
import pytest

import lminfer as lm
from lminfer.readers import ReadOptions, open_table, reader


def groups(seed, sizes):
    rng = np.random.default_rng(seed)
    return [
        [(f"g{g}", *row) for row in rng.uniform(1, 90, (n, 2)).round(2).tolist()] for g, n in enumerate(sizes)
    ]


def total(label, rows):
    return (label, *(round(sum(row[at] for row in rows), 2) for at in (1, 2)))


def text(rows, header="site,x,y"):
    return "".join(f"{line}\n" for line in [header, *(",".join(map(str, row)) for row in rows)])


def flat(parts):
    return [row for part in parts for row in part]


LAYOUTS = {
    "last": lambda parts: [*flat(parts), total("Total", flat(parts))],
    "last, no label": lambda parts: [*flat(parts), total("", flat(parts))],
    "last, a name": lambda parts: [*flat(parts), total("Norway", flat(parts))],
    "first": lambda parts: [total("Total", flat(parts)), *flat(parts)],
    "first, a name": lambda parts: [total("World", flat(parts)), *flat(parts)],
    "middle": lambda parts: [*parts[0], total("Sum", parts[0]), *flat(parts[1:])],
    "middle, no label": lambda parts: [*parts[0], total("", parts[0]), *flat(parts[1:])],
    "under groups": lambda parts: flat([*part, total(f"{part[0][0]} Total", part)] for part in parts),
    "over groups": lambda parts: flat([total("Subtotal", part), *part] for part in parts),
    "names over groups": lambda parts: flat([total("Region", part), *part] for part in parts),
    "a name over those": lambda parts: [total("World", flat(parts)), *LAYOUTS["names over groups"](parts)],
    "groups, no label": lambda parts: [
        *flat([*part, total("", part)] for part in parts),
        total("", flat(parts)),
    ],
    "nested": lambda parts: [
        *flat([*part, total(f"{part[0][0]} Total", part)] for part in parts[:2]),
        total("North Total", flat(parts[:2])),
        *flat([*part, total(f"{part[0][0]} Total", part)] for part in parts[2:]),
        total("South Total", flat(parts[2:])),
        total("Grand Total", flat(parts)),
    ],
    "apart from their parts": lambda parts: [*flat(parts), *(total("Total", part) for part in parts)],
}


@pytest.mark.parametrize("sizes", [(6, 4, 3, 5), (1300, 7, 900, 40)])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_totals_go_and_are_counted(layout, sizes, saved, seen, monkeypatch):
    if "name" not in layout or "over" not in layout:  # those are found within one block
        monkeypatch.setattr(reader, "BLOCK_BYTES", 1 << 14)
    parts = groups(0, sizes)
    rows = LAYOUTS[layout](parts)
    table, notes = seen(saved(text(rows)), ["y"])
    assert table["y"] == [row[2] for row in flat(parts)]
    assert f"{len(rows) - sum(sizes)} row" in notes


@pytest.mark.parametrize("layout", ["last, no label", "nested"])
def test_a_workbook_has_the_same_rule(layout, tmp_path):
    parts = groups(1, (5, 4, 1, 6))
    pl.DataFrame(LAYOUTS[layout](parts), ["site", "x", "y"], orient="row").write_excel(tmp_path / "t.xlsx")
    assert lm.read(tmp_path / "t.xlsx").rows() == flat(parts)


def test_totals_behind_an_index_and_the_lines_after_them(saved):
    parts = groups(2, (5, 5))
    rows = [(at, *row) for at, row in enumerate(LAYOUTS["under groups"](parts))]
    table = open_table(saved(text(rows, "id,site,x,y")), ReadOptions())
    assert pl.concat(pieces.frames(table, ["id"]))["id"].to_list() == [0, 1, 2, 3, 4, 6, 7, 8, 9, 10]
    assert [table.locate(row).split()[1] for row in (4, 5)] == ["6", "8"]


@pytest.mark.parametrize("seed", range(25))
def test_levels_called_total_and_small_whole_numbers_are_data(seed, saved):
    rng = np.random.default_rng(seed)
    kinds = rng.choice(["Subtotal gastrectomy", "Total gastrectomy", "Wedge"], 30).tolist()
    rows = list(zip(kinds, *rng.integers(-3 * (seed % 2), 6, (2, 30)).tolist(), strict=True))
    assert lm.read(saved(text(rows))).rows() == rows


def test_a_real_total_under_levels_called_total(saved):
    rows = [
        (["Subtotal resection", "Total resection", "Wedge"][at % 3], *row[1:])
        for at, row in enumerate(groups(3, [18])[0])
    ]
    assert lm.read(saved(text([*rows, total("Total", rows)]))).rows() == rows


@pytest.mark.parametrize(
    "doses", [[0.125, 0.25, 0.375, 0.5], [1.125] * 3 + [3.375] * 3, [0.125, 0.125, 0.25, 0.5]]
)
def test_designed_values_are_no_sums(doses, saved):
    rows = [("a", dose, dose * 13) for dose in doses]
    assert lm.read(saved(text(rows))).rows() == rows


def test_a_subtotal_that_is_wrong_among_right_ones_is_refused(saved):
    rows = LAYOUTS["under groups"](groups(4, (4, 4, 4)))
    rows[9] = ("g1 Total", 20.5, 30.5)
    with pytest.raises(lm.Error, match=r"line 11 .*looks like totals"):
        lm.read(saved(text(rows)))


@pytest.mark.parametrize("last", ["Total,17,3.5", "\nTotal,12,3"])
def test_a_total_that_holds_means_or_stands_apart_is_refused(last, saved):
    with pytest.raises(lm.Error, match="looks like totals"):
        lm.read(saved(f"g,x,y\na,10,2.5\nb,15,3.5\nc,26,4.5\n{last}\n"))


def test_a_level_called_average_is_data_though_it_is_the_mean(saved):
    assert lm.read(saved("g,y\nAverage,3\nGood,5\nTotal loss,1\nPoor,3\nAverage,3\n")).height == 5


def test_a_common_level_called_total_costs_no_pass_but_common_totals_go(saved, monkeypatch):
    pairs = groups(5, [2] * 500)
    assert lm.read(saved(text(flat([*pair, total("Total", pair)] for pair in pairs)))).height == 1000
    monkeypatch.delattr("lminfer.readers.data_rows.find_totals")
    rows = flat([("Total knee", *first[1:]), ("Partial", *second[1:])] for first, second in pairs)
    assert lm.read(saved(text(rows))).rows() == rows


@pytest.mark.parametrize("counts", [[2, 3, 5, 1, 7, 4], [3, 4, 7, 1], [10, 25, 35, 50, 80, 120]])
def test_columns_in_proportion_are_one_chance(counts, saved):
    rows = [("a", round(count * 19.99, 2), round(count * 2.54, 2)) for count in counts]
    assert lm.read(saved(text(rows))).rows() == rows


def test_max_may_be_a_person_with_the_top_mark(saved):
    assert lm.read(saved("name,mark\nAnna,7\nBen,10\nCarl,6\nMax,10\n")).height == 4
    assert lm.read(saved("name,mark\nAnna,7\nBen,10\nCarl,6\nMin,6\nMax,10\n")).height == 3


def statistic(label, rows, of=np.mean, decimals=2):
    return (label, *(round(float(of([row[at] for row in rows])), decimals) for at in (1, 2)))


STATISTICS = {
    "means": lambda rows: [statistic("Keskiarvo", rows)],
    "rounded means": lambda rows: [statistic("Átlag", rows, decimals=1)],
    "means first": lambda rows: [statistic("Střed", rows), statistic("Odchylka", rows, np.std)],
    "means last": lambda rows: [statistic("Szórás", rows, np.std), statistic("Átlag", rows)],
    "under sums": lambda rows: [total("Yhteensä", rows), statistic("Keskiarvo", rows)],
    "under a total": lambda rows: [total("Total", rows), statistic("Keskiarvo", rows)],
}


@pytest.mark.parametrize("sizes", [(6, 4, 3), (1300, 900)])
@pytest.mark.parametrize("ending", STATISTICS)
def test_means_go_whatever_they_are_called(ending, sizes, saved, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK_BYTES", 1 << 14)
    rows = flat(groups(6, sizes))
    path = saved(text([*rows, *STATISTICS[ending](rows)]))
    assert lm.read(path).rows() == rows
    assert lm.fit("y ~ 1", path).n == len(rows)
    assert lm.fit("y ~ x", [saved(text(rows[:5])), path]).n == len(rows) + 5


def test_whole_numbers_stay_whole_above_their_means(saved):
    frame = lm.read(saved("g,y\na,3\na,19\nb,8\nb,24\nMean,13.5\n"))
    assert frame["y"].dtype == pl.Int64 and frame.height == 4


TYPICAL_ROWS = {
    "rare counts": lambda rng: rng.negative_binomial(0.05, 0.15, (100, 12)),
    "usual hours": lambda rng: 40 + (rng.random((400, 6)) < 0.2) * rng.normal(0, 8, (400, 6)),
    "repeated measures": lambda rng: rng.normal(50, 5, (100, 1)) + rng.normal(0, 0.2, (100, 12)),
}


@pytest.mark.parametrize("kind", TYPICAL_ROWS)
def test_a_typical_row_is_not_taken_for_the_means(kind, saved):
    for seed in range(15):
        figures = TYPICAL_ROWS[kind](np.random.default_rng(seed)).round().astype(int)
        rows = [(f"s{at}", *row) for at, row in enumerate(figures.tolist())]
        assert lm.read(saved(text(rows, ",".join("abcdefghijklm"[: len(rows[0])])))).rows() == rows


def test_means_in_few_digits_are_refused(saved):
    with pytest.raises(lm.Error, match=r"line 8 .* holds the means.*range="):
        lm.read(saved("g,y\na,3\na,19\na,8\nb,24\nb,11\nb,30\nÁtlag,16\n"))


@pytest.mark.parametrize(
    "rows",
    [
        "a,1.25,30.5|b,7.5,11.25|a,4.75,80.75|b,9.5,21.5|a,5.75,36",  # filled in with the means
        "r1,100.5,10.25|r2,900.5,10.25|r3,100.5,90.75|r4,900.5,90.75|r5,500.5,50.5",  # a centre point
        "Anna,3,2|Ben,5,4|Carl,1,3|Dora,3,3",
    ],
)
def test_data_may_lie_at_the_means(rows, saved):
    assert lm.read(saved("g,x,y\n" + rows.replace("|", "\n"))).height == rows.count("|") + 1
