"""From equations to the minima of W: directly where there is only one, otherwise by a search."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from rootn.estimators.empirical.dual import whitening
from rootn.estimators.empirical.ratio import ROOT, SIZE, Ratio
from rootn.estimators.empirical.reduced_form import ReducedForm
from rootn.estimators.empirical.search import roots
from rootn.estimators.empirical.search.landscape import Landscape
from rootn.estimators.empirical.search.scout import STRIDE, Foothold, Scout
from rootn.estimators.empirical.smoothness import SMOOTH, examine, information, whitened_slopes
from rootn.inference.bootstrap import subsample
from rootn.models.equations import Equations
from rootn.models.equations.quasi import is_linear
from rootn.models.row_model import RowModel
from rootn.optimize.criterion import Minimum
from rootn.optimize.curvature import covariance, unidentified
from rootn.optimize.edges import require_converged
from rootn.optimize.search import search, search_from
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError, InputError
from rootn.runtime.progress import progress

_MOST_OPTIMA = 40
# A search whose best optimum the test rejects is repeated with this many times the effort.
_WIDER = 3
# A chart is moved to an optimum that lies more than this many units from its origin.
_OFF_CENTRE = 3.0
# Dips of rough equations are one within this many standard errors: of steps, for each parameter.
_OF_STEPS, _OF_CUSPS = 2.0, 0.5
# A start points at a root within two standard errors; this is their square.
_POINTS_AT = 4.0
# With a first-stage F this high, a linear model's W has one minimum that the test could pass.
_STRONG = 30.0
# Otherwise W is looked at for this many values of an endogenous coefficient. A descent that ends
# this many of the response's spreads away was on its way to infinity.
_ANGLES, _FAR = 24, 1e5

_NO_HULL = (
    "No parameters were found at which zero is inside the convex hull of the rows of the "
    "equations, so the empirical likelihood is zero. The equations may contradict each other or "
    "have no root, or there are too few rows for so many. Check them, or try another start=."
)

Located = tuple[Ratio, list[Minimum]]


def locate(
    equations: Equations, start: Mapping[int, float], local: bool, rng: np.random.Generator
) -> Located:
    """The ratio on its final chart, and its separated minima, best first."""
    chart, model = equations.chart, equations.row_model
    if equations.width < len(chart.low):
        raise InputError(
            f"There are fewer equations than parameters (m = {equations.width}, q = "
            f"{len(chart.low)}), so the parameters are not identified."
        )
    starts = [np.zeros(len(chart.low))]
    if model is not None:
        starts = roots.of_score(equations.parts[0], model, rng)
        if not (start and local) and (direct := _direct(equations, model, starts, local)):
            return direct
    if start and equations.parts[0].has_natural_chart:
        named = {chart.names[index]: value for index, value in start.items()}
        starts.insert(0 if local else len(starts), chart.start(named, starts[0]))
    if local:
        return _nearest(equations, starts[0])
    wish = chart.params(starts[-1])
    ratio, minima = _everywhere(equations, starts, rng, 1)
    if not minima or ratio.pvalue(minima[0].value, minima[0].value) < SIZE:
        again = [found.u for found in minima[:3]]
        again += [ratio.chart.locate(chart.params(u)) for u in starts]
        ratio, minima = _everywhere(ratio.equations, again, rng, _WIDER, [f.u for f in minima])
    ratio, minima = _settled(ratio, minima)
    return ratio, _ranked_roots(ratio, minima, wish) if ratio.df == 0 else minima


def _direct(
    equations: Equations, model: RowModel, peaks: Sequence[FloatArray], local: bool
) -> Located | None:
    """The minima of a score, where its ``peaks`` show them all."""
    instruments = equations.instruments
    if len(equations.parts) > 1 or not (instruments is None or is_linear(model)):
        return None
    strong = instruments is None or instruments.first_stage(model) > _STRONG
    smoothness = SMOOTH if model.law.analytic else examine(equations, peaks[0])
    if smoothness.rough:  # Differences of a density round off the steps of its score.
        smoothness = replace(smoothness, steps=True)
    ratio = Ratio(equations, _rank(equations, peaks[0]), smoothness)
    if equations.width == len(peaks[0]):
        return _of_roots(ratio, peaks[:1] if local else peaks)
    minima = search_from(ratio, peaks) if strong else []
    if minima and minima[0].converged and ratio.pvalue(minima[0].value, 0) >= SIZE:
        return ratio, minima
    if instruments is None or instruments.endogenous.shape[1] != 1 or local:
        return None
    found = search_from(
        ratio, [*peaks, *_dips_of_circle(ratio, ReducedForm(model, instruments))], minima
    )
    found = [each for each in found if each.hessian is not None and np.abs(each.u).max() < _FAR]
    return (ratio, found) if found else None


def _dips_of_circle(ratio: Ratio, form: ReducedForm) -> FloatArray:
    """Where W is low on the circle that one endogenous coefficient's values form with infinity."""
    angles = math.pi * ((np.arange(_ANGLES) + 0.5) / _ANGLES - 0.5)
    points = form.points[:, 0] + np.tan(angles)[:, None] * form.points[:, 1]
    values = ratio.screen(points)
    dips = (values < np.roll(values, 1)) & (values <= np.roll(values, -1))
    dips[[0, -1]] = dips[[0, -1]].any()  # No descent passes through infinity.
    return np.asarray(points[dips])


