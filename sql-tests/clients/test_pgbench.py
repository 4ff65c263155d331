"""pgbench fills its tables and runs its built-in script."""

BOOKS = """
    SELECT count(*), sum(delta) = (SELECT sum(abalance) FROM pgbench_accounts)
                 AND sum(delta) = (SELECT sum(tbalance) FROM pgbench_tellers)
                 AND sum(delta) = (SELECT sum(bbalance) FROM pgbench_branches)
    FROM pgbench_history
"""


def test_the_built_in_script_keeps_its_books_in_each_protocol(empty):
    empty.run("pgbench", "--initialize", "--quiet")
    assert empty.rows("SELECT count(*) FROM pgbench_accounts") == ["100000"]
    for protocol in "simple", "extended", "prepared":
        report = empty.run("pgbench", "--no-vacuum", "--client=4", "--transactions=10", f"--protocol={protocol}")
        assert "actually processed: 40/40" in report
    assert empty.rows(BOOKS) == ["120|t"]
