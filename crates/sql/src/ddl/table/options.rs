//! The options of a table and of its families.

use std::collections::HashMap;

use bennu_pg::{Error, Result, Type, bail, error};
use datafusion::common::ScalarValue;
use sqlparser::tokenizer::Token;

use crate::catalog::{Compression, Family, FamilyOptions, Lifetime, Table, TableOptions};
use crate::ddl::change::CatalogChange;
use crate::syntax::ddl::{ColumnName, OptionValue, TableOption};
use crate::syntax::words::fold;
use crate::syntax::{QualifiedName, parse_expression, tokenize};

/// The salt is one byte.
const SALT_BUCKETS_MAX: u32 = 256;

/// HBase's own limit, which its users write to mean "all".
const VERSIONS_MAX: u32 = i32::MAX as u32;

/// Options of HBase, Phoenix and PostgreSQL that only tune their own storage.
const TUNING: &str = "append_only_schema,blockcache,blocksize,bloomfilter,cache_blooms_on_write,cache_data_on_write,\
    cache_index_on_write,column_encoded_bytes,column_qualifier_counter,compaction_enabled,compression_compact,\
    data_block_encoding,noverify,reopen_regions,change_detection_enabled,is_strict_ttl,schema_version,\
    deduplicate_items,disable_wal,durability,evict_blocks_on_close,fillfactor,guide_posts_width,immutable_rows,\
    immutable_storage_scheme,in_memory,in_memory_compaction,is_mob,log_autovacuum_min_duration,max_filesize,\
    memstore_flushsize,mob_threshold,normalization_enabled,pages_per_range,parallel_workers,prefetch_blocks_on_open,\
    replication_scope,split on,split_enabled,split_policy,store_nulls,toast_tuple_target,\
    transaction_provider,transactional,update_cache_frequency,use_stats_for_parallelization,user_catalog_table,\
    vacuum_index_cleanup,vacuum_truncate";

/// Options of HBase and Phoenix that would change a result, each with the nearest thing to use.
const REFUSED: [(&str, &str); 3] = [
    ("auto_partition_seq", "Give each view its constant in its WHERE."),
    ("keep_deleted_cells", "Set LOOKBACK, and read deleted rows with FOR SYSTEM_TIME AS OF."),
    ("phoenix.max.lookback.age.seconds", "Set LOOKBACK."),
];

const OTHER_CODECS: [&str; 7] = ["brotli", "bzip2", "gz", "gzip", "lzma", "lzo", "snappy"];

const MICROS_PER_SECOND: i64 = 1_000_000;

/// Columns need the default family's name before the other options can be applied to theirs.
pub(super) fn name_default_family(table: &mut Table, options: &[TableOption]) -> Result<()> {
    for option in options.iter().filter(|option| option.name == "default_column_family") {
        let name = option.value.as_ref().and_then(|value| QualifiedName::parse(&value.0).ok());
        table.families[0].name = name.ok_or_else(|| option.invalid("a name"))?.name;
    }
    Ok(())
}

/// Adds the families that `family.columns = 'a,b'` lists, and gives the full name of each of those labels. That is
/// how pg_dump's output has them, as it cannot write a family before a column.
pub(super) fn listed_families(table: &mut Table, options: &[TableOption]) -> Result<HashMap<String, ColumnName>> {
    let mut names = HashMap::new();
    let options = options.iter().map(|option| option.split_at_family(|_| true));
    for option in options.filter(|option| option.name == "columns") {
        let (Some(family), Some(OptionValue(list))) = (&option.family, &option.value) else { continue };
        if table.find_family(family).is_none() {
            table.families.push(Family::new(family));
        }
        for token in tokenize(list)? {
            let label = match token.token {
                Token::Word(word) => fold(&word.into_ident(token.span)),
                Token::Comma => continue,
                _ => return Err(option.invalid("a list of names")),
            };
            let name = label.strip_prefix(&format!("{family}.")).unwrap_or(&label).to_owned();
            names.insert(label, ColumnName { family: Some(family.clone()), name });
        }
    }
    Ok(names)
}

