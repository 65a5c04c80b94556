import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, optimize, special, stats

from lminfer.distributions.multipliers import band_multiplier, tolerance_factor


def tolerance_miss(k, h, df, content):
    """Integrate over s the chance that the fit is too far off; the product integrates over the fit."""

    def too_far_off(s):
        def spare(offset):
            return 1 - content - special.ndtr(offset - k * s) - special.ndtr(-offset - k * s)

        return (
            2 * special.ndtr(-optimize.brentq(spare, 0, k * s + 9, xtol=1e-14) / np.sqrt(h))
            if spare(0) > 0
            else 1
        )

    s = stats.chi(df, scale=df**-0.5)
    hopeless = s.cdf(special.ndtri((1 + content) / 2) / k)

    def integrand(u):
        chance = hopeless + (1 - hopeless) * u * u
        return too_far_off(np.sqrt(2 * special.gammaincinv(df / 2, chance) / df)) * 2 * u * (1 - hopeless)

    breaks = np.geomspace(1e-4, 0.5, 8)
    return hopeless + integrate.quad(integrand, 0, 1, points=breaks, epsabs=1e-11, epsrel=1e-10, limit=200)[0]


@pytest.mark.parametrize("df", [1, 4.5, 50, 1e5])
@pytest.mark.parametrize("h", [1e-5, 0.1, 3, 1e4])
@pytest.mark.parametrize(("content", "level"), [(0.9, 0.95), (0.999, 0.999), (0.3, 0.6)])
def test_tolerance_factor_has_eight_digits(h, df, content, level):
    k = tolerance_factor(h, df, content=content, level=level)
    narrower, wider = (tolerance_miss(k * (1 + nudge), h, df, content) for nudge in (-1e-8, 1e-8))
    assert wider < 1 - level < narrower


def test_tolerance_factor_when_the_mean_or_sigma_is_known():
    known_mean = stats.norm.isf(0.05) / np.sqrt(stats.chi2.ppf(0.05, 12) / 12)
    assert_allclose(tolerance_factor(0.0, 12, content=0.9, level=0.95), known_mean, rtol=1e-9)
    h = np.array([0.01, 1, 50])
    known_sigma = np.sqrt(stats.ncx2.ppf(0.9, 1, h * stats.chi2.ppf(0.95, 1)))
    assert_allclose(tolerance_factor(h, 1e10, content=0.9, level=0.95), known_sigma, rtol=1e-7)


@pytest.mark.parametrize("df", [1, 20, 1e6])
def test_many_tolerance_factors_equal_those_found_singly(df):
    h = np.geomspace(1e-7, 1e4, 5000)
    many, few = (tolerance_factor(each, df, content=0.99, level=0.95) for each in (h, h[::97]))
    assert_allclose(many[::97], few, rtol=1e-8)


def test_multipliers_pass_nan_through():
    odd = tolerance_factor(np.array([np.nan, -1, np.inf]), 5, content=0.9, level=0.9)
    assert_array_equal(odd, [np.nan, np.nan, np.inf])
    assert np.isnan(tolerance_factor(0.1, 0, content=0.9, level=0.9))
    assert np.isnan([band_multiplier(np.nan, 5, level=0.9), band_multiplier(1, 0, level=0.9)]).all()


@pytest.mark.parametrize("df", [1, 2.5, 30, 1e6])
@pytest.mark.parametrize("level", [0.5, 0.95, 0.9999])
def test_band_runs_from_t_to_working_hotelling(df, level):
    assert_allclose(band_multiplier(0, df, level=level), stats.t.isf((1 - level) / 2, df), rtol=1e-9)
    assert_allclose(
        band_multiplier(np.pi, df, level=level), np.sqrt(2 * stats.f.ppf(level, 2, df)), rtol=1e-9
    )
    for angle in 1e-3, 1, 3:
        c = band_multiplier(angle, df, level=level)

        def beyond(turn, c=c):
            return special.fdtrc(2, df, (c / np.cos(turn)) ** 2 / 2)

        outside = integrate.quad(beyond, 0, (np.pi - angle) / 2, epsabs=0, epsrel=1e-11)[0]
        assert_allclose((angle * beyond(0) + 2 * outside) / np.pi, 1 - level, rtol=1e-9)


def test_band_and_tolerance_interval_keep_their_level_in_simulation():
    random, runs, df = np.random.default_rng(0), 100_000, 8
    z, s = random.normal(size=(2, runs)), np.sqrt(random.chisquare(df, runs) / df)
    turn = np.linspace(0, 1.2, 40)
    worst = np.abs(np.c_[np.cos(turn), np.sin(turn)] @ z).max(axis=0)
    width, offset = tolerance_factor(0.25, df, content=0.8, level=0.9) * s, z[0] / 2
    held = special.ndtr(offset + width) - special.ndtr(offset - width)
    rates = [np.mean(worst < band_multiplier(1.2, df, level=0.9) * s), np.mean(held >= 0.8)]
    assert_allclose(rates, 0.9, atol=4 * np.sqrt(0.09 / runs))
