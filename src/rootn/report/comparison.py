"""Several fits side by side."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rootn.data.options import check_level
from rootn.inference.display import Description
from rootn.inference.fit import Names
from rootn.inference.parametric import ParametricFit
from rootn.inference.results import Tabulated, strict_json
from rootn.models.row_model import RowModel
from rootn.report import cells
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError

_ESTIMATES = ["term", "estimate", "std_error", "conf_low", "conf_high", "p_value"]
_CRITERIA = {
    "loglik": "Log-likelihood",
    "aic": "AIC",
    "delta_aic": "AIC above the best",
    "bic": "BIC",
}


def compare(
    fits: Mapping[Any, ParametricFit],
    *,
    level: float = 0.95,
    method: str | None = None,
    terms: Names = None,
    exponentiate: bool = False,
) -> "Comparison":
    """Fits side by side: each one's estimates and intervals, and its AIC if it has one.

    Only likelihoods of the same data are ranked by AIC. A lower one predicts new data better.

    Parameters
    ----------
    fits
        A name for each fit by `mle`, `min_divergence` or `empirical_likelihood`.
    level, method, terms, exponentiate
        As for each fit's `tidy`. A fit need not have all the ``terms``.

    Examples
    --------
    >>> import rootn as rn
    >>> times = [3.1, 1.7, 0.4, 6.2, 2.5, 4.8, 1.1, 2.9]
    >>> rn.compare({name: rn.mle(name, times) for name in ("norm", "gamma")}).ranking
    ('gamma', 'norm')
    """
    if not isinstance(fits, Mapping) or not fits:
        raise InputError('compare() needs a name for each fit, as {"a": fit_a, "b": fit_b}.')
    named, level = {str(name): fit for name, fit in fits.items()}, check_level(level)
    if len(named) < len(fits):
        raise InputError("compare() needs a different name for each fit.")
    for name, fit in named.items():
        if not isinstance(fit, ParametricFit):
            raise InputError(
                f"{name!r} is not a fit by mle, min_divergence or empirical_likelihood."
            )
    chosen = dict.fromkeys(named) if terms is None else _shared_out(named, terms)
    tables = {}
    for name, fit in named.items():
        try:
            if chosen[name] != []:
                tables[name] = fit.tidy(
                    level=level, method=method, terms=chosen[name], exponentiate=exponentiate
                )
        except InputError as error:
            raise InputError(f"In the fit {name!r}: {error}") from error
    return Comparison(named, tables, level, method, exponentiate)


class Comparison(Tabulated):
    """What `compare` returns."""

    def __init__(
        self,
        fits: Mapping[str, ParametricFit],
        tables: Mapping[str, pd.DataFrame],
        level: float,
        method: str | None,
        exponentiated: bool,
    ) -> None:
        self._fits, self._tables, self._groups = fits, tables, _same_data(fits)
        self._level, self._method, self._exponentiated = level, method, exponentiated

    @property
    def ranking(self) -> tuple[str, ...]:
        """The fits that AIC ranks, best first; empty if none are, or if there are two rankings."""
        return tuple(self._groups[0]) if len(self._groups) == 1 else ()

    def models(self) -> pd.DataFrame:
        """A row for each fit. ``delta_aic`` is its AIC less the best of the same data."""
        best = {name: _aic(self._fits[group[0]]) for group in self._groups for name in group}
        rows = [
            {
                "model": name,
                "nobs": fit.nobs,
                "parameters": len(fit.names),
                "loglik": math.nan if math.isnan(_aic(fit)) else getattr(fit, "loglik", math.nan),
                "aic": _aic(fit),
                "delta_aic": _aic(fit) - best.get(name, math.nan),
                "bic": getattr(fit, "bic", math.nan),
                "interval_method": self._method or fit.interval_method,
                "flags": ", ".join(fit.flags),
            }
            for name, fit in self._fits.items()
        ]
        return pd.DataFrame(rows)

    def tidy(self) -> pd.DataFrame:
        """A row for each parameter of each fit, with its ``nobs``, ``aic`` and ``delta_aic``."""
        parts = [
            table.reindex(columns=_ESTIMATES).assign(model=name)[["model", *_ESTIMATES]]
            for name, table in self._tables.items()
        ]
        return pd.concat(parts).merge(self.models()[["model", "nobs", "aic", "delta_aic"]])

    def to_dict(self) -> dict[str, Any]:
        """As strict JSON, with the rows of `models` and of `tidy`."""
        content = {
            "level": self._level,
            "exponentiated": self._exponentiated,
            "ranking": self.ranking,
            "models": self.models().to_dict("records"),
            "estimates": self.tidy().to_dict("records"),
        }
        return dict(strict_json(content))

    def _describe(self) -> Description:
        by_fit = {
            name: dict(zip(table["term"], cells.intervals(table), strict=True))
            for name, table in self._tables.items()
        }
        rows = [
            [term, *(by_fit.get(name, {}).get(term, "") for name in self._fits)]
            for term in self._terms()
        ]
        models = self.models()
        rows.append(["Observations", *map(cells.fact, models["nobs"])])
        for column, label in _CRITERIA.items():
            if models[column].notna().any():
                rows.append([label, *("" if math.isnan(x) else f"{x:.2f}" for x in models[column])])
        rows.append(["Intervals", *models["interval_method"]])
        if models["flags"].any():
            rows.append(["Flags", *models["flags"]])
        table = pd.DataFrame(rows, columns=["term", *self._fits], dtype=object)
        return Description("Comparison of fits", table=table, notes=self._notes())

    def _terms(self) -> list[str]:
        """All fits' coefficients, and then their other parameters."""
        is_constant: dict[str, bool] = {}
        for name, table in self._tables.items():
            fit, model = self._fits[name], self._fits[name].row_model
            count = 0 if model is None else int(model.predictors.coefficients.sum())
            is_constant |= {term: term in fit.names[count:] for term in table["term"]}
        return sorted(is_constant, key=is_constant.__getitem__)

    def _notes(self) -> list[str]:
        notes = [f"Each estimate is followed by its {100 * self._level:g}% interval."]
        notes += ["The coefficients are exponentiated."] * self._exponentiated
        notes += [f"Fit {name}. {fit.title}." for name, fit in self._fits.items()]
        notes += [f"By AIC, from best to worst: {', '.join(group)}." for group in self._groups]
        ranked = [name for group in self._groups for name in group]
        if len(self._groups) > 1:
            notes.append("Those rankings are of different data, and say nothing of each other.")
        if len(self._fits) > 1 and (others := [name for name in self._fits if name not in ranked]):
            notes.append(
                f"Not ranked: {', '.join(others)}. AIC compares only likelihoods of the same data, "
                "without weights."
            )
        models = (self._fits[name].row_model for name in ranked)
        if any(model is not None and model.sampling.dependence for model in models):
            notes.append("AIC takes the rows as independent, so it favours larger models here.")
        return notes


