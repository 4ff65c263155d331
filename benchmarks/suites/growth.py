"""Ten times the data in the same memory. Bennu alone."""

import statistics
import threading
from collections.abc import Iterator

from ..measure import Setup, duration, heading, megabytes, per_second, row, timed
from ..servers import Bennu
from . import readings


def figures(setup: Setup, rows: int) -> Iterator[tuple[str, str]]:
    file = setup.folder / "readings.csv"
    readings.write_file(file, rows)
    with Bennu() as bennu:
        bennu.run(readings.CREATE)
        yield "One COPY of it all", duration(timed(bennu.copy_in, "readings", file))
        yield "Compaction after it", duration(timed(bennu.settle))
        peak = bennu.process_figure("status", "VmHWM")
        bennu.stop()
        yield "Restart", duration(timed(bennu.start))
        yield (
            "Six scans, with Bennu's caches cold",
            duration(sum(timed(bennu.run, sql) for sql in readings.scans(rows).values())),
        )
        yield "Point reads all over the table", per_second(bennu.rate(readings.point_read(rows), 8, setup.seconds))
        cached = readings.point_read(10 * readings.HOSTS)
        bennu.rate(cached, 8, setup.seconds)
        yield "Point reads of cached rows", per_second(bennu.rate(cached, 8, setup.seconds))
        yield (
            "99th percentile of those, under scans and upserts",
            duration(latency_under_load(bennu, setup, rows, cached)),
        )
        yield (
            "Bytes written for each byte of random upserts",
            f"{write_amplification(bennu, setup, rows, file.stat().st_size):.1f}",
        )
        yield "Peak resident memory", megabytes(1024 * max(peak, bennu.process_figure("status", "VmHWM")))


def latency_under_load(bennu: Bennu, setup: Setup, rows: int, script: str) -> float:
    scripts = [readings.scans(rows)["GROUP BY, 12 groups"], readings.upsert(rows, 100)]
    loads = [threading.Thread(target=bennu.rate, args=(load, 1, setup.seconds)) for load in scripts]
    for load in loads:
        load.start()
    bennu.rate(script, 1, setup.seconds, "--log", "--log-prefix=latency")
    for load in loads:
        load.join()
    lines = next(bennu.root.glob("latency.*")).read_text().splitlines()
    return statistics.quantiles((int(line.split()[2]) for line in lines), n=100)[98] / 1e6


def write_amplification(bennu: Bennu, setup: Setup, rows: int, csv_bytes: int) -> float:
    """What reached the disk, over the size of the upserted rows as CSV."""
    before, seconds = bennu.process_figure("io", "write_bytes"), 3 * setup.seconds
    upserted = bennu.rate(readings.upsert(rows, 100), 4, seconds) * seconds * 100
    bennu.run("CHECKPOINT")
    return (bennu.process_figure("io", "write_bytes") - before) / (upserted * csv_bytes / rows)


def run(setup: Setup) -> None:
    sizes = [int(readings.ROWS * setup.scale * factor) for factor in (1, 10)]
    small, large = (dict(figures(setup, rows)) for rows in sizes)
    heading("Work", *(f"{rows:,} rows" for rows in sizes))
    for work in small:
        row(work, small[work], large[work])