impl CatalogChange<'_> {
    pub fn apply_options(&self, table: &mut Table, options: &[TableOption], creating: bool) -> Result<()> {
        for option in options {
            let option = &option.split_at_family(|family| table.find_family(family).is_some());
            match (option.name.as_str(), &option.family) {
                ("salt_buckets" | "multi_tenant" | "default_column_family", _) if !creating => {
                    bail!(InvalidParameterValue, "{} can only be set when a table is created", option.title())
                }
                ("salt_buckets" | "multi_tenant" | "default_column_family" | "lookback", Some(_)) => {
                    bail!(InvalidParameterValue, "{} is an option of a table, not of a family", option.title())
                }
                ("default_column_family", None) => {}
                ("columns", Some(_)) if creating => {}
                ("salt_buckets", None) => table.options.salt_buckets = option.salt_buckets()?,
                ("multi_tenant", None) => table.options.multi_tenant = option.flag()?,
                ("lookback", None) => {
                    table.options.lookback = self.lifetime(option, 0)?.unwrap_or(TableOptions::DEFAULT_LOOKBACK)
                }
                ("ttl", None) => table.options.ttl = self.lifetime(option, 1)?.unwrap_or(Lifetime::Forever),
                ("ttl", Some(family)) => {
                    let position = family_named(table, family)?;
                    table.families[position].ttl = self.lifetime(option, 1)?.unwrap_or(Lifetime::Forever);
                }
                ("versions", _) => family_options(table, option)?.versions = option.number(1, VERSIONS_MAX)?,
                ("min_versions", _) => family_options(table, option)?.min_versions = option.number(0, VERSIONS_MAX)?,
                ("compression", _) => family_options(table, option)?.compression = self.compression(option)?,
                _ => self.accept_tuning(option)?,
            }
        }
        for (position, family) in table.families.iter().enumerate() {
            let spec = table.family_spec(position, family);
            if spec.min_versions > spec.versions {
                let (least, most, name) = (spec.min_versions, spec.versions, &family.name);
                bail!(
                    InvalidParameterValue,
                    "MIN_VERSIONS ({least}) cannot exceed VERSIONS ({most}) in family \"{name}\""
                );
            }
        }
        Ok(())
    }

    /// Accepts an option that cannot change a result, and refuses any other.
    pub fn accept_tuning(&self, option: &TableOption) -> Result<()> {
        let name = option.name.as_str();
        if let Some((_, hint)) = REFUSED.into_iter().find(|(refused, _)| *refused == name) {
            return Err(Error::unsupported(option.title()).with_hint(hint));
        }
        let is_tuning = name.starts_with("autovacuum_") || TUNING.split(',').any(|tuning| tuning == name);
        if !(is_tuning || (name == "oids" && !option.flag()?)) {
            bail!(InvalidParameterValue, "unrecognized parameter \"{name}\"");
        }
        self.note_no_effect(option.title());
        Ok(())
    }

    fn compression(&self, option: &TableOption) -> Result<Option<Compression>> {
        Ok(match option.text().as_deref() {
            None => None,
            Some("none") => Some(Compression::None),
            Some("lz4") => Some(Compression::Lz4),
            Some("zstd") => Some(Compression::Zstd),
            Some(codec) if OTHER_CODECS.contains(&codec) => {
                self.note_no_effect(format_args!("COMPRESSION = '{}'", codec.to_uppercase()));
                None
            }
            Some(_) => return Err(option.invalid("'NONE', 'LZ4' or 'ZSTD'")),
        })
    }

    fn lifetime(&self, option: &TableOption, least_micros: i64) -> Result<Option<Lifetime>> {
        let Some(text) = option.text() else { return Ok(None) };
        if text == "forever" || (text == "none" && option.name == "ttl") {
            return Ok(Some(Lifetime::Forever));
        }
        let micros = match text.parse::<i64>() {
            Ok(seconds) => seconds.checked_mul(MICROS_PER_SECOND),
            Err(_) => self.interval_micros(&text),
        };
        let sign = if least_micros > 0 { "positive" } else { "non-negative" };
        match micros.filter(|micros| *micros >= least_micros) {
            Some(micros) => Ok(Some(Lifetime::Micros(micros))),
            None if option.name == "ttl" && is_condition(&text) => {
                Err(Error::unsupported("a conditional TTL").with_hint("Use a duration, or DELETE with that condition."))
            }
            None => {
                Err(option.invalid(&format!("a {sign} number of seconds, an interval such as '7 days', or FOREVER")))
            }
        }
    }

    /// As in `extract(epoch from ..)`, a year is 365.25 days and a month 30.
    fn interval_micros(&self, text: &str) -> Option<i64> {
        let session: std::sync::Arc<dyn bennu_pg::Session> = self.execution.session.clone();
        let ScalarValue::IntervalMonthDayNano(Some(interval)) = Type::Interval.read_text(text, &session).ok()? else {
            return None;
        };
        let (years, months) = (i64::from(interval.months / 12), i64::from(interval.months % 12));
        let hours = years * 8766 + (months * 30 + i64::from(interval.days)) * 24;
        hours.checked_mul(3600 * MICROS_PER_SECOND)?.checked_add(interval.nanoseconds / 1000)
    }
}

