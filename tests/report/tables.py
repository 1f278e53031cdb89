"""One table, with a response of each kind."""

import numpy as np
import pandas as pd


def _table(size=60):
    rng = np.random.default_rng(0)
    x, level = rng.standard_normal(size), np.arange(size) % 4
    mean = np.exp(1 + 0.4 * x + 0.1 * level)
    return pd.DataFrame(
        {
            "x": x,
            "z": rng.uniform(0.5, 3, size),
            "g": np.array(list("abcd"))[level],
            "site": np.arange(size) // 5,
            "years": rng.uniform(0.5, 2, size),
            "normal": np.log(mean) + rng.standard_normal(size),
            "time": mean * rng.weibull(2, size),
            "count": rng.poisson(mean),
            "spread": rng.negative_binomial(2, 2 / (2 + mean)),
            "yes": 1 * (rng.random(size) < mean / (2 + mean)),
            "share": rng.beta(mean, 3),
        }
    )


TABLE = _table()


def limits_of(frame):
    return frame[["conf_low", "conf_high"]].to_numpy()
