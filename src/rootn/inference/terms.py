"""The parameters that belong to each term of a regression's formulas."""

import re

from rootn.models.row_model import RowModel

_WRAPPED = re.compile(r"C\(\s*`?([^,()`]+?)`?\s*(,.*)?\)")


def term_parameters(model: RowModel | None) -> dict[str, list[str]]:
    """The names of each term's estimated coefficients. ``race`` also stands for ``C(race)``."""
    if model is None:
        return {}
    terms, bare = {}, {}
    for parameter, linear in zip(model.law.chart.names, model.predictors.linear, strict=True):
        if linear is None:
            continue
        encoder, prefix = linear.encoder, "" if linear is model.main else f"{parameter}~"
        for label, columns in encoder.terms.items():
            pairs = zip(encoder.names[columns], encoder.estimated[columns], strict=True)
            names = [name for name, estimated in pairs if estimated]
            if names and label != "1":
                terms[prefix + label] = names
                if wrapped := _WRAPPED.fullmatch(label):
                    bare[prefix + wrapped[1]] = names
    return bare | terms


def squeezed(name: str) -> str:
    """A name without what may be typed in several ways: its spaces and its kind of quotes."""
    return "".join(name.split()).replace('"', "'")
