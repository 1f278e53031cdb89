"""From a model and data to a minimum divergence fit."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from rootn.data.options import check_choice
from rootn.estimators.divergence.choices import COV_TYPES, TRUSTING
from rootn.estimators.divergence.coordinates import steadied
from rootn.estimators.divergence.fit import DivergenceFit, fit_model
from rootn.estimators.divergence.member import Member
from rootn.estimators.divergence.starts import has_one_law, impossible
from rootn.models.intake import ModelOptions, observe
from rootn.models.row_model import RowModel
from rootn.models.sampling import SamplingOptions
from rootn.runtime.errors import InputError
from rootn.runtime.seeds import Rng, entropy


def min_divergence(
    model: Any,
    data: Any = None,
    *,
    alpha: float | Literal["auto"] | None = None,
    lam: float | None = None,
    divergence: str | None = None,
    empty_cell_weight: float | None = None,
    column: str | None = None,
    counts: Any = None,
    weights: Any = None,
    cluster: Any = None,
    serial: Any = None,
    fixed: Mapping[str, float] | None = None,
    free: Collection[str] | None = None,
    start: Mapping[str, float] | Sequence[float] | None = None,
    cov_type: str | None = None,
    missing: str = "raise",
    rng: Rng = None,
) -> DivergenceFit:
    """Fit a distribution or a regression robustly, by minimising an S-divergence.

    Each observation's score is weighed by a power of its probability under the model, so wild
    values count for little, at some cost in efficiency (Ghosh, "Asymptotic properties of minimum
    S-divergence estimator for discrete models"). The search starts from many parts of the data.
    Intervals are for the best-fitting parameter; if the family is wrong, so are its quantiles. Rows
    are taken as independent, unless ``cluster`` or ``serial`` says otherwise. An option with a
    value for each row also takes a column's name.

    Parameters
    ----------
    model
        A ``scipy.stats`` name or distribution, ``"zero_inflated_poisson"``,
        ``"zero_inflated_nbinom"``, ``"normal_mixture"``, a `Family`, or a `regression`.
    data
        Values, or a table.
    alpha
        From 0, which is efficient, to 1, which is robust; the default is 0.5. ``"auto"`` chooses
        among 0, 0.1, ..., 1 by the estimated squared error, at λ = 0.
    lam
        Below 0 discounts outliers more, and above 0 less. Only a sample of counts takes any but
        the default, 0, as others would need the data's density smoothed.
    divergence
        In place of (α, λ): ``"likelihood"`` (0, 0), ``"hellinger"`` (0, −½), ``"pearson"`` (0, 1),
        ``"reverse_kl"`` (0, −1), ``"neyman"`` (0, −2) or ``"l2"`` (1, 0).
    empty_cell_weight
        The penalized estimator's weight for values that were not seen, in place of 1/A, where
        A = 1 + λ(1 − α). A weight of 1 lessens the bias at λ < 0, and A ≤ 0 needs one.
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
    fixed, free
        Parameters to hold at given values, and ones to estimate that are held by default.
    start
        One more place to search from.
    cov_type
        By default errors and intervals are the jackknife's. ``"sandwich"`` gives the plain sandwich
        and ``"expected"`` (or ``"model"``) takes the model as true, each with Wald's intervals.
    missing
        ``"raise"``, or ``"drop"`` to leave out incomplete rows.
    rng
        Seeds a regression's starts.

    Examples
    --------
    >>> import rootn as rn
    >>> values, counts = [0, 1, 2, 60], [20, 14, 5, 1]
    >>> rn.min_divergence("poisson", values, counts=counts, alpha=0).params.round(2)  # The mean.
    array([2.1])
    >>> fit = rn.min_divergence("poisson", values, counts=counts)
    >>> fit.params.round(2), fit.conf_int().round(2)
    (array([0.67]), array([[0.44, 1.02]]))
    >>> fit.discounted()["value"].tolist()
    [60.0]
    """
    member, seed = _member(alpha, lam, divergence, empty_cell_weight), entropy(rng)
    if cov_type is not None:
        check_choice(cov_type, "cov_type", COV_TYPES)
    # Unless B is positive, a value outside the support makes the divergence infinite.
    strict = member is not None and member.b <= 0
    sampling = SamplingOptions(counts, weights, cluster, serial)
    options = ModelOptions(sampling, column, fixed=fixed, free=free, missing=missing, strict=strict)
    observed = observe(model, data, options)
    if not observed.observations.plain:
        raise InputError("Minimum divergence does not take censored data; rn.mle does.")
    if cov_type in TRUSTING:
        observed.sampling.require_independent(f"cov_type={cov_type!r}")
    with np.errstate(all="ignore"):
        if _has_miscoded_counts(observed):
            observe(model, data, replace(options, strict=True))  # Refuses them, naming the row.
        observed = steadied(observed, member or Member.checked(None, None), seed)
    return fit_model(observed, member, cov_type, seed, start)._warned()


def _member(alpha: object, lam: object, name: object, weight: object) -> Member | None:
    """None stands for a choice from the data."""
    if not isinstance(alpha, str):
        return Member.checked(alpha, lam, name, weight)
    if alpha != "auto":
        raise InputError(f'alpha must be a number or "auto", not {alpha!r}.')
    if not Member.checked(0.5, lam, name, weight).is_average:
        raise InputError('alpha="auto" needs lam=0 and no empty_cell_weight=.')
    return None


def _has_miscoded_counts(model: RowModel) -> bool:
    """A negative count, or with predictors any impossible one, is a mistake and not an outlier."""
    if not model.law.family.discrete:
        return False
    values = model.observations.lower[impossible(model)]
    return bool(len(values) and (values.min() < 0 or not has_one_law(model)))
