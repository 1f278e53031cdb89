"""Families of distributions, found by name."""

import copy
import difflib
from collections.abc import Collection
from typing import Any

from rootn.models.families import (
    bounded,
    counts,
    counts_by_mean,
    extremes,
    mixture,
    positive,
    symmetric,
    zero_inflated,
)
from rootn.models.families.base import BaseFamily
from rootn.models.families.custom import Family
from rootn.models.families.from_scipy import ScipyFamily
from rootn.models.families.numerical import NumericalFamily
from rootn.runtime.errors import InputError

__all__ = ["BUILT_IN", "BaseFamily", "Family", "as_family", "for_regression"]

BUILT_IN: dict[str, BaseFamily] = {
    family.name: family
    for family in (
        symmetric.Normal(),
        symmetric.Logistic(),
        symmetric.Cauchy(),
        symmetric.StudentT(),
        positive.Exponential(),
        positive.Lognormal(),
        positive.Gamma(),
        positive.Weibull(),
        positive.LogLogistic(),
        bounded.Beta(),
        bounded.Uniform(),
        extremes.Gumbel(),
        extremes.GeneralizedExtreme(),
        extremes.GeneralizedPareto(),
        counts.Poisson(),
        counts.Geometric(),
        counts.Bernoulli(),
        counts.Binomial(),
        counts.NegativeBinomial(),
        zero_inflated.ZeroInflatedPoisson(),
        zero_inflated.ZeroInflatedNegativeBinomial(),
        mixture.NormalMixture(),
    )
}
_FOR_REGRESSION: dict[type[BaseFamily], BaseFamily] = {
    type(form.usual): form
    for form in (
        positive.GammaByMean(),
        bounded.BetaByMean(),
        bounded.UniformByMidpoint(),
        counts_by_mean.GeometricByMean(),
        counts_by_mean.BernoulliByLogit(),
        counts_by_mean.BinomialByLogit(),
        counts_by_mean.NegativeBinomialByMean(),
        mixture.ShiftedMixture(),
    )
}
_FOR_EXTRA_ZEROS: dict[type[BaseFamily], BaseFamily] = {
    type(form.usual): form
    for form in (zero_inflated.PoissonByLogOdds(), zero_inflated.NegativeBinomialByLogOdds())
}
_OTHER_NAMES = {
    "binomial": "binom",
    "exponential": "expon",
    "gaussian": "norm",
    "geometric": "geom",
    "gev": "genextreme",
    "gpd": "genpareto",
    "gumbel": "gumbel_r",
    "lognormal": "lognorm",
    "negative_binomial": "nbinom",
    "normal": "norm",
    "student": "t",
    "weibull": "weibull_min",
}


def as_family(model: Any) -> BaseFamily:
    """The family that a name, a scipy distribution or a `Family` stands for."""
    if isinstance(model, NumericalFamily):
        return _users_own(model)
    if isinstance(model, BaseFamily):
        return model
    if isinstance(model, str) and (name := "fisk" if model == "loglogistic" else model) in BUILT_IN:
        return BUILT_IN[name]
    from scipy import stats

    kinds = stats.rv_continuous, stats.rv_discrete
    found = getattr(stats, model, None) if isinstance(model, str) else model
    if isinstance(found, kinds):
        is_scipys = type(getattr(stats, found.name, None)) is type(found)
        if is_scipys and found.name in BUILT_IN:
            return BUILT_IN[found.name]
        return _users_own(ScipyFamily(found))
    if isinstance(getattr(model, "dist", None), kinds):
        raise InputError(
            f"The distribution is frozen. Give {model.dist.name!r}, and hold values with fixed=."
        )
    if not isinstance(model, str):
        raise InputError(
            "The model must be a family's name, a scipy.stats distribution, an rn.Family or an "
            f"rn.regression, not {type(model).__name__}."
        )
    if "~" in model:
        raise InputError(f"A formula needs a regression: rn.regression({model!r}).")
    known = [name for name, value in vars(stats).items() if isinstance(value, kinds)]
    close = difflib.get_close_matches(model.lower(), [*BUILT_IN, *_OTHER_NAMES, *known], 1)
    hint = f" Did you mean {_OTHER_NAMES.get(close[0], close[0])!r}?" if close else ""
    raise InputError(f"There is no family {model!r}; names are those of scipy.stats.{hint}")


def for_regression(
    family: BaseFamily, fixed: Collection[str], formulas: Collection[str]
) -> BaseFamily:
    """The same laws, with what a formula acts on among the parameters."""
    if family.name == "uniform" and "loc" in fixed:  # Its midpoint is then half its scale.
        return family
    return (_FOR_EXTRA_ZEROS if "pi" in formulas else _FOR_REGRESSION).get(type(family), family)


def _users_own(family: NumericalFamily) -> NumericalFamily:
    """Under no built-in name, which would get it that family's exact intervals and shortcuts."""
    if family.name not in BUILT_IN:
        return family
    renamed = copy.copy(family)
    renamed.name = f"user's {family.name}"
    return renamed
