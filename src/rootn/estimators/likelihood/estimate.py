"""From a model and data to a maximum likelihood fit."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from rootn.data.options import check_choice
from rootn.estimators.likelihood.choices import COV_TYPES, TRUSTING
from rootn.estimators.likelihood.fit import LikelihoodFit, fit_model
from rootn.models.intake import ModelOptions, observe
from rootn.models.sampling import SamplingOptions
from rootn.runtime.seeds import Rng, entropy


def mle(
    model: Any,
    data: Any = None,
    *,
    column: str | None = None,
    counts: Any = None,
    weights: Any = None,
    cluster: Any = None,
    serial: Any = None,
    event: Any = None,
    entry: Any = None,
    lower: Any = None,
    upper: Any = None,
    fixed: Mapping[str, float] | None = None,
    free: Collection[str] | None = None,
    start: Mapping[str, float] | Sequence[float] | None = None,
    cov_type: str | None = None,
    missing: str = "raise",
    rng: Rng = None,
) -> LikelihoodFit:
    """Fit a distribution or a regression by maximum likelihood.

    The search is global wherever the likelihood can have several maxima, and does not depend on
    the data's units. The conditions for the estimate to be normal are checked on the fit, and
    ``flags`` names any that fail. Rows are taken as independent, unless ``cluster`` or ``serial``
    says otherwise. An option with a value for each row also takes a column's name.

    Parameters
    ----------
    model
        A ``scipy.stats`` name or distribution, ``"zero_inflated_poisson"``,
        ``"zero_inflated_nbinom"``, ``"normal_mixture"``, a `Family`, or a `regression`.
    data
        Values, a ``scipy.stats.CensoredData``, or a table.
    column
        The table's column that a family is fitted to.
    counts
        How often each row was seen.
    weights
        Sampling or precision weights. They add no observations.
    cluster
        Labels; rows with the same one may depend on each other.
    serial
        The times of a series, or True if the rows are already in order.
    event
        1 or true for an exact value, and 0 or false where the value is only known to be larger.
    entry
        What each row had to exceed to be seen at all, such as its age on joining a study.
    lower, upper
        Censored data as two columns: equal for an exact value, infinite for an open end. A
        regression's response is then one of the two.
    fixed, free
        Parameters to hold at given values, and ones to estimate that are held by default (the
        ``loc`` of a family whose support has a fixed end).
    start
        One more place to search from.
    cov_type
        By default a regression's errors and intervals allow for wrong variances. ``"model"`` trusts
        the model, as R does; so do ``"observed"`` and ``"expected"``, with that information.
        ``"sandwich"`` gives the plain sandwich and Wald's intervals.
    missing
        ``"raise"``, or ``"drop"`` to leave out incomplete rows.
    rng
        Seeds the subsample on which long data are searched first.

    Examples
    --------
    >>> import rootn as rn
    >>> fit = rn.mle("poisson", [0, 1, 2, 3], counts=[10, 12, 6, 2])
    >>> fit.params.round(3), fit.se.round(3)
    (array([1.]), array([0.183]))
    >>> fit.conf_int().round(3)
    array([[0.686, 1.418]])
    """
    if cov_type is not None:
        check_choice(cov_type, "cov_type", COV_TYPES)
    sampling = SamplingOptions(counts, weights, cluster, serial)
    options = ModelOptions(sampling, column, event, entry, lower, upper, fixed, free, missing)
    observed = observe(model, data, options)
    if cov_type in TRUSTING:
        observed.sampling.require_independent(f"cov_type={cov_type!r}")
    return fit_model(observed, cov_type, entropy(rng), start)._warned()
