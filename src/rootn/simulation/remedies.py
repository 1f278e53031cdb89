"""The search for a better interval method, on the samples where one has undercovered."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import bdtr

from rootn.runtime.errors import warn
from rootn.runtime.runner import inside_a_run, run
from rootn.simulation.design import Design
from rootn.simulation.engine import execute
from rootn.simulation.record import Record
from rootn.simulation.result import Study
from rootn.simulation.verdict import percent
from rootn.simulation.world import World

# A bootstrap costs a refit for each resample of each sample. So it is tried last, on a part of
# the samples, and only if it first mends a fair share of a few misses.
_SAMPLES, _RESAMPLES, _MOST_ROWS = 200, 199, 1000
_MISSES_SCREENED, _LEAST_MENDED = 20, 1 / 3
# The most that a check risks, over all the methods tried, in naming one that is no better.
_FALSE_REMEDIES = 0.05


class Remedies:
    """What other methods did on the samples of ``record``."""

    def __init__(self, record: Record) -> None:
        self.studies: dict[str, Study] = {}
        self._design, self._covered = record.design, next(record.cells()).covered
        self._worst = int(self._covered.mean(axis=0).argmin())
        self._untried: dict[str, str] = {}

    def try_methods(self, world: World, methods: Sequence[str], n_jobs: int) -> None:
        self._untried = dict.fromkeys(methods, "was not tried")
        try:
            for method in sorted(methods, key=lambda name: name == "bootstrap"):
                if method != "bootstrap":
                    # A refit, as one on a boundary, may have another default than the fit's.
                    asked = None if method == world.fit.interval_method else method
                    design = replace(self._design, arms=(world.arm(asked),))
                elif (screened := self._promising_bootstrap(world, n_jobs)) is not None:
                    design = screened
                else:
                    return
                study = Study(execute(design, n_jobs=n_jobs, label=f"Check, {method}"))
                self.studies[method] = study
                del self._untried[method]
                if not study.complete:
                    return
        except KeyboardInterrupt:
            if inside_a_run():
                raise
            warn("Interrupted while trying other interval methods.")

    def best(self) -> str | None:
        better = [name for name, study in self.studies.items() if self._improves(study)]
        return max(better, key=lambda name: _lowest(self.studies[name])[0], default=None)

    def sentences(self) -> Iterator[str]:
        best = self.best()
        if best is not None:
            study = self.studies[best]
            still = ", though that still falls short" if study.passed is False else ""
            yield f'method="{best}" does better: its lowest coverage is {_figure(study)}{still}.'
            if not still:
                return
        elif self.studies:
            figures = "; ".join(f"{name} {_figure(study)}" for name, study in self.studies.items())
            yield f"No other method is shown to do better (lowest coverage: {figures})."
        for name, reason in self._untried.items():
            yield f'The {name} method {reason}; check(method="{name}") studies it in full.'

    def _promising_bootstrap(self, world: World, n_jobs: int) -> Design | None:
        best = self.best()
        if self._design.sizes[0] > _MOST_ROWS or (best and self.studies[best].passed):
            return None
        design = replace(self._design, arms=(world.arm("bootstrap", reps=_RESAMPLES),))
        misses = np.flatnonzero(self._covered[:, self._worst] == 0)[:_MISSES_SCREENED].tolist()
        screen = Record(design)
        run(design.replicate, misses, screen.keep, n_jobs=n_jobs, label="Check, bootstrap")
        mended = int(next(screen.cells()).covered[:, self._worst].sum())
        if mended < _LEAST_MENDED * len(misses):
            self._untried["bootstrap"] = f"mended only {mended} of {len(misses)} misses"
            return None
        return replace(design, reps=min(design.reps, _SAMPLES))

    def _improves(self, study: Study) -> bool:
        """By a sign test on the samples where just one of the two covers the worst term."""
        cell = study.cells[0]
        before, after = self._covered[cell.reps], cell.covered
        gained = int(np.sum(after[:, self._worst] > before[:, self._worst]))
        lost = int(np.sum(after[:, self._worst] < before[:, self._worst]))
        shown = gained > 0 and bdtr(lost, gained + lost, 0.5) <= _FALSE_REMEDIES / len(self.studies)
        return bool(shown and after.mean(axis=0).min() > before.mean(axis=0).min())


def _lowest(study: Study) -> tuple[float, float]:
    """The lowest coverage of any term, and its Monte Carlo error."""
    table = study.tidy()
    row = table.loc[table["coverage"].idxmin()]
    return float(row["coverage"]), float(row["coverage_se"])


def _figure(study: Study) -> str:
    coverage, error = _lowest(study)
    return f"{percent(coverage)} ± {100 * error:.1f}"
