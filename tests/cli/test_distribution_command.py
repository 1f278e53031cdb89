import json

import pandas as pd
import pytest

COMMAND = "isotonic-distribution 'breaks ~ tension' warpbreaks.csv --categories tension=L,M,H"


def test_the_table_has_the_chosen_quantiles(rootn, tmp_path):
    outcome = rootn(
        f"{COMMAND} --decreasing tension --quantile 0.5,0.9 --output q.csv --plot q.png"
    )
    assert outcome.status == 0
    assert "Isotonic distributional regression" in outcome.out
    assert (tmp_path / "q.png").stat().st_size > 10_000
    # The groups' own quantiles are already in order.
    groups = pd.read_csv("warpbreaks.csv").groupby("tension")["breaks"]
    table = pd.read_csv("q.csv", index_col="tension")
    for column, place in (("50%", 8), ("90%", 16)):
        assert table[column].to_dict() == {name: sorted(group)[place] for name, group in groups}


def test_counts_and_dropped_rows_as_json(rootn):
    line = "isotonic-distribution 'y ~ x' - --counts n --missing drop --json"
    content = json.loads(rootn(line, "x,y,n\n1,5,4\n1,7,1\n3,NA,1\n").out)
    assert (content["nobs"], content["dropped"]) == (5, 1)
    assert [content["estimates"][0][name] for name in ("75%", "90%")] == [5, 7]


@pytest.mark.parametrize("text", ["90", "median", "0.5,1"])
def test_a_bad_quantile_is_refused(rootn, text):
    outcome = rootn(f"{COMMAND} --quantile {text}")
    assert outcome.status == 1
    assert "--quantile takes numbers between 0 and 1" in outcome.err
