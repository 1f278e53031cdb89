"""What an interval method is. Callers silence NumPy's warnings."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from rootn.inference import bands
from rootn.inference.results import TestResult
from rootn.inference.solution import Solution
from rootn.optimize.profile import Interval
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import InputError
from rootn.runtime.progress import progress


@dataclass(eq=False)
class Sets:
    """A confidence set for each function of a target, on the target's own scale."""

    limits: FloatArray
    """(k, 2): the least and the most of each; NaN where there is no set."""
    split: dict[int, list[Interval]] = field(default_factory=dict)
    """The disjoint pieces of the sets that have several."""

    @classmethod
    def of(cls, sets: Iterable[list[Interval]]) -> "Sets":
        listed = list(sets)
        limits = np.array([(own[0][0], own[-1][1]) for own in listed], float).reshape(-1, 2)
        return cls(limits, {j: own for j, own in enumerate(listed) if len(own) > 1})

    def pieces(self, j: int) -> list[Interval]:
        low, high = self.limits[j].tolist()
        return self.split.get(j, [(low, high)])

    def put(self, which: IntArray, others: "Sets") -> None:
        """Replace the sets at these positions."""
        self.limits[which] = others.limits
        self.split = {j: own for j, own in self.split.items() if j not in which}
        self.split |= {int(which[j]): own for j, own in others.split.items()}


class IntervalMethod(ABC):
    """Its test rejects the values that its sets leave out."""

    name: str
    """What ``method=`` calls it."""
    explanation: str
    """Completes "The intervals are ...", in plain words."""
    varies_smoothly = False
    """Whether its limits change smoothly from one function to the next, as a union's may not."""
    takes: tuple[str, ...] = ()
    """The further options that it has, such as a simulated method's ``reps``."""
    options: Mapping[str, Any] = MappingProxyType({})

    def __init__(self, solution: Solution) -> None:
        self.solution = solution

    @property
    def applies(self) -> bool:
        return True

    def configured(self, **options: Any) -> Self:
        """With the user's further options."""
        if unknown := [name for name in options if name not in self.takes]:
            raise InputError(f"{unknown[0]}= is not an option of method={self.name!r}.")
        if not self.takes:
            return self
        own = copy(self)
        own.options = options
        return own

    @abstractmethod
    def sets(self, target: Target, level: float) -> Sets: ...

    @abstractmethod
    def test(self, target: Target, values: FloatArray) -> TestResult:
        """That all the target's functions have these values, on its own scale."""

    def band(self, target: Target, level: float) -> FloatArray:
        """The (k, 2) limits of `sets`, for many functions that may each be curved."""
        return bands.searched(self, target, level)

    def pvalues(self, target: Target, values: FloatArray) -> FloatArray:
        """Of each function's value on its own; NaN where there is no set."""
        return np.array(
            [self.test(target.take([j]), values[[j]]).pvalue for j in range(target.size)]
        )


class OneByOne(IntervalMethod):
    """A method that searches for each set in turn."""

    varies_smoothly = True

    @abstractmethod
    def set(self, target: Target, level: float) -> list[Interval]:
        """The disjoint pieces for a single function."""

    def sets(self, target: Target, level: float) -> Sets:
        found = []
        with progress(target.size, "Finding limits") as advance:
            for j in range(target.size):
                found.append(self.set(target.take([j]), level))
                advance(1)
        return Sets.of(found)
