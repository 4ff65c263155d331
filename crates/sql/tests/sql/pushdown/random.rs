//! Random keys, conditions and orders. The reference evaluates each condition in the select list, and sorts the rows
//! behind a LIMIT, so that no part of either reaches the scan. Queries go by the key or an index, and through views, on
//! tables of which some have other tenants' rows on both sides of the reader's.

use rand::prelude::*;

use super::Database;

const TABLES: u64 = 24;
const QUERIES: usize = 16;

struct Kind {
    name: &'static str,
    values: &'static [&'static str],
    /// Constants of other types, or beyond this one's range.
    strangers: &'static [&'static str],
}

const NUMBERS: &[&str] = &["0.5", "1.0", "-1.5", "255.001", "40000", "-5000000000", "1.5::float8", "'NaN'::numeric"];
const MOMENTS: &[&str] = &["DATE '1970-01-01'", "TIMESTAMP '1969-12-31 12:00'", "TIMESTAMPTZ '1970-01-02 01:00+01'"];
const TEXTS: &[&str] =
    &["", " ", "a", "a ", "a\u{1}", "a\u{1f}", "ab", "a%", "a_c", "b", "é", "\u{d7ff}", "a\u{10ffff}"];

const KINDS: &[Kind] = &[
    Kind { name: "boolean", values: &["false", "true"], strangers: &[] },
    Kind { name: "smallint", values: &["-32768", "-1", "0", "1", "2", "255", "256", "32767"], strangers: NUMBERS },
    Kind {
        name: "bigint",
        values: &["-9223372036854775808", "0", "1", "255", "9223372036854775807"],
        strangers: NUMBERS,
    },
    Kind { name: "real", values: &["-Infinity", "-1.5", "-0", "0", "0.1", "1", "Infinity", "NaN"], strangers: NUMBERS },
    Kind { name: "numeric", values: &["-10", "-1.5", "0", "0.001", "1", "1.00", "10", "NaN"], strangers: NUMBERS },
    Kind { name: "numeric(5,2)", values: &["-999.99", "-1.5", "0", "1", "255", "999.99"], strangers: NUMBERS },
    Kind { name: "text", values: TEXTS, strangers: &["'ab'::char(4)"] },
    Kind { name: "char(3)", values: TEXTS, strangers: &["'a '::text", "'abcd'::text", "'abcd'"] },
    Kind { name: "bytea", values: &["", "\\x00", "\\x0000", "\\x0001", "\\x00ff", "\\xff", "\\xffff"], strangers: &[] },
    Kind { name: "date", values: &["-infinity", "1969-12-31", "1970-01-01", "1970-01-02"], strangers: MOMENTS },
    Kind {
        name: "timestamp",
        values: &["1969-12-31 12:00", "1970-01-01", "1970-01-02", "infinity"],
        strangers: MOMENTS,
    },
    Kind { name: "interval", values: &["-1 mon", "0", "1 day", "24:00", "25:00", "30 days", "1 mon"], strangers: &[] },
];

struct Column {
    name: String,
    kind: &'static Kind,
    nullable: bool,
    descending: bool,
}

struct Table {
    random: StdRng,
    /// The key's columns, then two others, which an index may have.
    columns: Vec<Column>,
    key_length: usize,
    has_tenants: bool,
    next_id: usize,
}

impl Table {
    fn new(seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let key_length = random.random_range(1..=3);
        let column = |at| Column {
            name: format!("c{at}"),
            kind: if at == 0 { &KINDS[seed as usize % KINDS.len()] } else { KINDS.choose(&mut random).unwrap() },
            nullable: at >= key_length || random.random_bool(0.3),
            descending: random.random(),
        };
        Self {
            columns: (0..key_length + 2).map(column).collect(),
            random,
            key_length,
            has_tenants: seed % 5 >= 3,
            next_id: 0,
        }
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices.choose(&mut self.random).unwrap()
    }

    fn create(&mut self) -> String {
        let declared = self
            .columns
            .iter()
            .map(|it| format!("{} {} {}", it.name, it.kind.name, if it.nullable { "NULL" } else { "" }));
        let declared = declared.collect::<Vec<_>>().join(", ");
        let [key, indexed] = [&self.columns[..self.key_length], &self.columns[self.key_length..]].map(|columns| {
            let parts = columns.iter().map(|it| format!("{} {}", it.name, if it.descending { "DESC" } else { "" }));
            parts.collect::<Vec<_>>().join(", ")
        });
        let salt = self.pick(&["", "", ", SALT_BUCKETS = 3"]);
        let include = self.pick(&["", "INCLUDE (id)"]);
        let other = self.other_index();
        let (tenant_column, tenant_key) = if self.has_tenants { ("tenant text,", "tenant,") } else { ("", "") };
        format!(
            "RESET bennu.tenant_id; DROP TABLE IF EXISTS t CASCADE;
             CREATE TABLE t ({tenant_column} {declared}, id int, PRIMARY KEY ({tenant_key} {key}))
             MULTI_TENANT = {} {salt};
             CREATE INDEX i ON t ({indexed}) {include}; {other}",
            self.has_tenants
        )
    }

