"""The flags that state a model and how its rows were observed."""

import inspect
import re

import numpy as np
import pandas as pd
import pytest

import rootn as rn
from rootn.estimators.divergence import choices as divergence
from rootn.estimators.empirical.estimate import CALIBRATIONS
from rootn.estimators.likelihood import choices as likelihood
from rootn.models.links import LINKS
from tests.cli.test_commands import estimates, strict

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

SEIZURES = 'poisson epilepsy.csv --formula "seizures ~ arm" --cluster patient'
CALLS = {
    'mle binom insecticide.csv --formula "affected ~ log(dose)" --trials total --link probit': (
        rn.regression("affected ~ log(dose)", "binom", trials="total", link="probit"),
        {},
    ),
    'mle gumbel_r venice.csv --formula "level ~ year" --formulas "scale ~ year"': (
        rn.regression("level ~ year", "gumbel_r", formulas={"scale": "~ year"}),
        {},
    ),
    'mle loglogistic gehan.csv --formula "weeks ~ arm" --event relapsed --cov-type model': (
        rn.regression("weeks ~ arm", "fisk"),
        {"event": "relapsed", "cov_type": "model"},
    ),
    "mle norm venice.csv --column year --entry level": (
        "norm",
        {"column": "year", "entry": "level"},
    ),
    "mle norm venice.csv --weights year": ("norm", {"weights": "year"}),
    "mle norm venice.csv --serial year": ("norm", {"serial": "year"}),
    "mle norm portpirie.csv --serial": ("norm", {"serial": True}),
    f"mle {SEIZURES}": (rn.regression("seizures ~ arm", "poisson"), {"cluster": "patient"}),
    "min-divergence norm venice.csv --weights year --serial": (
        "norm",
        {"weights": "year", "serial": True},
    ),
    f"empirical-likelihood {SEIZURES}": (
        rn.regression("seizures ~ arm", "poisson"),
        {"cluster": "patient"},
    ),
    "empirical-likelihood norm mroz.csv --formula 'log(wage) ~ education' "
    "--endogenous education --instruments feducation": (
        rn.regression("log(wage) ~ education", endogenous="education", instruments="feducation"),
        {},
    ),
}


@pytest.mark.parametrize("line", CALLS)
def test_a_flag_is_the_librarys_option(rootn, line):
    model, options = CALLS[line]
    estimator = getattr(rn, line.split()[0].replace("-", "_"))
    fit = estimator(model, pd.read_csv(re.search(r"\w+\.csv", line)[0]), **options)
    assert strict(rootn(f"{line} --json").out) == fit.to_dict()


@pytest.mark.parametrize("command", ["mle", "min-divergence", "empirical-likelihood"])
def test_every_option_is_a_flag(rootn, command):
    functions = getattr(rn, command.replace("-", "_")), rn.regression
    options = {name for own in functions for name in inspect.signature(own).parameters}
    options -= {"model", "data", "family", "names", "bounds", "jacobian", "extra"}
    options -= set() if command == "empirical-likelihood" else {"endogenous", "instruments"}
    flags = set(re.findall(r"--([\w-]+)", rootn(f"{command} --help").out))
    assert {name.replace("_", "-") for name in options} <= flags


@pytest.mark.parametrize(
    ("command", "flag", "choices"),
    [
        ("mle", "--cov-type", likelihood.COV_TYPES),
        ("mle", "--link", LINKS),
        ("min-divergence", "--cov-type", divergence.COV_TYPES),
        ("empirical-likelihood", "--calibration", CALIBRATIONS),
    ],
)
def test_a_flag_offers_all_the_librarys_choices(rootn, command, flag, choices):
    err = rootn(f"{command} norm portpirie.csv {flag} other").err
    assert all(f'"{choice}"' in err or f"'{choice}'" in err for choice in choices)


def test_clusters_are_labels(rootn):
    saved = "id,y\n1.1,1\n1.1,2\n1.10,4\n1.10,3\n2,7\n2,9\n"
    assert "3 clusters" in rootn("mle norm - --cluster id", saved).out


def test_a_formula_reads_only_its_own_columns_however_they_are_named(rootn):
    saved = "sepal.length,x,Y,day\n1,2,1.5,01/02/2024\n2,1,2.5,02/03/2024\n4,5,3,\n3,3,7,\n5,9,1,\n"
    outcome = rootn("mle norm - --json --formula 'y ~ Sepal.Length + I(pi*x - x.mean())'", saved)
    x = np.array([2, 1, 5, 3, 9])
    design = np.c_[np.ones(5), [1, 2, 4, 3, 5], np.pi * x - 4]
    assert estimates(outcome)[:3] == pytest.approx(np.linalg.lstsq(design, [1.5, 2.5, 3, 7, 1])[0])


def test_a_formula_sees_none_of_the_programs_variables(rootn):
    assert "no column 'arguments'" in rootn("mle norm venice.csv --formula 'level ~ arguments'").err


def test_terms_choose_the_rows(rootn):
    line = "mle norm warpbreaks.csv --formula 'breaks ~ wool + C(tension, Sum)' --json"
    rows = strict(rootn(line).out)["estimates"]
    chosen = strict(rootn(f"{line} --terms 'C(tension, Sum),scale'").out)["estimates"]
    assert [row["term"] for row in chosen] == [row["term"] for row in rows[2:]]


@pytest.mark.parametrize(("flag", "source"), [("", "own clusters"), ("--no-resample", "model")])
def test_a_check_resamples_or_not(rootn, flag, source):
    outcome = rootn(f"mle {SEIZURES} --check --reps 3 --no-alternatives --json {flag}")
    assert source in strict(outcome.out)["check"]["source"]


def test_notes_name_flags_and_tables_keep_the_users_text(rootn):
    saved = "g,y\nlevel=1,1\nlevel=1,2.5\nlevel=2,4\nlevel=2,3\nlevel=2,8\n"
    out = rootn("mle norm - --formula 'y ~ g'", saved).out
    assert "--cov-type model gives" in out
    assert "g[T.level=2]" in out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--column weeks --link log", "--link belongs to a regression"),
        ("--formula 'weeks ~ 1' --formulas arm", "--formulas takes a parameter's"),
        ("--formula 'weeks ~ 1' --formulas 'c ~ arm'", "--formulas names 'c'"),
        ("--column weeks --cluster pair --serial", "--serial cannot be combined with --cluster"),
        ("--column weeks --serial pair arm", "--serial takes one column or none"),
        ("--column weeks --cluster pair --cov-type model", "--cov-type model takes .* --cluster"),
        ("--column weeks --event pair", r"Column 'pair' must be 1 .* data row 3 \(line 4\)"),
        ("--column weeks --resample", "--resample is an option of --check"),
    ],
)
def test_a_mistake_names_its_flag(rootn, flags, message):
    status, out, err = rootn(f"mle norm gehan.csv {flags}")
    assert (status, out) == (1, "")
    assert re.fullmatch(rf"Error: {message}.*\n", err)
