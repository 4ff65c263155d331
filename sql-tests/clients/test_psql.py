"""psql and pgcli, whose backslash commands are queries on the catalogs."""

import pytest


@pytest.mark.parametrize(
    "command",
    [r"\d", r"\d books", r"\d+ books", r"\d authors", r"\d books_by_title", r"\d shelves", r"\d authors_id_seq"]
    + [r"\dt", r"\dt archive.*", r"\di", r"\dv", r"\ds", r"\df"],
)
def test_describes_the_schema_as_it_does_on_postgresql(library, postgres, library_sql, command):
    postgres.psql(library_sql)
    assert library.psql(command) == postgres.psql(command)


def test_lists_schemas_databases_and_roles(library):
    assert [row.split("|")[0] for row in library.rows(r"\dn")] == ["archive", "public"]
    assert f"{library.name}|bennu|UTF8" in "\n".join(library.rows(r"\l"))
    assert library.rows(r"\du")[0].startswith("bennu|Superuser")


def test_copies_a_file_out_and_in(library, tmp_path):
    file = tmp_path / "books.csv"
    library.psql(f"\\copy (SELECT * FROM books ORDER BY shelf, slot) TO '{file}' CSV HEADER")
    assert file.read_text().splitlines()[:2] == [
        "slot,shelf,author,title,price,added,tags",
        '1,A1,1,Emma,12.50,2024-01-15 09:00:00+00,"{novel,""country life""}"',
    ]
    before = library.rows("SELECT * FROM books ORDER BY title")
    library.psql(f"TRUNCATE books;\n\\copy books FROM '{file}' CSV HEADER")
    assert library.rows("SELECT * FROM books ORDER BY title") == before


def test_shows_where_an_error_is(library):
    with pytest.raises(AssertionError, match=r"LINE 1: SELECT titel FROM books\n {15}\^"):
        library.psql("SELECT titel FROM books")


def test_pages_through_a_cursor_when_fetch_count_is_set(empty):
    assert empty.rows("\\set FETCH_COUNT 2\nSELECT * FROM generate_series(1, 5)") == ["1", "2", "3", "4", "5"]


def test_pgcli_queries_and_describes(library, tmp_path):
    def pgcli(command):
        return library.run(
            "pgcli", library.url(), "--command", command, HOME=str(tmp_path), XDG_CONFIG_HOME=str(tmp_path)
        )

    assert "R.U.R." in pgcli("SELECT title FROM books WHERE author = 2")
    assert "numeric(6,2)" in pgcli(r"\d books")
    assert "authors" in pgcli(r"\dt")


def test_pgcli_finds_what_it_completes(library):
    from pgcli.pgexecute import PGExecute

    pgcli = PGExecute(dsn=library.url())
    assert pgcli.search_path() == ["pg_catalog", "public"]
    assert {"archive", "public"} <= set(pgcli.schemata())
    assert ("archive", "loans") in pgcli.tables()
    assert ("public", "shelves") in pgcli.views()
    assert ("public", "authors", "born", "date") in [column[:4] for column in pgcli.table_columns()]
    assert [(key.childtable, key.parenttable) for key in pgcli.foreignkeys()] == [("books", "authors")]
    assert library.name in pgcli.databases()
    assert not [function for function in pgcli.functions() if function.schema_name == "public"]
    assert not [name for schema, name in pgcli.datatypes() if schema == "public"]
