"""asyncpg: binary only, encoding each parameter by the type that the server infers for it."""

import asyncio

import asyncpg
import pytest

from samples import CREATE_SAMPLES, SAMPLE_ROW

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def connection(library):
    connection = await asyncpg.connect(library.url())
    yield connection
    await connection.close()


async def test_every_type_goes_in_and_comes_back(connection):
    await connection.execute(CREATE_SAMPLES)
    placeholders = ", ".join(f"${n + 1}" for n in range(len(SAMPLE_ROW)))
    await connection.execute(f"INSERT INTO samples VALUES ({placeholders})", *SAMPLE_ROW)
    await connection.copy_records_to_table("samples", records=[SAMPLE_ROW])
    assert [tuple(row) for row in await connection.fetch("SELECT * FROM samples")] == [SAMPLE_ROW] * 2


async def test_parameter_types_are_inferred(connection):
    statement = await connection.prepare(
        "SELECT title FROM books WHERE author = ANY($1) AND price < $2 AND title LIKE $3 ORDER BY title LIMIT $4"
    )
    assert [parameter.name for parameter in statement.get_parameters()] == ["int4[]", "numeric", "text", "int8"]
    assert await statement.fetchval([1, 2], 10, "%", 1) == "Persuasion"


async def test_a_cursor_is_a_portal_read_in_parts(connection):
    async with connection.transaction():
        cursor = connection.cursor("SELECT n FROM generate_series(1, $1::int) AS n ORDER BY n", 25, prefetch=10)
        assert [row["n"] async for row in cursor] == list(range(1, 26))


async def test_a_cached_statement_follows_a_changed_table(connection):
    assert len(await connection.fetchrow("SELECT * FROM authors")) == 3
    await connection.execute("ALTER TABLE authors ADD COLUMN died date")
    assert len(await connection.fetchrow("SELECT * FROM authors")) == 4


async def test_a_timeout_cancels_the_statement(connection):
    with pytest.raises(TimeoutError):
        await connection.execute("SELECT pg_sleep(600)", timeout=0.5)
    assert await connection.fetchval("SELECT 1") == 1


async def test_a_pool_shares_work_and_resets_its_connections(library):
    async with asyncpg.create_pool(library.url(), min_size=3, max_size=3) as pool:
        await pool.execute("SET search_path = archive")
        raise_price = "UPDATE books SET price = price + 1 WHERE title = $1"
        assert await asyncio.gather(*[pool.execute(raise_price, "Persuasion") for _ in range(12)]) == ["UPDATE 1"] * 12
        assert await pool.fetchval("SELECT price FROM books WHERE title = 'Persuasion'") == 20
