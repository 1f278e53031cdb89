import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rootn as rn
from tests.support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

LEVELS = pd.read_csv(ROOT / "examples/portpirie.csv")["level"]


def test_a_summary_shows_what_was_held_and_the_other_shape():
    fit = rn.mle("genextreme", LEVELS, fixed={"scale": 0.2})
    words = " ".join(fit.summary(level=0.9, method="wald").split())
    assert "Held scale = 0.2" in words
    assert f"ξ = −c {-fit.params[0]:.7g}" in words
    assert "90%, wald" in words


def test_a_summary_keeps_enough_digits_far_from_zero():
    fit = rn.mle("norm", LEVELS + 1e9)
    cells = next(line for line in fit.summary().splitlines() if line.startswith("loc")).split()
    assert_allclose([float(cell) for cell in cells[3:]], fit.conf_int()[0], rtol=0, atol=1e-3)


def test_labels_stay_text():
    groups = ["$x$", "<b>", "[red]", "\x1b[2J"]
    fit = rn.mle(rn.regression("y ~ 0 + g"), {"g": groups * 3, "y": np.arange(12.0)})
    assert all(f"g[{group}]" in str(fit) for group in groups[:3])
    assert "\x1b" not in str(fit)
    assert "<b>" not in fit._repr_html_()
    assert "g[&lt;b&gt;]" in fit._repr_html_()
    axes = fit.plot(kind="profile", names="g[$x$]")
    axes.figure.canvas.draw()
    assert axes.get_xlabel() == r"g[\$x\$]"


def test_plots_draw_the_fitted_law():
    fit = rn.mle("genextreme", LEVELS)
    x, y = fit.plot().lines[0].get_data()
    assert_allclose(y, stats.genextreme.pdf(x, *fit.params))
    fitted, seen = fit.plot(kind="qq").collections[0].get_offsets().T
    assert_allclose(seen, np.sort(LEVELS))
    assert_allclose(fitted, stats.genextreme.ppf((np.arange(65) + 0.5) / 65, *fit.params))
    x, y = fit.plot(kind="profile")[0].lines[0].get_data()
    assert y[3] == pytest.approx(
        2 * (fit.loglik - rn.mle("genextreme", LEVELS, fixed={"c": x[3]}).loglik)
    )
    counts = rn.mle("poisson", [0, 1, 2, 3], counts=[10, 12, 6, 2])
    k, roots = counts.plot().lines[0].get_data()
    assert_allclose(roots**2, 30 * stats.poisson.pmf(k, 1))


def test_the_curve_of_censored_data_is_kaplan_and_meiers():
    table = pd.read_csv(ROOT / "examples/lung.csv")
    x, y = rn.mle("weibull_min", table, lower="lower", upper="upper").plot().lines[0].get_data()
    peer = stats.ecdf(stats.CensoredData.right_censored(table["lower"], np.isinf(table["upper"])))
    assert_allclose(y, peer.sf.evaluate(x), atol=5e-3)


def test_quantile_residuals_of_a_right_count_model_are_normal():
    rng = np.random.default_rng(0)
    x = rng.normal(size=500)
    fit = rn.mle(rn.regression("y ~ x", "poisson"), {"x": x, "y": rng.poisson(np.exp(x))})
    assert (
        stats.kstest(fit.plot(kind="qq").collections[0].get_offsets()[:, 1], "norm").pvalue > 1e-3
    )
    assert_allclose(fit.plot().collections[0].get_offsets()[:, 0], x)
