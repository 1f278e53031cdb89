"""From a model and data to an empirical likelihood fit."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from rootn.data.options import check_choice
from rootn.data.tables import as_table
from rootn.estimators.empirical.fit import EmpiricalFit, fit_equations
from rootn.estimators.empirical.search.roots import likeliest
from rootn.models.equations import EquationOptions, Equations, observe_equations
from rootn.models.sampling import SamplingOptions
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError
from rootn.runtime.seeds import Rng, entropy

CALIBRATIONS = ("jackknife", "chi2", "adjusted", "bartlett", "bootstrap")

Function = Callable[[Any, FloatArray], Any]


def empirical_likelihood(
    model: Any,
    data: Any,
    *,
    start: Mapping[str, float] | Sequence[float] | float | None = None,
    names: Sequence[str] | None = None,
    bounds: Any = None,
    jacobian: Function | None = None,
    extra: Function | Sequence[Function] | None = None,
    column: str | Sequence[str] | None = None,
    counts: Any = None,
    weights: Any = None,
    cluster: Any = None,
    serial: Any = None,
    fixed: Mapping[str, float] | None = None,
    free: Collection[str] | None = None,
    search: str = "global",
    calibration: str | None = None,
    missing: str = "raise",
    rng: Rng = None,
) -> EmpiricalFit:
    """Estimate parameters from equations E g(X, θ) = 0, with no model for the distribution.

    The estimate maximises the product of the rows' probabilities, among those under which the
    equations hold (Qin and Lawless, "Empirical likelihood and general estimating equations").
    Intervals come from the likelihood ratio, and so take their shape from the data. The search is
    global and needs no bounds, and its result is tested: see ``overid``, ``optima`` and ``flags``.
    The rows of the equations must have a finite variance, and be independent unless ``cluster``
    or ``serial`` says otherwise.

    Parameters
    ----------
    model
        ``"mean"``, a `quantile`, a `regression` or a family (which stand for their scores), or a
        function ``g(data, theta)``. That gets ``data`` as given and a 1-D ``theta``, and returns
        an (n, m) array with a row for each observation. It need not be smooth, and may
        return NaN where it is not defined.
    data
        Values, a table, or whatever ``g`` takes.
    start
        A value for each parameter. A function needs one; it need not be a good guess.
    names, bounds
        For a function: the parameters' names, and a (low, high) pair for each, None being open.
    jacobian
        ``jacobian(data, theta)``, the (n, m, q) derivatives of ``g``; by default, differences.
    extra
        A function like ``g``, or a list of them, whose equations are added to the model's. A
        symmetric family whose score fades, such as ``"cauchy"``, adds the cube root of x − loc by
        default (Liang and Chen, "Global consistency of empirical likelihood"); ``[]`` adds none.
        Beside a function it gets the same ``theta``; beside any other model, the free parameters.
    column
        The table's column, or for a mean its columns.
    counts
        How often each row was seen.
    weights
        Sampling or precision weights. They multiply each row's equations, and add no observations.
    cluster
        Labels; rows with the same one may depend on each other.
    serial
        The times of a series, or True if the rows are already in order.
    fixed, free
        Parameters to hold at given values, and a family's to estimate that are held by default.
    search
        ``"global"``, or ``"local"`` for the optimum below ``start``.
    calibration
        Another for the default intervals and tests: ``"jackknife"``, ``"adjusted"``, ``"chi2"``,
        ``"bartlett"`` (for a mean) or ``"bootstrap"``. Only the first allows for dependent rows.
    missing
        ``"raise"``, or ``"drop"`` to leave out incomplete rows.
    rng
        Seeds the search.

    Examples
    --------
    >>> import numpy as np, rootn as rn
    >>> def mean_is_variance(x, theta):
    ...     return np.column_stack([x - theta, (x - theta) ** 2 - theta])
    >>> x, seen = np.arange(7), [13, 28, 25, 19, 10, 4, 1]
    >>> fit = rn.empirical_likelihood(mean_is_variance, x, counts=seen, start=[100.0])
    >>> fit.params.round(2), fit.conf_int().round(2)
    (array([2.]), array([[1.72, 2.32]]))
    >>> fit.overid.df, fit.overid.pvalue > 0.05
    (1, True)
    """
    local = check_choice(search, "search", ("global", "local")) == "local"
    options = EquationOptions(
        sampling=SamplingOptions(counts, weights, cluster, serial), missing=missing, start=start,
        extra=extra, column=column, fixed=fixed, free=free, names=names, bounds=bounds,
        jacobian=jacobian,
    )  # fmt: skip
    with np.errstate(all="ignore"):
        equations = observe(model, data, options, calibration)
        first = {} if start is None else equations.parts[0].checked(start, "start")
    default = "profile" if calibration == "chi2" else calibration
    return fit_equations(equations, default, local, entropy(rng), first)._warned()


def observe(model: Any, data: Any, options: EquationOptions, calibration: str | None) -> Equations:
    """The equations, if the ``calibration`` suits them."""
    if calibration is not None:
        check_choice(calibration, "calibration", CALIBRATIONS)
    equations = observe_equations(model, as_table(data), options, likeliest)
    if calibration not in (None, "jackknife"):
        equations.sampling.require_independent(f"calibration={calibration!r}")
    if calibration == "bartlett" and (equations.averaged is None or not equations.sampling.plain):
        raise InputError(
            'calibration="bartlett" is for a mean only, without weights; "bootstrap" suits any.'
        )
    return equations
