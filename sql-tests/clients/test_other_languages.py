"""Runs the tests that are written in Java and JavaScript."""

from pathlib import Path

HERE = Path(__file__).parent


def test_jdbc(library):
    library.run("java", "-cp", "/usr/share/java/postgresql.jar", HERE / "JdbcTest.java")


def test_node_postgres(library):
    library.run("node", "--test", HERE / "node_postgres.test.js")
