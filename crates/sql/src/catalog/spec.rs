//! What the store is told of a table.

use std::time::Duration;

use bennu_pg::{Error, Result, Type};
use bennu_store::rowkey::{Collation, Direction, KeyColumn, KeySpec};
use bennu_store::value::{Datum, ValueType};
use bennu_store::{ColumnId, ColumnSpec, FamilyId, FamilySpec, TableSpec, column};

use super::{Column, Compression, Family, KeyPart, Lifetime, Table};

impl Lifetime {
    /// `None` is forever.
    pub fn duration(self) -> Option<Duration> {
        match self {
            Self::Micros(micros) => Some(Duration::from_micros(micros.unsigned_abs())),
            Self::Forever => None,
        }
    }
}

impl Table {
    /// How the rowkey is encoded.
    pub fn key_spec(&self) -> Result<KeySpec> {
        let columns = self.key_columns().map(|(part, column)| key_column(part, column)).collect::<Result<_>>()?;
        Ok(KeySpec { columns, salt_buckets: self.options.salt_buckets })
    }

    /// A family's own options, with the table's where it has none.
    pub fn family_spec(&self, position: usize, family: &Family) -> FamilySpec {
        let (own, inherited) = (&family.options, &self.options.families);
        let defaults = FamilySpec::new(FamilyId(position as u32));
        FamilySpec {
            versions: own.versions.or(inherited.versions).unwrap_or(defaults.versions),
            min_versions: own.min_versions.or(inherited.min_versions).unwrap_or(defaults.min_versions),
            ttl: family.ttl.duration(),
            compression: match own.compression.or(inherited.compression) {
                Some(Compression::None) => column::Compression::None,
                Some(Compression::Lz4) => column::Compression::Lz4,
                Some(Compression::Zstd) => column::Compression::Zstd,
                None => defaults.compression,
            },
            ..defaults
        }
    }

    /// `fill` gives a column's value in the rows that are older than it.
    pub(super) fn spec(&self, fill: impl Fn(ColumnId) -> Datum) -> Result<TableSpec> {
        let column = |column: &Column| ColumnSpec {
            id: column.id,
            family: FamilyId(column.family as u32),
            data_type: column.ty.arrow_type(),
            fill: fill(column.id),
        };
        Ok(TableSpec {
            name: self.header.name.clone(),
            key_columns: self.key.iter().map(|part| part.column).collect(),
            key: self.key_spec()?,
            columns: self.columns.iter().map(column).collect(),
            families: self.families.iter().enumerate().map(|(at, family)| self.family_spec(at, family)).collect(),
            ttl: self.options.ttl.duration(),
            lookback: self.options.lookback.duration(),
        })
    }
}

fn key_column(part: &KeyPart, column: &Column) -> Result<KeyColumn> {
    Ok(KeyColumn {
        value_type: ValueType::try_from(&column.ty.arrow_type()).map_err(Error::internal)?,
        collation: match column.ty.base() {
            Type::Bpchar => Collation::PadSpace,
            Type::Numeric if column.ty.decimal().is_none() => Collation::Numeric,
            _ => Collation::Exact,
        },
        direction: if part.descending { Direction::Descending } else { Direction::Ascending },
        nullable: column.nullable,
    })
}
