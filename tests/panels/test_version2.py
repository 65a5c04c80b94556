"""Files of format version 2 open in every later release. Never write the files in version2/ again."""

from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from panels.test_storage import assert_same_fit

import lminfer as lm

FOLDER, WAGES = Path(__file__).with_name("version2"), Path(__file__).parents[2] / "examples/wages.csv"
MODELS = {
    "within": ("log(wage) ~ union + hours | worker + year", {"cluster": "worker"}),
    "level_means": ("log(wage) ~ union + log(hours) + firm | worker", {}),
    "level_effects": ("log(wage) ~ union | worker[hours] + firm:year", {"cov": "HC1"}),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_frozen_file_is_the_model_of_its_rows(name):
    formula, options = MODELS[name]
    loaded, model = lm.load(FOLDER / f"{name}.lm"), lm.fit(formula, WAGES, **options)
    assert_same_fit(loaded, model)
    if name != "within":
        rows = lm.read(WAGES)[model.predict()["row"]]
        assert_allclose(loaded.predict(rows)["estimate"], model.predict()["estimate"], rtol=1e-9)
