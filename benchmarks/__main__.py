"""Run benchmarks and print a Markdown table for each.

Every module under ``speed``, ``coverage`` and ``atlas`` has a ``run(quick)`` that yields rows.
"""

import argparse
import pkgutil
import sys
from importlib import import_module
from pathlib import Path


def main() -> int:
    names = [
        f"{group}.{module.name}"
        for group in ("speed", "coverage", "atlas")
        for module in pkgutil.iter_modules([str(Path(__file__).parent / group)])
        if not module.name.startswith("_") and module.name != "settings"
    ]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("which", nargs="*", help=f"speed, coverage, atlas, or: {', '.join(names)}")
    parser.add_argument("--quick", action="store_true", help="smaller sizes, fewer replications")
    arguments = parser.parse_args()
    chosen = [name for name in names if name.startswith(tuple(arguments.which) or "")]
    if not chosen:
        parser.error(f"no benchmark begins with {arguments.which}")
    missed = 0
    for name in chosen:
        print(f"\n### {name}\n\n| task | measured | target | met |\n| --- | --- | --- | --- |")
        for row in import_module(f"benchmarks.{name}").run(arguments.quick):
            verdict = "yes" if row.met else "**no**"
            print(f"| {row.task} | {row.figure} | {row.target} | {verdict} |", flush=True)
            missed += not row.met
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
