"""Keys, sources, failures, adjustments and refusals."""

import datetime
import pickle
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lminfer as lm


def slopes(models):
    return models.estimate("z")["estimate"]


def changed(frame, **columns):
    """Other values in group 2."""
    when = pl.when(pl.col("g") == 2)
    return frame.with_columns(when.then(value).otherwise(name).alias(name) for name, value in columns.items())


@pytest.mark.parametrize(
    ("formula", "change", "options", "cause"),
    [
        ("y ~ z + a", {"y": None}, {}, "no usable rows"),
        ("y ~ z + a", {"y": np.inf}, {}, "infinite"),
        ("y ~ z + log(t)", {"t": 0.0}, {}, "log(t)"),
        ("y ~ z + I(1 / log(t))", {"t": 0.0}, {}, "log(t)"),
        ("y ~ z + t^2", {"t": pl.col("t") * 1e200}, {}, "beyond floating point"),
        ("y ~ z", {"w": -1.0}, {"weights": "w"}, "zero or positive"),
        ("y ~ z", {"f": 0.5}, {"frequencies": "f"}, "whole numbers"),
        ("y ~ z + factor(a, ref='r')", {"a": pl.lit("p")}, {}, "reference level"),
        ("y ~ z", {"y": None}, {"cov": "HC1"}, "no usable rows"),
    ],
)
def test_one_bad_group_leaves_the_rest(frame, formula, change, options, cause):
    good = lm.fit_each(formula, frame, by="g", **options)
    models = lm.fit_each(formula, changed(frame, **change), by="g", **options)
    np.testing.assert_allclose(slopes(models), np.where(np.arange(6) == 2, np.nan, slopes(good)), rtol=1e-12)
    assert list(models.failures) == [2] and cause in models.failures[2]
    new = {"z": [1], "a": "r", "t": 2}
    for table in models.coefficients(), models.stats(), models.anova(), models.test("z"), models.predict(new):
        column = "estimate" if "estimate" in table else "statistic"
        assert np.isnan(table[column][table["g"] == 2]).all() and (table["g"] == 2).any()
        assert any("g = 2" in note and cause in note for note in table.notes)
    assert 2 not in models.predict()["g"]
    assert [key for key, _ in models.items()] == [0, 1, 3, 4, 5]
    with pytest.raises(lm.Error, match="g = 2"):
        models[2]


def test_a_failure_names_the_row_in_the_source(frame, tmp_path):
    frame[100, "y"] = np.inf
    assert "row 100 " in lm.fit_each("y ~ z", frame, by="g").failures[frame[100, "g"]]
    frame.write_csv(tmp_path / "rows.csv")
    assert "line 102" in lm.fit_each("y ~ z", tmp_path / "rows.csv", by="g").failures[frame[100, "g"]]


def test_bad_responses_leave_the_rest(frame):
    frame = frame.with_columns(blank=None, wild=np.inf, flat=3.0, exact=pl.col("c") * 2 + 1)
    models = lm.fit_each("~ z + c", frame, responses=["blank", "wild", "a", "z", "flat", "exact", "y"])
    assert list(models.failures) == ["blank", "wild", "a", "z"]
    assert models.stats()["sigma"][4:6].tolist() == [0, 0]
    assert slopes(models)[-1] == pytest.approx(lm.fit("y ~ z + c", frame).coefficients()["estimate"][1])
    assert all(word in " ".join(models.notes) for word in ("constant", "exact", "text", "predictor"))


def test_every_source_gives_the_same(frame, tmp_path):
    frame = frame.with_columns(g=pl.format("site {}", "g")).sort("a", descending=True)
    frame.write_parquet(tmp_path / "rows.parquet")
    parts = [frame[:1].with_columns(y=None), frame[:50], frame[50:]]
    sources = [frame.lazy(), frame.to_pandas(), frame.to_arrow(), frame.to_dict(as_series=False)]
    expected = lm.fit_each("y ~ z + a", frame, by="g")
    for source in [*sources, tmp_path / "rows.parquet", parts, iter(parts)]:
        models = lm.fit_each("y ~ z + a", source, by="g")
        assert models.keys() == [f"site {g}" for g in range(6)]
        np.testing.assert_allclose(slopes(models), slopes(expected), rtol=1e-13)
        assert len(models["site 3"].influence()) == 30


