import pickle
import struct

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from pieces import FORMULAS, assert_same, simulated

import lminfer as lm
from lminfer.fitting.aggregates import coarse_range
from lminfer.storage.archive import is_saved_model, read_archive, write_archive

DATA = simulated()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.lm"


@pytest.fixture
def reopened(path):
    def reopen(model, **options):
        model.save(path)
        return lm.load(path, **options)

    return reopen


@pytest.mark.parametrize("formula", [*FORMULAS, "y ~ 1", "y ~ .", "y ~ exp(scale(z) / 2) + g"])
@pytest.mark.parametrize("roles", [{}, {"weights": "w", "frequencies": "count"}])
def test_a_loaded_model_gives_the_same_results(formula, roles, reopened):
    model = lm.fit(formula, DATA, **roles)
    loaded = reopened(model)
    assert_same(loaded, model, rtol=1e-14)
    assert (loaded.formula, loaded.notes, str(loaded)) == (model.formula, model.notes, str(model))
    for column in ("estimate", "lower"):
        np.testing.assert_allclose(loaded.predict(DATA)[column], model.predict(DATA)[column], rtol=1e-13)
    assert_same(pickle.loads(pickle.dumps(loaded)), model, rtol=1e-14)


def test_every_bit_is_kept_and_saving_again_changes_nothing(reopened, path):
    model = lm.fit("y ~ poly(x, 8) + g", DATA)
    loaded = reopened(model)
    assert loaded.vcov().tobytes() == model.vcov().tobytes()
    first = path.read_bytes()
    loaded.save(again := path.with_name("again.lm"))
    assert again.read_bytes() == first


@pytest.mark.parametrize("unit", [1e-200, 1e200, 1e305])
def test_extreme_units(unit, reopened):
    data = DATA.with_columns(pl.col("x", "y") * unit)
    model = lm.fit("y ~ x", data[:1]).update(data[1:2]).update(data[2:4])
    assert_same(reopened(model), model, rtol=1e-13)


def test_levels_keep_their_order_and_type(reopened):
    frame = pd.DataFrame(
        {
            "y": DATA["y"].to_numpy(),
            "size": pd.Categorical(DATA["g"].to_list(), ["d", "unused", "b", "a", "c"], ordered=True),
            "code": pd.Categorical(DATA["site"].to_numpy() % 3 * 5),
            "odd": np.where(DATA["flag"].to_numpy(), '1\n"é', "1"),
        }
    )
    model = lm.fit("y ~ size + code + odd", frame)
    loaded = reopened(model)
    assert loaded._estimates.design.levels == [["d", "b", "a", "c"], [0, 5, 10], ["1", '1\n"é']]
    assert_same(loaded.update(frame), lm.fit("y ~ size + code + odd", [frame, frame]))


def test_a_summary_is_saved(reopened):
    model = lm.from_summary(
        n=30, means={"x": 126.3, "y": 0.04}, sds={"x": 35, "y": 0.01}, corr=0.86, response="y"
    )
    loaded = reopened(model)
    assert_same(loaded, model, rtol=0)
    assert loaded.predict({"x": [1e4]}).notes == model.predict({"x": [1e4]}).notes


@pytest.mark.parametrize("options", [{"cov": "HC3"}, {"cov": "CR1", "cluster": "site"}, {"cluster": "site"}])
def test_robust_errors_are_kept(options, reopened):
    model = lm.fit("y ~ x + z + g", [part.to_arrow() for part in DATA.sort("x").iter_slices(10)], **options)
    loaded = reopened(model)
    assert_same(loaded, model, rtol=1e-12)
    assert loaded.notes == model.notes
    with_rows = reopened(model, data=DATA).estimate("x = z")
    for column in ("std_error", "df"):
        np.testing.assert_allclose(with_rows[column], model.estimate("x = z")[column], rtol=1e-10)


