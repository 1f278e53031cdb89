"""The flags that ask more of a parametric fit than its table. Docstrings are ``--help``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from rootn.cli.options import PLOT, QUESTIONS, Results, names, term_names
from rootn.runtime.errors import InputError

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
        for keyword in ("quantile", "survival"):
            for text in names(getattr(self, keyword)):
                try:
                    found[f"{keyword} {text}"] = {keyword: float(text)}
                except ValueError:
                    raise InputError(f"--{keyword} takes numbers, not {text!r}.") from None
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

    def options(
        self, results: Results, exponentiate: bool, quantiles: list[float], interval: dict[str, Any]
    ) -> dict[str, Any]:
        """Those of `plot`: the flags' own, and the table's where they apply to this kind."""
        kind = self.plot_kind and self.plot_kind.replace("-", "_")
        pairs = [text.partition("=") for text in self.plot_at]
        if not all(sign for _, sign, _ in pairs):
            raise InputError("--plot-at takes NAME=VALUE, such as 'year=2030'.")
        at = {name.strip(): value.strip() for name, _, value in pairs}
        options: dict[str, Any] = {"kind": kind, "x": self.plot_x, "at": at or None}
        if kind in _WITH_LEVEL:
            options["level"] = results.level
        if kind in _WITH_INTERVALS:
            options |= interval
        if kind in _OF_PARAMETERS and results.terms:
            options["names"] = term_names(results.terms)
        if kind == "coefficients":
            options["exponentiate"] = exponentiate
        if kind in (None, "fit") and len(quantiles) == 1:
            options["quantile"] = quantiles[0]
        return {name: value for name, value in options.items() if value is not None}