def test_many_responses_from_each_library():
    rng = np.random.default_rng(3)
    data = {"x": rng.normal(size=20), **{f"y{at}": rng.normal(size=20) for at in range(60)}}
    data["y0"], data["y1"][3] = np.arange(20) % 7, np.nan
    names = list(data)[:0:-1]
    expected = [lm.fit(f"{name} ~ x", data).coefficients()["estimate"][1] for name in names]
    for source in data, pl.DataFrame(data, nan_to_null=True), pd.DataFrame(data):
        models = lm.fit_each("~ .", source, responses=names)
        assert models.names == ["Intercept", "x"] and list(models) == names
        np.testing.assert_allclose(models.estimate("x")["estimate"], expected, rtol=1e-11)


def test_keys_of_any_type(frame):
    day = datetime.date(2025, 1, 1)
    frame = frame.with_columns(
        day=pl.lit(day) + pl.duration(days="g"),
        half=pl.col("g") / 2,
        size=pl.col("a").cast(pl.Enum(["r", "unused", "q", "p"])),
        long=pl.when(pl.col("g") > 0).then(2**60 + pl.col("g")),
    )
    assert lm.fit_each("y ~ z", frame, by="day")[day].n == 30
    assert lm.fit_each("y ~ z", frame, by="half").keys() == [0, 0.5, 1, 1.5, 2, 2.5]
    assert lm.fit_each("y ~ z", frame, by="size").keys() == ["r", "q", "p"]
    models = lm.fit_each("y ~ z", frame, by="long")
    assert models.stats()["long"].tolist() == [2**60 + g for g in range(1, 6)]
    assert "Dropped 30 rows with no value of long." in models.notes
    models = lm.fit_each("y ~ .", frame["y", "z", "a", "b"], by=["a", "b"])
    assert models.keys() == [(a, b) for a in "pqr" for b in (False, True)]
    assert models.names == ["Intercept", "z"] and models.stats().columns[:3] == ["a", "b", "n"]
    assert models["q", True].n == frame.filter(a="q", b=True).height
    assert ("q", True) in models and "q" not in models and [1] not in models
    with pytest.raises(KeyError, match="no model"):
        models["s", True]


def test_long_keys_stay_apart_across_batches(frame):
    frame = frame.with_columns(g=pl.col("g") + 2**60)
    for keyless in None, pl.when(pl.col("b")).then(pl.lit(7)):
        models = lm.fit_each("y ~ z", [frame, frame.with_columns(g=keyless)], by="g")
        assert models.keys()[-6:] == [2**60 + g for g in range(6)]
        assert models.stats()["n"][-6:].tolist() == [30] * 6


@pytest.mark.parametrize("form", [pl.DataFrame.clone, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow])
def test_times_are_keys_as_they_were_given(frame, form):
    wait = pl.when(pl.col("g") > 0).then(pl.duration(hours="g"))
    # The clocks go back, so two of these hours read 01:00.
    local = (pl.datetime(2025, 10, 25, 22, time_zone="UTC") + wait).dt.convert_time_zone("Europe/London")
    data = form(frame.with_columns(wait=wait, local=local))
    expected = slopes(lm.fit_each("y ~ z", frame, by="g"))[1:]
    waits, hours = (lm.fit_each("y ~ z", data, by=by) for by in ("wait", "local"))
    assert waits.keys() == [datetime.timedelta(hours=g) for g in range(1, 6)]
    assert hours.stats()["local"][1:3].tolist() == ["2025-10-26 01:00:00+01:00", "2025-10-26 01:00:00+00:00"]
    for models in waits, hours:
        np.testing.assert_array_equal(slopes(models), expected)
        assert all(models[key].n == 30 for key in models) and pd.NaT not in models
        assert np.isnan(models.predict(data)["estimate"]).sum() == 30