def _of_roots(ratio: Ratio, points: Sequence[FloatArray]) -> Located:
    equations, inside = ratio.equations, np.zeros(len(ratio.low), dtype=np.int64)
    return ratio, [
        Minimum(u, 0.0, inside, information(equations, u, ratio.smoothness)) for u in points
    ]


def _nearest(equations: Equations, start: FloatArray) -> Located:
    scout = Scout(equations)
    anchor = scout.anchor(start)
    if Ratio(equations, 1).value(anchor.u) == math.inf:
        anchor = scout.approach(anchor)
    ratio, points = _centred(equations, anchor, [anchor.u])
    return _settled(ratio, search_from(ratio, points))


def _everywhere(
    equations: Equations,
    starts: Sequence[FloatArray],
    rng: np.random.Generator,
    effort: int,
    known: Sequence[FloatArray] = (),
) -> Located:
    with progress(None, "Searching") as advance:
        counts = subsample(equations.sampling.row_counts, rng)
        scout = Scout(equations if counts is None else equations.reweighted(counts), advance)
        anchors = scout.explore(starts, rng, effort)
        if counts is not None:  # Rare rows may matter, and the subsample have none.
            scout = Scout(equations, advance)
            anchors = [scout.approach(anchors[0]), *anchors[1:]]
        anchor = scout.anchor(anchors[0].u)
        ratio, points = _centred(
            equations, anchor, [*(found.u for found in anchors), *starts, *known]
        )
        count = len(points) - len(known)
        landscape = Landscape(
            ratio.equations, ratio.rank, ratio.smoothness, points[:count], advance
        )
        minima = search(landscape, rng, points[count:])
    if not minima:  # The adjusted ratio is finite everywhere, and may lead inside the hull.
        inward = search_from(ratio.variant(adjusted=True), points[:3])
        minima = search_from(ratio, [found.u for found in inward])
    return ratio, minima


def _centred(
    equations: Equations, anchor: Foothold, points: Sequence[FloatArray]
) -> tuple[Ratio, FloatArray]:
    """The ratio on a chart that suits ``anchor``, and ``points`` on that chart."""
    moved = equations.centred(anchor.u, anchor.strides / STRIDE)
    places = np.array([anchor.u, *points])
    if moved is not equations:
        places = np.array([moved.chart.locate(equations.chart.params(u)) for u in places])
    return Ratio(moved, _rank(moved, places[0]), examine(moved, places[0])), places[1:]


