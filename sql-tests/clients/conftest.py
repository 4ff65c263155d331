"""Gives each test a database of its own."""

from pathlib import Path

import pytest

import servers


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="test PostgreSQL in place of Bennu")


@pytest.fixture(scope="session")
def cluster():
    with servers.postgres() as first:
        yield first


@pytest.fixture
def postgres(cluster):
    """An empty database in real PostgreSQL."""
    return cluster.new_database()


@pytest.fixture
def empty(request, tmp_path):
    """An empty database in the server under test."""
    if request.config.getoption("--postgres"):
        yield request.getfixturevalue("cluster").new_database()
    else:
        with servers.bennu(tmp_path) as database:
            yield database


@pytest.fixture(scope="session")
def library_sql():
    return Path(__file__).with_name("library.sql").read_text()


@pytest.fixture
def library(empty, library_sql):
    """The server under test, holding library.sql."""
    empty.psql(library_sql)
    return empty
