"""What every estimator returns."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from rootn.data.options import check_choice, check_level
from rootn.data.tables import listed
from rootn.inference.display import Description, Displayed, upper_layer
from rootn.inference.results import strict_json
from rootn.runtime.arrays import FloatArray, IntArray, read_only
from rootn.runtime.errors import EstimationError, InputError, warn
from rootn.runtime.seeds import Rng

if TYPE_CHECKING:
    import pandas as pd

    from rootn.simulation import Study

Names = str | Sequence[str] | None

FORMAT_VERSION = 1
_ROWS_SHOWN = 100
_ROWS_SHOWN_ABRIDGED = 20


@dataclass(frozen=True)
class Replica:
    """A world in which a fit is the truth: what `Fit.check` simulates."""

    refit: Callable[[np.random.Generator], "Fit"]
    """Draw new data with the same design and size, and fit them with the same options."""
    truth: FloatArray
    """What the refits' intervals should cover, shaped as their ``params``."""
    source: str
    """Completes "Samples were drawn from ..."."""
    intervals: Callable[["Fit", float, str], FloatArray] | None = None
    """(refit, level, method) to limits for ``truth``, where `conf_int` does not line up with it."""
    estimates: Callable[["Fit"], FloatArray] | None = None
    """A refit's estimates of ``truth``, where its ``params`` do not line up with it."""


