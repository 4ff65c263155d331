//! What each kind of condition and order becomes. A lost optimisation shows here as a changed line.

use super::Database;

/// Each case is what follows `SELECT * FROM t`, and the whole plan that it gets.
async fn assert_plans(create: &str, cases: &[(&str, &str)]) {
    let mut database = Database::open(true).await;
    database.run(create).await;
    let mut differences = Vec::new();
    for (tail, expected) in cases {
        let plan = database.run(&format!("EXPLAIN SELECT * FROM t {tail}")).await;
        let operators = plan.iter().map(|line| line.trim()).filter(|line| !line.starts_with("Projection"));
        let plan = operators.map(|line| line.split_once("Exec").map_or(line, |(name, _)| name)).collect::<Vec<_>>();
        if plan.join(" < ") != *expected {
            differences.push(format!("{tail}\n  expected {expected}\n     found {}", plan.join(" < ")));
        }
    }
    assert!(differences.is_empty(), "\n{}", differences.join("\n"));
}

const ORDERS: &str = "CREATE TABLE t (a text, b int, c int, PRIMARY KEY (a, b DESC, c))";

#[tokio::test]
async fn conditions_on_the_key() {
    let cases = [
        ("", "FULL SCAN OVER t"),
        ("WHERE c = 3 AND a = 'x' AND b = 2", "POINT LOOKUP OVER t (a = 'x' AND b = 2 AND c = 3)"),
        (
            "WHERE a IN ('y', 'x') AND b = 2 AND c = ANY ('{1,2}')",
            "POINT LOOKUP OVER t (a IN ('x', 'y') AND b = 2 AND c IN (1, 2))",
        ),
        ("WHERE a = 'x'", "RANGE SCAN OVER t (a = 'x')"),
        ("WHERE a = 'x' AND b BETWEEN 1 AND 5", "RANGE SCAN OVER t (a = 'x' AND b >= 1 AND b <= 5)"),
        ("WHERE a = 'x' AND NOT (b < 1 OR b >= 5)", "RANGE SCAN OVER t (a = 'x' AND b >= 1 AND b < 5)"),
        ("WHERE a = 'x' AND b > 100.5", "RANGE SCAN OVER t (a = 'x' AND b >= 101)"),
        ("WHERE a = 'x' AND b < 5000000000", "RANGE SCAN OVER t (a = 'x' AND b <= 2147483647)"),
        ("WHERE a = 'x' AND b = 1.5", "RANGE SCAN OVER t (false)"),
        ("WHERE a LIKE 'x\\%%'", "RANGE SCAN OVER t (a >= 'x%' AND a < 'x&')"),
        ("WHERE a LIKE 'x_z'", "RANGE SCAN OVER t (a >= 'x' AND a < 'y') FILTER (a LIKE 'x_z')"),
        ("WHERE (a, b) < ('x', 2) AND a >= 'x'", "RANGE SCAN OVER t (a = 'x' AND b < 2)"),
        ("WHERE a <> 'x'", "SKIP SCAN OVER t (a < 'x' OR a > 'x')"),
        ("WHERE (a, b) IN (('x', 1), ('y', 2))", "SKIP SCAN OVER t (a = 'x' AND b = 1 OR a = 'y' AND b = 2)"),
        ("WHERE a = 'x' AND c = 3", "SKIP SCAN OVER t (a = 'x' AND c = 3)"),
        ("WHERE b > 2", "SKIP SCAN OVER t (b > 2)"),
        ("WHERE a = 'x' AND c < b", "RANGE SCAN OVER t (a = 'x') FILTER (c < b)"),
        ("WHERE a = 'x' OR c < b", "FULL SCAN OVER t FILTER (a = 'x' OR c < b)"),
    ];
    assert_plans(ORDERS, &cases).await;
}

#[tokio::test]
async fn key_order_replaces_a_sort() {
    let cases = [
        ("ORDER BY a, b DESC LIMIT 3", "FULL SCAN OVER t LIMIT 3"),
        ("ORDER BY a DESC, b, c DESC", "FULL SCAN OVER t REVERSE"),
        ("WHERE a = 'x' ORDER BY b LIMIT 3", "RANGE SCAN OVER t (a = 'x') REVERSE LIMIT 3"),
        ("WHERE b = 1 ORDER BY a, c", "SKIP SCAN OVER t (b = 1)"),
        ("ORDER BY a, b", "Sort < FULL SCAN OVER t"),
        ("WHERE a IN ('x', 'z') ORDER BY b DESC", "Sort < SKIP SCAN OVER t (a IN ('x', 'z'))"),
    ];
    assert_plans(ORDERS, &cases).await;
    assert_plans(&format!("{ORDERS} SALT_BUCKETS = 4"), &cases).await;
}

#[tokio::test]
async fn null_is_a_key_value() {
    let cases = [
        ("WHERE k IS NULL", "POINT LOOKUP OVER t (k IS NULL)"),
        ("WHERE k IS NOT NULL", "RANGE SCAN OVER t (k IS NOT NULL)"),
        ("WHERE NOT (k <= 5)", "RANGE SCAN OVER t (k > 5)"),
        ("WHERE (k <= 5) IS NOT TRUE", "RANGE SCAN OVER t ((k > 5 OR k IS NULL))"),
        ("ORDER BY k NULLS FIRST", "Sort < FULL SCAN OVER t"),
        ("WHERE k > 5 ORDER BY k NULLS FIRST", "RANGE SCAN OVER t (k > 5)"),
    ];
    assert_plans("CREATE TABLE t (k int NULL, PRIMARY KEY (k))", &cases).await;
}

#[tokio::test]
async fn types_that_are_compared_in_another_form() {
    let create = "CREATE TABLE t (n numeric, c char(3), i interval, f real, d date, PRIMARY KEY (n, c, i, f, d))";
    let cases = [
        (
            "WHERE n = 1.50 AND c = 'a ' AND i > '36 hours'",
            "RANGE SCAN OVER t (n = 1.50 AND c = 'a' AND i > '1 day 12:00:00')",
        ),
        (
            "WHERE n = 1 AND c = 'a' AND i = '0' AND f = 0.5 AND d < TIMESTAMP '2020-01-01 12:00'",
            "RANGE SCAN OVER t (n = 1 AND c = 'a' AND i = '00:00:00' AND f = 0.5 AND d <= '2020-01-01')",
        ),
        ("ORDER BY n DESC, c DESC, i DESC, f DESC", "FULL SCAN OVER t REVERSE"),
    ];
    assert_plans(create, &cases).await;
}

#[tokio::test]
async fn stamps_are_a_time_range() {
    let create = "CREATE TABLE t (host text, at bigint, PRIMARY KEY (host, at ROW_TIMESTAMP))";
    let cases = [
        ("WHERE _ts >= '2020-01-01'", "FULL SCAN OVER t TIME RANGE ['2020-01-01 00:00:00+00', 'infinity')"),
        (
            "WHERE at > 999 AND at <= 1999",
            "SKIP SCAN OVER t (at > 999 AND at <= 1999) TIME RANGE ['1970-01-01 00:00:01+00', '1970-01-01 00:00:02+00')",
        ),
    ];
    assert_plans(create, &cases).await;
}
