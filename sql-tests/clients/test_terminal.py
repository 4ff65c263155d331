"""The bennu command on a terminal: its prompt and its progress bars."""

import os

import pexpect
import pytest

UP, HOME, DELETE = "\x1b[A", "\x01", "\x1b[3~"
PROMPT = "bennu> "


@pytest.fixture
def terminal(tmp_path):
    def start(*arguments):
        environment = os.environ | {"HOME": str(tmp_path), "TERM": "xterm"}
        return pexpect.spawn(
            os.environ["BENNU"], list(arguments), cwd=tmp_path, env=environment, encoding="utf-8", timeout=120
        )

    return start


def shown(program):
    """All that is left to show of a program, which must succeed."""
    output = program.read()
    program.close()
    assert program.exitstatus == 0, output
    return output


def enter(program, keys, answer):
    program.expect_exact(PROMPT)
    program.sendline(keys)
    program.expect_exact(answer)


def test_a_later_prompt_recalls_and_edits_statements_but_no_password(terminal, tmp_path):
    first = terminal("sql")
    enter(first, "VALUES (6 * 7000);", "42000")
    enter(first, "CREATE ROLE r PASSWORD 'secret';", "CREATE ROLE\r\n")
    enter(first, r"\q", "\n")
    shown(first)
    assert "secret" not in (tmp_path / ".bennu_history").read_text()

    second = terminal("sql")
    enter(second, UP, "42000")
    enter(second, UP + HOME + DELETE * len("VALUES") + "SELECT 1 +", "42001")
    enter(second, r"\q", "\n")
    shown(second)


def test_load_and_export_show_their_rate_and_the_time_left(terminal, tmp_path):
    rows = "n\n" + "".join(f"{n}\n" for n in range(50_000))
    (tmp_path / "t.csv").write_text(rows)
    for command in [["load", "--create", "--key=n", "t.csv"], ["export", "-c", "SELECT * FROM t ORDER BY n", "o.csv"]]:
        output = shown(terminal(*command))
        assert "/s, " in output and " left" in output, output
    assert (tmp_path / "o.csv").read_text() == rows


@pytest.mark.parametrize(
    ("statement", "rows"),
    [
        ("SHOW search_path", 1),
        ("SELECT unnest(array_agg(n)) FROM generate_series(1, 5000) AS n", 5000),
        ("INSERT INTO t VALUES (1), (2) RETURNING k", 2),
    ],
)
def test_an_export_with_no_good_estimate_runs_once_and_is_whole(terminal, statement, rows):
    shown(terminal("sql", "-c", "CREATE TABLE t (k INT PRIMARY KEY)"))
    assert f"Exported {rows} row" in shown(terminal("export", "-c", statement, "o.csv"))
