import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from lminfer.distributions.max_t import MaxT
from lminfer.distributions.t_and_f import t_critical, t_tail, t_two_sided

BOTH_SIDES = pytest.mark.parametrize("two_sided", [True, False])


def range_tail(q, means, df):
    """The studentized range is √2 times the largest t among pairs."""
    return MaxT.of_pairs(means).tail(q / np.sqrt(2), df)


def pairs(means):
    first, second = np.triu_indices(means, 1)
    return np.eye(means)[second] - np.eye(means)[first]


def against_control(counts):
    return pairs(len(counts))[: len(counts) - 1] / np.sqrt(counts)


@pytest.mark.parametrize(("means", "df"), [(3, 1), (4, 2.5), (10, 20), (100, 1e4), (5000, 3), (5000, np.inf)])
def test_studentized_range_agrees_with_scipy(means, df):
    for alpha in 0.9, 0.05, 0.001:
        q = np.sqrt(2) * MaxT.of_pairs(means).critical(alpha, df)
        assert_allclose(
            [stats.studentized_range.sf(q, means, df), range_tail(q, means, df)], alpha, rtol=1e-7
        )


@pytest.mark.parametrize("df", [1, 6.5, 300, np.inf])
def test_range_of_three_keeps_its_digits_in_the_tail(df):
    """Three means span a plane, where the range stays small inside a regular hexagon."""
    for t in 0.2, 3, 8, 14, 30:

        def outside(angle, t=t):
            square = (t / mp.cos(angle)) ** 2
            return mp.exp(-square / 2) if df == np.inf else (1 + square / df) ** (-df / 2)

        scaled = mp.quad(lambda angle: outside(angle) / outside(0), mp.linspace(0, mp.pi / 6, 5))
        assert_allclose(range_tail(t * np.sqrt(2), 3, df), float(6 / mp.pi * scaled * outside(0)), rtol=1e-8)


def test_one_row_however_often_repeated_is_plain_t():
    root = np.array([[1.0, 2.0], [-2.0, -4.0], [0, 0], [np.nan, 1]])
    assert MaxT.of(root).critical(0.05, 7) == t_critical(0.025, 7)
    assert MaxT.of(root[:1], two_sided=False).tail(-1.0, 7) == t_tail(-1.0, 7)
    assert MaxT.of(root[2:]).tail(2.0, 7) == t_two_sided(2.0, 7)
    assert_allclose(MaxT.of(root, two_sided=False).critical(0.05, 7), t_critical(0.025, 7), rtol=1e-9)
    assert_allclose(range_tail(3.0, 2, 7), t_two_sided(3 / np.sqrt(2), 7))


@BOTH_SIDES
def test_independent_rows_with_known_sigma_follow_sidak(two_sided):
    t = np.array([-1, 0.3, 2, 5, 12, 30])
    single = t_two_sided(t, np.inf) if two_sided else t_tail(t, np.inf)
    found = MaxT.of(np.diag([1e-200, 2, 3, 4, 1e200]), two_sided=two_sided).tail(t, np.inf)
    assert_allclose(found, -np.expm1(5 * np.log1p(-single)), rtol=1e-8)


def test_orthant_probabilities():
    assert_allclose(MaxT.of(against_control([3] * 7), two_sided=False).tail(0.0, 5), 6 / 7, rtol=1e-9)
    assert_allclose(MaxT.of(pairs(4), two_sided=False).tail(0.0, 5), 23 / 24, rtol=1e-4)


@BOTH_SIDES
@pytest.mark.parametrize(
    ("counts", "rtol"),
    [([4, 9, 2], 1e-7), ([5, 9, 3, 12], 2e-5), ([8, 9, 3, 12, 5, 6], 1e-4), ([1] + [90] * 30, 1e-3)],
)
def test_sampling_agrees_with_dunnetts_quadrature(counts, rtol, two_sided):
    root = against_control(counts)
    exact = MaxT.of(root, two_sided=two_sided)
    sampled = MaxT.of(np.vstack([root, root[:1]]), two_sided=two_sided)  # a repeat hides the structure
    assert_allclose(sampled.critical(0.05, 20), exact.critical(0.05, 20), rtol=rtol)
    t = np.array([-1, 0.5, 2, 4, 10])
    assert_allclose(sampled.tail(t, 50), exact.tail(t, 50), rtol=10 * rtol)


