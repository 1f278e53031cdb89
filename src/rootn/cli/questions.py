"""The flags that ask more of a parametric fit than its table. Docstrings are ``--help``."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from rootn.cli.job import Job
from rootn.cli.model import Model, number_or_word
from rootn.cli.options import PLOT, QUESTIONS, names, term_names
from rootn.runtime.errors import InputError

_RANGES = {
    "quantile": (0, 1, "numbers between 0 and 1, such as 0.5,0.99"),
    "survival": (-math.inf, math.inf, "numbers, such as 10,20.5"),
}
# The kinds of plot that show intervals, that have a level at all, and that show chosen parameters.
_WITH_INTERVALS = (None, "fit", "survival", "return_level", "coefficients")
_WITH_LEVEL = (*_WITH_INTERVALS, "qq", "profile", "region")
_OF_PARAMETERS = ("coefficients", "profile", "region", "influence", "grid")


@Parameter(name="*", group=QUESTIONS)
@dataclass(frozen=True, kw_only=True)
class Questions:
    exponentiate: bool = False
    """Show a regression's coefficients as ratios: of odds, rates or times."""
    predict: Path | None = None
    """A file of new rows, each of which gets a prediction and its interval."""
    derive: tuple[str, ...] = ()
    """A function of the parameters, as "ED50=-Intercept/dose". Repeat it for several."""
    effects: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None
    """How the prediction changes with these predictors, or with each, on average."""
    test: tuple[str, ...] = ()
    """Test a whole term, as "C(race)", or constraints, as "c=0" or "a=2*b"."""


@Parameter(name="*", group=QUESTIONS)
@dataclass(frozen=True, kw_only=True)
class DistributionQuestions:
    quantile: tuple[str, ...] = ()
    """Quantiles to predict, as 0.5,0.99: a median, a return level."""
    survival: tuple[str, ...] = ()
    """Values whose chance of being exceeded is predicted."""
    observation: bool = False
    """Give limits for a new observation, and not for the mean."""

    def quantities(self) -> dict[str, dict[str, Any]]:
        """The options of `predict` for each quantile and survival, by its name in a table."""
        found: dict[str, dict[str, Any]] = {}
        for keyword, (least, most, wanted) in _RANGES.items():
            for text in names(getattr(self, keyword)):
                value = number_or_word(text)
                if not isinstance(value, float) or not least < value < most:
                    raise InputError(f"--{keyword} takes {wanted}, not {text!r}.")
                found[f"{keyword} {text}"] = {keyword: value}
        return found


@Parameter(name="*", group=PLOT)
@dataclass(frozen=True, kw_only=True)
class Picture:
    plot_kind: str | None = None
    """fit, coefficients, residuals, qq, survival, return_level, profile, or an estimator's own."""
    plot_x: str | None = None
    """The predictor to draw against, or to group the survival curves by."""
    plot_at: tuple[str, ...] = ()
    """Where to hold another predictor, as NAME=VALUE. Repeat it for several."""

    def added_to(
        self, job: Job, model: Model, questions: Questions, of_law: DistributionQuestions
    ) -> Job:
        """With the options of `plot`: these flags', and the table's that apply to this kind."""
        kind = self.plot_kind and self.plot_kind.replace("-", "_")
        pairs = [text.partition("=") for text in self.plot_at]
        if not all(sign for _, sign, _ in pairs):
            raise InputError("--plot-at takes NAME=VALUE, such as 'year=2030'.")
        at = {name.strip(): value.strip() for name, _, value in pairs}
        options: dict[str, Any] = {"kind": kind, "x": self.plot_x, "at": at or None}
        if kind in _WITH_LEVEL:
            options["level"] = job.results.level
        if kind in _WITH_INTERVALS:
            options |= job.interval
        if kind in _OF_PARAMETERS and job.results.terms:
            options["names"] = term_names(job.results.terms)
        if kind == "coefficients":
            options["exponentiate"] = questions.exponentiate
        quantiles = [own for own in of_law.quantities().values() if "quantile" in own]
        if kind in (None, "fit") and model.formula is not None and len(quantiles) == 1:
            options |= quantiles[0]
        return replace(job, drawing={name: own for name, own in options.items() if own is not None})