def test_bins_and_decimals_are_keys(frame):
    data = frame.to_pandas().assign(bin=lambda rows: pd.cut(rows["g"] * 3, [-1, 2, 10, 20]))
    models = lm.fit_each("y ~ z", data, by="bin")
    assert models.keys() == ["(-1, 2]", "(2, 10]", "(10, 20]"] and models["(2, 10]"].n == 90
    data = frame.with_columns(price=(pl.col("g") / 10).cast(pl.Decimal(3, 1)))
    assert lm.fit_each("y ~ z", data, by="price")[Decimal("0.1")].n == 30


def test_many_rows_with_missing_keys():
    keys = np.random.default_rng(4).integers(-1, 50, 400_000)
    data = {"g": np.where(keys < 0, np.nan, keys), "y": keys * 2.0}
    models = lm.fit_each("y ~ 1", data, by="g")
    assert models.stats()["n"].tolist() == np.bincount(keys + 1)[1:].tolist()
    assert models.coefficients()["estimate"].tolist() == list(range(0, 100, 2))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cov", [None, "HC3"])
def test_a_slope_beyond_floating_point_leaves_the_rest(frame, cov):
    good = lm.fit_each("y ~ z", frame, by="g", cov=cov)
    models = lm.fit_each(
        "y ~ z", changed(frame, y=pl.col("y") * 1e200, z=pl.col("z") / 1e200), by="g", cov=cov
    )
    assert repr(models).startswith("6 models")
    for call in (
        lambda m: m.stats(),
        lambda m: m.coefficients(),
        lambda m: m.estimate("z"),
        lambda m: m.test("z"),
        lambda m: m.anova(type=2),
        lambda m: m.predict({"z": [1]}, null=0),
    ):
        table = call(models)
        rest = table["g"] != 2
        np.testing.assert_allclose(table["p_value"][rest], call(good)["p_value"][rest], rtol=1e-12)


def test_a_mean_alone_has_no_overall_test(frame):
    table, single = lm.fit_each("y ~ 1", frame, by="g").test(), lm.fit("y ~ 1", frame).test()
    for name in single:
        np.testing.assert_array_equal(table[name], single[name].repeat(6))


def test_a_key_never_overwrites_a_result(frame):
    table = lm.fit_each(
        "y ~ z", frame.rename({"a": "term", "b": "term_"}), by=["term", "term_"]
    ).coefficients()
    assert table.columns[:3] == ["term__", "term_", "term"]
    assert table.rows()[1]["term"] == "z" and table.rows()[1]["term__"] == "p"


def test_adjustment_is_across_models_term_by_term(frame):
    from scipy.stats import false_discovery_control

    models = lm.fit_each("y ~ z + a", changed(frame, y=None), by="g")
    plain, fdr = models.coefficients(), models.coefficients(adjust="fdr")
    np.testing.assert_array_equal(fdr["p_unadjusted"], plain["p_value"])
    for term in set(plain["term"]):
        rows = (plain["term"] == term) & (plain["g"] != 2)
        np.testing.assert_allclose(fdr["p_value"][rows], false_discovery_control(plain["p_value"][rows]))
    for call in (
        models.stats,
        models.test,
        models.anova,
        partial(models.anova, type=2),
        partial(models.estimate, "z", "a[r]"),
        partial(models.predict, {"z": [0, 1], "a": "r"}, null=3),
    ):
        expected = np.minimum(5 * call()["p_value"], 1)
        np.testing.assert_allclose(call(adjust="bonferroni")["p_value"], expected)
    assert np.nanmin(models.test(adjust="holm")["p_value"]) == 5 * np.nanmin(models.test()["p_value"])


def test_hypotheses_on_levels_that_some_groups_lack(frame):
    models = lm.fit_each("y ~ z + a", frame, by="g")
    assert models.test("a")["df_num"].tolist() == [2, 1, 2, 2, 1, 2]
    assert any("reference level of a is not 'p'" in note and "g = 1" in note for note in models.notes)
    for table in models.estimate("a[q]"), models.estimate(matrix=[0, 0, 1, 0]):
        assert np.flatnonzero(np.isnan(table["estimate"])).tolist() == [1, 4]
    difference = models.estimate("a[r] - a[q]")["estimate"]
    assert difference[1] == pytest.approx(models[1].coefficients()["estimate"][-1])
    with pytest.raises(lm.Error, match="nothing"):
        models.estimate("nothing = 1")


