"""Simulation studies of estimators, and the check that every fit can run on itself."""

from rootn.simulation.entry import study
from rootn.simulation.result import Study
from rootn.simulation.stored import load_study

__all__ = ["Study", "load_study", "study"]
