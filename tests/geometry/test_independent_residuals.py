import numpy as np
import pytest

import lminfer as lm


def test_equals_the_tail_of_a_full_householder_qr(case):
    root = np.sqrt(case.weights)
    X, y = (np.repeat(a, case.counts, axis=0) for a in (case.X * root[:, None], case.y * root))
    z = case.model.independent_residuals()["z"]
    assert len(z) == case.model.df_resid
    assert z @ z == pytest.approx(case.model.sigma**2 * len(z), rel=1e-11)
    # With a pivot of zero, which repeated rows and levels give, either reflection is right.
    if case.counts.max() == 1 and X.shape[1] < 10:
        np.testing.assert_allclose(z, (y @ np.linalg.qr(X, mode="complete")[0])[X.shape[1] :], atol=1e-11)


@pytest.mark.parametrize("levels", [3, 40])
def test_is_an_orthonormal_map_even_when_the_first_rows_are_all_alike(levels):
    g = np.repeat(np.arange(levels), 2)
    images = np.array(
        [lm.fit("y ~ factor(g)", {"g": g, "y": y}).independent_residuals()["z"] for y in np.eye(len(g))]
    )
    np.testing.assert_allclose(images.T @ images, np.eye(levels), atol=1e-12)
    np.testing.assert_allclose(np.eye(levels)[g].T @ images, 0, atol=1e-12)


def test_batches_and_passed_rows_change_nothing():
    x, y = np.random.default_rng(0).normal(size=(2, 20))
    whole, parts = {"x": x, "y": y}, [{"x": x[at : at + 1], "y": y[at : at + 1]} for at in range(20)]
    expected, model = lm.fit("y ~ x", whole).independent_residuals()["z"], lm.fit("y ~ x", iter(parts))
    with pytest.raises(lm.Error, match="data="):
        model.independent_residuals()
    np.testing.assert_allclose(model.independent_residuals(data=iter(parts))["z"], expected)


def test_no_degrees_of_freedom():
    table = lm.fit("y ~ x", {"x": [1, 2], "y": [3, 1]}).independent_residuals()
    assert len(table) == 0
    assert "no residual degrees" in table.notes[0]
    assert "2 − 2 = 0" in table.explain()


def test_frequencies_beyond_memory_are_refused():
    model = lm.fit("y ~ x", {"x": [1, 2, 3], "y": [3, 1, 4]}, frequencies=[1e13] * 3)
    with pytest.raises(lm.Error, match="memory"):
        model.independent_residuals()
