"""Whether stored results are those that this call would compute, so that a study may go on.

No name or hash tells whether a function is the same, so stored replications are run again. A few
are enough within one release of rootn. Another release may differ on rare samples only, so before
any result that calls rootn joins its results, all of them are run again.
"""

import math
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import FrameType
from typing import Any

import numpy as np

from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError
from rootn.runtime.runner import run
from rootn.simulation.checkpoint import Checkpoint, settings
from rootn.simulation.design import FIELDS, Arm, Design, Outcome
from rootn.simulation.record import Record

_Replicate = Callable[[int], list[Outcome]]

_SPOT_CHECKS = 3
# Another CPU stops a search at a slightly different point, which also moves a check's truth and
# so its samples. This share of the sampling spread is above that, and too small to show in a study.
_SHARE_OF_SPREAD = 1e-4
_ROUNDING = 1e-12
_REPLICATIONS_FOR_SPREAD = 100
# These run in every study, and compute no estimate.
_MACHINERY = ("rootn.simulation.", "rootn.runtime.")


class _CallsRootnError(Exception):
    """A replication depends on the release of rootn, and the stored ones are of another."""


class Resumption:
    """The ``record`` of a design, holding what its checkpoint has of it."""

    def __init__(self, file: Checkpoint, design: Design, *, adopt_seed: bool) -> None:
        self._file = file
        stored = Record(design) if file.is_new() else file.read()
        if adopt_seed:
            design = replace(design, seed=stored.design.seed)
        self._match_settings(stored.design, design)
        self.record, self.verified = stored, False
        if stored.done.any():
            self._match_truths(design)
        else:
            file.claim(design)
        stored.design = design

    def go_on(self, finish: Callable[[_Replicate], None], n_jobs: int) -> None:
        """Verify the stored replications, and ``finish`` the others with the function given it."""
        design = self.record.design
        replicate = (
            partial(_without_rootn, design) if self._file.other_release else design.replicate
        )
        try:
            self._verify(replicate, self._spot_checks(), n_jobs=1)
            finish(replicate)
            return
        except _CallsRootnError:
            stored = np.flatnonzero(self.record.done).tolist()
        self._verify(design.replicate, stored, n_jobs)
        self._file.claim(design)
        finish(design.replicate)

    def _verify(self, replicate: _Replicate, indices: list[int], n_jobs: int) -> None:
        self.verified = False
        match = partial(self._match_results, self._spreads())
        run(replicate, indices, match, n_jobs=n_jobs, label="Verifying the checkpoint")
        self.verified = True

    def _spot_checks(self) -> list[int]:
        record, step = self.record, len(self.record.design.sizes)
        failed = np.zeros_like(record.done)
        for errors in record.errors:
            failed[list(errors)] = True
        chosen: list[int] = []
        for offset in range(step):
            stored = offset + step * np.flatnonzero(record.done[offset::step])
            # A failure may not recur, as when memory ran out, so successes are preferred.
            by_success = stored[np.argsort(failed[stored], kind="stable")]
            chosen += by_success[: math.ceil(_SPOT_CHECKS / step)].tolist()
        return chosen

    def _match_settings(self, stored: Design, design: Design) -> None:
        theirs, ours = _exact_settings(stored), _exact_settings(design)
        for key, value in ours.items():
            if theirs[key] != value:
                raise self._refusal(
                    f"it has {key} {_brief(theirs[key])}, and this one {_brief(value)}"
                )

    def _match_truths(self, design: Design) -> None:
        arms = zip(self.record.design.arms, design.arms, self._spreads(), strict=True)
        for stored, arm, spreads in arms:
            if not _agree(arm.truth, stored.truth, spreads.max(axis=0)[: len(arm.terms)]):
                theirs, ours = _brief(stored.truth.tolist()), _brief(arm.truth.tolist())
                raise self._refusal(f"it has the truth {theirs}, and this one {ours}")

    def _match_results(self, spreads: list[FloatArray], index: int, fresh: list[Outcome]) -> None:
        record, design = self.record, self.record.design
        for position, (arm, outcome) in enumerate(zip(design.arms, fresh, strict=True)):
            spread = spreads[position][index % len(design.sizes)]
            if not _agree(outcome.values, record.values[position][index], spread) or (
                self._file.other_release and outcome.flags != record.flags[position].get(index, ())
            ):
                raise self._refusal(
                    f"the sampler, a measure or {arm.name!r} gives other results from the same seed"
                )

    def _spreads(self) -> list[FloatArray]:
        """For each estimator, how far each stored value varies: a row for each sample size."""
        record, step = self.record, len(self.record.design.sizes)
        return [
            np.array([_spread(arm, values[i::step][record.done[i::step]]) for i in range(step)])
            for arm, values in zip(record.design.arms, record.values, strict=True)
        ]

    def _refusal(self, difference: str) -> InputError:
        release = self._file.other_release
        origin = f", run by rootn {release}, whose methods may differ" if release else ""
        return self._file.refusal(
            f"is from a different study{origin}: {difference}. rn.load_study(path) opens its "
            "results. To run this study, give checkpoint= another path"
        )


def _exact_settings(design: Design) -> dict[str, Any]:
    """All but the truths, which may have been computed and so are compared as results are."""
    estimators = [(arm.name, arm.method, arm.terms) for arm in design.arms]
    return settings(design) | {"estimators": estimators}


def _spread(arm: Arm, values: FloatArray) -> FloatArray:
    """A typical gap between replications, or the interval's width, which a single one has too."""
    values, terms = values[:_REPLICATIONS_FOR_SPREAD], len(arm.terms)
    if not len(values):
        return np.zeros(values.shape[1])
    with np.errstate(all="ignore"):
        gaps = np.abs(values - np.roll(values, 1, axis=0))
        widths = values[:, 2 * terms : 3 * terms] - values[:, terms : 2 * terms]
    # A quantile, since a few wild estimates would make a mean forgive anything.
    spread, width = (
        np.quantile(np.nan_to_num(part, posinf=0, neginf=0), 0.75, axis=0)
        for part in (gaps, widths)
    )
    by_term = spread[: len(FIELDS) * terms]
    np.maximum(by_term, np.tile(width, len(FIELDS)), out=by_term)
    return np.asarray(spread)


def _agree(fresh: FloatArray, stored: FloatArray, spread: FloatArray) -> bool:
    with np.errstate(all="ignore"):
        near = np.abs(fresh - stored) <= _SHARE_OF_SPREAD * spread + _ROUNDING * np.abs(stored)
    same = (fresh == stored) | (np.isnan(fresh) & np.isnan(stored))
    return bool(np.all(same | (near & np.isfinite(stored))))


def _without_rootn(design: Design, index: int) -> list[Outcome]:
    """Run a replication under this thread's profile hook, which sees every call that it makes."""
    if sys.getprofile() is not None:  # The hook is in use, so there is no telling.
        raise _CallsRootnError
    called = False

    def notice(frame: FrameType, event: str, argument: object) -> None:
        nonlocal called
        if event == "call":
            module = str(frame.f_globals.get("__name__"))
            if module.startswith("rootn.") and not module.startswith(_MACHINERY):
                called = True
                sys.setprofile(None)

    sys.setprofile(notice)
    try:
        outcomes = design.replicate(index)
    finally:
        sys.setprofile(None)
    if called:
        raise _CallsRootnError
    return outcomes


def _brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 200 else text[:197] + "..."
