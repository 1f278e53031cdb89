"""rootn leaves the process as it found it, and bears with the process that it finds."""

import contextlib
import io
import os
import subprocess
import sys
import time
import warnings

import joblib
import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import psutil
import pytest
from jupyter_client.manager import KernelManager

import rootn as rn
from tests.support import ROOT

PATIENCE = 120
MAXIMA = [40, 38, 36, 39, 41, 43, 37, 42, 39.5, 38.5]


def test_every_plot_shows_in_a_fresh_notebook(tmp_path):
    cells = [
        f"import rootn as rn; fit = rn.mle('norm', {MAXIMA}); fit.plot();",
        "fit.plot();",
        "import matplotlib.pyplot as plt; plt.plot([1, 2]);",
    ]
    environment = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    manager = KernelManager(ip="127.0.0.1", connection_file=str(tmp_path / "kernel.json"))
    manager.start_kernel(env=environment | {"IPYTHONDIR": str(tmp_path)})
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(PATIENCE)
        for cell in cells:
            messages = []
            client.execute_interactive(cell, output_hook=messages.append, timeout=PATIENCE)
            images = sum("image/png" in message["content"].get("data", ()) for message in messages)
            assert images == 1, cell
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_a_plot_styles_its_own_artists_and_sets_nothing(monkeypatch):
    fit = rn.mle("norm", MAXIMA)
    with mpl.rc_context({"text.usetex": True}):
        theirs, ours = plt.subplots(1, 2)[1]
        title, legend = theirs.set_title(r"\alpha"), theirs.legend(handles=[])
        with monkeypatch.context() as patch:
            patch.setattr(mpl, "rc_context", None)
            before = dict(mpl.rcParams)
            fit.plot(ours)
            figure = np.ravel(fit.plot())[0].figure
            assert dict(mpl.rcParams) == before
    assert title.get_usetex()
    assert legend.get_frame_on()
    assert not any(text.get_usetex() for text in figure.findobj(mpl.text.Text))
    assert not any(legend.get_frame_on() for legend in figure.findobj(mpl.legend.Legend))
    assert not figure.axes[0].spines["top"].get_visible()


@pytest.fixture
def eager_threads():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with joblib.parallel_config(backend="threading"):
        yield
    sys.setswitchinterval(interval)


def _table(n, rng):
    return {"x": rng.normal(size=n), "g": list("ab") * (n // 2), "y": rng.normal(size=n)}


@pytest.mark.usefixtures("eager_threads")
def test_a_run_in_threads_leaves_the_warning_filters():
    fit, model = rn.mle("logistic", MAXIMA), rn.regression("y ~ x + g")
    rn.mle(model, _table(12, np.random.default_rng(0)))  # Imports may add filters of their own.
    before, options = list(warnings.filters), {"reps": 60, "rng": 1, "n_jobs": 2, "method": "wald"}
    fit.check(alternatives=False, **options)
    assert warnings.filters == before
    rn.study(lambda table: rn.mle(model, table), _table, truth={"x": 0}, sizes=12, **options)
    assert warnings.filters == before


ENDLESS_RUN = """
import joblib, sys, time
from rootn.runtime.runner import run
with joblib.parallel_config(backend=sys.argv[1]):
    run(lambda i: time.sleep(600 * i), [0, 1], lambda *_: print(flush=True), n_jobs=3)
"""


@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_a_killed_run_takes_its_busy_and_its_idle_workers_along(backend):
    command = [sys.executable, "-c", ENDLESS_RUN, backend]
    with psutil.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        run.stdout.readline()
        workers = run.children(recursive=True)
        run.kill()
    assert len(workers) >= 3
    deadline = time.monotonic() + PATIENCE / 4
    while (left := list(filter(_is_alive, workers))) and time.monotonic() < deadline:
        time.sleep(0.05)
    for worker in left:
        worker.kill()
    assert not left


def _is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def _zeroed_in_the_middle(content):
    return (
        content[: len(content) // 4].ljust(len(content) // 4 + 64, b"\0")
        + content[len(content) // 4 + 64 :]
    )


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda content: content[:-40], lambda _: b"words", _zeroed_in_the_middle],
    ids=["empty", "cut short", "other content", "zeroed"],
)
def test_a_damaged_kernel_cache_is_made_again(tmp_path, monkeypatch, suffix, damage):
    from numba import config

    from rootn.runtime.jit import kernel

    def doubled(x):
        return 2 * x

    def loads():
        compiled = kernel(doubled)
        assert compiled(21) == 42
        return compiled.stats.cache_hits.total()

    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    assert (loads(), loads()) == (0, 1)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert (loads(), loads()) == (0, 1)


@pytest.mark.filterwarnings("ignore::rootn.FitWarning")
@pytest.mark.parametrize("encoding", ["cp1252", "cp437", "ascii"])
def test_results_print_on_a_console_without_greek(encoding):
    table = {"доза": [1, 2, 3, 4, 5, 6], "y": [1.2, 1.9, 3.3, 3.8, 5.1, 6.4]}
    extremes, line = rn.mle("genextreme", MAXIMA), rn.mle(rn.regression("y ~ доза"), table)
    results = [
        extremes,
        line,
        rn.min_divergence("norm", MAXIMA),
        rn.isotonic("y ~ доза", table),
        line.check(reps=5, rng=1, method="wald"),
    ]
    console = io.TextIOWrapper(io.BytesIO(), encoding)
    with contextlib.redirect_stdout(console):
        print(*results, sep="\n", flush=True)
        rows = [row for row in str(line).splitlines() if row.startswith(("Intercept", "\\u0434"))]
    assert "Shape xi" in console.buffer.getvalue().decode(encoding)
    assert len(rows) == 2
    assert len(rows[0]) == len(rows[1])
    assert "Shape ξ" in str(extremes)
