"""The README's command with no compiled kernels, against the same command run again."""

import os
import resource
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import within

ROOT = Path(__file__).parents[2]


def run(quick):
    line = next(s for s in (ROOT / "README.md").read_text("utf-8").splitlines() if "&& rootn" in s)
    arguments = shlex.split(line.split("&& rootn")[1])
    runs = []
    for _ in range(1 if quick else 3):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "examples").symlink_to(ROOT / "examples")
            runs.append([cpu_seconds(arguments, folder) for _ in ("first", "second")])
    first, second = map(min, zip(*runs, strict=True))
    yield within("the README's command, first run against second", first, second, 2)


def cpu_seconds(arguments, folder):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, "kernels"))}
    command = [sys.executable, "-m", "rootn", *arguments]
    subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
