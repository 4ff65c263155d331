"""Timing work, comparing answers, and printing figures."""

import math
import os
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from .servers import Rows, Server

Runner = Callable[[str], Rows]
TURNS = 3


@dataclass
class Setup:
    folder: Path
    scale: float
    seconds: int


def timed(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def warm_time(run: Runner, sql: str, repeats: int = 5) -> float:
    """The median, after one run that fills the caches."""
    run(sql)
    return statistics.median(timed(run, sql) for _ in range(repeats))


def compare(engines: Sequence[Runner], sql: str, repeats: int = 5) -> list[float]:
    """Each engine's median time, once all have given the same answer."""
    first, *others = (run(sql) for run in engines)
    for answer in others:
        if len(answer) != len(first) or not all(map(same_row, first, answer)):
            raise AssertionError(f"the answers differ: {sql}\n{first[:3]}\n{answer[:3]}")
    return [statistics.median(timed(run, sql) for _ in range(repeats)) for run in engines]


def rates_in_turn(servers: Sequence[Server], script: str | None, clients: int, seconds: int, mode: str) -> list[float]:
    """Each server's median rate. They take turns, as a disk's speed changes from one minute to the next."""

    def rate(server: Server) -> float:
        os.sync()
        return server.rate(script, clients, max(1, seconds // TURNS), mode=mode)

    turns = [[rate(server) for server in servers] for _ in range(TURNS)]
    return [statistics.median(rates) for rates in zip(*turns, strict=True)]


def same_row(left: Sequence[object], right: Sequence[object]) -> bool:
    """Floats differ with the order in which they were summed, and DuckDB does not pad char(n)."""
    return all(
        math.isclose(a, b, rel_tol=1e-9)
        if isinstance(a, float | Decimal) and isinstance(b, float | Decimal)
        else str(a).rstrip() == str(b).rstrip()
        for a, b in zip(left, right, strict=True)
    )


def geometric_means(rows: Sequence[Sequence[float]]) -> list[float]:
    return [statistics.geometric_mean(column) for column in zip(*rows, strict=True)]


def heading(*names: str) -> None:
    row(*names)
    row("---", *["--:"] * (len(names) - 1))


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def rivals_heading() -> None:
    heading("Work", "Bennu", "PostgreSQL", "DuckDB", "Against PostgreSQL", "Against DuckDB")


def against_rivals(
    work: str, figures: Sequence[float], show: Callable[[float], str], more_is_better: bool = False
) -> None:
    """`figures` are Bennu's, PostgreSQL's and perhaps DuckDB's. A ratio above 1 is a win for Bennu."""
    ours, *rivals = figures
    ratios = [f"{ours / rival if more_is_better else rival / ours:.2f}x" for rival in rivals]
    missing = [""] * (3 - len(figures))
    row(work, *map(show, figures), *missing, *ratios, *missing)


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} µs"


def megabytes(size: float) -> str:
    return f"{size / 2**20:,.0f} MB"


def per_second(rate: float) -> str:
    return f"{rate:,.0f}/s"