@dataclass(frozen=True)
class Contamination:
    """A share of each simulated sample, replaced by outliers."""

    share: float
    outliers: Callable[[int, np.random.Generator], FloatArray]

    def apply(self, values: FloatArray, rng: np.random.Generator) -> FloatArray:
        replaced = rng.random(len(values)) < self.share
        values = values.astype(np.float64)
        values[replaced] = self.outliers(int(replaced.sum()), rng)
        return values


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Displayed):
    """An estimate, its intervals and the reasons, if any, to distrust them. It never changes."""

    params: FloatArray
    nobs: int
    dropped: int = 0
    """Rows left out by ``missing="drop"``."""
    _flags: Mapping[str, str] = field(default_factory=dict)
    """Each flag's name, and the sentence that explains it."""

    def __post_init__(self) -> None:
        self.__setstate__({k: v for k, v in vars(self).items() if isinstance(v, np.ndarray)})

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            vars(self)[name] = read_only(value) if isinstance(value, np.ndarray) else value

    @property
    @abstractmethod
    def names(self) -> Sequence[str]:
        """The name of each parameter, in the order of ``params.ravel()``."""

    @property
    @abstractmethod
    def interval_methods(self) -> tuple[str, ...]:
        """What ``method=`` can be, the default first."""

    @property
    def interval_method(self) -> str:
        """The default of ``method=``."""
        return self.interval_methods[0]

    @property
    def title(self) -> str:
        """The estimator and the model, as the first line of `summary`."""
        return self._outline().title

    @property
    def flags(self) -> tuple[str, ...]:
        """Names of what limits trust in this fit; `summary` explains each."""
        return tuple(self._flags)

    def has_term(self, term: object) -> bool:
        """Whether ``terms=`` takes it."""
        try:
            self._positions(term, {name: index for index, name in enumerate(self.names)})
        except InputError:
            return False
        return True

    def conf_int(
        self, *, level: float = 0.95, method: str | None = None, terms: Names = None, **options: Any
    ) -> FloatArray:
        """A confidence interval for each parameter, of shape ``params.shape + (2,)``.

        ``method`` is one of `interval_methods`, by default the first. A simulated method
        ("bootstrap", "limit") also takes ``reps=`` and ``rng=``; the bootstrap takes ``n_jobs=``,
        and "limit" needs ``level_sets=``. With ``terms``, a name or a list of them, only their
        intervals are computed, a row for each.
        """
        rows = self._chosen(terms)
        limits = self._limits(rows, check_level(level), self._method(method), **options)
        return limits.reshape(*self.params.shape, 2) if rows is None else limits

    def tidy(
        self, *, level: float = 0.95, method: str | None = None, terms: Names = None, **options: Any
    ) -> "pd.DataFrame":
        """A row for each parameter: its term, estimate, standard error if any, and interval."""
        rows, level = self._chosen(terms), check_level(level)
        return self._remembered_table(rows, level, self._method(method), options)

    def to_dict(
        self, *, level: float = 0.95, method: str | None = None, terms: Names = None, **options: Any
    ) -> dict[str, Any]:
        """The fit as strict JSON, with the rows of `tidy` under ``"estimates"``."""
        table = self.tidy(level=level, method=method, terms=terms, **options)
        content = {
            "format_version": FORMAT_VERSION,
            **self._details(),
            "nobs": self.nobs,
            "dropped": self.dropped,
            "level": level,
            "interval_method": self._method(method),
            **({"exponentiated": True} if options.get("exponentiate") else {}),
            "flags": self.flags,
            "flag_notes": self._flags,
            "estimates": table.to_dict("records"),
        }
        return dict(strict_json(content))

    def check(
        self, *, reps: int = 1000, rng: Rng = None, n_jobs: int = 1, **options: Any
    ) -> "Study":
        """A `Study` of whether this estimator's intervals cover at this sample size.

        It also takes ``level=`` and ``method=`` for the intervals to judge, ``contamination=`` and
        ``outliers=``, ``resample=``, ``derive=`` and ``table=`` for a parametric fit,
        ``alternatives=`` and ``checkpoint=``.
        """
        check = upper_layer("simulation.check").check
        return cast("Study", check(self, reps=reps, rng=rng, n_jobs=n_jobs, **options))

    def __repr__(self) -> str:
        flags = f", flags {', '.join(self.flags)}" if self.flags else ""
        count = f"{self.params.size} parameter{'s' * (self.params.size != 1)}"
        return f"<{self.title}: {count}, n = {self.nobs}{flags}>"

    @abstractmethod
    def _limits(
        self, rows: IntArray | None, level: float, method: str, **options: Any
    ) -> FloatArray:
        """The (k, 2) limits of ``params.ravel()[rows]``; None means all."""

    @abstractmethod
    def _outline(self) -> Description:
        """The title, facts and notes of the summary, without any costly work."""

    @abstractmethod
    def _details(self) -> dict[str, Any]:
        """This kind of fit's own entries in `to_dict`, beginning with "estimator" and "model"."""

    @abstractmethod
    def _replica(self, contamination: Contamination | None) -> Replica: ...

    def _columns(self, rows: IntArray | None) -> dict[str, Any]:
        """The columns of `tidy` that come before the interval."""
        if rows is None:
            return {"term": list(self.names), "estimate": self.params.ravel()}
        return {"term": [self.names[row] for row in rows], "estimate": self.params.ravel()[rows]}

    def _chosen(self, terms: Names) -> IntArray | None:
        if terms is None:
            return None
        is_list = isinstance(terms, Iterable) and not isinstance(terms, str)
        if not (listed := list(terms) if is_list else [terms]):
            raise InputError("terms= must name at least one parameter.")
        places = {name: index for index, name in enumerate(self.names)}
        return np.array([index for term in listed for index in self._positions(term, places)])

    def _positions(self, term: object, places: Mapping[str, int]) -> Sequence[int]:
        """Where in ``params.ravel()`` the parameters of a term are."""
        if not isinstance(term, str) or term not in places:
            known = listed(self.names)
            raise InputError(f"There is no parameter {term!r}. The parameters are: {known}.")
        return [places[term]]

    def _at_terms(self, terms: Sequence[str], level: float) -> FloatArray | None:
        """For a study: estimates and limits of terms beyond `names`, if the fit has such."""
        return None

    def _resampled(self) -> Replica:
        """A world whose samples are drawn from the data themselves."""
        raise InputError("resample= is for fits by likelihood, divergence or empirical likelihood.")

    @property
    def _resamples_by_default(self) -> bool:
        return False

    def _warned(self) -> Self:
        """Raise a `FitWarning` for each flag: the last step of every estimator."""
        for name, sentence in self._flags.items():
            warn(f"{name}: {sentence}")
        return self

    @staticmethod
    def _refuse_unknown(options: Mapping[str, object], method: str) -> None:
        if options:
            raise InputError(f"{next(iter(options))}= is not an option of method={method!r}.")

    def _method(self, method: str | None) -> str:
        if method is None:
            return self.interval_method
        return check_choice(method, "method", self.interval_methods)

    def _table(
        self, rows: IntArray | None, level: float, method: str, **options: Any
    ) -> "pd.DataFrame":
        import pandas as pd

        low, high = self._limits(rows, level, method, **options).T
        return pd.DataFrame({**self._columns(rows), "conf_low": low, "conf_high": high})

    def _remembered_table(
        self, rows: IntArray | None, level: float, method: str, options: Mapping[str, Any]
    ) -> "pd.DataFrame":
        """`_table`, whose limits are found once for a summary and a `tidy` that follows it."""
        if not all(isinstance(value, int | float | None) for value in options.values()):
            return self._table(rows, level, method, **options)  # A generator, say, has a state.
        key = (
            None if rows is None else rows.tobytes(),
            level,
            method,
            repr(sorted(options.items())),
        )
        latest, table = vars(self).get("_latest_table", (None, None))
        if key != latest:
            table = self._table(rows, level, method, **options)
            vars(self)["_latest_table"] = key, table
        return table.copy()

    def _describe(
        self, *, level: float = 0.95, method: str | None = None, terms: Names = None, **options: Any
    ) -> Description:
        level, method, rows = check_level(level), self._method(method), self._chosen(terms)
        size, half = self.params.size if rows is None else len(rows), _ROWS_SHOWN_ABRIDGED // 2
        if size > _ROWS_SHOWN:
            ends = np.r_[:half, size - half : size]
            rows = ends if rows is None else rows[ends]
        outline = self._outline()
        try:
            table = self._remembered_table(rows, level, method, options)
        except EstimationError as error:  # A fit that was returned prints.
            import pandas as pd

            table = pd.DataFrame({**self._columns(rows), "conf_low": np.nan, "conf_high": np.nan})
            outline = replace(outline, notes=[f"No intervals were found. {error}", *outline.notes])
        dropped = [("Rows dropped as missing", self.dropped)] if self.dropped else []
        return replace(
            outline,
            facts=[
                ("Observations", self.nobs),
                *dropped,
                *outline.facts,
                ("Intervals", f"{100 * level:g}%, {method}"),
            ],
            table=self._shown(table),
            omitted=size - len(table),
            flags=self._flags,
        )

    def _shown(self, table: "pd.DataFrame") -> "pd.DataFrame":
        """The columns of `tidy` that a summary shows."""
        return table
