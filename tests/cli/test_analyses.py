"""The worked analyses quote the numbers that their commands give."""

import re
import shutil

import pytest

from tests.support import ROOT

SECTIONS = (ROOT / "docs/analyses.md").read_text("utf-8").split("\n## ")[1:-1]
NUMBER = r"\d[\d,]*(?:\.\d+)?"


def block(section, language):
    return re.search(rf"```{language}\n(.*?)\n```", section, re.S)[1]


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.partition("\n")[0])
def test_the_table_and_the_sentence_are_the_commands(rootn, section):
    shutil.copytree(ROOT / "examples", "examples")
    command = block(section, "sh").replace("\\\n", " ").removeprefix("rootn ")
    printed = rootn(command.partition("--plot ")[0]).out.splitlines()
    printed = [row for row in printed if "conf_high" not in row]
    quoted = []
    for row in block(section, "text").splitlines()[1:]:
        *term, estimate, low, high = row.split()
        (cells,) = [own.split()[len(term) :] for own in printed if own.split()[: len(term)] == term]
        found = cells if len(cells) == 3 else [cells[0], *cells[2:4]]
        quoted += map(float, (estimate, low, high))
        assert list(map(float, found)) == pytest.approx(quoted[-3:], rel=2e-3), row
    sentence = " ".join(re.findall(r"^> (.*)", section, re.M))
    for text in re.findall(NUMBER, re.sub(r"95%|100-year|ED50|1981", "", sentence)):
        digits = len(text.partition(".")[2]) or -len(re.search(r"0*$", text)[0])
        gap = min(abs(float(text.replace(",", "")) - value) for value in quoted)
        assert gap <= 0.5001 * 10**-digits, text
