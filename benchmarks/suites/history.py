"""What keeping the past costs: many versions, time ranges, change feeds and expiry. Bennu alone."""

import re
import time

from ..measure import Setup, duration, heading, megabytes, row, warm_time
from ..servers import Bennu
from .readings import FIRST_TIME, HOSTS, ROWS, TIME_STEP

BATCH = 10_000


def ratio_row(work: str, before: float, after: float) -> None:
    row(work, duration(before), duration(after), f"{after / before:.2f}x")


def hot_row(bennu: Bennu, setup: Setup) -> None:
    updates, read = int(1_000_000 * setup.scale), "SELECT n FROM hot WHERE k = 1;"
    bennu.run("CREATE TABLE hot (k integer PRIMARY KEY, n bigint); INSERT INTO hot VALUES (1, 0)")
    before = 1 / bennu.rate(read, 1, setup.seconds)
    # Each update is a commit of its own. Waiting for the disk a million times would only lengthen the run.
    script = "SET LOCAL synchronous_commit = off \\; UPDATE hot SET n = n + 1 WHERE k = 1;"
    bennu.pgbench("--no-vacuum", f"--transactions={updates}", script=script)
    if bennu.run(read) != [(updates,)]:
        raise AssertionError("updates were lost")
    ratio_row(
        f"Reading a row, before and after {updates:,} updates of it", before, 1 / bennu.rate(read, 1, setup.seconds)
    )


def many_versions(bennu: Bennu, setup: Setup) -> None:
    times = []
    for versions in 1, 10:
        table = f"versions_{versions}"
        bennu.run(f"CREATE TABLE {table} (k bigint PRIMARY KEY, a bigint, b double precision) VERSIONS = 10")
        for version in range(versions):
            numbers = f"generate_series(1, {int(1_000_000 * setup.scale)}) AS g"
            bennu.run(f"UPSERT INTO {table} SELECT g, g % 1000 + {version}, g % 77 + {version} FROM {numbers}")
        bennu.settle()
        times.append(warm_time(bennu.run, f"SELECT sum(a), max(b) FROM {table}", repeats=21))
    ratio_row("Scanning the present, with one version of each cell and with ten", *times)


def polling(bennu: Bennu, setup: Setup) -> None:
    """The changes are spread evenly. They share three blocks of the smallest table, and have one each in the others."""
    times, largest = [], int(ROWS * setup.scale)
    for number, rows in enumerate([10_000, largest // 10, largest]):
        table = f"polled_{number}"
        bennu.run(f"CREATE TABLE {table} (k bigint PRIMARY KEY, v bigint)")
        bennu.run(f"INSERT INTO {table} SELECT g, 0 FROM generate_series(1, {rows}) AS g")
        since = bennu.run("SELECT clock_timestamp()")[0][0]
        bennu.run(f"UPDATE {table} SET v = 1 WHERE k % {rows // 100} = 0")
        bennu.settle()
        times.append((rows, warm_time(bennu.run, f"SELECT * FROM changes('{table}', '{since}')", repeats=21)))
    *smaller, (_, last) = times
    for rows, first in smaller:
        ratio_row(f"Polling 100 changes, in a table of {rows:,} rows and of {largest:,}", first, last)


def newest_readings(bennu: Bennu, setup: Setup) -> None:
    rows = int(ROWS * setup.scale)
    bennu.run("CREATE TABLE series (host text, time bigint, cpu real, PRIMARY KEY (host, time ROW_TIMESTAMP))")
    for first in range(0, rows, BATCH):
        reading = f"'host-' || n % {HOSTS}, {FIRST_TIME} + n / {HOSTS} * {TIME_STEP}::bigint, random()"
        bennu.run(f"UPSERT INTO series SELECT {reading} FROM generate_series({first}, {first + BATCH - 1}) AS n")
    newest = FIRST_TIME + int(rows / HOSTS * 0.99) * TIME_STEP

    def share_read() -> str:
        plan = bennu.run(f"EXPLAIN ANALYZE SELECT avg(cpu) FROM series WHERE time >= {newest}")
        return f"{sum(map(int, re.findall('rows_read=([0-9]+)', str(plan)))) / rows:.1%}"

    bennu.settle()
    settled = share_read()
    bennu.run("VACUUM series")
    row(
        f"Share of {rows:,} rows read for the newest 1%, once compaction settles and after VACUUM",
        settled,
        share_read(),
        "",
    )


def steady_expiry(bennu: Bennu, setup: Setup) -> None:
    """Writes 50,000 rows a second that live for two."""
    bennu.run("CREATE TABLE expiring (k bigint PRIMARY KEY, v text) TTL = 2, LOOKBACK = 0")
    sizes, written, started = [], 0, time.monotonic()
    for _ in range(2):
        until = time.monotonic() + 6 * setup.seconds
        while time.monotonic() < until:
            numbers = f"generate_series({written + 1}, {written + BATCH}) AS g"
            bennu.run(f"INSERT INTO expiring SELECT g, md5(g::text) FROM {numbers}")
            written += BATCH
            time.sleep(max(0, started + written / 50_000 - time.monotonic()))
        sizes.append(bennu.stored_bytes())
    work = f"The folder under writes with a TTL, halfway through {written:,} rows and at the end"
    row(work, *map(megabytes, sizes), f"{sizes[1] / sizes[0]:.2f}x")


def run(setup: Setup) -> None:
    heading("Work", "First", "Second", "Ratio")
    for measure in hot_row, many_versions, polling, newest_readings, steady_expiry:
        with Bennu() as bennu:
            measure(bennu, setup)
