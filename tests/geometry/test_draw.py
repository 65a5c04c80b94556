import numpy as np
import pytest

import lminfer as lm

SIZE = 4000


def assert_law(draws, mean, cov):
    """The first two moments are within six standard errors."""
    deviations = np.sqrt(np.diag(cov))
    standard, limit = (draws - mean) / deviations, 6 / np.sqrt(len(draws))
    assert np.abs(standard.mean(axis=0)).max() < limit
    observed = standard.T @ standard / len(draws)
    assert np.abs(observed - cov / deviations / deviations[:, None]).max() < limit * np.sqrt(2)


def test_each_law(case):
    model = case.model
    X, y, w, offset = (np.repeat(a, case.counts, axis=0) for a in (case.X, case.y, case.weights, case.offset))
    inverse = np.linalg.inv(X.T * w @ X)
    b, variance, hat = inverse @ (X.T * w @ y), model.sigma**2, X @ inverse @ X.T
    draws = {
        what: model.draw(what, size=SIZE, seed=1)
        for what in ("coefficients", "response", "fitted", "residuals")
    }
    kept = ~np.isnan(model.coefficients()["estimate"])
    assert np.isnan(draws["coefficients"][:, ~kept]).all()
    assert_law(draws["coefficients"][:, kept], b, variance * inverse)
    assert_law(draws["response"], X @ b + offset, variance * np.diag(1 / w))
    assert_law(draws["fitted"], X @ b + offset, variance * hat)
    assert_law(draws["residuals"], 0, variance * (np.diag(1 / w) - hat))
    np.testing.assert_allclose(draws["residuals"] * w @ X, 0, atol=1e-10)
    np.testing.assert_allclose((draws["fitted"] - offset) * w @ hat, draws["fitted"] - offset, atol=1e-10)


def test_a_seed_repeats_and_none_does_not(plain):
    np.testing.assert_array_equal(
        plain.draw("response", seed=3), plain.draw("response", seed=np.random.default_rng(3))
    )
    assert (plain.draw("response") != plain.draw("response")).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"what": "errors"}, "'residuals'"),
        ({"size": 0}, "size"),
        ({"size": 10**13}, "memory"),
        ({"seed": -1}, "seed"),
        ({"seed": "a"}, "seed"),
    ],
)
def test_bad_options(plain, options, message):
    with pytest.raises(lm.Error, match=message):
        plain.draw(**options)


def test_no_sigma():
    with pytest.raises(lm.Error, match="cannot be estimated"):
        lm.fit("y ~ x", {"x": [1, 2], "y": [3, 1]}).draw()


def test_a_singular_law_on_wild_scales():
    scales = np.array([1e-140, 1, 1e140, 1e-8])
    root = np.array([[1, 0], [0.6, 0.8], [1.6, 0.8], [-1, 1]]) * scales[:, None]
    draws = lm.draw_normal(scales, root @ root.T, size=SIZE, seed=1)
    assert_law(draws, scales, root @ root.T)
    np.testing.assert_allclose((draws / scales - 1) @ [1, 1, -1, 0], 0, atol=1e-13)


def test_a_variable_without_variance_is_constant():
    assert (lm.draw_normal([5, 1], [[0, 0], [0, 2]], size=9)[:, 0] == 5).all()
    assert lm.draw_normal(7, 0).tolist() == [[7]]


@pytest.mark.parametrize(
    ("mean", "cov", "message"),
    [
        (0, [[1, 0.5], [0.4, 1]], "not symmetric"),
        (0, [[1e20, 0, 0], [0, 1e-20, 1e-21], [0, 0, 1e-20]], "not symmetric"),
        (0, [[1, 2], [2, 1]], "correlation of 2"),
        (0, [[0, 1], [1, 1]], "semidefinite"),
        (0, [[1e20, 0], [0, -1e-20]], "variance"),
        (0, [[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]], "eigenvalue"),
        (0, [1, 2], "square"),
        (0, [[1, 2], [3]], "equal length"),
        (0, [[1j]], "finite numbers"),
        ([0, 0, 0], np.eye(2), "2 variables"),
        ([0, np.nan], np.eye(2), "mean must"),
        ("a", 1, "finite numbers"),
    ],
)
def test_bad_laws(mean, cov, message):
    with pytest.raises(lm.Error, match=message):
        lm.draw_normal(mean, cov)
