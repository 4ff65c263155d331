"""A Python value of each of Bennu's types, which a driver must send and get back unchanged."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

SAMPLES: dict[str, object] = {
    "boolean": True,
    "smallint": -32768,
    "integer": 2147483647,
    "bigint": -(2**63),
    "real": 1.5,
    "double precision": 2.2250738585072014e-308,
    "numeric(12,4)": Decimal("-12345678.9012"),
    "numeric": Decimal("0.000000012300"),
    "text": "naïve 🦅 'quoted' \\",
    "varchar(5)": "",
    "char(3)": "ab ",
    "bytea": b"\x00\xff\\",
    "date": date(1, 1, 1),
    "time": time(23, 59, 59, 999999),
    "timestamp": datetime(1969, 12, 31, 23, 59, 59, 1),
    "timestamptz": datetime(2024, 2, 29, 12, tzinfo=UTC),
    "interval": timedelta(days=-3, seconds=5, microseconds=7),
    "uuid": UUID("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    "integer[]": [1, None, 3],
    "text[]": ["a,b", 'c"d', "NULL"],
}

CREATE_SAMPLES = f"CREATE TABLE samples ({', '.join(f'c{n} {name}' for n, name in enumerate(SAMPLES))})"
SAMPLE_ROW = tuple(SAMPLES.values())
