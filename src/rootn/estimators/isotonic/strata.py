"""``within=``: a separate monotone function for each level of a column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import special

from rootn.data.options import check_level
from rootn.data.tables import column_names, get_column, is_table
from rootn.estimators.isotonic.adjustment.fit import (
    SOURCE,
    AdjustedFit,
    adjustment_entry,
    with_adjustment,
)
from rootn.estimators.isotonic.fit import IsotonicFit, with_order_check
from rootn.estimators.isotonic.monotone import MonotoneFit
from rootn.estimators.isotonic.predictors import OrderedPredictor, read_predictor
from rootn.estimators.isotonic.reading import LocatedRows
from rootn.estimators.isotonic.surface import as_rows
from rootn.estimators.isotonic.terms import as_text, predictor_columns
from rootn.inference.display import Description
from rootn.inference.fit import Contamination, Fit, Replica
from rootn.inference.results import TestResult
from rootn.models.orders import Order
from rootn.runtime.arrays import FloatArray, IntArray, read_only
from rootn.runtime.errors import InputError, quiet, warn
from rootn.runtime.progress import progress
from rootn.runtime.seeds import Rng, generator

# Each level is a fit of its own, of a millisecond or so. More are identifiers, not groups.
_MOST_LEVELS = 10_000
# A summary has facts, and a test of the order, for each of this many levels.
_LEVELS_DESCRIBED = 8


def split_levels(located: LocatedRows, name: str) -> tuple[OrderedPredictor, list[LocatedRows]]:
    """The column "within" as a predictor with a key for each level, and each level's rows."""
    labels = located.rows["within"]
    try:
        levels = list(pd.factorize(labels, sort=True)[1])
    except TypeError as error:
        raise InputError(f"{name} must hold labels of one kind, one in each row.") from error
    if len(levels) > _MOST_LEVELS:
        raise InputError(f"within= takes {_MOST_LEVELS:,} levels, and {name} has {len(levels):,}.")
    grouping = read_predictor(name, labels, categories=levels)
    edges = np.cumsum(np.bincount(grouping.keys))[:-1]
    chosen = np.split(np.argsort(grouping.keys, kind="stable"), edges)
    return replace(grouping, keys=np.arange(len(levels))), list(map(located.subset, chosen))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StratifiedFit(Fit):
    """A monotone function for each level. ``params`` has the levels' values in turn."""

    _grouping: OrderedPredictor
    _parts: Sequence[MonotoneFit]

    _plots: ClassVar[str] = "isotonic_strata"

    @classmethod
    def of(cls, grouping: OrderedPredictor, parts: Sequence[MonotoneFit], dropped: int) -> Self:
        flags: dict[str, str] = {}
        for level, part in zip(as_text(grouping.values(grouping.keys)), parts, strict=True):
            for flag, sentence in part._flags.items():
                flags.setdefault(flag, f"Where {grouping.name} is {level}: {sentence}")
        return cls(
            params=np.concatenate([part.params for part in parts]),
            nobs=sum(part.nobs for part in parts),
            dropped=dropped,
            _flags=flags,
            _grouping=grouping,
            _parts=tuple(parts),
        )

    @property
    def within(self) -> str:
        """The name of the column of levels."""
        return self._grouping.name

    @property
    def fits(self) -> dict[Any, MonotoneFit]:
        """Each level's own fit."""
        return dict(zip(self._grouping.dtype.categories.tolist(), self._parts, strict=True))

    @cached_property
    def order(self) -> Order:
        """The order on the elements of ``params``, in which no two levels are comparable."""
        level, *predictors = self._predictors
        columns = [level.keys, level.keys, *(one.keys for one in predictors)]
        return Order.from_columns(columns, [True, False, *(one.increasing for one in predictors)])

    @property
    def level_sets(self) -> IntArray:
        """A label for each value of ``params``: equal for the elements that the fit pooled."""
        counts = np.cumsum([0, *(part.level_sets.max() + 1 for part in self._parts)])
        pairs = zip(self._parts, counts, strict=False)
        return read_only(np.concatenate([part.level_sets + before for part, before in pairs]))

    @cached_property
    def names(self) -> Sequence[str]:
        return tuple(self._columns(None)["term"])

    @property
    def interval_methods(self) -> tuple[str, ...]:
        return ("block",)

    @property
    def adjustment(self) -> pd.DataFrame:
        """With ``adjust=``: the coefficients, which all levels share, as a `tidy` frame."""
        return self.adjustment_at(level=0.95)

    def adjustment_at(self, *, level: float) -> pd.DataFrame:
        """`adjustment`, at another level."""
        if self._adjusted is None:
            raise AttributeError("This fit has no adjustment, as adjust= was not given.")
        return self._adjusted.adjustment_at(level=level)

    def conf_band(self, *, level: float = 0.95) -> FloatArray:
        """Limits that hold for all elements of all levels at once, shaped as `conf_int`."""
        each = 1 - (1 - check_level(level)) / len(self._parts)
        return np.concatenate([part.conf_band(level=each) for part in self._parts])

    def predict(self, new: object) -> FloatArray:
        """At the rows of a table that holds the level and the predictors."""
        return self._by_level(new, (), lambda part, rows: part.predict(rows))

    def predict_interval(self, new: object, *, level: float = 0.95) -> FloatArray:
        """(rows, 2) confidence limits for the true function at new rows, given as to `predict`."""
        level = check_level(level)
        return self._by_level(new, (2,), lambda part, at: part.predict_interval(at, level=level))

    def inverse(self, target: object, *, level: float = 0.95) -> pd.DataFrame:
        """Where each level's function reaches each target: a frame with a row for each."""
        return self._stacked(lambda part: part.inverse(np.ravel(np.array(target)), level=level))

    def steps(self, *, level: float = 0.95) -> pd.DataFrame:
        """With one predictor: a row for each stretch on which a level's fit is constant."""
        return self._stacked(lambda part: part.steps(level=level))

    def test_trend(self, *, reps: int | None = None, rng: Rng = None) -> TestResult:
        """Test "each level's function is constant". A small p-value shows a trend in some level."""
        return self._test(True, reps, rng)

    def test_order(self, *, reps: int | None = None, rng: Rng = None) -> TestResult:
        """Test "the order holds in every level" against no restriction."""
        return self._test(False, reps, rng)

    def to_dict(self, *, level: float = 0.95, **options: Any) -> dict[str, Any]:
        """The fit as strict JSON, with the rows of `tidy` under ``"estimates"``."""
        adjustment = {} if self._adjusted is None else adjustment_entry(self._adjusted, level)
        return super().to_dict(level=level, **options) | adjustment

    @property
    def _adjusted(self) -> AdjustedFit | None:
        return self._parts[0] if isinstance(self._parts[0], AdjustedFit) else None

    @cached_property
    def _predictors(self) -> list[OrderedPredictor]:
        """The level and then the formula's, with a key for each element."""
        sizes = [part.params.size for part in self._parts]
        by_predictor = zip(*(part.domain.predictors for part in self._parts), strict=True)
        return [
            replace(self._grouping, keys=np.repeat(self._grouping.keys, sizes)),
            *(
                replace(each[0], keys=np.concatenate([p.keys for p in each]))
                for each in by_predictor
            ),
        ]

    def _by_level(
        self, new: object, shape: tuple[int, ...], compute: Callable[[MonotoneFit, Any], FloatArray]
    ) -> FloatArray:
        if not is_table(new := as_rows(new)):
            raise InputError(f"new must be a table that holds {self.within} and the predictors.")
        levels = self._grouping.locate(get_column(new, self.within))
        columns = {name: get_column(new, name) for name in column_names(new)}
        if any(len(column) != len(levels) for column in columns.values()):
            raise InputError("The columns of new differ in length.")
        table, found = pd.DataFrame(columns, copy=False), np.empty((len(levels), *shape))
        for code, rows in table.groupby(levels).indices.items():
            try:
                found[rows] = compute(self._parts[int(code)], table.iloc[rows])
            except InputError:
                compute(self._parts[int(code)], table)  # To name the row as the user counts it.
                raise
        return found

    def _stacked(self, table_of: Callable[[MonotoneFit], pd.DataFrame]) -> pd.DataFrame:
        with quiet() as heard:
            tables = list(map(table_of, self._parts))
        for message in list(dict.fromkeys(heard))[:_LEVELS_DESCRIBED]:
            warn(message)
        stacked = pd.concat(tables, ignore_index=True)
        levels = self._grouping.values(np.repeat(self._grouping.keys, list(map(len, tables))))
        stacked.insert(0, self.within + "_level" * (self.within in stacked), levels)
        return stacked

    def _test(self, trend: bool, reps: int | None, rng: Rng) -> TestResult:
        """Fisher's combination of the levels' tests; Bonferroni's, if clusters may span levels."""
        parts = [part for part in self._parts if isinstance(part, IsotonicFit)]
        if not parts:
            raise InputError("A fit with quantile= has no tests.")
        if self._adjusted is not None or len(parts) == 1:
            return parts[0]._test(trend, reps, rng)
        random = generator(rng)
        found = [part._test(trend, reps, random) for part in parts]
        pvalues, errors = np.array([(one.pvalue, one.pvalue_se) for one in found]).T
        if parts[0]._sample.is_clustered:
            least = int(pvalues.argmin())
            pvalue, error = min(len(parts) * pvalues[least], 1), len(parts) * errors[least]
            statistic = found[least].statistic
        else:
            pvalues = np.maximum(pvalues, np.finfo(float).tiny)
            statistic = -2 * np.log(pvalues).sum() + 0.0
            pvalue = special.chdtrc(2 * len(parts), statistic)
            slope = pvalue - special.chdtrc(2 * len(parts) - 2, statistic)
            error = slope * np.linalg.norm(errors / pvalues)
        numbers = {"statistic": statistic, "pvalue": pvalue, "pvalue_se": error}
        name = f"{found[0].name}, within {self.within}"
        return TestResult(name=name, df=None, **{k: float(v) for k, v in numbers.items()})

    def _limits(
        self, rows: IntArray | None, level: float, method: str, **options: Any
    ) -> FloatArray:
        self._refuse_unknown(options, method)
        chosen = np.arange(self.params.size) if rows is None else rows
        starts = np.cumsum([0, *(part.params.size for part in self._parts)])
        levels, limits = self._predictors[0].keys[chosen], np.empty((len(chosen), 2))
        with progress(len(chosen), "Block limits") as advance:
            for code, places in pd.Series(levels).groupby(levels).indices.items():
                own = chosen[places] - starts[code]
                limits[places] = self._parts[code]._limits(own, level, method)
                advance(len(places))
        return limits

    def _columns(self, rows: IntArray | None) -> dict[str, Any]:
        chosen = np.arange(self.params.size) if rows is None else rows
        return {**predictor_columns(self._predictors, chosen), "estimate": self.params[chosen]}

    def _shown(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.drop(columns="term")

    def _describe(self, **options: Any) -> Description:
        def contradicted() -> bool:
            tested = self._parts[:_LEVELS_DESCRIBED]
            return any(
                isinstance(part, IsotonicFit) and part._contradicts_order() for part in tested
            )

        described = with_order_check(partial(super()._describe, **options), contradicted)
        if self._adjusted is None:
            return described
        return with_adjustment(described, self._adjusted, options.get("level", 0.95))

    def _outline(self) -> Description:
        """What all levels have in common, and then what differs if they are few."""
        outlines = [part._outline() for part in self._parts[:_LEVELS_DESCRIBED]]
        each = [dict(outline.facts) for outline in outlines]
        levels = as_text(self._grouping.values(self._grouping.keys[: len(each)]))
        facts: list[tuple[str, object]] = [
            ("Within", f"{self.within}, {len(self._parts):,} levels")
        ]
        for name in dict.fromkeys(name for own in each for name in own):
            if name in ("Data", "Quantile", "Increasing", "Decreasing"):
                facts.append((name, each[0][name]))
            elif name not in ("Distinct rows", "Fitted levels") and len(self._parts) == len(each):
                pairs = [
                    (level, own[name])
                    for level, own in zip(levels, each, strict=True)
                    if name in own
                ]
                is_shared = all(value == "rows" for _, value in pairs)
                facts += [(name, "rows")] if is_shared else [(f"{name} ({k})", v) for k, v in pairs]
        notes = [note for note in outlines[0].notes if all(note in one.notes for one in outlines)]
        return Description(outlines[0].title, facts, notes=notes)

    def _details(self) -> dict[str, Any]:
        shared = ("estimator", "model", "family", "quantile", "increasing", "decreasing")
        details = {k: v for k, v in self._parts[0]._details().items() if k in shared}
        return {**details, "shape": self.params.shape, "within": self.within}

    def _replica(self, contamination: Contamination | None) -> Replica:
        if self._adjusted is None or contamination is not None:
            replicas = [part._replica(contamination) for part in self._parts]
            source = replicas[0].source

            def refits(rng: np.random.Generator) -> list[Any]:
                return [replica.refit(rng) for replica in replicas]
        else:
            draw, source = self._adjusted._model.sampler([p.params for p in self._parts]), SOURCE

            def refits(rng: np.random.Generator) -> list[Any]:
                return AdjustedFit.of_all(draw(rng))

        return Replica(lambda rng: self.of(self._grouping, refits(rng), 0), self.params, source)
