"""Run a design: resume it, keep each result as it comes, and survive Ctrl-C."""

import os
from collections.abc import Callable

import numpy as np

from rootn.runtime.errors import InputError, warn
from rootn.runtime.limits import REPLICATIONS
from rootn.runtime.runner import check_jobs, inside_a_run, run
from rootn.simulation.checkpoint import Checkpoint
from rootn.simulation.design import Design, Outcome
from rootn.simulation.record import Record
from rootn.simulation.resume import Resumption

# An estimator whose first results are all unreadable is set up wrongly, not unlucky.
_UNREADABLE_PATIENCE = 10


def execute(
    design: Design,
    *,
    n_jobs: int,
    label: str,
    checkpoint: str | os.PathLike[str] | None = None,
    adopt_seed: bool = False,
) -> Record:
    """``adopt_seed`` takes the checkpoint's seed in place of the design's."""
    n_jobs = check_jobs(n_jobs)
    REPLICATIONS.check(design.reps * len(design.sizes))
    file = None if checkpoint is None else Checkpoint(checkpoint)
    resumed = None if file is None else Resumption(file, design, adopt_seed=adopt_seed)
    record = Record(design) if resumed is None else resumed.record

    def finish(replicate: Callable[[int], list[Outcome]]) -> None:
        left = np.flatnonzero(~record.done).tolist() if file else range(record.done.size)
        run(replicate, left, _Keeper(record, file).keep, n_jobs=n_jobs, label=label)

    try:
        if resumed is None:
            finish(design.replicate)
        else:
            resumed.go_on(finish, n_jobs)
    except KeyboardInterrupt:
        if inside_a_run() or not record.done.any() or (resumed and not resumed.verified):
            raise
    finally:
        if file is not None:
            file.save()
    if not record.done.all():
        warn(
            f"Interrupted: the study holds the {record.done.sum():,} of {record.done.size:,} "
            "replications that had finished."
        )
    return record


class _Keeper:
    def __init__(self, record: Record, file: Checkpoint | None) -> None:
        self._record, self._file = record, file
        self._patience = min(_UNREADABLE_PATIENCE, record.done.size)
        arms = range(len(record.design.arms))
        self._never_read = {} if record.done.any() else dict.fromkeys(arms, 0)
        self._unsaved: list[tuple[int, list[Outcome]]] = []

    def keep(self, index: int, outcomes: list[Outcome]) -> None:
        self._record.keep(index, outcomes)
        if self._never_read:
            self._watch(outcomes)
        if self._file is None:
            return
        # Results of a study that may yet prove to be set up wrongly would block the mended one.
        self._unsaved.append((index, outcomes))
        while self._unsaved and not self._never_read:
            index, outcomes = self._unsaved.pop()
            self._file.keep(*self._record.design.place(index), outcomes)

    def _watch(self, outcomes: list[Outcome]) -> None:
        for arm in list(self._never_read):
            self._never_read[arm] += 1
            if not outcomes[arm].unreadable:
                del self._never_read[arm]
            elif self._never_read[arm] == self._patience:
                cause = str(outcomes[arm].error).partition(": ")[2]
                raise InputError(f"{self._record.design.arms[arm].name}: {cause}")
