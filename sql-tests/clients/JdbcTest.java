import java.io.StringReader;
import java.math.BigDecimal;
import java.sql.*;
import java.time.LocalDate;
import java.util.*;
import org.postgresql.PGConnection;

/** The JDBC driver, with its metadata calls. Runs on library.sql. */
public class JdbcTest {
    public static void main(String[] arguments) throws Exception {
        Map<String, String> where = System.getenv();
        String url = "jdbc:postgresql://%s:%s/%s".formatted(where.get("PGHOST"), where.get("PGPORT"), where.get("PGDATABASE"));
        try (Connection connection = DriverManager.getConnection(url, where.get("PGUSER"), null)) {
            metadataDescribesTheSchema(connection.getMetaData());
            aResultNamesItsSource(connection);
            aStatementAnswersAlikeOnceItIsPreparedAndBinary(connection);
            twoResultsAreFetchedInTurn(connection);
            aBatchReturnsItsGeneratedKeys(connection);
            aSavepointUndoesAFailure(connection);
            copyLoadsRows(connection);
        }
    }

    static void metadataDescribesTheSchema(DatabaseMetaData schema) throws SQLException {
        expect(15, schema.getDatabaseMajorVersion());
        expect(63, schema.getMaxTableNameLength());
        expect(List.of("archive"), rows(schema.getSchemas(null, "a%"), "TABLE_SCHEM"));
        expect(List.of("authors TABLE null", "books TABLE What is on the shelves", "shelves VIEW null"),
            rows(schema.getTables(null, "public", "%", new String[] {"TABLE", "VIEW"}), "TABLE_NAME", "TABLE_TYPE", "REMARKS"));
        expect(List.of("id serial 10 NO", "name varchar 40 NO", "born date 13 YES"),
            rows(schema.getColumns(null, "public", "authors", "%"), "COLUMN_NAME", "TYPE_NAME", "COLUMN_SIZE", "IS_NULLABLE"));
        expect(List.of("shelf 1", "slot 2"), rows(schema.getPrimaryKeys(null, "public", "books"), "COLUMN_NAME", "KEY_SEQ"));
        expect(List.of("author authors id " + DatabaseMetaData.importedKeyCascade),
            rows(schema.getImportedKeys(null, "public", "books"), "FKCOLUMN_NAME", "PKTABLE_NAME", "PKCOLUMN_NAME", "DELETE_RULE"));
        expect(List.of("shelf A", "slot A", "title A", "added D"),
            rows(schema.getIndexInfo(null, "public", "books", false, true), "COLUMN_NAME", "ASC_OR_DESC"));
        expect(true, rows(schema.getTypeInfo(), "TYPE_NAME").containsAll(List.of("int4", "numeric", "jsonb")));
        expect(true, schema.getSQLKeywords().contains("ilike"));
    }

    static void aResultNamesItsSource(Connection connection) throws SQLException {
        ResultSetMetaData columns = connection.createStatement().executeQuery("SELECT price, title FROM books").getMetaData();
        expect(List.of("books", 6, 2), List.of(columns.getTableName(1), columns.getPrecision(1), columns.getScale(1)));
        expect(ResultSetMetaData.columnNoNulls, columns.isNullable(2));
    }

    static void aStatementAnswersAlikeOnceItIsPreparedAndBinary(Connection connection) throws SQLException {
        PreparedStatement query = connection.prepareStatement(
            "SELECT name, born, price, tags FROM authors JOIN books ON author = id WHERE born > ? AND price > ?");
        for (int run = 0; run < 8; run++) {
            query.setObject(1, LocalDate.of(1800, 1, 1));
            query.setBigDecimal(2, BigDecimal.TEN);
            ResultSet row = query.executeQuery();
            row.next();
            expect(List.of("Čapek", LocalDate.of(1890, 1, 9), new BigDecimal("15.25")),
                List.of(row.getString(1), row.getObject(2, LocalDate.class), row.getBigDecimal(3)));
            expect(Arrays.asList("play", null), Arrays.asList((Object[]) row.getArray(4).getArray()));
        }
    }

    static void twoResultsAreFetchedInTurn(Connection connection) throws SQLException {
        connection.setAutoCommit(false);
        List<ResultSet> results = new ArrayList<>();
        for (int count = 0; count < 2; count++) {
            Statement statement = connection.createStatement();
            statement.setFetchSize(3);
            results.add(statement.executeQuery("SELECT n FROM generate_series(1, 10) AS n ORDER BY n"));
        }
        for (int n = 1; n <= 10; n++) {
            for (ResultSet result : results) {
                result.next();
                expect(n, result.getInt(1));
            }
        }
        connection.setAutoCommit(true);
    }

    static void aBatchReturnsItsGeneratedKeys(Connection connection) throws SQLException {
        PreparedStatement insert = connection.prepareStatement("INSERT INTO authors (name) VALUES (?)", Statement.RETURN_GENERATED_KEYS);
        for (String name : List.of("Basho", "Woolf")) {
            insert.setString(1, name);
            insert.addBatch();
        }
        expect("[1, 1]", Arrays.toString(insert.executeBatch()));
        expect(List.of("4", "5"), rows(insert.getGeneratedKeys(), "id"));
    }

    static void aSavepointUndoesAFailure(Connection connection) throws SQLException {
        connection.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
        expect(Connection.TRANSACTION_SERIALIZABLE, connection.getTransactionIsolation());
        connection.setAutoCommit(false);
        Savepoint before = connection.setSavepoint();
        try {
            connection.createStatement().executeUpdate("UPDATE books SET title = NULL");
            throw new AssertionError("a NULL title was stored");
        } catch (SQLException error) {
            expect("23502", error.getSQLState());
        }
        connection.rollback(before);
        expect(2, connection.createStatement().executeUpdate("DELETE FROM books WHERE shelf = 'A1'"));
        connection.setAutoCommit(true);
    }

    static void copyLoadsRows(Connection connection) throws Exception {
        StringReader loans = new StringReader("Emma,3\nR.U.R.,\n");
        expect(2L, connection.unwrap(PGConnection.class).getCopyAPI().copyIn("COPY archive.loans FROM STDIN CSV", loans));
    }

    /** Each row's values in the named columns, joined by spaces. */
    static List<String> rows(ResultSet result, String... columns) throws SQLException {
        List<String> rows = new ArrayList<>();
        while (result.next()) {
            StringJoiner row = new StringJoiner(" ");
            for (String column : columns) {
                row.add(result.getString(column));
            }
            rows.add(row.toString());
        }
        return rows;
    }

    static void expect(Object expected, Object actual) {
        if (!expected.equals(actual)) {
            throw new AssertionError("expected " + expected + ", got " + actual);
        }
    }
}
