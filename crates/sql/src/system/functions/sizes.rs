//! Sizes in bytes: compressed blocks, history included, and rows that are still in memory.

use bennu_pg::Type::{Int8, Name, Oid, Text};
use bennu_pg::{Numeric, Result, Routines, Type, error};

use super::REGCLASS;
use crate::catalog::{Catalog, Relation};
use crate::system::viewer::Viewer;

/// Each is 1024 times the one before.
const UNITS: [&str; 6] = ["bytes", "kB", "MB", "GB", "TB", "PB"];

pub(super) fn register(routines: &mut Routines) {
    for (name, own, indexes) in [
        ("pg_relation_size", true, false),
        ("pg_table_size", true, false),
        ("pg_indexes_size", false, true),
        ("pg_total_relation_size", true, true),
    ] {
        routines
            .function(name, [REGCLASS], Int8)
            .volatile()
            .rows(move |viewer: &Viewer, oid: u32| size(viewer, oid, own, indexes));
    }
    routines.function("pg_relation_size", [REGCLASS, Text], Int8).volatile().rows(
        |viewer: &Viewer, oid: u32, fork: &str| match fork {
            "main" | "fsm" | "vm" | "init" => size(viewer, oid, fork == "main", false),
            _ => Err(error!(InvalidParameterValue, "invalid fork name")),
        },
    );
    routines.function("pg_database_size", [Oid], Int8).volatile().rows(database_size);
    routines
        .function("pg_database_size", [Name], Int8)
        .volatile()
        .rows(|viewer: &Viewer, name: &str| database_size(viewer, viewer.catalog.database_named(name)?.oid));
    routines.function("pg_size_pretty", [Int8], Text).rows(|bytes: i64| pretty(bytes.into()));
    routines.function("pg_size_pretty", [Type::Numeric], Text).rows(|bytes: Numeric| {
        let digits = bytes.to_string();
        match digits.split('.').next().and_then(|whole| whole.parse::<i128>().ok()) {
            Some(whole) if whole.unsigned_abs() >= SHOWN_WHOLE => pretty(whole),
            _ => format!("{digits} bytes"),
        }
    });
    routines.function("pg_size_bytes", [Text], Int8).rows(parse_size);
}

fn size(viewer: &Viewer, oid: u32, own: bool, with_indexes: bool) -> Result<Option<i64>> {
    let Some(relation) = viewer.catalog.relation(oid) else { return Ok(None) };
    let mut bytes = if own { viewer.bytes(&relation)? } else { 0 };
    if let (Relation::Table(table), true) = (&relation, with_indexes) {
        for oid in table.index_oids() {
            bytes += viewer.bytes(&Relation::Index { table: table.clone(), oid })?;
        }
    }
    Ok(Some(bytes))
}

fn database_size(viewer: &Viewer, oid: u32) -> Result<Option<i64>> {
    let total = |catalog: &Catalog| catalog.relations().map(|relation| viewer.bytes(relation)).sum::<Result<i64>>();
    if viewer.catalog.databases().all(|database| database.oid != oid) {
        return Ok(None);
    }
    // Functions are synchronous. Reading a catalog waits for the disk at most, never for another transaction.
    let reading = tokio::task::unconstrained(viewer.engine.catalogs().at(&viewer.view, oid));
    total(&*futures::executor::block_on(reading)?).map(Some)
}

/// Fewer bytes than this are shown as they are.
const SHOWN_WHOLE: u128 = 10 * 1024;

fn pretty(bytes: i128) -> String {
    let sign = if bytes < 0 { "-" } else { "" };
    let (mut amount, mut unit) = (bytes.unsigned_abs(), 0);
    while amount >= SHOWN_WHOLE && unit + 1 < UNITS.len() {
        unit += 1;
        let halves = bytes.unsigned_abs() >> (10 * unit - 1);
        amount = halves.div_ceil(2);
    }
    format!("{sign}{amount} {}", UNITS[unit])
}

fn parse_size(text: &str) -> Result<i64> {
    let invalid = || error!(InvalidParameterValue, "invalid size: \"{text}\"");
    let number = text.trim_end().trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let power = match text[number.len()..].trim() {
        "" => 0,
        unit => UNITS.iter().position(|it| it.eq_ignore_ascii_case(unit)).ok_or_else(invalid)?,
    };
    let bytes = (number.trim().parse::<f64>().map_err(|_| invalid())? * (1_u64 << (10 * power)) as f64).round();
    if bytes.abs() < i64::MAX as f64 {
        Ok(bytes as i64)
    } else {
        Err(error!(NumericValueOutOfRange, "bigint out of range"))
    }
}
