"""An estimate, an interval that really covers, and the evidence that it does.

Every estimator is called as ``estimator(model, data, *, options)`` and returns a frozen fit.
Names are loaded on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from rootn import sklearn as sklearn
    from rootn.data.files import read_table as read_table
    from rootn.estimators.divergence import min_divergence as min_divergence
    from rootn.estimators.divergence import s_divergence as s_divergence
    from rootn.estimators.empirical import el_test as el_test
    from rootn.estimators.empirical import empirical_likelihood as empirical_likelihood
    from rootn.estimators.isotonic import isotonic as isotonic
    from rootn.estimators.isotonic import isotonic_pmf as isotonic_pmf
    from rootn.estimators.isotonic.limit import limit_law as limit_law
    from rootn.estimators.isotonic.quantiles import isotonic_distribution as isotonic_distribution
    from rootn.estimators.likelihood import mle as mle
    from rootn.inference.distances import hellinger as hellinger
    from rootn.inference.distances import kl_divergence as kl_divergence
    from rootn.inference.fit import Fit as Fit
    from rootn.inference.veall import veall_test as veall_test
    from rootn.models.equations import quantile as quantile
    from rootn.models.families import Family as Family
    from rootn.models.orders import Order as Order
    from rootn.models.regression import regression as regression
    from rootn.report.comparison import compare as compare
    from rootn.runtime.errors import EstimationError as EstimationError
    from rootn.runtime.errors import FitWarning as FitWarning
    from rootn.runtime.errors import InputError as InputError
    from rootn.runtime.errors import RootnError as RootnError
    from rootn.simulation import Study as Study
    from rootn.simulation import load_study as load_study
    from rootn.simulation import study as study

_HOMES = {
    "EstimationError": "runtime.errors",
    "Family": "models.families",
    "Fit": "inference.fit",
    "FitWarning": "runtime.errors",
    "InputError": "runtime.errors",
    "Order": "models.orders",
    "RootnError": "runtime.errors",
    "Study": "simulation",
    "compare": "report.comparison",
    "el_test": "estimators.empirical",
    "empirical_likelihood": "estimators.empirical",
    "hellinger": "inference.distances",
    "isotonic": "estimators.isotonic",
    "isotonic_distribution": "estimators.isotonic.quantiles",
    "isotonic_pmf": "estimators.isotonic",
    "kl_divergence": "inference.distances",
    "limit_law": "estimators.isotonic.limit",
    "load_study": "simulation",
    "min_divergence": "estimators.divergence",
    "mle": "estimators.likelihood",
    "quantile": "models.equations",
    "read_table": "data.files",
    "regression": "models.regression",
    "s_divergence": "estimators.divergence",
    "study": "simulation",
    "veall_test": "inference.veall",
}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name == "sklearn":
            return import_module("rootn.sklearn")
        if name not in _HOMES:
            raise AttributeError(f"module 'rootn' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"rootn.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