@pytest.mark.parametrize(("means", "rtol"), [(4, 2e-5), (6, 1e-4), (30, 1e-3)])
def test_sampling_agrees_with_the_studentized_range(means, rtol):
    exact = MaxT.of(pairs(means) / 3)
    assert exact is MaxT.of_pairs(means)
    sampled = MaxT.of(np.random.default_rng(0).permutation(pairs(means)))
    assert sampled is not exact
    df, t = np.array([2, 20, np.inf]), np.array([0.5, 2, 3, 5, 9])
    assert_allclose(sampled.critical(0.05, df), exact.critical(0.05, df), rtol=rtol)
    assert_allclose(sampled.tail(t, 50), exact.tail(t, 50), rtol=10 * rtol)


def test_crowded_rows_on_a_curve_follow_the_tube_formula():
    angle = np.linspace(0, 2 * np.pi, 600, endpoint=False)
    family = MaxT.of(np.c_[np.cos(angle), np.sin(angle), np.full(600, 0.5)], two_sided=False)
    t = np.array([3.5, 4, 6])
    assert_allclose(family.tail(t, np.inf), np.exp(-t * t / 2) / np.sqrt(1.25), rtol=0.01)


@BOTH_SIDES
def test_family_wise_rate_in_simulation(two_sided):
    random, runs, df = np.random.default_rng(1), 400_000, 6
    root = random.normal(size=(9, 4))
    t = (root / np.linalg.norm(root, axis=1)[:, None]) @ random.normal(size=(4, runs))
    largest = (np.abs(t) if two_sided else t).max(axis=0) / np.sqrt(random.chisquare(df, runs) / df)
    family = MaxT.of(root, two_sided=two_sided)
    for alpha in 0.5, 0.05:
        rate = np.mean(largest > family.critical(alpha, df))
        assert abs(rate - alpha) < 4 * np.sqrt(alpha * (1 - alpha) / runs)


@BOTH_SIDES
@pytest.mark.parametrize("seed", range(4))
def test_p_values_are_ordered_bounded_and_match_the_critical_value(seed, two_sided):
    random = np.random.default_rng(seed)
    root, df = random.normal(size=(3 + 2 * seed, 2 + seed)), [1, 4.5, 60, np.inf][seed]
    family = MaxT.of(root, two_sided=two_sided)
    t = np.r_[np.linspace(0 if two_sided else -12, 12, 2000), 30, 1e3, np.inf]
    p, single = family.tail(t, df), (1 + two_sided) * t_tail(t, df)
    assert (np.diff(p) <= 0).all()
    assert ((single * (1 - 1e-12) <= p) & (p <= np.minimum(len(root) * single * (1 + 1e-12), 1))).all()
    assert_allclose(p[::100], family.tail(t[::100], df), rtol=1e-7)
    for alpha in 0.2, 0.05, 1e-6:
        assert_allclose(family.tail(family.critical(alpha, df), df), alpha, rtol=1e-8)


def test_the_answer_repeats_and_ignores_the_choice_of_root():
    root = pairs(5) / np.sqrt([3, 8, 4, 4, 9])
    rotation = np.linalg.qr(np.random.default_rng(2).normal(size=(8, 5)))[0].T
    critical = MaxT.of(root).critical(0.05, 23)
    assert MaxT.of(root).critical(0.05, 23) == critical
    assert_allclose(
        MaxT.of(root @ rotation * np.arange(1, 11)[:, None]).critical(0.05, 23), critical, rtol=1e-9
    )


def test_a_df_for_each_row():
    family, df, t = MaxT.of_pairs(6), np.geomspace(1, 500, 300), np.linspace(0, 9, 300)
    some = slice(None, None, 37)
    assert_allclose(family.critical(0.05, df)[some], [family.critical(0.05, d) for d in df[some]], rtol=1e-9)
    assert_allclose(family.tail(t, df)[some], list(map(family.tail, t[some], df[some])), rtol=1e-9)


def test_nan_and_the_ends_of_the_range():
    family = MaxT.of_pairs(4)
    assert_array_equal(family.tail(np.array([0, np.nan, np.inf]), 5), [1, np.nan, 0])
    assert np.isnan(family.tail(2.0, np.array([0, np.nan]))).all()
    assert np.isnan(family.critical(0.05, np.array([0, np.nan]))).all()
    assert family.tail(np.empty(0), 5).shape == (0,)
    assert_allclose(family.tail(20.0, np.inf), 12 * special.ndtr(-20), rtol=1e-8)
