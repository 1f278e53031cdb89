"""Every title and name stays on the page, and stays as it was typed."""

import numpy as np
import pytest
from matplotlib.text import Text

import rootn as rn

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

RESPONSE = r"weekly cost of all the care given in the first year after leaving, in $\frac$ per head"
PREDICTOR = r"_arm_of_the_trial_$\bad$_as_randomised_at_the_first_visit"
KINDS = {
    "fit": {"x": PREDICTOR, "method": "wald"},
    "survival": {"method": "wald"},
    "return_level": {"method": "wald"},
    "coefficients": {"method": "wald"},
    "residuals": {"x": PREDICTOR},
    "qq": {},
}


@pytest.fixture(scope="module")
def fit(table):
    levels = table["g"].map({"a": r"$\nonsense$", "b": "_hidden", "c": "a long name " * 8})
    data = table.assign(**{RESPONSE: table["years"], PREDICTOR: levels})
    return rn.mle(rn.regression(f"`{RESPONSE}` ~ `{PREDICTOR}` + x + y + k", "gamma"), data)


@pytest.mark.parametrize("kind", KINDS)
def test_long_and_odd_names_are_drawn_whole(fit, kind):
    axes = fit.plot(kind=kind, **KINDS[kind])
    axes.figure.canvas.draw()  # As mathematics, these names would raise an error.
    legend = axes.get_legend()
    texts = [
        axes.title,
        axes.xaxis.label,
        axes.yaxis.label,
        *(legend.findobj(Text) if legend else []),
    ]
    corners = np.vstack(
        [text.get_window_extent().get_points() for text in texts if text.get_text()]
    )
    assert (corners >= 0).all()
    assert (corners <= axes.figure.bbox.size).all()
    assert axes.get_position().height > 0.3
    if kind in ("fit", "return_level"):
        assert " ".join(axes.get_ylabel().split()) == RESPONSE.replace("$", r"\$")
    if kind == "survival":
        assert len(legend.get_texts()) == 5


def test_a_short_title_is_left_alone(table):
    axes = rn.mle(rn.regression("y ~ x"), table).plot(kind="qq")
    assert axes.get_title() == "y ~ x (norm, identity link)"
