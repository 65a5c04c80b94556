"""No result is written over a file that it came from, and names from other libraries are answered."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest

import lminfer as lm
from lminfer.text.catalogue.hints import OUR_WAY

ROWS = {"g": ["a", "b"] * 6, "x": np.arange(12.0), "y": np.random.default_rng(0).normal(size=12)}
WRITES = {
    "save": lambda: lm.fit("y ~ x", "d.csv").save("d.csv"),
    "through a link": lambda: lm.fit("y ~ x", "d.csv").save("link"),
    "a file among frames": lambda: lm.fit("y ~ x", [ROWS, "d*.csv"]).save("d.csv"),
    "update's file": lambda: lm.fit("y ~ x", ROWS).update("d.csv").save("d.csv"),
    "before an update": lambda: lm.fit("y ~ x", "d.csv").update(ROWS).save("d.csv"),
    "the loaded file": lambda: lm.load("m.lm").report("m.lm"),
    "a loaded model's rows": lambda: lm.load("m.lm").report("d.csv", data="d.csv"),
    "a merged file": lambda: lm.merge(["m.lm", lm.fit("y ~ x", ROWS)]).save("m.lm"),
    "a merged model": lambda: lm.merge(lm.fit("y ~ x", d) for d in (ROWS, "d.csv")).save("d.csv"),
    "a table": lambda: lm.fit("y ~ x", "d.csv").coefficients().to_csv("d.csv"),
    "a pickled table": lambda: pickle.loads(pickle.dumps(lm.fit("y ~ x", "d.csv").anova())).to_xlsx("d.csv"),
    "new rows": lambda: lm.fit("y ~ x", ROWS).predict("d.csv").to_csv("d.csv"),
    "a batch": lambda: next(lm.fit("y ~ x", ROWS).predict_batches("d.csv")).to_json("d.csv"),
    "a region": lambda: lm.load("m.lm").region().to_table().to_docx("m.lm"),
    "a comparison": lambda: lm.compare(lm.fit("y ~ 1", ROWS), lm.load("m.lm")).to_latex("m.lm"),
    "a paper's table": lambda: lm.side_by_side([lm.load("m.lm")]).to_text("m.lm"),
    "a plan": lambda: lm.plan("y ~ x", "d.csv", truth={"x": 1}, sigma=1).power("x").to_csv("d.csv"),
    "many models": lambda: lm.fit_each("y ~ x", "d.csv", by="g").stats().to_csv("d.csv"),
    "one of many": lambda: lm.fit_each("y ~ x", "d.csv", by="g")["a"].save("d.csv"),
}


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lm.Table(ROWS).to_csv("d.csv")
    lm.fit("y ~ x", ROWS).save("m.lm")
    os.symlink("d.csv", "link")
    return lambda: [Path(name).read_bytes() for name in ("d.csv", "m.lm")]


@pytest.mark.parametrize("write", WRITES)
def test_an_input_is_not_overwritten(files, write):
    before = files()
    with pytest.raises(lm.Error, match="would overwrite"):
        WRITES[write]()
    assert files() == before


def test_a_file_is_known_from_any_folder_and_only_to_its_own_results(files, tmp_path, monkeypatch):
    model = lm.fit("y ~ x", "d.csv")
    model.predict("d.csv"), lm.load("m.lm")
    model.save("m.lm")
    (tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path / "other")
    for _ in range(2):
        model.stats().to_csv("d.csv")
    with pytest.raises(lm.Error, match="would overwrite"):
        model.stats().to_csv("../d.csv")


def test_names_from_other_libraries_are_answered():
    model = lm.fit("y ~ x", ROWS)
    for owner, holder in {"A model": model, "lminfer": lm, "A table": model.stats()}.items():
        assert {name for name in OUR_WAY[owner] if hasattr(holder, name)} <= {"compare", "fit", "formula"}
    with pytest.raises(lm.Error, match=r"'summary'. Use print\(model\)"):
        model.summary()
    with pytest.raises(AttributeError, match=r"Use lm.fit"):
        _ = lm.ols
    with pytest.raises(AttributeError, match=r'Use table\["estimate"\]'):
        _ = model.coefficients().estimate
    with pytest.raises(AttributeError, match="'Model' object has no attribute 'nonsense'"):
        _ = model.nonsense


def test_the_package_and_many_models_answer_for_every_name_of_a_model():
    models = lm.fit_each("y ~ 1", {"y": [1, 2, 4, 8], "g": list("aabb")}, by="g")
    names = [name for name in dir(lm.Model) if not name.startswith("_")]
    for holder in lm, models:
        for name in (name for name in [*names, *OUR_WAY["A model"]] if not hasattr(holder, name)):
            if name != "report":  # a subpackage, once it is imported
                with pytest.raises(lm.Error, match=r"Use .*(model|lm\.)"):
                    getattr(holder, name)
    with pytest.raises(lm.Error, match=r"'ranef'. Use model.effects\(\)"):
        _ = lm.ranef
