"""Reading a large CSV against pandas, and the README's command as a whole process."""

import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import rootn as rn
from benchmarks.harness import race, within
from rootn.runtime.errors import quiet

ESOPH = Path(__file__).parents[2] / "examples" / "esoph.csv"
FORMULA = "cases ~ age + alcohol + tobacco"


def run(quick):
    yield from _reading(10**6 if quick else 10**7)
    yield _wide(100 if quick else 1000)
    yield _whole_process(3 if quick else 7)


def _reading(size):
    rng, block = np.random.default_rng(0), 10**5
    numbers = pd.DataFrame(
        {
            "x": rng.random(block),
            "group": rng.integers(0, 100, block),
            "y": rng.normal(size=block).round(4),
        }
    )
    labelled = numbers.assign(group=rng.choice(["low", "mid", "high"], block))
    days = pd.date_range("2020-01-01", periods=1000, unit="us")
    dated = numbers.assign(group=rng.choice(days, block))
    quoted = numbers.assign(group=rng.choice(["Oslo, north", "Oslo, south"], block))
    gapped = numbers.assign(y=numbers["y"].mask(rng.random(block) < 0.01))
    files = {
        "of numbers": (numbers, "", {}),
        "with a title, semicolons and decimal commas": (
            numbers,
            "A title\r\n\r\n",
            {"sep": ";", "decimal": ","},
        ),
        "one of them labels": (labelled, "", {}),
        "one of them labels with commas": (quoted, "", {}),
        "one of them dates": (dated, "", {}),
        'with "." for missing values': (gapped, "", {"na_rep": "."}),
    }
    for name, (table, title, style) in files.items():
        text = table.to_csv(index=False, lineterminator="\r\n" if title else "\n", **style)
        header, rows = text.split("\n", 1)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "large.csv"
            path.write_bytes(f"{title}{header}\n".encode() + rows.encode() * (size // block))
            told = {key.replace("na_rep", "na_values"): value for key, value in style.items()}
            with quiet():  # The title is reported.
                (ours, read), (theirs, peer) = race(
                    partial(rn.read_table, path),
                    partial(pd.read_csv, path, skiprows=title.count("\n"), **told),
                    seconds=size / 2e6,
                )
        written = pd.concat([table] * (size // block), ignore_index=True)
        if not read.astype(written.dtypes).equals(written) or peer.shape != read.shape:
            raise AssertionError("The table that was read is not the one that was written.")
        yield within(f"`read_table`, {size:,} rows in 3 columns, {name}", ours, theirs, 4)


def _wide(size):
    values = np.random.default_rng(0).normal(size=(size, 10_000)).round(4)
    table, wanted = pd.DataFrame(values).add_prefix("gene"), ["gene7", "gene9000"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "wide.csv"
        np.savetxt(path, values, "%.4f", ",", header=",".join(table), comments="")
        (ours, read), (theirs, peer) = race(
            partial(rn.read_table, path, wanted), partial(pd.read_csv, path, usecols=wanted)
        )
    if not read.equals(table[wanted]) or peer.shape != read.shape:
        raise AssertionError("The columns that were read are not those that were written.")
    return within(f"`read_table`, 2 of 10,000 columns, {size:,} rows", ours, theirs, 4)


def _whole_process(turns):
    fit = [sys.executable, "-m", "rootn", "isotonic", FORMULA, ESOPH, "--trials", "subjects"]
    imports = [sys.executable, "-c", "import scipy.stats, pandas, numba"]
    printed = subprocess.check_output(fit, text=True)  # The first run compiles.
    if printed.strip() != rn.isotonic(FORMULA, pd.read_csv(ESOPH), trials="subjects").summary():
        raise AssertionError("The command and the library disagree.")
    ours, baseline = np.min([(_cpu_time(fit), _cpu_time(imports)) for _ in range(turns)], axis=0)
    return within("the README's fit, whole process, against the imports alone", ours, baseline, 2)


def _cpu_time(command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