    /// An index `j` of any two columns, the key's among them.
    fn other_index(&mut self) -> String {
        let names: Vec<_> = self.columns.choose_multiple(&mut self.random, 2).map(|it| it.name.clone()).collect();
        let terms: Vec<_> = names.iter().map(|name| format!("{name} {}", self.pick(&["", "DESC"]))).collect();
        let (terms, salt) = (terms.join(", "), self.pick(&["", "SALT_BUCKETS = 2"]));
        match self.random.random_range(0..4) {
            0 => format!("CREATE UNIQUE INDEX j ON t ({terms}, id) {salt}"),
            1 => format!("CREATE INDEX j ON t ({terms}) {salt} WHERE {} IS NOT NULL", names[0]),
            2 => format!("CREATE INDEX j ON t ((id % 3) DESC, {terms}) {salt}"),
            _ => format!("CREATE INDEX j ON t ({terms}) INCLUDE (id) {salt}"),
        }
    }

    fn value(&mut self, column: usize) -> String {
        let Column { kind, nullable, .. } = self.columns[column];
        if nullable && self.random.random_bool(0.15) { "NULL".into() } else { format!("'{}'", self.pick(kind.values)) }
    }

    fn upsert(&mut self, rows: usize) -> String {
        let row = |_| {
            self.next_id += 1;
            let values: Vec<_> = (0..self.columns.len()).map(|column| self.value(column)).collect();
            format!("({}, {})", values.join(", "), self.next_id)
        };
        format!("UPSERT INTO t VALUES {}", (0..rows).map(row).collect::<Vec<_>>().join(", "))
    }

    fn constant(&mut self, column: usize) -> String {
        let strangers = self.columns[column].kind.strangers;
        match self.random.random_range(0..20) {
            0 => "NULL".into(),
            1..6 if !strangers.is_empty() => self.pick(strangers).into(),
            _ => self.value(column),
        }
    }

    fn test(&mut self, column: usize) -> String {
        let (name, kind) = (self.columns[column].name.clone(), self.columns[column].kind);
        let [first, second] = [(); 2].map(|()| self.constant(column));
        let (op, not) = (self.pick(&["=", "=", "<", "<=", ">", ">=", "<>"]), self.pick(&["", "", "NOT"]));
        match self.random.random_range(0..11) {
            0 => format!("{name} IS {not} NULL"),
            1 => format!("{first} {op} {name}"),
            2 => format!("{name} {not} BETWEEN {first} AND {second}"),
            3 => format!("{name} {not} IN ({first}, {second}, {}, {})", self.value(column), self.value(column)),
            4 => format!("({name} IS {not} DISTINCT FROM {first})"),
            5 => {
                let (test, members) = (self.pick(&["= ANY", "<> ALL"]), [self.value(column), self.value(column)]);
                format!(
                    "{name} {test} (ARRAY[{}]::{}[])",
                    members[..self.random.random_range(0..=2)].join(", "),
                    kind.name
                )
            }
            6..9 if kind.values == TEXTS => {
                format!("{name} {not} LIKE '{}{}'", self.pick(TEXTS), self.pick(&["%", "%", "", "_%"]))
            }
            6..9 if kind.name == "boolean" => format!("({not} {name})"),
            _ => format!("{name} {op} {first}"),
        }
    }

    fn condition(&mut self, depth: usize) -> String {
        let column = self.random.random_range(0..self.columns.len());
        match self.random.random_range(0..if depth == 0 { 4 } else { 9 }) {
            0 | 1 => self.test(column),
            2 => {
                let first = if column < self.key_length { 0 } else { self.key_length };
                let pins = (first..column).map(|at| format!("c{at} = {} AND ", self.value(at))).collect::<String>();
                format!("({pins}{})", self.test(column))
            }
            3 => {
                let at = if column < self.key_length { 0 } else { self.key_length };
                let [first, second] = [(); 2].map(|()| format!("({}, {})", self.value(at), self.value(at + 1)));
                let row = format!("(c{at}, c{})", at + 1);
                match self.pick(&["<", "<=", ">", ">=", "<>", "IN", "NOT IN"]) {
                    op @ ("IN" | "NOT IN") => format!("{row} {op} ({first}, {second})"),
                    op => format!("{row} {op} {first}"),
                }
            }
            4 => {
                format!("(({}) {})", self.condition(depth - 1), self.pick(&["IS NOT TRUE", "IS FALSE", "IS NOT FALSE"]))
            }
            5 => format!("NOT ({})", self.condition(depth - 1)),
            _ => format!("({} {} {})", self.condition(depth - 1), self.pick(&["AND", "OR"]), self.condition(depth - 1)),
        }
    }

