"""A table that is long enough to be cut into batches gives the same model in every library."""

import numpy as np
import polars as pl
import pytest

import lminfer as lm

FORMS = {
    "polars": lambda frame: frame,
    "Arrow": pl.DataFrame.to_arrow,
    "pandas": pl.DataFrame.to_pandas,
    "nullable pandas": lambda frame: frame.to_pandas().convert_dtypes(),
    "pandas on Arrow": lambda frame: frame.to_pandas(use_pyarrow_extension_array=True),
    "lists": lambda frame: frame.to_dict(as_series=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_batches_give_the_model_of_the_whole(form, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"x": rng.normal(size=400), "g": rng.choice(["a", "b"], 400), "y": rng.random(400)})
    whole = lm.fit("y ~ x + g", frame).coefficients()
    monkeypatch.setattr("lminfer.data.frames._FEWEST_ROWS", 50)
    batched = lm.fit("y ~ x + g", FORMS[form](frame)).coefficients()
    np.testing.assert_allclose(batched["upper"], whole["upper"], 1e-10)
