"""Release 0.1.0 saved `y ~ trait + person` with CR2 errors, on simulated rows. It left out a person."""

from pathlib import Path

import numpy as np

import lminfer as lm


def test_degrees_of_freedom_of_another_coding_are_not_reused():
    model = lm.load(Path(__file__).parent / "nested_term_by_0.1.0.lm")
    table = model.coefficients()
    assert np.isnan(table["estimate"]).tolist() == [name == "trait" for name in model.names]
    assert np.isnan(table["df"]).all() and "data=" in " ".join(table.notes)
    assert np.isfinite(model.stats()["r_squared"][0])
