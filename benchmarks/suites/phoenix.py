"""What Phoenix's features cost: indexes, wide rows and paging. Bennu alone, each against the same work without them."""

from pathlib import Path

import duckdb

from ..measure import Setup, heading, timed
from ..servers import Bennu
from .history import ratio_row
from .readings import ROWS

CELLS = 1_000_000
PAGE = 100

# Multiplying by a number that shares no factor with this prime scatters the codes and repeats none.
PRIME, FACTOR = 1_000_000_007, 48_271_033


def code_of(number: str) -> str:
    return f"{number} * {FACTOR} % {PRIME}"


def latency(bennu: Bennu, setup: Setup, script: str) -> float:
    """Of one client's prepared statement, once a short run has filled the caches."""
    bennu.rate(script, 1, max(1, setup.seconds // 5))
    return 1 / bennu.rate(script, 1, max(1, setup.seconds // 2))


def require_plan(bennu: Bennu, sql: str, wanted: str) -> None:
    plan = str(bennu.run(f"EXPLAIN {sql}"))
    if wanted not in plan or "JOIN BACK" in plan:
        raise AssertionError(f"{sql} has the plan {plan}")


def write_file(file: Path, rows: int) -> None:
    duckdb.execute(f"""
        COPY (SELECT n // 10, n % 10, {code_of("n")}, hash(n, 'amount') % 100000, hash(n, 'weight') % 10001 / 100,
                     'region-' || hash(n, 'region') % 12, md5(n::text)
              FROM range({rows}) AS numbers(n))
        TO '{file}' (FORMAT csv, HEADER false)""")


def upsert(table: str, rows: int) -> str:
    """Gives 100 consecutive rows new codes, so that every one of their entries moves."""
    choice = f"\\set account random(0, {rows // 10 - 10})\n\\set code random(0, {PRIME})\n"
    values = ", ".join(
        f"(:account + {n // 10}, {n % 10}, {code_of(f'(:code::bigint + {n})')}, {n})" for n in range(100)
    )
    return f"{choice}UPSERT INTO {table} (account, item, code, amount) VALUES {values};"


def indexes_and_pages(bennu: Bennu, setup: Setup) -> None:
    rows, file = int(ROWS * setup.scale), setup.folder / "items.csv"
    write_file(file, rows)
    columns = "account bigint, item integer, code bigint, amount integer, weight real, region text, note text"
    for table in "plain", "indexed":
        bennu.run(f"CREATE TABLE {table} ({columns}, PRIMARY KEY (account, item))")
    bennu.run("CREATE INDEX by_code ON indexed (code) INCLUDE (amount)")
    loads = []
    for table in "plain", "indexed":
        loads.append(timed(bennu.copy_in, table, file))
        bennu.run(f"VACUUM {table}")
    ratio_row(f"COPY of {rows:,} rows, without an index and with one", *loads)

    require_plan(bennu, "SELECT amount FROM indexed WHERE code = 7", "RANGE SCAN OVER by_code")
    choice = f"\\set n random(0, {rows - 1})\n\\set account :n / 10\n\\set item :n % 10\n\\set code {code_of(':n')}\n"
    lookups = [
        latency(bennu, setup, f"{choice}SELECT amount FROM indexed WHERE {condition};")
        for condition in ("account = :account AND item = :item", "code = :code")
    ]
    ratio_row("Reading one row, by its key and by a covering index", *lookups)

    pages = []
    for number in 1, min(1_000, rows // PAGE):
        account, item = divmod((number - 1) * PAGE - 1, 10)
        page = f"SELECT * FROM plain WHERE (account, item) > ({account}, {item}) ORDER BY account, item LIMIT {PAGE}"
        if bennu.run(page)[0][:2] != (account + 1, 0):
            raise AssertionError(f"page {number} starts in the wrong place")
        pages.append(latency(bennu, setup, page))
    ratio_row(f"A page of {PAGE} rows by row value, the first and number {number:,}", *pages)

    upserts = []
    for table in "plain", "indexed":
        upserts.append(latency(bennu, setup, upsert(table, rows)))
        bennu.settle()
    ratio_row("A durable upsert of 100 rows, without an index and with one", *upserts)


def wide_rows(bennu: Bennu, setup: Setup) -> None:
    widths = {"narrow": 10, "wide": int(CELLS * setup.scale)}
    cells = "(k, _family, _column, _value)"
    reads, writes = [], []
    for table, width in widths.items():
        bennu.run(f"CREATE TABLE {table} (k integer PRIMARY KEY, m.declared text)")
        bennu.run(
            f"UPSERT INTO cells('{table}') {cells} SELECT 1, 'm', g::text, 'x' FROM generate_series(1, {width}) g"
        )
        bennu.run(f"VACUUM {table}")
        choice = f"\\set n random(1, {width})\n"
        read = f"SELECT _value FROM cells('{table}') WHERE k = 1 AND _family = 'm' AND _column = :n;"
        if bennu.run(read.replace(":n", "'7'")) != [("x",)]:
            raise AssertionError("a cell was lost")
        reads.append(latency(bennu, setup, choice + read))
        writes.append(latency(bennu, setup, f"{choice}UPSERT INTO cells('{table}') {cells} VALUES (1, 'm', :n, 'y');"))
    ratio_row(f"Reading one cell, of a row of 10 and of {width:,}", *reads)
    ratio_row(f"A durable write of one cell, in a row of 10 and of {width:,}", *writes)


def run(setup: Setup) -> None:
    heading("Work", "First", "Second", "Ratio")
    for measure in indexes_and_pages, wide_rows:
        with Bennu() as bennu:
            measure(bennu, setup)
