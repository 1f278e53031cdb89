"""What a study consists of, and how one replication of it runs."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError, quiet
from rootn.runtime.runner import Streams
from rootn.simulation.distances import TrueDistribution

FIELDS = ("estimate", "conf_low", "conf_high", "std_error")
"""What is kept of each term in each replication."""
# Characters. Every failed replication keeps its message, which may quote the whole sample.
_LONGEST_ERROR = 500


class UnreadableError(InputError):
    """What an estimator returned does not give the terms asked for."""


class Outcome(NamedTuple):
    """One estimator on one sample."""

    values: FloatArray
    """Each of `FIELDS` for all terms in turn, then the measures. NaN is what was not obtained."""
    flags: tuple[str, ...] = ()
    error: str | None = None
    unreadable: bool = False


@dataclass(frozen=True)
class Arm:
    """One of the estimators that a study compares."""

    name: str
    estimator: Callable[[Any], Any]
    terms: tuple[str, ...]
    truth: FloatArray
    read: Callable[[Any, FloatArray], None]
    """Fills a (fields, terms) table from the estimator's result; raises if a part is lacking."""
    method: str | None = None


@dataclass(frozen=True)
class Design:
    """Everything that determines a study's results. Replications are numbered across sizes first,
    so that a run stopped early has as many of each size."""

    arms: tuple[Arm, ...]
    sampler: Callable[[int, np.random.Generator], Any]
    sizes: tuple[int, ...]
    reps: int
    level: float
    seed: int
    measures: Mapping[str, Callable[[Any, Any], float]] = field(default_factory=dict)
    distribution: TrueDistribution | None = None

    @cached_property
    def measure_names(self) -> tuple[str, ...]:
        return (*self.measures, *(TrueDistribution.NAMES if self.distribution else ()))

    def width(self, arm: Arm) -> int:
        return len(FIELDS) * len(arm.terms) + len(self.measure_names)

    def index(self, n: int, rep: int) -> int:
        return rep * len(self.sizes) + self.sizes.index(n)

    def place(self, index: int) -> tuple[int, int]:
        """The sample size and the replication that have this index."""
        rep, size = divmod(index, len(self.sizes))
        return self.sizes[size], rep

    def sample(self, n: int, rep: int) -> Any:
        try:
            return self.sampler(n, self._streams.take(self.index(n, rep)))
        except Exception as error:
            error.add_note(f"The sampler raised this at n = {n}, in replication {rep}.")
            raise

    def replicate(self, index: int) -> list[Outcome]:
        n, rep = self.place(index)
        data = self.sample(n, rep)
        return [self._outcome(arm, blank.copy(), data, n) for arm, blank in self._blanks]

    def evaluate(self, arm: Arm, result: Any, data: Any, n: int, values: FloatArray) -> None:
        """Fill ``values`` as far as the first error."""
        if result is None:
            raise UnreadableError("The estimator returned None.")
        position = len(FIELDS) * len(arm.terms)
        if arm.terms:
            arm.read(result, values[:position].reshape(len(FIELDS), -1))
        if self.measure_names:
            self._measure(result, data, n, values[position:])

    def _measure(self, result: Any, data: Any, n: int, values: FloatArray) -> None:
        for offset, measure in enumerate(self.measures.values()):
            values[offset] = measure(result, data)
        if self.distribution:
            values[len(self.measures) :] = self.distribution.measure(result, data, n)
        for name, value in zip(self.measures, values, strict=False):
            if np.isnan(value):
                raise ArithmeticError(f"The measure {name!r} is NaN.")

    @cached_property
    def _streams(self) -> Streams:
        return Streams(self.seed, [(n,) for n in self.sizes])

    @cached_property
    def _blanks(self) -> list[tuple[Arm, FloatArray]]:
        return [(arm, np.full(self.width(arm), np.nan)) for arm in self.arms]

    def _outcome(self, arm: Arm, values: FloatArray, data: Any, n: int) -> Outcome:
        flags: tuple[str, ...] = ()
        # An estimator may change its data, which the others and the measures must not see.
        own = deepcopy(data) if len(self.arms) > 1 or self.measure_names else data
        try:
            with quiet() as silenced:
                result = arm.estimator(own)
            flags = _flags(result, silenced)
            self.evaluate(arm, result, data, n, values)
        except Warning:
            # Filters that make warnings errors do not reach the workers, so these cannot count.
            raise
        except UnreadableError as error:
            return Outcome(values, flags, f"InputError: {error}", unreadable=True)
        except Exception as error:
            return Outcome(values, flags, f"{type(error).__name__}: {error}"[:_LONGEST_ERROR])
        return Outcome(values, flags)


def _flags(result: Any, silenced: list[str]) -> tuple[str, ...]:
    """The result's flags; or if it is plain numbers, those of the fits that they came from."""
    flags = getattr(result, "flags", None)
    if isinstance(flags, tuple | list):  # Arrays and frames have flags of another kind.
        return tuple(map(str, flags))
    if not silenced:
        return ()
    names = (message.partition(": ")[0] for message in silenced)
    return tuple(dict.fromkeys(name for name in names if name.isidentifier()))