def _shared_out(fits: Mapping[str, ParametricFit], terms: Names) -> dict[str, Any]:
    """For each fit, those of ``terms`` that it has."""
    listed = list(terms) if isinstance(terms, Sequence) and not isinstance(terms, str) else [terms]
    if not listed:
        raise InputError("terms= must name at least one parameter.")
    own = {name: [term for term in listed if fit.has_term(term)] for name, fit in fits.items()}
    for term in listed:
        if not any(term in each for each in own.values()):
            raise InputError(f"None of the fits has a parameter or a term {term!r}.")
    return own


def _aic(fit: ParametricFit) -> float:
    return float(getattr(fit, "aic", math.nan))


def _same_data(fits: Mapping[str, ParametricFit]) -> list[list[str]]:
    """The sets of two or more likelihoods of the same data, each in the order of its AIC."""
    models = {
        name: fit.row_model
        for name, fit in fits.items()
        if fit.row_model is not None and math.isfinite(_aic(fit))
    }
    groups: list[list[str]] = []
    for name in sorted(models, key=lambda name: _aic(fits[name])):
        alike = (
            own for own in groups if all(_are_alike(models[name], models[other]) for other in own)
        )
        if (group := next(alike, None)) is None:
            groups.append(group := [])
        group.append(name)
    return [group for group in groups if len(group) > 1]


def _are_alike(first: RowModel, second: RowModel) -> bool:
    """Whether both give the same observations a probability, or both a density."""
    if first.law.family.discrete != second.law.family.discrete or first.nobs != second.nobs:
        return False
    rows = [_observed(model) for model in (first, second)]
    are_single = all(model.sampling.counts is None for model in (first, second))
    if first.law.family.discrete and are_single and first.naming == second.naming == "row":
        # Two different columns of a few distinct values may well have the same table.
        return bool(np.array_equal(rows[0], rows[1]))
    tables = [
        _tabulated(own, model.sampling.row_counts)
        for own, model in zip(rows, (first, second), strict=True)
    ]
    return bool(np.array_equal(tables[0], tables[1]))


def _observed(model: RowModel) -> FloatArray:
    """Each row's limits and entry."""
    seen = model.observations
    upper = seen.lower if seen.upper is None else seen.upper
    entry = np.full(len(upper), -np.inf) if seen.entry is None else seen.entry
    return np.column_stack([seen.lower, upper, entry]) + 0.0


def _tabulated(rows: FloatArray, counts: FloatArray) -> FloatArray:
    """The distinct rows in order, each with how often it was seen."""
    order = np.lexsort(rows.T)
    rows = rows[order]
    starts = np.flatnonzero(np.append(True, (rows[1:] != rows[:-1]).any(axis=1)))
    return np.column_stack([rows[starts], np.add.reduceat(counts[order], starts)])
