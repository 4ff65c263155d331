//! Views of what PostgreSQL has no catalog for: families, salt buckets, the cache and compaction.
//!
//! They are read as `bennu.families` and so on, but belong to `pg_catalog`, as `bennu_families`. A real schema of that
//! name would be the superuser's `$user`, ahead of `public`, and pg_dump and ORMs would take it for the application's.

use std::sync::Arc;

use bennu_pg::Result;
use bennu_store::column::Compression;
use bennu_store::{FamilySpec, TableStatistics};

use super::SystemTable;
use super::table::system_table;
use super::viewer::Viewer;
use crate::catalog::{Family, Lifetime, Relation, Table};
use crate::error::IntoSql;

/// What the name of each of these views starts with.
pub const PREFIX: &str = "bennu_";

pub(super) fn tables() -> Vec<SystemTable> {
    vec![
        system_table! { 12900 bennu_tables, |viewer| for (table, size) in measured(viewer)? =>
            schema_name name = viewer.catalog.schema_name(table.header.schema), table_name name = table.name(),
            salt_buckets int4 = table.options.salt_buckets, ttl interval = interval(table.options.ttl),
            lookback interval = interval(table.options.lookback), row_count int8 = size.rows,
            disk_bytes int8 = size.stored_bytes, memory_bytes int8 = size.memory_bytes, runs int8 = size.runs,
            blocks int8 = size.blocks,
        },
        system_table! { 12901 bennu_families, |viewer| for (table, size, family, spec) in families(viewer)? =>
            schema_name name = viewer.catalog.schema_name(table.header.schema), table_name name = table.name(),
            family name = family.name, versions int8 = spec.versions, min_versions int8 = spec.min_versions,
            ttl interval = interval(family.ttl), compression text = codec(spec.compression),
            row_count int8 = size.rows, disk_bytes int8 = viewer.view.family_bytes(table.storage, spec.id).sql()?,
            runs int8 = size.runs, blocks int8 = size.blocks,
        },
        system_table! { 12902 bennu_salt_buckets, |viewer| for (table, bucket) in buckets(viewer)? =>
            schema_name name = viewer.catalog.schema_name(table.header.schema), table_name name = table.name(),
            bucket int4 = u16::from(bucket), row_count int8 = viewer.view.rows_in_bucket(table.storage, bucket).sql()?,
        },
        system_table! { 12903 bennu_cache, |viewer| for it in unless_tenant(viewer, viewer.engine.store().cache_statistics()) =>
            capacity_bytes int8 = it.capacity_bytes, used_bytes int8 = it.bytes, entries int8 = it.entries,
            hits int8 = it.hits, misses int8 = it.misses,
        },
        system_table! { 12904 bennu_compaction, |viewer| for it in unless_tenant(viewer, viewer.engine.store().upkeep_statistics()) =>
            unflushed_bytes int8 = it.unflushed_bytes, flushes int8 = it.flushes, flushed_bytes int8 = it.flushed_bytes,
            compactions int8 = it.compactions, compacted_bytes int8 = it.compacted_bytes,
            compacting bool = it.is_compacting, failure text = it.failure.as_ref().map(ToString::to_string),
        },
    ]
}

/// Only the tables that the viewer may read, as in `pg_stats`.
fn measured(viewer: &Viewer) -> Result<Vec<(&Arc<Table>, TableStatistics)>> {
    let mut tables = Vec::new();
    for table in viewer.catalog.tables().filter(|table| viewer.may_count(table)) {
        tables.extend(viewer.statistics(&Relation::Table(table.clone()))?.map(|size| (table, size)));
    }
    Ok(tables)
}

fn families(viewer: &Viewer) -> Result<impl Iterator<Item = (&Arc<Table>, TableStatistics, &Family, FamilySpec)>> {
    Ok(measured(viewer)?.into_iter().flat_map(|(table, size)| {
        table.families.iter().enumerate().map(move |(at, family)| (table, size, family, table.family_spec(at, family)))
    }))
}

fn buckets(viewer: &Viewer) -> Result<impl Iterator<Item = (&Arc<Table>, u8)>> {
    Ok(measured(viewer)?.into_iter().flat_map(|(table, _)| {
        (0..=u8::MAX).take(table.options.salt_buckets.unwrap_or(0).into()).map(move |bucket| (table, bucket))
    }))
}

/// The counts of the whole store would tell a tenant of others.
fn unless_tenant<T>(viewer: &Viewer, row: T) -> impl Iterator<Item = T> {
    viewer.session.tenant().is_none().then_some(row).into_iter()
}

/// NULL is forever.
fn interval(lifetime: Lifetime) -> Option<String> {
    const DAY_MICROS: u128 = 86_400_000_000;
    let micros = lifetime.duration()?.as_micros();
    Some(format!("{} days {} microseconds", micros / DAY_MICROS, micros % DAY_MICROS))
}

/// NULL leaves the choice to each block.
fn codec(compression: Compression) -> Option<&'static str> {
    match compression {
        Compression::Measured => None,
        Compression::None => Some("NONE"),
        Compression::Lz4 => Some("LZ4"),
        Compression::Zstd => Some("ZSTD"),
    }
}
