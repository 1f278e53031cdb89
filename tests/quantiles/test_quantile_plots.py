import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.patches import StepPatch

import rootn as rn

RNG = np.random.default_rng(0)
DOSE = np.repeat([1, 2, 4, 8, 16], 30)
TABLE = {"dose": DOSE, "age": RNG.random(150), "y": np.log(DOSE) + RNG.normal(size=150)}


def steps(ax):
    return {patch.get_label(): patch.get_data() for patch in ax.findobj(StepPatch)}


def test_the_plot_between_doses_is_the_prediction():
    fit, between = rn.isotonic("y ~ dose", TABLE, quantile=0.5), [1.5, 3, 7, 13]
    drawn = steps(fit.plot())
    assert drawn["50% quantile"].edges.tolist() == [1, 2, 4, 8, 16]
    assert (drawn["50% quantile"].values == fit.predict(between)).all()
    shading = drawn["95% intervals"]
    assert (np.c_[shading.baseline, shading.values] == fit.predict_interval(between)).all()


def test_the_fan_is_the_predicted_quantiles():
    law = rn.isotonic_distribution("y ~ dose", TABLE)
    fan = steps(law.plot())["middle 80%"]
    expected = law.predict([1.5, 3, 7, 13], quantile=[0.1, 0.9])
    assert (np.c_[fan.baseline, fan.values] == expected).all()


def test_a_map_is_the_prediction_on_its_grid():
    law = rn.isotonic_distribution(rn.Order.grid((10, 15)), TABLE["y"])
    mesh = law.plot(plt.subplots()[1]).collections[0].get_array()
    assert (mesh.T.ravel() == law.tidy()["50%"].to_numpy()).all()


@pytest.mark.parametrize(
    ("model", "data", "panels"),
    [
        ("y ~ dose + age", TABLE, 3),
        ("y ~ x", {"x": [3], "y": [1]}, 1),
        (rn.Order.points(RNG.random((30, 4))), RNG.random(30), 3),
        (rn.Order.tree([-1, 0, 0]), [2, 1, 3], 1),
    ],
)
def test_every_kind_of_order_draws(model, data, panels):
    for result in (rn.isotonic(model, data, quantile=0.8), rn.isotonic_distribution(model, data)):
        axes = np.ravel(result.plot())
        axes[0].figure.draw_without_rendering()
        assert len(axes) == panels