def test_what_is_not_estimable_in_one_group(frame):
    models = lm.fit_each("y ~ z + t", changed(frame, t=5.0), by="g")
    for table in models.estimate("t"), models.test("t", "z"):
        assert np.flatnonzero(np.isnan(table["p_value"])).tolist() == [2]
        assert any("not estimable" in note for note in table.notes)
    assert np.isnan(models.predict({"g": 2, "z": 0, "t": [5, 6]})["estimate"]).tolist() == [False, True]


def test_new_rows_go_to_their_own_group(frame):
    models = lm.fit_each("y ~ z + a", frame, by="g", weights="w")
    new = {"g": [3, 9, None, 1, 0], "z": 1.0, "a": "p", "w": [2, 1, 1, 1, 4]}
    table = models.predict(new, interval="prediction", weights="w")
    assert np.isnan(table["estimate"]).tolist() == [False, True, True, True, False]
    single = models[0].predict({"z": [1.0], "a": "p"}, interval="prediction", weights=[4])
    assert table["upper"][4] == pytest.approx(single["upper"][0])
    assert any("g = 9" in note for note in table.notes)
    np.testing.assert_array_equal(models.predict(new, interval="prediction")["upper"], table["upper"])
    assert any("at row 1, z is outside" in note for note in models.predict({"z": [0, 99], "a": "r"}).notes)
    fitted = models.predict()
    assert (frame["g"].to_numpy()[fitted["row"]] == fitted["g"]).all()
    with pytest.raises(lm.Error, match="weights="):
        models.predict({"z": [1], "a": "r"}, interval="prediction")
    with pytest.raises(lm.Error, match="'s'"):
        models.predict({"z": [1], "a": "s"})


def test_immutable_and_picklable(frame, tmp_path):
    frame.write_csv(tmp_path / "rows.csv")
    for options in {}, {"cov": "HC3"}:
        models = lm.fit_each("y ~ z + a", tmp_path / "rows.csv", by="g", **options)
        again = pickle.loads(pickle.dumps(models))
        assert again.coefficients().to_csv() == pickle.loads(pickle.dumps(models.coefficients())).to_csv()
        assert again[3].n == 30 and repr(again).startswith("6 models of y ~ z + a, by g")
    with pytest.raises(AttributeError):
        models.formula = "y ~ 1"


def test_changed_rows_are_refused():
    data = {"g": np.arange(10) // 5, "x": np.arange(10.0), "y": np.arange(10.0) ** 2}
    models = lm.fit_each("y ~ x", data, by="g")
    data["y"][7] += 1
    assert len(models[0].influence()) == 5
    for call in models[1].influence, models.predict, models.influence:
        with pytest.raises(lm.Error, match="changed"):
            call()
    data["z"] = np.sin(data["x"])
    models = lm.fit_each("~ x", data, responses=["y", "z"])
    data["z"] += 1
    for call in lambda: models["z"], models.predict, lambda: models.anova(type=1):
        with pytest.raises(lm.Error, match="changed"):
            call()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ z", {}, "Give by="),
        ("y ~ z", {"by": []}, "empty"),
        ("y ~ z", {"by": [1, 2]}, "name"),
        ("y ~ z", {"by": ["g", "g"]}, "twice"),
        ("y ~ z", {"by": "gg"}, "no column 'gg'"),
        ("y ~ z", {"by": "g", "weights": "a"}, "must be numbers"),
        ("a ~ z", {"by": "g"}, "is text"),
        ("~ z", {"by": "g"}, "no response"),
        ("y ~ z", {"responses": ["x"]}, "Start it with the ~"),
        ("~ z", {"responses": ["y", "yy"]}, "no column 'yy'"),
        ("~ zz", {"responses": ["y"]}, r"no column 'zz'.*\n  ~ zz\n    \^"),
        ("~ z + log()", {"responses": ["y"]}, "takes a column"),
        ("y ~ factor(a, ref='s')", {"by": "g"}, "No model could be fitted"),
    ],
)
def test_refusals(frame, formula, options, message):
    with pytest.raises(lm.Error, match=message):
        lm.fit_each(formula, frame, **options)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ z | b", {"cluster": "c", "cov": "CR1"}),
        ("y ~ z + (1 | c)", {}),
        ("y ~ spline(z, 3)", {"where": "c > 1"}),
        ("y ~ z", {"sampling_weights": "w"}),
        ("y ~ z", {"cov": "robust", "where": "b"}),
    ],
)
def test_it_takes_the_options_of_fit(frame, formula, options):
    models = lm.fit_each(formula, frame, by="g", **options)
    table, predicted = models.coefficients(), models.predict(frame)
    for g in 0, 5:
        rows = frame.filter(g=g)
        single = lm.fit(formula, rows, **options)
        for name in "estimate", "std_error", "df":
            np.testing.assert_allclose(table[name][table["g"] == g], single.coefficients()[name], rtol=1e-7)
        expected = single.predict(rows)["estimate"]
        np.testing.assert_allclose(predicted["estimate"][predicted["g"] == g], expected, rtol=1e-7)


