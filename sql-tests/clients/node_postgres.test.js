// node-postgres, which sends every parameter as text of no stated type. Runs on library.sql.
const assert = require("node:assert/strict");
const { after, test } = require("node:test");
const { Pool } = require("pg");

const pool = new Pool();
after(() => pool.end());

test("parameters take their types from their places", async () => {
  const { rows } = await pool.query(
    "SELECT title, price, added, tags FROM books WHERE author = ANY($1) AND added < $2 AND price > $3",
    [[1, 2], new Date("2024-02-01T00:00:00Z"), 10],
  );
  const added = new Date("2024-01-15T09:00:00Z");
  assert.deepEqual(rows, [{ title: "Emma", price: "12.50", added, tags: ["novel", "country life"] }]);
});

test("json and bytes come back as they went", async () => {
  const sent = { document: { a: [1, null] }, bytes: Buffer.from([0, 255]) };
  const { rows } = await pool.query("SELECT $1::jsonb AS document, $2::bytea AS bytes", Object.values(sent));
  assert.deepEqual(rows, [sent]);
});

test("each statement of a message has its own result", async () => {
  const results = await pool.query("BEGIN; DELETE FROM books WHERE shelf = 'A1'; ROLLBACK; SELECT * FROM books");
  assert.deepEqual(
    results.map(({ command, rowCount }) => [command, rowCount]),
    [["BEGIN", null], ["DELETE", 2], ["ROLLBACK", null], ["SELECT", 4]],
  );
});

test("an empty query is answered", async () => {
  assert.equal((await pool.query("")).command, null);
});

test("an error carries its fields", async () => {
  const orphan = { name: "orphan", text: "UPDATE books SET author = $1", values: [99] };
  await assert.rejects(pool.query(orphan), { code: "23503", table: "books", constraint: "books_author_fkey" });
});
