//! `reloptions`: each option that differs from its default, as `name=value`.

use crate::catalog::{Compression, Family, FamilyOptions, Lifetime, Relation, Table, TableOptions};

pub(in crate::system) fn options(relation: &Relation) -> Vec<String> {
    match relation {
        Relation::Table(table) => of_table(table),
        Relation::Index { table, oid } => match table.index(*oid) {
            Some(index) => Vec::from_iter(salt(index.salt_buckets)),
            None => of_key(table),
        },
        Relation::View(view) => {
            Vec::from_iter(view.check_option.map(|option| format!("check_option={}", option.word())))
        }
        Relation::Sequence(_) | Relation::System(_) => Vec::new(),
    }
}

fn of_table(table: &Table) -> Vec<String> {
    let TableOptions { salt_buckets, ttl, lookback, multi_tenant, families } = &table.options;
    let default_family = table.families.first().filter(|family| family.name != Family::DEFAULT_NAME);
    let own = [
        salt(*salt_buckets),
        lifetime("ttl", *ttl, Lifetime::Forever),
        lifetime("lookback", *lookback, TableOptions::DEFAULT_LOOKBACK),
        multi_tenant.then(|| "multi_tenant=true".to_owned()),
        default_family
            .map(|family| format!("default_column_family={}", bennu_pg::text::quote_identifier(&family.name))),
    ];
    let of_families = table.families.iter().flat_map(|family| {
        let options = lifetime("ttl", family.ttl, Lifetime::Forever).into_iter().chain(of_family(&family.options));
        options.map(|option| format!("{}.{option}", family.name))
    });
    own.into_iter().flatten().chain(of_family(families)).chain(of_families).collect()
}

/// pg_dump writes a key from its columns' names and its index's options, so all else about it must be an option.
fn of_key(table: &Table) -> Vec<String> {
    let marks: Vec<_> =
        table.key_columns().map(|(part, column)| [part.descending, part.row_timestamp, column.nullable]).collect();
    let option = |(mark, name): (usize, &str)| {
        let positions: Vec<_> =
            (1..).zip(&marks).filter(|(_, it)| it[mark]).map(|(position, _)| format!("{position}")).collect();
        (!positions.is_empty()).then(|| format!("{name}={}", positions.join(",")))
    };
    ["descending", "row_timestamp", "nullable"].into_iter().enumerate().filter_map(option).collect()
}

fn of_family(options: &FamilyOptions) -> impl Iterator<Item = String> {
    let compression = options.compression.map(|compression| match compression {
        Compression::None => "compression=none",
        Compression::Lz4 => "compression=lz4",
        Compression::Zstd => "compression=zstd",
    });
    let versions = options.versions.map(|versions| format!("versions={versions}"));
    let min_versions = options.min_versions.map(|versions| format!("min_versions={versions}"));
    [versions, min_versions, compression.map(str::to_owned)].into_iter().flatten()
}

fn salt(buckets: Option<u16>) -> Option<String> {
    buckets.map(|buckets| format!("salt_buckets={buckets}"))
}

fn lifetime(name: &str, value: Lifetime, default: Lifetime) -> Option<String> {
    const SECOND: i64 = 1_000_000;
    (value != default).then(|| match value {
        Lifetime::Forever => format!("{name}=forever"),
        Lifetime::Micros(micros) if micros % SECOND == 0 => format!("{name}={}", micros / SECOND),
        Lifetime::Micros(micros) => format!("{name}={}.{:06} seconds", micros / SECOND, micros % SECOND),
    })
}
