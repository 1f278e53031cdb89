"""New data from a fitted row model, with the old design. Callers silence NumPy's warnings."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rootn.data.arrays import refuse, require_whole
from rootn.models.families.quadrature import Nodes
from rootn.models.observation import Observations, log_tail
from rootn.models.predictors import Predictors
from rootn.models.row_model import RowModel, tabulate
from rootn.models.sampling import Sampling
from rootn.models.schedule import Schedule
from rootn.models.support import require_support
from rootn.runtime.arrays import FloatArray
from rootn.runtime.limits import VALUES

Spoiler = Callable[[FloatArray, np.random.Generator], FloatArray]
"""Changes simulated responses, in the user's units, before they are observed."""

# Above this many counts, their table is quicker to draw than they are.
_MANY_COUNTS = 10_000


def source(model: RowModel) -> str:
    """What `simulated` draws from, for a report."""
    same = "" if model.observations.plain else ", and observed at the data's own times"
    return f"the fitted model{same}"


def require_drawable(model: RowModel, u: FloatArray, *, spoiled: bool) -> None:
    """Refuse what `simulated` could never draw, before any replication counts as a failure."""
    with np.errstate(all="ignore"):
        model.require_proper(u, "Simulation")
        if spoiled or _table(model, u) is None:
            size = model.nobs * (1 + int(model.predictors.coefficients.sum()))
            VALUES.check(size, "A sample of this size cannot be simulated.")


def simulated(
    model: RowModel, u: FloatArray, rng: np.random.Generator, spoil: Spoiler | None
) -> RowModel:
    """The same model, chart and design, with independent rows drawn from the model at ``u``."""
    law = model.law
    if spoil is None and (table := _table(model, u)) is not None:
        counts = rng.multinomial(model.nobs, table.mass / table.mass.sum()).astype(np.float64)
        return _with_table(model, law.units.restore(table.x[counts > 0]), counts[counts > 0])
    rows, sampling = model.sampling.repeated()
    drawn = replace(model, sampling=sampling) if rows is None else model.take(rows, sampling)
    values = _responses(drawn, u, rng)
    if spoil is not None:
        values = spoil(values, rng)
        _require_possible(drawn, values, "The outliers")
    if _is_poolable(model):
        return _with_table(model, *tabulate(values, None))
    seen = drawn.observations
    schedule = Schedule.of(seen, sampling.row_counts, law.family.discrete, rng)
    return replace(drawn, observations=drawn.recorded(*schedule.record(values), seen.entry))


def _responses(model: RowModel, u: FloatArray, rng: np.random.Generator) -> FloatArray:
    law, theta, size = model.law, model.theta(u), model.sampling.size
    if (entry := model.observations.entry) is None:
        x = law.family.draw(theta, size, rng)
    else:
        above = np.exp(log_tail(law.family, law.units.standardise(entry), theta, 1))
        above *= 1 - rng.random(size)
        x = law.family.quantile(1 - above, above, theta)
    return np.asarray(law.units.restore(x))


def _require_possible(model: RowModel, values: FloatArray, name: str) -> None:
    """Refuse responses, one for each row, that the estimator cannot take."""
    law, trials, rows = model.law, model.predictors.trials, model.sampling.positions
    if law.family.discrete:
        require_whole(values, name, rows)
    if trials is not None:
        refuse(values > trials, values, name, "must not be above trials", rows)
    if model.strict:
        require_support(law.family, law.chart.held, values, rows, name)


def _is_poolable(model: RowModel) -> bool:
    is_sample = model.predictors.constant and model.observations.plain and model.sampling.plain
    return is_sample and model.law.family.discrete


def _table(model: RowModel, u: FloatArray) -> Nodes | None:
    """Every count with its probability, if the rows are so many that a table is drawn."""
    if not _is_poolable(model) or model.nobs <= _MANY_COUNTS:
        return None
    table = model.law.nodes(u)
    return table if (np.diff(table.x) == 1).all() and table.mass.sum() > 1 - 1e-13 else None


def _with_table(model: RowModel, values: FloatArray, counts: FloatArray) -> RowModel:
    """The same family and chart, for a sample of these distinct values."""
    return replace(
        model,
        predictors=Predictors.constants(len(values), len(model.law.free)),
        observations=Observations(model.law.units, values),
        sampling=Sampling(len(values), counts),
        unpooled=None,
    )
