"""psqlODBC, the way in for Excel, Tableau and Power BI."""

from contextlib import closing
from datetime import date
from decimal import Decimal

import pyodbc
import pytest

from servers import HOST


@pytest.fixture(params=["", "UseDeclareFetch=1;Fetch=2"], ids=["buffered", "with cursors"])
def cursor(library, request):
    where = f"Server={HOST};Port={library.port};Database={library.name};Uid={library.user}"
    with closing(pyodbc.connect(f"Driver={{PostgreSQL Unicode}};{where};{request.param}")) as connection:
        yield connection.cursor()


def test_queries_take_parameters_and_escapes(cursor):
    cursor.execute("SELECT {fn ucase(title)}, price FROM books WHERE price > ? ORDER BY price", Decimal("7.5"))
    assert [tuple(row) for row in cursor] == [("PERSUASION", 8), ("EMMA", 12.5), ("R.U.R.", 15.25)]
    assert cursor.execute("SELECT name FROM authors WHERE born = ?", date(1890, 1, 9)).fetchval() == "Čapek"


def test_a_failed_statement_leaves_its_transaction_usable(cursor):
    cursor.execute("INSERT INTO authors (name) VALUES (?)", "Basho")
    with pytest.raises(pyodbc.IntegrityError):
        cursor.execute("INSERT INTO authors (name) VALUES (?)", "Homer")
    cursor.commit()
    assert cursor.execute("SELECT count(*) FROM authors").fetchval() == 4


def test_the_catalog_functions_describe_the_schema(cursor):
    tables = sorted((row.table_name, row.table_type) for row in cursor.tables(schema="public"))
    assert tables == [("authors", "TABLE"), ("books", "TABLE"), ("shelves", "VIEW")]
    columns = [(row.column_name, row.type_name, row.column_size, row.nullable) for row in cursor.columns("authors")]
    assert columns == [("id", "int4", 10, 0), ("name", "varchar", 40, 0), ("born", "date", 10, 1)]
    assert [row.column_name for row in cursor.primaryKeys("books")] == ["shelf", "slot"]
    assert [(row.pktable_name, row.fkcolumn_name) for row in cursor.foreignKeys(foreignTable="books")] == [
        ("authors", "author")
    ]
    assert [row.column_name for row in cursor.statistics("books") if row.index_name == "books_by_title"] == [
        "title",
        "added",
    ]