def test_attached_rows_must_be_the_models_own(reopened):
    model = lm.fit("y ~ x + g", DATA, weights="w", frequencies="count")
    np.testing.assert_allclose(reopened(model, data=DATA).predict()["estimate"], model.predict()["estimate"])
    with pytest.raises(lm.Error, match="data="):
        reopened(model).predict()
    for other in (DATA[1:], DATA.with_columns(pl.col("y").reverse()), DATA.with_columns(pl.col("w") + 1)):
        with pytest.raises(lm.Error, match="other rows"):
            reopened(model, data=other)
    with pytest.raises(lm.Error, match="only once"):
        reopened(model, data=DATA.iter_slices(50))


def test_weights_that_were_values_are_given_again(reopened):
    model = lm.fit("y ~ x", DATA, weights=DATA["w"])
    with pytest.raises(lm.Error, match="weights= as values"):
        reopened(model, data=DATA)
    with pytest.raises(lm.Error, match="Leave out frequencies="):
        reopened(model, data=DATA, weights=DATA["w"], frequencies=DATA["count"])
    assert len(reopened(model, data=DATA, weights=DATA["w"]).predict()["estimate"]) == model.n


def test_no_value_of_a_row_is_in_the_file(path):
    # Models of one row make the heaviest row the shift.
    model = lm.merge(
        lm.fit("y ~ x + log(w) + stamp", row, weights="w") for row in DATA.drop_nulls().iter_slices(1)
    )
    assert DATA.drop_nulls().sort("w")["y"][-1] in model._estimates.moments.scaling
    model.save(path)
    content = path.read_bytes()
    for value in (
        DATA.select("y", "x", "w", "stamp", pl.col("w").log().alias("log")).to_numpy().ravel().tolist()
    ):
        assert struct.pack("<d", value) not in content
        assert repr(value).encode() not in content
    assert_same(lm.load(path), model, rtol=1e-13)


def test_the_order_of_the_rows_is_not_in_the_file(path):
    columns = []
    for data in (DATA, DATA.reverse()):
        lm.fit("y ~ g * h", data).save(path)
        columns.append(read_archive(path)["columns"])
    assert columns[0] == columns[1]


def test_notes_are_kept_without_paths_or_cells(tmp_path, path):
    file = tmp_path / "secret study.csv"
    rows = "".join(f'"${x},{x}23.5{x}",{x * x % 7}\n' for x in range(1, 10))
    file.write_text(f"Patient O'Neil 4711\n\npay,y\n{rows}")
    (tmp_path / "secret void.csv").touch()
    model = lm.fit("y ~ pay", tmp_path / "*.csv")
    assert all(word in " ".join(model.notes) for word in ("secret study", "secret void", "4711", "123.51"))
    pickle.loads(pickle.dumps(lm.merge([model, lm.fit("y ~ pay", {"pay": [1, 2], "y": [3, 5]})]))).save(path)
    for word in ("secret", tmp_path.name, "Neil", "4711", "123.51"):
        assert word.encode() not in path.read_bytes()
    notes = " ".join(lm.load(path).notes)
    assert "Line 1 of the file is left out as a title." in notes
    assert "Column 'pay' is read with thousands separators" in notes


def test_a_workbooks_notes_are_kept_without_its_path(tmp_path, path):
    book = openpyxl.Workbook()
    for row in (["Trial of J Smith"], [], ["x", "y"], [1, 2.5], [2, 4.1], [3, 5.2], ["Total", 11.8]):
        book.active.append(row)
    book.save(tmp_path / "secret.xlsx")
    lm.fit("y ~ x", tmp_path / "secret.xlsx").save(path)
    assert "other rows: row 7 of sheet 'Sheet' in the file." in " ".join(lm.load(path).notes)
    assert not any(word in path.read_bytes() for word in (b"secret", b"Smith"))


def test_the_size_does_not_depend_on_the_rows(path):
    sizes = []
    for rows in (120, 12_000):
        lm.fit("y ~ x * g", simulated(rows)).save(path)
        sizes.append(path.stat().st_size)
    assert abs(sizes[1] - sizes[0]) < 20


