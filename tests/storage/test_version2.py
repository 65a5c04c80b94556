"""Every release must open these files. Never write them again; a new version gets a folder of its own."""

import json
from pathlib import Path

import numpy as np
import pytest

import lminfer as lm

FOLDER = Path(__file__).parent / "version2"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_a_version_2_file_gives_the_results_of_its_day(name, tmp_path):
    model, expected = lm.load(FOLDER / f"{name}.lm"), dict(EXPECTED["models"][name])
    assert model.names == expected.pop("names")
    model.save(tmp_path / "again.lm", effects=name.endswith("effects"))
    # From the groups' sums, the variances are estimated again, by iteration.
    rtol = 1e-6 if "variance_components" in expected and "effects" in expected else 1e-9
    for loaded in model, lm.load(tmp_path / "again.lm"):
        for method, columns in expected.items():
            table = loaded.predict(EXPECTED["new"]) if method == "predict" else getattr(loaded, method)()
            for column, values in columns.items():
                where = f"{method}: {column}"
                np.testing.assert_allclose(table[column], np.array(values, float), rtol, err_msg=where)
