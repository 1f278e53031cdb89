"""What to report of an optimum at the edge of the search, or with close rivals."""

from collections.abc import Mapping, Sequence

from rootn.models.chart import Chart
from rootn.optimize.criterion import Minimum
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError

# This far out on a link's scale, a parameter has reached its bound.
REACHED = 12.0
# A difference in a log-likelihood that no test or interval could show.
LEVEL = 1e-3
# Half the 99.99% and 95% points of χ²₁: a rival this close is one that the data hardly rule out.
RIVAL_MARGIN = 7.57
_EDGE_RIVAL_MARGIN = 1.92


def require_converged(chart: Chart, minimum: Minimum, trend: str) -> None:
    if not minimum.converged:
        raise EstimationError(
            f"The search did not converge: {trend} at {chart.spelled(minimum.u)}. There may be no "
            "optimum; hold a parameter with fixed=, or try start=."
        )


def ends_reached(chart: Chart, minimum: Minimum) -> dict[str, float]:
    """The parameters that ran to an end of their range, and not just of a region within it."""
    return {
        parameter.name: parameter.lower if side < 0 else parameter.upper
        for parameter, side, u in zip(chart.parameters, minimum.edge, minimum.u, strict=True)
        if parameter.bounded and side * u > REACHED
    }


def reported_params(chart: Chart, minimum: Minimum, reached: Mapping[str, float]) -> FloatArray:
    params = chart.params(minimum.u)
    for name, end in reached.items():
        params[chart.names.index(name)] = end
    return params


def boundary_sentence(chart: Chart, minimum: Minimum, reached: Mapping[str, float]) -> str:
    places = [f"{name} = {end:g}" for name, end in reached.items()] + [
        f"{name} = {value:.4g}, at the edge of the region searched"
        for name, value, side in zip(
            chart.names, chart.params(minimum.u), minimum.edge, strict=True
        )
        if side and name not in reached
    ]
    return f"The optimum is on the boundary ({'; '.join(places)}), where no standard error holds."


def close_rivals(minima: Sequence[Minimum]) -> list[Minimum]:
    """The other minima that are nearly as low as the first."""
    return [
        other
        for other in minima[1:]
        if other.value - minima[0].value
        < (_EDGE_RIVAL_MARGIN if other.edge.any() else RIVAL_MARGIN)
    ]


def rivals_flag(chart: Chart, minima: Sequence[Minimum]) -> dict[str, str]:
    """The "multiple_optima" flag, if there are `close_rivals`."""
    if not (rivals := close_rivals(minima)):
        return {}
    nearest = chart.spelled(rivals[0].u, 6)
    count = "Another optimum fits" if len(rivals) == 1 else f"{len(rivals)} other optima fit"
    return {"multiple_optima": f"{count} nearly as well, as at {nearest}; optima lists them all."}
