"""The main table: readings of 1,000 hosts that arrive in time order. Loading, size, scans, point reads and upserts."""

from pathlib import Path

import duckdb

from ..measure import (
    Runner,
    Setup,
    against_rivals,
    compare,
    duration,
    geometric_means,
    megabytes,
    per_second,
    rates_in_turn,
    rivals_heading,
    timed,
)
from ..servers import Bennu, Postgres

ROWS = 5_000_000
HOSTS = 1_000
FIRST_TIME, TIME_STEP = 1_700_000_000_000, 10_000
COLUMNS = (
    "host text, time bigint, region text, cpu double precision, "
    "memory integer, requests integer, counter bigint, status integer"
)
CREATE = f"CREATE TABLE readings ({COLUMNS}, PRIMARY KEY (host, time))"
OVERWRITE = "ON CONFLICT (host, time) DO UPDATE SET cpu = excluded.cpu, memory = excluded.memory"


def write_file(file: Path, rows: int) -> None:
    """Hosts are named by numbers, as pgbench can choose those at random."""
    duckdb.execute(f"""
        COPY (SELECT 100000 + n % {HOSTS}, {FIRST_TIME} + n // {HOSTS} * {TIME_STEP},
                     'region-' || hash(n % {HOSTS}) % 12,
                     hash(n, 'cpu') % 10001 / 100, hash(n, 'memory') % 64000000, hash(n, 'requests') % 100000,
                     n // {HOSTS} * 50 + hash(n, 'counter') % 50,
                     CASE WHEN hash(n, 'status') % 50 = 0 THEN 500 + hash(n, 'code') % 4 ELSE 200 END
              FROM range({rows}) AS numbers(n))
        TO '{file}' (FORMAT csv, HEADER false)""")


def scans(rows: int) -> dict[str, str]:
    newest = FIRST_TIME + int(rows / HOSTS * 0.98) * TIME_STEP
    return {
        "count": "SELECT count(*) FROM readings",
        "GROUP BY, 12 groups": (
            "SELECT region, count(*), avg(cpu) FROM readings WHERE status = 200 GROUP BY 1 ORDER BY 1"
        ),
        "GROUP BY, 100,000 groups": "SELECT requests, sum(memory) FROM readings GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10",
        "a selective filter": "SELECT count(*), max(memory) FROM readings WHERE status = 503 AND cpu > 90",
        "top ten": "SELECT host, time, memory FROM readings ORDER BY memory DESC, host, time LIMIT 10",
        "the newest 2%": f"SELECT count(*), avg(cpu), max(memory) FROM readings WHERE time >= {newest}",
    }


def choose_key(rows: int, suffix: str = "") -> str:
    return (
        f"\\set host{suffix} 100000 + random(0, {HOSTS - 1})\n"
        f"\\set time{suffix} {FIRST_TIME} + {TIME_STEP} * random(0, {rows // HOSTS - 1})\n"
    )


def point_read(rows: int, host: str = ":host") -> str:
    return f"{choose_key(rows)}SELECT * FROM readings WHERE host = {host} AND time = :time;"


def upsert(rows: int, count: int) -> str:
    """Writes `count` consecutive readings of a random host."""
    times = "".join(f"\\set time{n} :time + {n * TIME_STEP}\n" for n in range(count))
    values = ", ".join(f"(:host, :time{n}, 'region-0', {n}.25, {n}, 2, 3, 200)" for n in range(count))
    return f"{choose_key(rows)}{times}INSERT INTO readings VALUES {values} {OVERWRITE};"


def report_scans(label: str, engines: list[Runner], rows: int) -> None:
    times = {name: compare(engines, sql) for name, sql in scans(rows).items()}
    for name, figures in times.items():
        against_rivals(f"{label}: {name}", figures, duration)
    against_rivals(f"**{label}, geometric mean**", geometric_means(list(times.values())), duration)


def run(setup: Setup) -> None:
    rows, file = int(ROWS * setup.scale), setup.folder / "readings.csv"
    write_file(file, rows)
    with Bennu() as bennu, Postgres() as postgres, duckdb.connect(str(setup.folder / "duckdb")) as duck:
        servers = [bennu, postgres]
        engines: list[Runner] = [bennu.run, postgres.run, lambda sql: duck.execute(sql).fetchall()]
        rivals_heading()

        loads = []
        for server in servers:
            server.run(CREATE)
            loads.append(timed(server.copy_in, "readings", file))
            server.run("VACUUM ANALYZE readings")
            server.run("CHECKPOINT")
        against_rivals("COPY in, CSV", loads, duration)
        against_rivals("Size after VACUUM", [server.stored_bytes("readings") for server in servers], megabytes)
        duck.execute(f"CREATE TABLE readings ({COLUMNS}); COPY readings FROM '{file}' (HEADER false); CHECKPOINT")

        report_scans("Scans", engines, rows)
        copy_out = "\\copy readings TO '/dev/null' WITH (FORMAT csv)"
        against_rivals("COPY out", [timed(server.psql, "--command", copy_out) for server in servers], duration)
        # pgbench takes in the whole result, but unlike psql spends no time on printing it.
        fifth = "SELECT * FROM readings WHERE host < '100200';"
        selects = [1 / server.rate(fifth, 1, setup.seconds) for server in servers]
        against_rivals("SELECT of a fifth of the rows", selects, duration)

        def rates(work: str, script: str, clients: int, mode: str = "prepared") -> None:
            figures = rates_in_turn(servers, script, clients, setup.seconds, mode)
            against_rivals(work, figures, per_second, more_is_better=True)

        newest = f"{choose_key(rows)}SELECT * FROM readings WHERE host = :host ORDER BY time DESC LIMIT 100;"
        rates("Point reads, prepared, 8 clients", point_read(rows), 8)
        rates("Point reads, as text, 8 clients", point_read(rows, "':host'"), 8, mode="simple")
        rates("The newest 100 rows of a host, 8 clients", newest, 8)

        for engine in engines:
            engine("UPDATE readings SET memory = memory + 1 WHERE requests % 50 = 0")
        report_scans("Scans after an UPDATE of 2%", engines, rows)

        rates("Durable one-row upserts, 1 client", upsert(rows, 1), 1)
        rates("Durable one-row upserts, 16 clients", upsert(rows, 1), 16)
        rates("Durable upserts of 100 rows, 4 clients", upsert(rows, 100), 4)
