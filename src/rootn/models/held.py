"""Which of a family's parameters are held, and at what values."""

from collections.abc import Collection, Mapping

from rootn.data.options import check_number
from rootn.models.families.base import BaseFamily
from rootn.runtime.errors import InputError


def held_parameters(family: BaseFamily, fixed: object, free: object) -> dict[str, float]:
    """The values of the parameters that are not estimated, from ``fixed=`` and ``free=``."""
    fixed = {} if fixed is None else fixed
    free = () if free is None else [free] if isinstance(free, str) else free
    if not isinstance(fixed, Mapping) or not isinstance(free, Collection):
        raise InputError('fixed must map names to values, as {"loc": 0}, and free must list names.')
    names = [parameter.name for parameter in family.parameters]
    for name in [*fixed, *free]:
        if not isinstance(name, str) or name not in names:
            raise InputError(f"{family.name} has no parameter {name!r}, only {', '.join(names)}.")
        if name in fixed and name in free:
            raise InputError(f"{name!r} is in both fixed and free.")
    held = {}
    for parameter in family.parameters:
        name = parameter.name
        whole = parameter.role == "integer" or (family.discrete and parameter.role == "loc")
        if name in fixed:
            held[name] = value = check_number(fixed[name], f"fixed[{name!r}]")
            inside = parameter.lower < value < parameter.upper
            closed = parameter.role != "scale" and not family.analytic
            if not (inside or (closed and value in (parameter.lower, parameter.upper))):
                ends = f"({parameter.lower:g}, {parameter.upper:g})"
                raise InputError(f"fixed[{name!r}] must lie in {ends}, not at {value:g}.")
            if whole and not value.is_integer():
                raise InputError(f"fixed[{name!r}] must be a whole number, not {value:g}.")
        elif name in family.defaults and name not in free:
            held[name] = family.defaults[name]
        elif whole:
            raise InputError(
                f"{family.name}'s {name} is a whole number, which cannot be estimated. "
                f'Give it with fixed={{"{name}": ...}}.'
            )
        elif name in family.required and name not in free:
            raise InputError(
                f'{family.name} needs its threshold: fixed={{"{name}": ...}}, or free=["{name}"].'
            )
    if len(held) == len(names):
        raise InputError("Every parameter is held, so there is nothing to estimate.")
    return held
