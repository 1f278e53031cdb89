"""Every scipy distribution, fitted with loc free, against scipy's own search from the truth.

Each gets three samples of 100 and three of 1,000, and the fit to its first is printed.
"""

import time
import warnings
from typing import NamedTuple

import numpy as np
from scipy import optimize, stats
from scipy.stats._distr_params import distcont, distdiscrete

import rootn as rn
from benchmarks.harness import Row, duration
from rootn.models.families import as_family

# The manual gives the reason for each.
REFUSED = {"levy_stable", "studentized_range", "vonmises", "poisson_binom"}
REFUSED |= {"hypergeom", "nhypergeom", "randint"}
EXAMPLES = {
    name: shapes
    for name, shapes in [*distcont, *distdiscrete][::-1]
    if isinstance(name, str) and name not in REFUSED
} | {"pearson3": (1.5,)}
SAMPLES = [(size, seed) for size in (100, 1000) for seed in range(3)]
SHORT = 1e-3


class Case:
    """A sample, and what is held: whole numbers, and whatever the other parameters stand in for."""

    def __init__(self, name, size, seed):
        self.name, self.law, self.family = name, getattr(stats, name), as_family(name)
        self.label = f"{name} (n = {size:,}, seed {seed})"
        shapes = {info.name: info for info in self.law._shape_info()}
        self.truth = dict(zip(shapes, EXAMPLES[name], strict=True))
        self.held = {k: v for k, v in self.truth.items() if shapes[k].integrality or k == "u"}
        if not self.family.discrete:
            self.truth |= {"loc": 5.0, "scale": 1.0}
            self.held |= {k: v for k, v in self.family.defaults.items() if k != "loc"}
        self.x = self._draw(size, seed)

    def fit(self):
        free = None if self.family.discrete else ["loc"]
        return rn.mle(self.name, self.x, fixed=self.held, free=free)

    def loglik(self, params):
        density = self.law.logpmf if self.family.discrete else self.law.logpdf
        return np.nan_to_num(density(self.x, **params).sum(), nan=-np.inf, neginf=-np.inf)

    def scipys(self):
        # Scipy has no such search for counts, and fits vonmises_line as if it were on a circle.
        if self.family.discrete or self.name in ("vonmises_line", "ksone", "kstwo"):
            return self.climb(self.truth)
        *shapes, loc, scale = self.truth.values()
        held = {f"f{name}": value for name, value in self.held.items()}
        try:
            found = self.law.fit(self.x, *shapes, loc=loc, scale=scale, **held)
        except (RuntimeError, ArithmeticError, ValueError):  # It fails, or is not offered.
            return self.climb(self.truth)
        return dict(zip(self.truth, found, strict=True))

    def climb(self, params):
        """Nelder and Mead's search, as scipy's `fit` makes."""
        names = [name for name in params if name not in self.held]

        def loss(values):
            at = params | dict(zip(names, values, strict=True))
            if self.name in ("ksone", "kstwo"):  # Scipy's densities would take minutes.
                return np.nan_to_num(-self.family.logpdf(self.x, [*at.values()]).sum(), nan=np.inf)
            return -self.loglik(at)

        found = optimize.fmin(loss, [params[name] for name in names], disp=False)
        return params | dict(zip(names, found, strict=True))

    def is_spike(self, params):
        """Whether the density is infinite at an end or at loc, which can slide onto a value."""
        if self.family.discrete:
            return False
        shapes = list(params.values())[:-2]
        ends = self.family.support([*shapes, 0.0, 1.0])
        for place, inward in [(ends[0], 1), (ends[1], -1), (0.0, 1)]:
            near, nearer = self.law.logpdf(place + inward * np.array([1e-9, 1e-12]), *shapes)
            if nearer > near + 1e-3:
                return True
        return False

    def _draw(self, size, seed):
        if self.name not in ("ksone", "kstwo"):
            return self.law.rvs(**self.truth, size=size, random_state=seed)
        n = self.truth["n"]
        ordered = np.sort(np.random.default_rng(seed).random((size, n)))
        above = np.arange(1, n + 1) / n - ordered
        return 5 + (above if self.name == "ksone" else np.maximum(above, 1 / n - above)).max(axis=1)


class Outcome(NamedTuple):
    kind: str
    label: str
    seconds: float


def outcome(case, printed):
    with warnings.catch_warnings(record=True, action="always") as caught:
        began = time.process_time()
        try:
            fit = case.fit()
        except rn.RootnError:
            fit = None
        seconds = time.process_time() - began
        try:
            str(fit if printed else "")
        except rn.RootnError:
            return Outcome("unprinted", case.label, seconds)
    if any(warning.category is not rn.FitWarning for warning in caught):
        return Outcome("noisy", case.label, seconds)
    with warnings.catch_warnings(action="ignore"):
        peer = case.scipys()
        if fit is not None and fit.loglik > case.loglik(peer) - SHORT:
            return Outcome("level", case.label, seconds)
        for _ in range(8):  # Scipy's search may have stalled on its way up a spike.
            if case.is_spike(peer):
                return Outcome("spike", case.label, seconds)
            peer = case.climb(peer)
    return Outcome("short", case.label, seconds)


def run(quick):
    outcomes = [
        outcome(Case(name, *sample), printed=sample == SAMPLES[0])
        for name in sorted(EXAMPLES)[:: 8 if quick else 1]
        for sample in SAMPLES[:: 3 if quick else 1]
    ]

    def none_are(kind, task):
        labels = [found.label for found in outcomes if found.kind == kind]
        return Row(task, "; ".join(labels) or "none", "none", not labels)

    level = sum(found.kind == "level" for found in outcomes)
    spikes = [found.label.split()[0] for found in outcomes if found.kind == "spike"]
    median = np.median([found.seconds for found in outcomes])
    yield Row(
        "as likely as scipy's fit from the truth, unless that leads to a spike",
        f"{level} of {len(outcomes) - len(spikes)}; {len(spikes)} spikes, of "
        f"{', '.join(sorted(set(spikes)))}; median time {duration(median)}",
        "all",
        level + len(spikes) == len(outcomes),
    )
    yield none_are("short", "refused, or more than 0.001 less likely")
    yield none_are("unprinted", "fits that do not print")
    yield none_are("noisy", "fits that let scipy's warnings through")
