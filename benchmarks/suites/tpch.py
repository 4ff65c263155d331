"""The 22 queries of TPC-H, on data from tpchgen-cli. These are not audited TPC-H results."""

import re
import subprocess
from pathlib import Path

import duckdb

from ..measure import Runner, Setup, against_rivals, compare, duration, geometric_means, rivals_heading
from ..servers import Bennu, Postgres

SQL = Path(__file__).parent.parent / "tpch"
# Without it PostgreSQL takes hours over the correlated subqueries of Q17 and Q20.
POSTGRES_INDEX = "CREATE INDEX ON lineitem (l_partkey, l_suppkey)"


def run(setup: Setup) -> None:
    generate = ["tpchgen-cli", "csv", f"--scale-factor={setup.scale}", f"--output-dir={setup.folder}"]
    subprocess.run(generate, check=True, capture_output=True)
    schema = (SQL / "schema.sql").read_text()
    queries = re.split(r"^-- Q\d+.*\n", (SQL / "queries.sql").read_text(), flags=re.M)[1:]
    with Bennu() as bennu, Postgres() as postgres, duckdb.connect(str(setup.folder / "duckdb")) as duck:
        engines: list[Runner] = [bennu.run, postgres.run, lambda sql: duck.execute(sql).fetchall()]
        for engine in engines:
            engine(schema)
        for file in setup.folder.glob("*.csv"):
            duck.execute(f"COPY {file.stem} FROM '{file}' (HEADER true)")
            for server in bennu, postgres:
                server.copy_in(file.stem, file, "FORMAT csv, HEADER")
        postgres.run(POSTGRES_INDEX)
        for server in bennu, postgres:
            server.run("VACUUM ANALYZE")
            server.run("CHECKPOINT")
        rivals_heading()
        times = []
        for number, sql in enumerate(queries, 1):
            times.append(compare(engines, sql, repeats=3))
            against_rivals(f"Q{number}", times[-1], duration)
        against_rivals("**TPC-H, geometric mean**", geometric_means(times), duration)
