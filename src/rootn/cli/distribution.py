"""The command for a whole monotone distribution. Its docstring is its ``--help``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import rootn as rn
from rootn.cli.isotonic import _category
from rootn.cli.job import Job
from rootn.cli.options import (
    DEFAULT_READING,
    DEFAULT_SIMULATION,
    MODEL,
    RESULTS,
    File,
    Reading,
    Results,
    names,
)
from rootn.runtime.errors import InputError


def isotonic_distribution(
    formula: str,
    file: File,
    /,
    *,
    weights: Annotated[str | None, Parameter(group=MODEL)] = None,
    counts: Annotated[str | None, Parameter(group=MODEL)] = None,
    decreasing: Annotated[tuple[str, ...], Parameter(group=MODEL)] = (),
    categories: Annotated[tuple[str, ...], Parameter(group=MODEL)] = (),
    quantile: Annotated[tuple[str, ...], Parameter(group=RESULTS)] = (),
    json: Annotated[bool, Parameter(group=RESULTS)] = False,
    output: Annotated[Path | None, Parameter(group=RESULTS)] = None,
    plot: Annotated[Path | None, Parameter(group=RESULTS)] = None,
    reading: Reading = DEFAULT_READING,
) -> None:
    """The response's whole distribution, assuming only that it rises with each predictor.

    For example:

    ```
    rootn isotonic-distribution "breaks ~ tension" examples/warpbreaks.csv \\
        --categories tension=L,M,H --decreasing tension --quantile 0.1,0.5,0.9
    ```

    Parameters
    ----------
    formula
        Column names, as "y ~ a + b".
    weights
        The column of relative weights.
    counts
        The column that says how often each row was seen.
    decreasing
        A predictor in which the response falls. Repeat it for several.
    categories
        A text predictor's values in order, as NAME=LOW,MID,HIGH. Repeat it for several.
    quantile
        The quantiles in the table; 0.1,0.25,0.5,0.75,0.9 by default.
    json
        Print strict JSON in place of the summary.
    output
        Also write the table to a .csv, .tsv or .xlsx file, or everything to a .json file.
    plot
        Draw the quantiles in a .png, .pdf or .svg file.
    """
    from rootn.estimators.isotonic.formula import parse

    terms, levels, shown = parse(formula), dict(map(_category, categories)), _quantiles(quantile)

    def estimate(table: Any) -> Any:
        law = rn.isotonic_distribution(
            formula,
            table,
            weights=weights,
            counts=counts,
            decreasing=names(decreasing),
            categories=levels or None,
            missing=reading.missing,
        )
        return _QuantileTable(law, shown)

    job = Job(file, Results(json=json, output=output, plot=plot), DEFAULT_SIMULATION, reading, {})
    job.run(
        estimate,
        columns=[terms.response, *terms.predictors, weights, counts],
        subjects={"weights": weights, "counts": counts},
        labels=list(levels),
    )


@dataclass(frozen=True)
class _QuantileTable:
    """A distribution as a job reports it: at chosen quantiles, where a fit has an interval."""

    law: Any
    shown: dict[str, list[float]]

    def summary(self, **_interval: object) -> Any:
        return self.law.summary(**self.shown)

    def tidy(self, **_interval: object) -> Any:
        return self.law.tidy(**self.shown)

    def to_dict(self, **_interval: object) -> Any:
        return self.law.to_dict(**self.shown)

    def plot(self) -> Any:
        return self.law.plot()


def _quantiles(given: tuple[str, ...]) -> dict[str, list[float]]:
    try:
        shares = [float(text) for text in names(given)]
        if all(0 < share < 1 for share in shares):
            return {"quantile": shares} if shares else {}
    except ValueError:
        pass
    raise InputError(
        f"--quantile takes numbers between 0 and 1, such as 0.1,0.5,0.9, not {','.join(given)!r}."
    )