def test_ranges_are_rounded_outward():
    assert coarse_range(1613.2, 5140.7) == (1600, 5200)
    assert coarse_range(0.0314, 977.0) == (0.03, 1000)
    assert coarse_range(-977.0, -0.0314) == (-1000, -0.03)
    assert coarse_range(0.0, 1.0) == (0, 1)
    rng = np.random.default_rng(0)
    for least, most in np.sort(
        rng.normal(size=(300, 2)) * 10.0 ** rng.integers(-300, 300, (300, 1))
    ).tolist():
        lower, upper = coarse_range(least, most)
        assert least - (most - least) / 5 <= lower < least
        assert most < upper <= most + (most - least) / 5


def test_the_order_of_variables_and_columns_in_a_file_is_free(path):
    model = lm.fit("y ~ g * x + h:z + x^2", DATA)
    model.save(path)
    document = read_archive(path)
    last, size = len(document["variables"]) - 1, len(document["columns"])
    order, lower = np.random.default_rng(0).permutation(size), np.tri(size, dtype=bool)
    gram = np.empty((2, size, size))
    gram[:, lower] = gram.transpose(0, 2, 1)[:, lower] = document["cross_products"]
    document["cross_products"] = gram[:, order[:, None], order][:, lower]
    document["columns"] = [
        [[[last - v, power] for v, power in powers], [[1 - f, level] for f, level in cell]]
        for powers, cell in (document["columns"][at] for at in order)
    ]
    for key in ("variables", "variable_values", "factors", "kinds"):
        document[key] = document[key][::-1]
    write_archive(path, document)
    assert_same(lm.load(path), model, rtol=1e-14)


def test_a_saved_model_is_told_from_data(tmp_path, path):
    lm.fit("y ~ x", DATA).save(path)
    DATA.write_csv(tmp_path / "data.csv")
    others = [tmp_path / "data.csv", tmp_path, tmp_path / "absent", "-", "a\0b"]
    assert is_saved_model(path)
    assert not any(map(is_saved_model, others))


def test_a_failed_save_names_the_cause(tmp_path):
    with pytest.raises(lm.Error, match="folder does not exist"):
        lm.fit("y ~ x", DATA).save(tmp_path / "absent" / "model.lm")


@pytest.mark.parametrize("intercept", [True, False])
def test_a_robust_covariance_is_saved_in_the_documented_coordinates(intercept, path):
    w, z, y = (DATA[name].to_numpy() for name in "wzy")
    lm.fit(f"y ~ {int(intercept)} + I(w^2) + I(-w) + w:z", DATA, cov="HC0").save(path)
    q, r = np.linalg.qr(np.column_stack([w**0, w**2, -w, w * z][not intercept :]))
    q *= np.sign(np.diagonal(r))
    squares, root = (y - q @ (q.T @ y)) ** 2, read_archive(path)["covariance"]["root"]
    np.testing.assert_allclose(squares.sum() * root @ root.T, q.T * squares @ q, atol=1e-10)


def test_saving_never_overwrites_the_models_data(tmp_path):
    path, text = tmp_path / "rows.csv", "x,y\n1,2\n2,5\n4,6\n"
    path.write_text(text)
    with pytest.raises(lm.Error, match="overwrite"):
        lm.fit("y ~ x", path).save(path)
    assert path.read_text() == text


def test_rows_attach_to_a_model_with_one_way_of_clustering_given_as_values(tmp_path):
    rows = {"y": np.sin(np.arange(40)), "x": np.arange(40.0), "firm": np.arange(40) % 8}
    cluster = ["firm", np.arange(40) % 5]
    model = lm.fit("y ~ x", rows, cluster=cluster)
    model.save(tmp_path / "m.lm")
    loaded = lm.load(tmp_path / "m.lm", rows, cluster=cluster)
    np.testing.assert_allclose(loaded.residuals(), model.residuals())
