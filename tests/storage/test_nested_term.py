"""Release 0.1.0 saved these models with CR2 errors, on simulated rows. It left out each one's last level."""

from pathlib import Path

import numpy as np
import pytest

import lminfer as lm

FOLDER = Path(__file__).parent
DOSES = {
    "dose": [1.0 + k % 3 for k in range(60)],
    "y": [k * k % 11 + k % 3 for k in range(60)],
    "site": [k**3 % 13 + k // 20 for k in range(60)],
}


def test_degrees_of_freedom_of_another_coding_are_not_reused():
    model = lm.load(FOLDER / "nested_term_by_0.1.0.lm")  # y ~ trait + person
    table = model.coefficients()
    assert np.isnan(table["estimate"]).tolist() == [name == "trait" for name in model.names]
    # The last person's coefficient is a multiple of the one that the trait had.
    assert np.isfinite(table["df"]).tolist() == [name == "person[p11]" for name in model.names]
    assert "data=" in " ".join(table.notes)
    assert np.isfinite(model.stats()["r_squared"][0])


def test_what_the_file_answered_then_it_answers_now(tmp_path):
    fresh = lm.fit("y ~ dose + factor(dose)", DOSES, cluster="site", cov="CR2")
    model = lm.load(FOLDER / "doses_by_0.1.0.lm")
    model.save(tmp_path / "again.lm")
    for loaded in model, lm.load(tmp_path / "again.lm"):
        for kind in 2, 3:
            np.testing.assert_allclose(loaded.anova(type=kind)["df_den"], fresh.anova(type=kind)["df_den"])
        assert loaded.coefficients()["p_value"][-1] == pytest.approx(fresh.coefficients()["p_value"][-1])
        assert np.isnan(loaded.coefficients()["df"][2])
