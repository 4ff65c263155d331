"""Runs the suites that are asked for, and prints their figures as Markdown tables."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

from .measure import Setup
from .suites import bank, growth, history, phoenix, readings, tpch

SUITES: dict[str, Callable[[Setup], None]] = {
    "readings": readings.run,
    "bank": bank.run,
    "tpch": tpch.run,
    "history": history.run,
    "phoenix": phoenix.run,
    "growth": growth.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; by default all")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every table's size (default: 1)")
    parser.add_argument("--seconds", type=int, default=10, help="how long each pgbench run lasts (default: 10)")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite called {unknown.pop()}")
    for name in options.suites or SUITES:
        with tempfile.TemporaryDirectory(prefix="bennu-benchmark-") as folder:
            print(f"\n## {name}\n", flush=True)
            SUITES[name](Setup(Path(folder), options.scale, options.seconds))


main()
