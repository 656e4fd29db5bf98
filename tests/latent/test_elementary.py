"""The vectorised elementary and special functions, against mpmath."""

import mpmath as mp
import numpy as np
import pytest

from bambi_binned.latent import LATENTS, elementary, special
from bambi_binned.native import Reals, Record, entry

inf, nan = np.inf, np.nan
POSITIVE = np.concatenate([np.geomspace(1e-300, 1e300, 101), np.linspace(0.01, 20, 300)])
MAGNITUDES = np.concatenate([np.geomspace(1e-30, 700, 100), np.linspace(0.01, 3, 200)])
SIGNED = np.concatenate([MAGNITUDES, -MAGNITUDES])


class Values(Record):
    x: Reals


def apply(function, x):
    @entry
    def loop(values: Values) -> None:
        for i in range(len(values.x)):
            values.x[i] = function(values.x[i])

    values = Values(np.array(x, dtype=float))
    loop(values)
    return values.x


def exactly(function, x):
    with mp.workdps(90):
        return [float(function(mp.mpf(each))) for each in x]


@pytest.mark.parametrize(
    ("name", "twin", "x", "ends"),
    [
        ("exp", mp.exp, SIGNED, {-inf: 0, -1e300: 0, 0: 1, 1e300: inf, inf: inf}),
        ("expm1", mp.expm1, SIGNED, {-inf: -1, 0: 0, inf: inf}),
        ("expm1mx", lambda x: mp.expm1(x) - x, SIGNED, {-inf: inf, -1e9: 1e9 - 1, inf: inf}),
        ("log", mp.log, POSITIVE, {-1: nan, 0: -inf, 1: 0, inf: inf}),
        ("log1p", mp.log1p, SIGNED[SIGNED > -1], {-2: nan, -1: -inf, 0: 0, inf: inf}),
        ("softplus", lambda x: mp.log1p(mp.exp(x)), SIGNED, {-inf: 0, inf: inf}),
        ("expit", lambda x: 1 / (1 + mp.exp(-x)), SIGNED, {-inf: 0, inf: 1}),
    ],
)
def test_elementary_functions_are_good_to_the_last_digits(name, twin, x, ends):
    got = apply(getattr(elementary, name), [*x, *ends, nan])
    np.testing.assert_allclose(got, [*exactly(twin, x), *ends.values(), nan], rtol=2e-15)


def stirling_error(x):
    return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


@pytest.mark.parametrize("twin", [stirling_error, lambda x: mp.digamma(x) - mp.log(x)])
def test_what_the_gamma_functions_leave_over(twin):
    ours = special.stirling_error if twin is stirling_error else special.digamma_excess
    x = POSITIVE[POSITIVE < 1e25]
    np.testing.assert_allclose(apply(ours, x), exactly(twin, x), rtol=1e-14, atol=1e-14)


def test_the_normal_tail_is_good_to_the_last_digits():
    z = np.concatenate([np.linspace(0, 40, 400), [1e3, 1e8]])
    got = LATENTS["normal"].shape.log_tails(z, 0.0, 0.0)[1]
    np.testing.assert_allclose(got, exactly(lambda x: mp.log(mp.ncdf(-x)), z), rtol=3e-15)
