"""pandas, ADBC and connectorx: whole tables in and out."""

from datetime import UTC, date, datetime

import adbc_driver_postgresql.dbapi as adbc
import connectorx
import pandas as pd
import pyarrow as pa
import pytest
import sqlalchemy as sa


@pytest.mark.parametrize("method", [None, "multi"])
def test_pandas_writes_a_frame_and_reads_it_back(empty, method):
    engine = sa.create_engine(empty.url("postgresql+psycopg"), poolclass=sa.NullPool)
    frame = pd.DataFrame(
        {
            "n": [1, 1, 2],
            "ratio": [0.25, 0.25, None],
            "label": ["twice", "twice", None],
            "at": pd.to_datetime(["2024-02-29 12:00", "2024-02-29 12:00", None]),
        }
    )
    for _ in range(2):
        frame.to_sql("frame", engine, index=False, if_exists="replace", method=method)
    pd.testing.assert_frame_equal(pd.read_sql_table("frame", engine).sort_values("n", ignore_index=True), frame)
    assert [len(part) for part in pd.read_sql("SELECT * FROM frame", engine, chunksize=2)] == [2, 1]


def test_adbc_ingests_arrow_and_reads_it_back(empty):
    table = pa.table(
        {
            "n": pa.array([1, 2], pa.int64()),
            "label": ["one", None],
            "raw": [b"\x00", b""],
            "day": [date(2024, 2, 29), None],
            "at": pa.array([datetime(2024, 2, 29, tzinfo=UTC), None], pa.timestamp("us", "UTC")),
        }
    )
    with adbc.connect(empty.url()) as connection, connection.cursor() as cursor:
        assert cursor.adbc_ingest("arrivals", table) == 2
        connection.commit()
        cursor.execute("SELECT * FROM arrivals ORDER BY n")
        assert cursor.fetch_arrow_table() == table
        cursor.execute("SELECT label FROM arrivals WHERE n = $1", [1])
        assert cursor.fetchall() == [("one",)]


def test_adbc_describes_the_schema(library):
    with adbc.connect(library.url()) as connection:
        schema = pa.schema({"id": pa.int32(), "name": pa.string(), "born": pa.date32()})
        assert connection.adbc_get_table_schema("authors") == schema
        objects = connection.adbc_get_objects(catalog_filter=library.name, db_schema_filter="public")
        (public,) = objects.read_all().to_pylist()[0]["catalog_db_schemas"]
        books = next(table for table in public["db_schema_tables"] if table["table_name"] == "books")
        constraints = {
            found["constraint_type"]: found["constraint_column_names"] for found in books["table_constraints"]
        }
        assert constraints["PRIMARY KEY"] == ["shelf", "slot"]


@pytest.mark.parametrize("partitions", [{}, {"partition_on": "author", "partition_num": 2}], ids=["whole", "in parts"])
def test_connectorx_reads_a_query(library, partitions):
    frame = connectorx.read_sql(library.url(), "SELECT author, title, price FROM books", **partitions)
    assert sorted(frame.title) == ["Emma", "Persuasion", "R.U.R.", "The Odyssey"]
    assert frame.price.sum() == 35.75
