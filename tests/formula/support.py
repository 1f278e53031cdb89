import numpy as np
import pandas as pd

import rootn as rn


def make_table(rng, size):
    return pd.DataFrame(
        {
            "y": rng.normal(size=size),
            "x": rng.uniform(1, 9, size),
            "z": rng.normal(size=size),
            "a b": rng.normal(size=size),
            "year": rng.integers(1, 5, size),
            "big": rng.random(size) < 0.5,
            "g": rng.choice(list("abc"), size),
            "h": pd.Categorical.from_codes(rng.integers(0, 3, size), ["low", "mid", "high"]),
        },
        index=rng.integers(0, size, size),  # Unsorted, and with repeats.
    )


TABLE = make_table(np.random.default_rng(0), 60).reset_index(drop=True)


def fit(formula, table=TABLE, **options):
    return rn.mle(rn.regression(formula), table, **options)
