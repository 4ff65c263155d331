"""pgbench's built-in script, which moves money in transactions of five statements."""

from ..measure import Setup, against_rivals, per_second, rates_in_turn, rivals_heading
from ..servers import Bennu, Postgres

BRANCHES = 10
TOTALS = (
    "SELECT (SELECT sum(abalance) FROM pgbench_accounts), (SELECT sum(tbalance) FROM pgbench_tellers), "
    "(SELECT sum(bbalance) FROM pgbench_branches), (SELECT sum(delta) FROM pgbench_history)"
)


def run(setup: Setup) -> None:
    rivals_heading()
    with Bennu() as bennu, Postgres() as postgres:
        servers = [bennu, postgres]
        for server in servers:
            server.pgbench("--initialize", f"--scale={max(1, round(BRANCHES * setup.scale))}")
        rates = rates_in_turn(servers, None, 8, setup.seconds, "simple")
        for server in servers:
            if len(set(totals := server.run(TOTALS)[0])) != 1:
                raise AssertionError(f"the books of {server.role} do not balance: {totals}")
    against_rivals("pgbench's built-in script, 8 clients", rates, per_second, more_is_better=True)
