"""A dump moves a whole database between Bennu and PostgreSQL, either way."""

import pytest

CONTENTS = """
    SELECT * FROM authors ORDER BY id;
    SELECT * FROM books ORDER BY shelf, slot;
    SELECT * FROM shelves ORDER BY shelf;
    SELECT * FROM archive.loans ORDER BY title;
    SELECT nextval('authors_id_seq');
    \\d+ books
    \\d authors
"""


def test_a_dump_of_bennu_restores_into_postgresql(library, postgres):
    postgres.psql(library.run("pg_dump"))
    assert postgres.psql(CONTENTS) == library.psql(CONTENTS)


@pytest.mark.parametrize("flags", [[], ["--column-inserts"]], ids=["copy", "inserts"])
def test_a_dump_of_postgresql_restores_into_bennu(empty, postgres, library_sql, flags):
    postgres.psql(library_sql)
    empty.psql(postgres.run("pg_dump", *flags))
    assert empty.psql(CONTENTS) == postgres.psql(CONTENTS)


def test_pg_restore_loads_an_archive_into_another_database(library, tmp_path):
    archive, other = tmp_path / "library.dump", library.new_database()
    library.run("pg_dump", "--format=custom", f"--file={archive}")
    other.run("pg_restore", "--single-transaction", f"--dbname={other.name}", archive)
    assert other.psql(CONTENTS) == library.psql(CONTENTS)