def _rank(equations: Equations, u: FloatArray) -> int:
    transform = whitening(equations.values(u), equations.share)
    rank = equations.width if transform is None else len(transform)
    if rank < len(u):
        hint = (
            "A coefficient rests on rows that it fits exactly, such as a level seen once."
            if equations.row_model and equations.row_model.recipes
            else "Some repeat others, or are zero in every row."
        )
        raise EstimationError(
            f"Only {rank} of the equations are linearly independent at the best point found, which "
            f"is fewer than the {len(u)} parameters, so these are not identified. {hint}"
        )
    return rank


def _settled(ratio: Ratio, minima: list[Minimum]) -> Located:
    """Refuse a failed search, centre the chart on the best minimum, and keep the separated ones."""
    if not minima:
        raise EstimationError(_NO_HULL)
    best, equations = minima[0], ratio.equations
    if not ratio.smoothness.rough:
        _require_identified(ratio, best.u)
    if np.abs(best.u).max() > _OFF_CENTRE and not equations.parts[0].has_natural_chart:
        anchor = Scout(equations).anchor(best.u)
        ratio, points = _centred(equations, anchor, [found.u for found in minima])
        if not (minima := search_from(ratio, points)):
            raise EstimationError(_NO_HULL)
        best = minima[0]
    if not ratio.smoothness.rough:
        require_converged(ratio.chart, best, "the empirical likelihood was still rising")
    kept = [best, *(found for found in minima[1:] if found.converged)]
    return ratio, (_thinned(ratio, kept) if ratio.smoothness.rough else kept)[:_MOST_OPTIMA]


def _require_identified(ratio: Ratio, u: FloatArray) -> None:
    """Refuse equations whose mean is flat along some direction, at ``u`` and beside it."""
    for point in (u, (u + 0.1 / np.arange(1, len(u) + 1)).clip(ratio.low, ratio.high)):
        curvature = information(ratio.equations, point, ratio.smoothness)
        if covariance(curvature, flat=ratio.resolution) is not None:
            return
    raise EstimationError(
        f"The equations do not identify {', '.join(unidentified(ratio.chart, curvature))}: their "
        "mean does not change along some direction. Add an equation, or hold a parameter with "
        "fixed=."
    )


def _thinned(ratio: Ratio, minima: list[Minimum]) -> list[Minimum]:
    """Of the many dips of rough equations, the deepest in each neighbourhood."""
    curvature = np.nan_to_num(information(ratio.equations, minima[0].u, ratio.smoothness))
    radius = _OF_STEPS * math.sqrt(len(curvature)) if ratio.smoothness.steps else _OF_CUSPS
    kept: list[Minimum] = []
    for found in minima:
        gaps = [found.u - other.u for other in kept]
        if all(gap @ curvature @ gap > radius**2 for gap in gaps):
            kept.append(replace(found, hessian=curvature))
    return kept


def _ranked_roots(ratio: Ratio, minima: list[Minimum], wish: FloatArray) -> list[Minimum]:
    """W cannot choose among roots. Take one that the start points at, or else the steepest.

    A root made by a few outlying rows has a small slope, as the rest do not respond to it.
    """
    found = [minimum for minimum in minima if minimum.value <= ROOT]
    if len(found) < 2 or ratio.smoothness.steps:
        return minima
    start, nobs = ratio.chart.locate(wish), ratio.equations.sampling.nobs

    def preference(root: Minimum) -> tuple[float, ...]:
        transform, white = whitened_slopes(ratio.equations, root.u, ratio.smoothness)
        distance = nobs * float(np.sum((white @ (start - root.u)) ** 2))
        if transform.shape[0] != len(root.u):
            return math.inf, math.inf
        steepness = np.linalg.slogdet(white)[1] - np.linalg.slogdet(transform @ transform.T)[1] / 2
        return min(distance, _POINTS_AT), -round(float(steepness), 3), distance

    return sorted(found, key=preference) + minima[len(found) :]
