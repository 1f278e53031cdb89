"""How rows were observed: events, times of entry and inspections, and checks that repeat them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import rootn as rn

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

RNG = np.random.default_rng(0)
X = RNG.normal(size=60)
TIMES = np.exp(1 + 0.4 * X) * RNG.weibull(2, 60)
TABLE = {
    "x": X,
    "time": np.minimum(TIMES, 4),
    "died": TIMES < 4,
    "entry": 0.3 * np.minimum(TIMES, 4) * (X > 0),
}
LAWS = {
    "weibull_min": lambda eta, c: stats.weibull_min(c, 0, np.exp(eta)),
    "lognorm": lambda eta, s: stats.lognorm(s, 0, np.exp(eta)),
    "fisk": lambda eta, c: stats.fisk(c, 0, np.exp(eta)),
    "gamma": lambda eta, a: stats.gamma(a, 0, np.exp(eta) / a),
    "nakagami": lambda eta, nu: stats.nakagami(nu, 0, np.exp(eta)),
}


def assert_is_the_maximum(fit, loglik):
    assert fit.loglik == pytest.approx(loglik(fit.params).sum())
    found = optimize.minimize(lambda t: -loglik(t).sum(), fit.params, method="Nelder-Mead")
    assert fit.loglik > -found.fun - 1e-7


@pytest.mark.parametrize("family", LAWS)
def test_events_and_entries_give_the_written_out_likelihood(family):
    def loglik(t):
        law, time = LAWS[family](t[0] + t[1] * X, t[2]), TABLE["time"]
        return np.where(TABLE["died"], law.logpdf(time), law.logsf(time)) - law.logsf(
            TABLE["entry"]
        )

    fit = rn.mle(rn.regression("time ~ x", family), TABLE, event="died", entry="entry")
    assert_is_the_maximum(fit, loglik)


@pytest.mark.parametrize("family", ["weibull_min", "gamma"])
def test_intervals_give_the_written_out_likelihood(family):
    table = {
        "x": X,
        "low": np.floor(TIMES).clip(max=4),
        "high": np.where(TIMES < 4, np.ceil(TIMES), np.inf),
    }

    def loglik(t):
        law = LAWS[family](t[0] + t[1] * X, t[2])
        return np.log(law.cdf(table["high"]) - law.cdf(table["low"]))

    for response in ("low", "high"):
        fit = rn.mle(rn.regression(f"{response} ~ x", family), table, lower="low", upper="high")
        assert_is_the_maximum(fit, loglik)


def test_an_exponential_rate_is_events_over_time_at_risk():
    fit = rn.mle("expon", TABLE, column="time", event="died", entry="entry")
    assert fit.params[0] == pytest.approx(
        (TABLE["time"] - TABLE["entry"]).sum() / TABLE["died"].sum()
    )


def test_counts_lie_strictly_beyond_a_censored_value_or_an_entry():
    """Three counts of 1 and one above 1 give p = 3/4; so do three of 3 and one above, past 2."""
    assert_allclose(rn.mle("geom", stats.CensoredData([1, 1, 1], right=[1])).params, 0.75)
    assert_allclose(rn.mle("geom", [1] * 4, event=[1, 1, 1, 0]).params, 0.75)
    assert_allclose(rn.mle("geom", [3] * 4, event=[1, 1, 1, 0], entry=[2] * 4).params, 0.75)
    assert_allclose(rn.mle("poisson", stats.CensoredData([2], left=[1])).params, 1)
    mean = rn.mle("poisson", [1, 1, 2, 4], entry=[0] * 4).params[0]
    assert mean / -np.expm1(-mean) == pytest.approx(2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"event": 1 + TABLE["died"]}, "coded 1 and 2.*status == 2"),
        ({"event": np.full(60, 2)}, "coded 1 and 2"),
        ({"event": np.arange(60) % 3}, "1 or true for an exact value.*row 2"),
        ({"entry": TABLE["time"] + (np.arange(60) == 7)}, "below the row's value: row 7"),
        ({"lower": "entry", "upper": TABLE["time"] + 1}, "response must be one of the two"),
        ({"lower": "time", "upper": "time", "event": "died"}, "not by both"),
        ({"lower": "time"}, "both lower= and upper="),
    ],
)
def test_bad_observations_are_named(options, message):
    with pytest.raises(rn.InputError, match=message):
        rn.mle(rn.regression("time ~ x", "weibull_min"), TABLE, **options)


def test_a_density_that_integrates_to_1_only_by_chance_is_not_censored():
    family = rn.Family(
        lambda x, p, s: np.log(p / s) - x / s, {"p": (0, 1), "s": (0, None)}, support=(0, None)
    )
    with pytest.raises(rn.InputError, match="integrates to 1"):
        rn.mle(family, lower=[1, 2, 3, 1000], upper=[1, 2, 3, np.inf], counts=[1, 1, 1, 1000])


def redrawn(fit):
    return fit._replica(None).refit(np.random.default_rng(1)).row_model.observations


def test_a_check_inspects_each_unit_at_its_own_time():
    """Turbine wheels, each inspected once (Nelson, "Applied life data analysis")."""
    hours = np.append(4, np.arange(10, 47, 4.0))
    inspected = np.array([39, 53, 33, 73, 30, 39, 42, 13, 34, 40, 36])
    failed = np.array([0, 4, 2, 7, 5, 9, 9, 6, 22, 21, 21])
    limits = {"lower": np.r_[0 * hours, hours], "upper": np.r_[hours, np.inf * hours]}
    seen = redrawn(rn.mle("weibull_min", **limits, counts=np.r_[failed, inspected - failed]))
    times = np.where(np.isinf(seen.upper), seen.lower, seen.upper)
    assert (np.isinf(seen.upper) != np.isinf(seen.lower)).all()
    assert_allclose(np.unique(times, return_counts=True), [hours, inspected])


def test_a_check_keeps_shared_inspections_the_end_of_follow_up_and_entries():
    grouped = rn.mle(
        "weibull_min",
        lower=np.floor(TIMES).clip(max=4),
        upper=np.where(TIMES < 4, np.ceil(TIMES), np.inf),
    )
    pairs = set(zip(redrawn(grouped).lower, redrawn(grouped).upper, strict=True))
    assert pairs == {(-np.inf, 1), (1, 2), (2, 3), (3, 4), (4, np.inf)}
    seen = redrawn(
        rn.mle(rn.regression("time ~ x", "weibull_min"), TABLE, event="died", entry="entry")
    )
    assert set(seen.lower[seen.censored]) == {4}
    assert (TABLE["entry"] < seen.lower).all()
    assert (seen.lower <= 4).all()
    assert_allclose(np.maximum(seen.entry, 0), TABLE["entry"])


def test_a_check_of_too_many_rows_gives_no_verdict():
    with pytest.raises(rn.InputError, match="cannot be simulated"):
        rn.mle("norm", [1, 2, 3], counts=[10**10] * 3).check(reps=2)


def test_a_truncated_line_that_could_be_exponential_has_open_limits():
    """As the mean falls, the law tends to an exponential whose rate is linear in x."""
    x, y = np.arange(1.0, 7), np.array([2.0, 1, 5, 4, 9, 7])
    fit = rn.mle(rn.regression("y ~ x"), {"x": x, "y": y}, entry=np.zeros(6))
    rates = np.linspace(0.3, 1, 71)[:, None, None] - np.linspace(0, 0.049, 50)[:, None] * x
    limiting = (np.log(rates) - rates * y).sum(axis=2).max()
    levels = stats.chi2.cdf(2 * (fit.loglik - limiting) + np.array([-0.3, 0.3]), 1)
    closed, opened = (fit.conf_int(method="profile", level=level) for level in levels)
    assert np.isfinite(closed).all()
    assert (opened[0, 0], opened[1, 1], opened[2, 1]) == (-np.inf, np.inf, np.inf)


def test_a_count_censored_at_its_greatest_value_is_refused_as_the_user_wrote_it():
    with pytest.raises(rn.InputError, match=r"no larger value: row 2 holds 10\b"):
        rn.mle("binom", [3, 7, 10], fixed={"n": 10}, event=[1, 1, 0])
