"""psycopg2: the simple protocol, with parameters written into the text as literals."""

import io
from contextlib import closing

import psycopg2
import psycopg2.extras
import pytest

from samples import CREATE_SAMPLES, SAMPLE_ROW


@pytest.fixture
def cursor(library):
    with closing(psycopg2.connect(library.url())) as connection:
        psycopg2.extras.register_uuid()
        yield connection.cursor()


def test_every_type_goes_in_and_comes_back(cursor):
    cursor.execute(CREATE_SAMPLES)
    psycopg2.extras.execute_values(cursor, "INSERT INTO samples VALUES %s", [SAMPLE_ROW])
    cursor.execute("SELECT * FROM samples")
    assert tuple(bytes(value) if isinstance(value, memoryview) else value for value in cursor.fetchone()) == SAMPLE_ROW


def test_a_failed_transaction_refuses_all_but_rollback(cursor):
    cursor.execute("UPDATE books SET price = price * 2 WHERE shelf = %s", ["A1"])
    assert cursor.rowcount == 2
    with pytest.raises(psycopg2.errors.CheckViolation):
        cursor.execute("UPDATE books SET price = -1")
    with pytest.raises(psycopg2.errors.InFailedSqlTransaction):
        cursor.execute("SELECT 1")
    cursor.connection.rollback()
    cursor.execute("SELECT sum(price)::text FROM books")
    assert cursor.fetchone() == ("35.75",)


def test_a_read_only_session_cannot_write(cursor):
    cursor.connection.set_session(isolation_level="REPEATABLE READ", readonly=True)
    with pytest.raises(psycopg2.errors.ReadOnlySqlTransaction):
        cursor.execute("DELETE FROM books")


def test_a_named_cursor_is_iterated(cursor):
    with cursor.connection.cursor("numbers") as numbers:
        numbers.itersize = 7
        numbers.execute("SELECT n FROM generate_series(1, 20) AS n ORDER BY n")
        assert [n for (n,) in numbers] == list(range(1, 21))


def test_copy_takes_the_old_options(cursor):
    cursor.copy_from(io.StringIO("Basho;?\n"), "authors", sep=";", null="?", columns=["name", "born"])
    out = io.StringIO()
    cursor.copy_expert("COPY (SELECT * FROM authors WHERE id = 4) TO STDOUT WITH CSV HEADER", out)
    assert out.getvalue() == "id,name,born\n4,Basho,\n"


def test_settings_come_in_the_connection_string(library):
    with closing(
        psycopg2.connect(library.url(), options="-c search_path=archive --TimeZone=Europe/Oslo")
    ) as connection:
        cursor = connection.cursor()
        cursor.execute("SELECT count(*), current_setting('TimeZone') FROM loans")
        assert cursor.fetchone() == (3, "Europe/Oslo")