def test_rows_are_numbered_as_in_the_data(frame):
    table = lm.fit_each("y ~ z", frame, by="g").influence()
    np.testing.assert_allclose(table["fitted"] + table["residual"], frame["y"].to_numpy()[table["row"]])


def test_what_is_for_one_model_is_refused(frame, tmp_path):
    models = lm.fit_each("y ~ z", frame, by="g")
    for call in partial(models.save, tmp_path / "m.lm"), partial(models.update, frame):
        with pytest.raises(lm.Error, match="one model at a time"):
            call()
    with pytest.raises(lm.Error, match="their own rows"):
        models.test(data=frame)


def test_a_simple_effect_has_its_note(frame):
    for model in lm.fit("y ~ z * b", frame), lm.fit_each("y ~ z * b", frame, by="g"):
        for table in model.estimate("z"), model.test("z = 1"), model.estimate("b[True]", "z:b[True]"):
            assert any("is also in 'z:b'" in note for note in table.notes)
        for table in model.estimate("z + z:b[True]"), model.test("z", "z:b"):
            assert not any("is also in" in note for note in table.notes)


def test_one_level_silences_no_other_note(frame):
    frame = frame.with_columns(one=pl.lit("k"))
    notes = " ".join(lm.fit_each("log(t) ~ z + one + a", frame, by="g").predict().notes)
    assert all(
        words in notes for words in ("no levels to compare", "reference level of a", "scale of log(t)")
    )


def test_projected_responses_have_the_notes_on_fill_values():
    x, y, z = np.random.default_rng(1).normal(size=(3, 40))
    data = {"x": x, "y": y, "z": z, "filled": np.append(y[1:] + 5, -999)}
    [note] = lm.fit("filled ~ x", data).notes
    [pooled] = lm.fit_each("~ x", data, responses=["y", "filled", "z"]).notes
    assert pooled.facts["note"] == note
    assert lm.fit_each("~ filled", data, responses=["y", "z"]).notes == [note]


def test_an_absorbed_level_that_one_group_lacks_is_nan_there(frame):
    frame = frame.drop_nans()
    new = {"g": [0, 1, 1, 2], "z": [0.5] * 4, "a": ["p", "p", "q", None]}
    table = lm.fit_each("y ~ z | a", frame, by="g").predict(new)
    own = [
        lm.fit("y ~ z | a", frame.filter(g=g)).predict({"z": [0.5], "a": [a]})["estimate"][0]
        for g, a in [(0, "p"), (1, "q")]
    ]
    np.testing.assert_allclose(table["estimate"], [own[0], np.nan, own[1], np.nan])
    assert "Undefined in 1 row: the model has no rows of that level." in table.notes
