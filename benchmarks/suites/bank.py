"""pgbench's built-in script, which moves money in transactions of five statements."""

from ..measure import Setup, against_rivals, per_second, rivals_heading
from ..servers import Bennu, Postgres, Server

BRANCHES = 10
TOTALS = (
    "SELECT (SELECT sum(abalance) FROM pgbench_accounts), (SELECT sum(tbalance) FROM pgbench_tellers), "
    "(SELECT sum(bbalance) FROM pgbench_branches), (SELECT sum(delta) FROM pgbench_history)"
)


def rate(server: Server, setup: Setup) -> float:
    with server:
        server.pgbench("--initialize", f"--scale={max(1, round(BRANCHES * setup.scale))}")
        figure = server.rate(None, 8, setup.seconds, mode="simple")
        if len(set(totals := server.run(TOTALS)[0])) != 1:
            raise AssertionError(f"the books of {server.role} do not balance: {totals}")
        return figure


def run(setup: Setup) -> None:
    rivals_heading()
    rates = [rate(Bennu(), setup), rate(Postgres(), setup)]
    against_rivals("pgbench's built-in script, 8 clients", rates, per_second, more_is_better=True)
