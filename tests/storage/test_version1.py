"""Every release must open these files. Never write them again; a new version gets a folder of its own."""

import json
from pathlib import Path

import numpy as np
import pytest

import lminfer as lm

FOLDER = Path(__file__).parent / "version1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_a_version_1_file_gives_the_results_of_its_day(name):
    model, expected = lm.load(FOLDER / f"{name}.lm"), dict(EXPECTED["models"][name])
    assert model.names == expected.pop("names")
    for method, columns in expected.items():
        table = model.predict(EXPECTED["new"]) if method == "predict" else getattr(model, method)()
        for column, values in columns.items():
            np.testing.assert_allclose(table[column], np.array(values, float), rtol=1e-12, err_msg=column)


def test_a_version_1_cr2_model_stays_cr2_when_saved_again(tmp_path):
    model = lm.load(FOLDER / "cr2.lm")
    model.save(tmp_path / "again.lm")
    again = lm.load(tmp_path / "again.lm")
    assert "(CR2)" in " ".join(again.notes)
    for method in "coefficients", "test":
        np.testing.assert_allclose(getattr(again, method)()["p_value"], getattr(model, method)()["p_value"])
    with pytest.raises(lm.Error, match="data="):
        again.estimate(matrix=[np.arange(1.0, len(again.names) + 1)])
