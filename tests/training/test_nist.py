"""NIST's Statistical Reference Datasets, whose headers certify the answers to 15 digits."""

import re

import numpy as np
import pandas as pd
import pytest

from growthcast.training import train

WAMPLERS = {f"Wampler{number}": 6 for number in range(1, 6)}
DIGITS = {"Norris": 6, "Pontius": 6, "NoInt1": 6, "NoInt2": 6, "Longley": 12, "Filip": 7} | WAMPLERS


@pytest.mark.parametrize(("name", "digits"), DIGITS.items())
def test_coefficients_have_the_certified_digits(shared_data, name, digits):
    path = shared_data / "nist" / f"{name}.dat"
    certified = {
        int(i): float(b) for i, b in re.findall(r"^ +B(\d+) +(\S+)", path.read_text(), re.M)
    }
    y, *x = np.loadtxt(path, skiprows=60, unpack=True)
    columns = x if len(x) > 1 else [x[0] ** power for power in certified if power]
    features = {f"x{index}": column for index, column in enumerate(columns)}

    table = pd.DataFrame(features | {"y": y})
    fit = train(table, value="y", features=list(features), intercept=0 in certified)

    result = fit.table().iloc[0]
    found = [result.intercept] * (0 in certified) + list(result.coefficients.values())
    np.testing.assert_allclose(found, list(certified.values()), rtol=10.0**-digits)
    r_squared = float(re.search(r"R-Squared +(\S+)", path.read_text())[1])
    assert result.r_squared == pytest.approx(r_squared, rel=1e-6)
