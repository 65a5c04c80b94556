import subprocess
import sys

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from lminfer.distributions.t_and_f import (
    f_critical,
    f_density,
    f_power,
    f_tail,
    t_critical,
    t_density,
    t_tail,
    t_two_sided,
)

DFS = [1, 1.5, 2, 3, 7.3, 30, 1e3, 1e7, 1e9, 1e10, np.inf]
ALPHAS = [0.04, 1e-8, 1e-40, 1e-100, 1e-200, 1e-270, 1e-300]


@mp.workdps(50)
def exact_f_tail(f, df_num, df_den):
    """The incomplete beta function's continued fraction (DLMF 8.17.22), in 50 digits."""
    a, b, f = mp.mpf(df_den) / 2, mp.mpf(df_num) / 2, mp.mpf(f)
    if df_den == np.inf:
        return float(mp.gammainc(b, b * f, regularized=True))
    x, fraction = a / (a + b * f), 1
    for m in range(150, -1, -1):
        fraction = 1 + (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2)) / fraction
        fraction = 1 - (a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)) / fraction
    return float(x**a * (1 - x) ** b / (a * mp.beta(a, b) * fraction))


@pytest.mark.parametrize("df", DFS)
def test_t_tail_and_quantile_keep_their_digits_to_1e_300(df):
    for alpha in ALPHAS:
        t = t_critical(alpha, df)
        exact = exact_f_tail(mp.mpf(t) ** 2, 1, df)
        assert_allclose([2 * alpha, t_two_sided(-t, df), 2 * t_tail(t, df)], exact, rtol=1e-11)


@pytest.mark.parametrize("df_den", DFS)
@pytest.mark.parametrize("df_num", [2, 4.5, 70, 1000])
def test_f_tail_and_quantile_keep_their_digits_to_1e_300(df_num, df_den):
    for alpha in ALPHAS if df_den >= 2 else ALPHAS[:4]:  # else the quantile is beyond the doubles
        f = f_critical(alpha, df_num, df_den)
        found = [alpha, f_tail(f, df_num, df_den), *f_tail(np.array([f]), df_num, df_den)]
        assert_allclose(found, exact_f_tail(f, df_num, df_den), rtol=1e-11)


def test_one_degree_of_freedom_is_cauchy_at_both_extremes():
    assert_allclose(t_tail(1e200, 1), 1e-200 / np.pi, rtol=1e-12)
    assert_allclose(1 - t_two_sided(1e-9, 1), 2e-9 / np.pi, rtol=1e-6)


@pytest.mark.parametrize("df", [3, 7.3, 200, 1e10, np.inf])
def test_a_large_array_gets_the_p_values_of_small_ones(df):
    t = np.r_[np.linspace(-45, 45, 9001), np.geomspace(1e-9, 1e200, 2995), 0, np.nan, np.inf, -np.inf]
    t = t.reshape(-1, 6).T
    assert_allclose(t_two_sided(t, df), [t_two_sided(row, df) for row in t], rtol=1e-12, atol=1e-305)


def test_arguments_broadcast_and_scalars_stay_scalars():
    df = np.array([[3, 4.5], [3, np.inf]])
    assert_allclose(t_critical(0.1, df), stats.t.isf(0.1, df))
    assert_allclose(t_critical(np.array([0.1, 0.8]), df), stats.t.isf([0.1, 0.8], df))
    assert_allclose(t_tail(np.array([-1.0, 2.0]), df), stats.t.sf([-1, 2], df))
    assert_allclose(f_critical(np.array([0.3, 0.95]), 3, 8), stats.f.isf([0.3, 0.95], 3, 8))
    for value in t_tail(1, 2), t_critical(0.1, 2), f_tail(1e9, 2, 1e3), f_power(1, 2, 3, 0.1):
        assert isinstance(value, float)


def test_the_ends_of_the_range():
    assert list(f_tail(np.array([-1, 0, np.inf]), 2, 5)) == [1, 1, 0]
    assert list(t_critical(np.array([0, 0.5, 1]), 5)) == [np.inf, 0, -np.inf]
    assert list(f_critical(np.array([0.0, 1.0]), 2, 5)) == [np.inf, 0]
    assert f_tail(1e6, 3, 1000) == 0


@pytest.mark.parametrize("bad", [0, -1, np.nan])
def test_bad_degrees_of_freedom_give_nan_quietly(bad):
    for function in t_tail, t_two_sided, t_critical, t_density:
        assert np.isnan([function(0.1, bad), function(np.nan, 5)]).all()
    for function in f_tail, f_critical, f_density:
        assert np.isnan([function(0.1, bad, 5), function(0.1, 5, bad), function(np.nan, 5, 5)]).all()
    assert np.isnan([f_power(0, bad, 5, 0.05), f_power(1, 5, bad, 0.05), f_power(np.nan, 5, 5, 0.05)]).all()


def test_densities():
    x = np.array([-2, 0, 0.3, 1, 9])
    for df in 1, 4.5, 300:
        assert_allclose(t_density(x, df), stats.t.pdf(x, df), rtol=1e-11)
        assert_allclose(f_density(x, 3, df), stats.f.pdf(x, 3, df), rtol=1e-11)
    assert_allclose(t_density(x, np.inf), stats.norm.pdf(x), rtol=1e-12)
    assert_allclose(f_density(x, 2, np.inf), stats.expon.pdf(x), rtol=1e-12)


@pytest.mark.parametrize(
    ("df_num", "df_den", "alpha"), [(1, 1, 1e-3), (3, 2, 0.01), (5, 40, 0.05), (2, 99, 1e-9)]
)
def test_power_is_the_noncentral_tail(df_num, df_den, alpha):
    shift = np.array([1e-3, 1, 10, 71, 73, 300, 1e4])
    expected = stats.ncf.sf(f_critical(alpha, df_num, df_den), df_num, df_den, shift)
    assert_allclose(f_power(shift, df_num, df_den, alpha), expected, rtol=1e-9)


def test_power_with_known_sigma_is_two_normal_tails():
    z = stats.norm.isf(0.025)
    assert_allclose(f_power(9, 1, np.inf, 0.05), stats.norm.sf(z - 3) + stats.norm.sf(z + 3), rtol=1e-12)


def test_power_rises_from_alpha_to_one_without_nan():
    power = f_power(np.r_[0, np.geomspace(1e-6, 1e40, 90), np.inf], 3, 20, 0.05)
    assert (power[0], power[-2], power[-1]) == (0.05, 1, 1)
    assert (np.diff(power) > -1e-15).all()


def test_scipy_loads_on_first_use_and_only_its_special_functions():
    script = """
import sys
from lminfer.distributions import max_t
from lminfer.distributions import multipliers
assert "scipy" not in sys.modules
max_t.MaxT.of_pairs(4).critical(0.05, 9), multipliers.band_multiplier(1, 9, level=0.9)
assert not {"scipy.stats", "scipy.optimize", "scipy.integrate"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("alpha", [2e-12, 0.025, 0.7])
def test_many_critical_values_equal_those_found_singly(alpha):
    df = np.r_[np.nan, 0, np.inf, np.geomspace(0.5, 1e9, 20_000)]
    many = t_critical(alpha, df)
    assert_allclose(many[:3], t_critical(alpha, df[:3]), rtol=1e-13)
    assert_allclose(many[3::7], t_critical(alpha, df[3::7]), rtol=1e-13)