    /// With the key, against it, or across it; or by the index. It leaves no ties.
    fn order(&mut self) -> String {
        let (reversed, start) =
            (self.random.random_bool(0.5), *[0, 0, 1, self.key_length].choose(&mut self.random).unwrap());
        let columns = (start..self.columns.len()).chain(0..start);
        let term = |at: usize| {
            let descending = (self.columns[at].descending != reversed) != self.random.random_bool(0.05);
            let nulls = if self.random.random_bool(0.1) { self.pick(&["NULLS FIRST", "NULLS LAST"]) } else { "" };
            format!("c{at} {} {nulls}", if descending { "DESC" } else { "" })
        };
        columns.map(term).collect::<Vec<_>>().join(", ")
    }

    /// A query over `{}` for the row at one end of each group of keys that differ only in their last column.
    fn ends_of_groups(&mut self) -> String {
        let group = (0..self.key_length - 1).map(|at| format!("c{at}")).collect::<Vec<_>>().join(", ");
        let (condition, direction) = (self.condition(1), self.pick(&["", "DESC", "NULLS FIRST"]));
        let condition = self.pick(&["true", &condition]);
        let last = self.key_length - 1;
        format!("SELECT DISTINCT ON ({group}) id FROM {{}} WHERE {condition} ORDER BY {group}, c{last} {direction}")
    }
}

const EVERY_ROW: &str = "(SELECT * FROM t LIMIT 1000) t";

#[tokio::test]
async fn every_pushdown_agrees_with_a_full_scan() {
    let mut databases = [Database::open(true).await, Database::open(false).await];
    let mut by_index = 0;
    for seed in 0..TABLES {
        let (database, mut table) = (&mut databases[seed as usize / KINDS.len() % 2], Table::new(seed));
        let in_view = table.condition(1);
        let in_phoenix_view = format!("c0 = '{}'", table.pick(table.columns[0].kind.values));
        let create = format!(
            "{}; CREATE VIEW v AS SELECT * FROM t WHERE {in_view};
             CREATE VIEW p (added int) AS SELECT * FROM t WHERE {in_phoenix_view}",
            table.create()
        );
        database.run(&create).await;
        if table.has_tenants {
            for other in ["a", "ab "] {
                let rows = table.upsert(15);
                database.run(&format!("SET bennu.tenant_id = '{other}'; {rows}; UPDATE t SET id = -id")).await;
            }
            database.run("SET bennu.tenant_id = 'ab'").await;
        }
        // Two runs and a memstore, each hiding rows of those before it.
        for _ in 0..2 {
            database.run(&format!("{}; CHECKPOINT", table.upsert(40))).await;
        }
        database.run(&format!("{}; DELETE FROM t WHERE id % 7 = 0", table.upsert(15))).await;

        for _ in 0..QUERIES {
            let condition = format!("{}{}", table.pick(&["", "", "", "id % 3 = 1 AND "]), table.condition(2));
            let hint = table.pick(&["", "", "INDEX(t i)", "INDEX(t j)", "RANGE_SCAN", "SKIP_SCAN"]);
            let hint = if hint.is_empty() { String::new() } else { format!("/*+ {hint} */") };
            let (from, in_from) = match table.random.random_range(0..6) {
                0 => ("v", &*in_view),
                1 => ("p", &*in_phoenix_view),
                _ => ("t", "true"),
            };
            let is_ordered = table.random.random_bool(0.5);
            let order = if is_ordered { format!("ORDER BY {}", table.order()) } else { String::new() };
            let limit = if is_ordered { *[1, 3, 1_000].choose(&mut table.random).unwrap() } else { 1_000 };

            let passes = format!("id > 0 AND ({in_from}) AND ({condition})");
            let all = database.run(&format!("SELECT id, {passes} FROM {EVERY_ROW} {order}")).await;
            let mut expected: Vec<_> = all.iter().filter_map(|row| row.strip_suffix("|true")).take(limit).collect();
            let query = format!("SELECT {hint} id FROM {from} t WHERE {condition} {order} LIMIT {limit}");
            let mut found = database.run(&query).await;
            if !is_ordered {
                expected.sort();
                found.sort();
            }
            assert_eq!(found, expected, "seed {seed}\n{create}\n{query}");
            if hint.contains("INDEX") {
                let plan = database.run(&format!("EXPLAIN {query}")).await.join("\n");
                by_index += usize::from(plan.contains("OVER i") || plan.contains("OVER j"));
            }
        }
        for step in ["", "VACUUM t"].into_iter().take(if table.key_length > 1 { 2 } else { 0 }) {
            database.run(step).await;
            let query = table.ends_of_groups();
            let expected = database.run(&query.replace("{}", EVERY_ROW)).await;
            assert_eq!(database.run(&query.replace("{}", "t")).await, expected, "seed {seed}\n{create}\n{query}");
        }
    }
    assert!(by_index > TABLES as usize * QUERIES / 6, "only {by_index} queries read an index");
}