fn is_condition(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_alphabetic())
        && parse_expression(text).is_ok_and(|tree| !matches!(tree, sqlparser::ast::Expr::Identifier(_)))
}

fn family_named(table: &Table, name: &str) -> Result<usize> {
    table
        .find_family(name)
        .ok_or_else(|| error!(InvalidParameterValue, "table \"{}\" has no column family \"{name}\"", table.name()))
}

fn family_options<'a>(table: &'a mut Table, option: &TableOption) -> Result<&'a mut FamilyOptions> {
    let Some(family) = &option.family else { return Ok(&mut table.options.families) };
    let position = family_named(table, family)?;
    Ok(&mut table.families[position].options)
}

impl TableOption {
    /// pg_dump quotes `family.name` as one word. So does Phoenix the names of HBase's properties, which have no family.
    fn split_at_family(&self, is_family: impl Fn(&str) -> bool) -> Self {
        match self.name.rsplit_once('.').filter(|(family, _)| self.family.is_none() && is_family(family)) {
            Some((family, name)) => {
                Self { family: Some(family.to_owned()), name: name.to_ascii_lowercase(), value: self.value.clone() }
            }
            None => self.clone(),
        }
    }

    /// The value in lower case.
    pub(in crate::ddl) fn text(&self) -> Option<String> {
        self.value.as_ref().map(|OptionValue(text)| text.trim().to_lowercase())
    }

    pub(in crate::ddl) fn title(&self) -> String {
        self.name.to_uppercase()
    }

    /// Phoenix takes 0 for no salt.
    pub(super) fn salt_buckets(&self) -> Result<Option<u16>> {
        if self.text().as_deref() == Some("0") {
            return Ok(None);
        }
        Ok(self.number(1, SALT_BUCKETS_MAX)?.and_then(|buckets| buckets.try_into().ok()))
    }

    fn number(&self, least: u32, most: u32) -> Result<Option<u32>> {
        let in_range = |text: String| text.parse().ok().filter(|number| (least..=most).contains(number));
        self.text()
            .map(|text| in_range(text).ok_or_else(|| self.invalid(&format!("an integer from {least} to {most}"))))
            .transpose()
    }

    fn flag(&self) -> Result<bool> {
        match self.text().as_deref() {
            Some("true" | "on" | "1") => Ok(true),
            Some("false" | "off" | "0") | None => Ok(false),
            Some(_) => Err(self.invalid("true or false")),
        }
    }

    fn invalid(&self, allowed: &str) -> Error {
        let value = self.value.as_ref().map_or("", |value| &value.0);
        error!(InvalidParameterValue, "invalid value \"{value}\" for {}: it must be {allowed}", self.title())
    }
}
