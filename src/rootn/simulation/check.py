"""A fit's check of itself: a study in a world where the fit is the truth."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from rootn.data.options import check_flag, check_integer, check_level
from rootn.inference.fit import Fit
from rootn.inference.parametric import ParametricFit
from rootn.runtime.errors import InputError
from rootn.runtime.limits import REPLICATIONS
from rootn.runtime.seeds import Rng, entropy
from rootn.simulation.contamination import contaminant
from rootn.simulation.design import Design
from rootn.simulation.engine import execute
from rootn.simulation.record import Record
from rootn.simulation.remedies import Remedies
from rootn.simulation.result import Study
from rootn.simulation.world import MOST_TERMS, Table, World

_NEEDS_OPTIONS = ("limit",)


def check(
    fit: Fit,
    *,
    reps: int,
    rng: Rng,
    n_jobs: int,
    level: float = 0.95,
    method: str | None = None,
    contamination: float = 0.0,
    outliers: Any = None,
    resample: bool | None = None,
    derive: Callable[[dict[str, float]], Any] | None = None,
    table: Table | None = None,
    alternatives: bool = True,
    checkpoint: str | os.PathLike[str] | None = None,
    **unknown: object,
) -> "Check":
    """Simulate from ``fit``, refit each sample in the same way, and judge the intervals.

    Parameters
    ----------
    level, method
        The intervals to judge. By default, each refit's own default.
    contamination, outliers
        The expected share of each sample to replace, and by what: a number, a frozen distribution
        or a function ``outliers(count, rng)``. By default, a point ten spreads above the median.
    resample
        Whether to draw the data's own rows, clusters or stretches of time, and not from the model.
        That is the default for dependent or weighted rows, and for empirical likelihood.
    derive
        A function as for `derive`, whose intervals are judged in place of the parameters'.
    table
        For any other quantities: ``table(fit, level=, method=)`` gives a frame like `tidy`.
    alternatives
        Whether to try the fit's other interval methods, on the same samples, if these undercover.
    checkpoint
        As for `study`.
    """
    if unknown:
        raise InputError(f"{next(iter(unknown))}= is not an option of check().")
    reps, level = check_integer(reps, "reps", limit=REPLICATIONS), check_level(level)
    alternatives = check_flag(alternatives, "alternatives")
    judged = fit._method(method)
    if judged in _NEEDS_OPTIONS:
        raise InputError(f"check() cannot judge method={judged!r}, which needs the true structure.")
    pollution, pollution_text = contaminant(fit, contamination, outliers)
    resample = fit._resamples_by_default if resample is None else check_flag(resample, "resample")
    if resample and pollution is not None:
        raise InputError(
            "contamination= needs samples from a model, but this check resamples the data. For a "
            "fit of a model, give resample=False."
        )
    world = World(fit, pollution, level, resample, _judged(fit, derive, table))
    design = Design(
        arms=(world.arm(method),),
        sampler=world.sampler,
        sizes=(int(fit.nobs),),
        reps=reps,
        level=level,
        seed=entropy(rng, fresh=True),
    )
    record = execute(
        design, n_jobs=n_jobs, label="Check", checkpoint=checkpoint, adopt_seed=rng is None
    )
    remedies = Remedies(record)
    result = Check(record, world, pollution_text, remedies)
    if alternatives and result.complete and result.passed is False:
        others = [name for name in fit.interval_methods if name not in (judged, *_NEEDS_OPTIONS)]
        remedies.try_methods(world, others, n_jobs)
    return result


def _judged(fit: Fit, derive: object, table: Table | None) -> Table | None:
    if derive is None and table is None:
        return None
    if derive is not None and table is not None:
        raise InputError("Give derive= or table=, not both.")
    name, function = ("derive", derive) if table is None else ("table", table)
    if not isinstance(fit, ParametricFit):
        raise InputError(f"{name}= is for fits by likelihood, divergence or empirical likelihood.")
    if not callable(function):
        raise InputError(f"{name}= must be a function.")
    return table or partial(_derived, function)


def _derived(function: Callable[..., Any], fit: ParametricFit, **options: Any) -> Any:
    return fit.derive(function, **options).tidy()


class Check(Study):
    """The `Study` that `Fit.check` returns."""

    def __init__(
        self, record: Record, world: World, contamination: str | None, remedies: Remedies
    ) -> None:
        super().__init__(record)
        self._world, self._contamination, self._remedies = world, contamination, remedies
        self._method = record.design.arms[0].name

    @property
    def alternatives(self) -> dict[str, Study]:
        """The study of each other interval method that was tried, on the same samples."""
        return dict(self._remedies.studies)

    @property
    def better_method(self) -> str | None:
        """The method with the highest worst coverage, of those shown to improve on this one."""
        return self._remedies.best()

    @property
    def verdict(self) -> str:
        return " ".join([super().verdict, *self._remedies.sentences()])

    def sample(self, rep: int, *, n: int | None = None) -> Any:
        raise InputError("A check draws its samples inside the estimator; replay() gives the fit.")

    def to_dict(self) -> dict[str, Any]:
        return {
            **super().to_dict(),
            "interval_method": self._method,
            "source": self._world.replica.source,
            "contamination": self._contamination,
            "better_method": self.better_method,
            "alternatives": {name: study.to_dict() for name, study in self.alternatives.items()},
        }

    def _title(self) -> str:
        return f"Check by simulation: {self._world.fit.title}"

    def _facts(self) -> list[tuple[str, object]]:
        return [*super()._facts(), ("Intervals", f"{100 * self.level:g}%, {self._method}")]

    def _notes(self) -> list[str]:
        replica = self._world.replica
        notes = [
            f"Samples were drawn from {replica.source}. This tests the approximation behind the "
            "intervals at this sample size, and not the model: it cannot tell whether the model "
            "suits your data."
        ]
        if self._contamination is not None:
            notes.append(f"{self._contamination} The target is the clean parameter.")
        if replica.truth.size > MOST_TERMS and self._world.table is None:
            part = f"{MOST_TERMS} of the {replica.truth.size:,} parameters"
            notes.append(f"{part}, evenly spaced, were checked.")
        return [*notes, *super()._notes()]
