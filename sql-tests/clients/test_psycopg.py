"""psycopg 3: the extended protocol, in text and in binary."""

import threading
from decimal import Decimal

import psycopg
import pytest
from psycopg import errors
from psycopg.types.json import Jsonb

from samples import CREATE_SAMPLES, SAMPLE_ROW


@pytest.fixture
def connection(library):
    with psycopg.connect(library.url(), autocommit=True) as connection:
        yield connection


def names(connection):
    return [name for (name,) in connection.execute("SELECT name FROM authors ORDER BY name")]


@pytest.mark.parametrize("placeholder", ["%t", "%b"])
def test_every_type_goes_in_and_comes_back(connection, placeholder):
    connection.execute(CREATE_SAMPLES)
    connection.execute(f"INSERT INTO samples VALUES ({', '.join([placeholder] * len(SAMPLE_ROW))})", SAMPLE_ROW)
    for binary in False, True:
        assert connection.execute("SELECT * FROM samples", binary=binary).fetchall() == [SAMPLE_ROW]
    document = {"a": [1, None, {"b": "c"}]}
    assert connection.execute(f"SELECT {placeholder} -> 'a'", [Jsonb(document)]).fetchone() == (document["a"],)


def test_columns_are_described_with_their_modifiers(connection):
    title, price = connection.execute("SELECT upper(title), price FROM books WHERE false").description
    assert (title.name, title.type_display) == ("upper", "text")
    assert (price.name, price.precision, price.scale) == ("price", 6, 2)


def test_an_error_names_its_constraint(connection):
    with pytest.raises(errors.UniqueViolation) as caught:
        connection.execute("INSERT INTO authors (name) VALUES (%s)", ["Homer"])
    found = caught.value.diag
    assert (found.schema_name, found.table_name, found.constraint_name) == ("public", "authors", "authors_name_key")
    assert found.message_detail == "Key (name)=(Homer) already exists."


def test_a_nested_transaction_rolls_back_alone(connection):
    with connection.transaction():
        connection.execute("DELETE FROM authors WHERE name = 'Homer'")
        with pytest.raises(errors.NotNullViolation), connection.transaction():
            connection.execute("DELETE FROM authors WHERE name = 'Austen'")
            connection.execute("INSERT INTO authors (name) VALUES (NULL)")
    assert names(connection) == ["Austen", "Čapek"]


def test_a_pipeline_is_one_transaction(connection):
    with pytest.raises(errors.UniqueViolation):
        connection.cursor().executemany("INSERT INTO authors (name) VALUES (%s)", [["Basho"], ["Homer"], ["Woolf"]])
    assert names(connection) == ["Austen", "Homer", "Čapek"]


def test_a_prepared_statement_survives_ddl(connection):
    query = "SELECT price FROM books WHERE title = %s"
    assert connection.execute(query, ["Emma"], prepare=True).fetchone() == (Decimal("12.50"),)
    connection.execute("ALTER TABLE books DROP COLUMN tags")
    assert connection.execute(query, ["R.U.R."], prepare=True).fetchone() == (Decimal("15.25"),)


def test_a_server_side_cursor_fetches_in_parts(connection):
    with connection.transaction(), connection.cursor("shelf") as cursor:
        cursor.execute("SELECT title FROM books WHERE slot >= %s ORDER BY title", [1])
        assert cursor.fetchmany(3) == [("Emma",), ("Persuasion",), ("R.U.R.",)]
        assert cursor.fetchall() == [("The Odyssey",)]


@pytest.mark.parametrize("form", ["text", "csv", "binary"])
def test_copy_goes_out_and_back_in(connection, form):
    connection.execute(CREATE_SAMPLES)
    with connection.cursor().copy("COPY samples FROM STDIN") as copy:
        copy.write_row(SAMPLE_ROW)
    with connection.cursor().copy(f"COPY samples TO STDOUT (FORMAT {form})") as copy:
        data = b"".join(map(bytes, copy))
    with connection.cursor().copy(f"COPY samples FROM STDIN (FORMAT {form})") as copy:
        copy.write(data)
    assert connection.execute("SELECT * FROM samples").fetchall() == [SAMPLE_ROW] * 2


def test_copy_out_is_read_a_row_at_a_time(connection):
    with connection.cursor().copy("COPY (SELECT id, born FROM authors ORDER BY id) TO STDOUT") as copy:
        assert list(copy.rows()) == [("1", "1775-12-16"), ("2", "1890-01-09"), ("3", None)]


def test_notices_and_settings_reach_the_client(connection):
    notices = []
    connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    connection.execute("DROP TABLE IF EXISTS magazines")
    assert notices == ['table "magazines" does not exist, skipping']
    connection.execute("SET TIME ZONE 'Asia/Kolkata'")
    assert connection.info.parameter_status("TimeZone") == "Asia/Kolkata"


def test_cancel_stops_a_statement(connection):
    done = threading.Event()

    def keep_cancelling():
        while not done.wait(0.1):
            connection.cancel()

    canceller = threading.Thread(target=keep_cancelling)
    canceller.start()
    try:
        with pytest.raises(errors.QueryCanceled):
            connection.execute("SELECT pg_sleep(600)")
    finally:
        done.set()
        canceller.join()
    assert connection.execute("SELECT 1").fetchone() == (1,)
