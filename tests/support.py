"""What tests of several parts share."""

import math
from pathlib import Path

from scipy import stats

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT / "tests" / "reference"


def assert_rate(hits, reps, *, least=0.0, most=1.0):
    """Fail if `hits` in `reps` is evidence, at 0.1%, that the true rate is outside the range."""
    assert stats.binom.cdf(hits, reps, least) > 1e-3, f"{hits}/{reps} is below {least}"
    assert stats.binom.sf(hits - 1, reps, most) > 1e-3, f"{hits}/{reps} is above {most}"


def assert_test_agrees(fit, name, limits, level=0.95, least=-math.inf, **options):
    """The test keeps what is 0.5% of the width inside a limit, and rejects as far outside.

    ``least`` is where the parameter's range begins.
    """
    low, high = limits
    for end, step in ((low, (high - low) / 200), (high, (low - high) / 200)):
        values = end + step, max(end - step, (end + least) / 2)
        inside, outside = (fit.test({name: value}, **options).pvalue for value in values)
        assert outside < 1 - level < inside, (name, end, outside, inside)
