import numpy as np
import pandas as pd
import pytest

from tests.support import ROOT


@pytest.fixture(scope="session")
def example():
    return lambda name: pd.read_csv(ROOT / f"examples/{name}.csv")


@pytest.fixture(scope="session")
def table():
    rng = np.random.default_rng(3)
    x, years = rng.normal(size=80), rng.uniform(1, 20, 80)
    g = rng.choice(["a", "b", "c"], 80, p=[0.2, 0.6, 0.2])
    y, k = x + (g == "b") + rng.normal(size=80), rng.poisson(years * np.exp(x / 2))
    return pd.DataFrame({"x": x, "g": g, "years": years, "y": y, "k": k})
