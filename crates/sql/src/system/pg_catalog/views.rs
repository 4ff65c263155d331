//! The views that list relations by name.

use std::sync::Arc;

use super::relations::{kind, with_links};
use crate::catalog::{Privilege, Relation, Sequence};
use crate::system::SystemTable;
use crate::system::definition::Style;
use crate::system::table::system_table;
use crate::system::viewer::Viewer;

pub(super) fn tables() -> Vec<SystemTable> {
    // Bennu keeps no counts of reads and writes, so those are NULL.
    let table_statistics = system_table! { 12161 pg_stat_user_tables, |viewer|
        for table in viewer.catalog.relations().filter(|it| is_table(it)) =>
        relid oid = table.oid(), schemaname name = viewer.catalog.schema_name(table.schema()),
        relname name = table.name(), seq_scan int8, seq_tup_read int8, idx_scan int8, idx_tup_fetch int8,
        n_tup_ins int8, n_tup_upd int8, n_tup_del int8, n_tup_hot_upd int8,
        n_live_tup int8 = viewer.statistics(table)?.map(|it| it.rows), n_dead_tup int8, n_mod_since_analyze int8,
        n_ins_since_vacuum int8, last_vacuum timestamptz, last_autovacuum timestamptz, last_analyze timestamptz,
        last_autoanalyze timestamptz, vacuum_count int8, autovacuum_count int8, analyze_count int8,
        autoanalyze_count int8,
    };
    vec![
        system_table! { 12033 pg_tables, |viewer|
            for (table, is_linked) in with_links(viewer).filter(|it| is_table(&it.0)) =>
            schemaname name = viewer.catalog.schema_name(table.schema()), tablename name = table.name(),
            tableowner name = viewer.catalog.role_name(table.owner()), tablespace name,
            hasindexes bool = matches!(&table, Relation::Table(table) if table.index_oids().next().is_some()),
            hasrules bool = false, hastriggers bool = is_linked, rowsecurity bool = false,
        },
        system_table! { 12028 pg_views, |viewer| for view in viewer.relations().filter(is_view) =>
            schemaname name = viewer.catalog.schema_name(view.schema()), viewname name = view.name(),
            viewowner name = viewer.catalog.role_name(view.owner()),
            definition text = if let Relation::View(view) = &view { Some(viewer.view_definition(view)?) } else { None },
        },
        system_table! { 12043 pg_indexes, |viewer| for (table, index) in viewer.indexes() =>
            schemaname name = viewer.catalog.schema_name(table.header.schema), tablename name = table.name(),
            indexname name = index.name, tablespace name,
            indexdef text = viewer.index_definition(table, &index, Style::Plain)?,
        },
        system_table! { 12048 pg_sequences, |viewer| for it in viewer.catalog.sequences() =>
            schemaname name = viewer.catalog.schema_name(it.header.schema), sequencename name = it.header.name,
            sequenceowner name = viewer.catalog.role_name(it.header.owner), data_type regtype = it.options.ty.oid(),
            start_value int8 = it.options.start, min_value int8 = it.options.min, max_value int8 = it.options.max,
            increment_by int8 = it.options.increment, cycle bool = it.options.cycle, cache_size int8 = it.options.cache,
            last_value int8 = viewer.last_value(it),
        },
        table_statistics.also_as(12142, "pg_stat_all_tables"),
        table_statistics,
        system_table! { 12179 pg_statio_user_tables, |viewer| for table in viewer.catalog.tables() =>
            relid oid = table.oid(), schemaname name = viewer.catalog.schema_name(table.header.schema),
            relname name = table.name(), heap_blks_read int8, heap_blks_hit int8, idx_blks_read int8, idx_blks_hit int8,
            toast_blks_read int8, toast_blks_hit int8, tidx_blks_read int8, tidx_blks_hit int8,
        },
        system_table! { 12192 pg_stat_user_indexes, |viewer| for (table, index) in viewer.indexes() =>
            relid oid = table.oid(), indexrelid oid = index.oid,
            schemaname name = viewer.catalog.schema_name(table.header.schema), relname name = table.name(),
            indexrelname name = index.name, idx_scan int8, idx_tup_read int8, idx_tup_fetch int8,
        },
    ]
}

impl Viewer {
    /// `None` before the sequence's first use, and for a role that may not read it.
    pub fn last_value(&self, sequence: &Arc<Sequence>) -> Option<i64> {
        let may = |privilege| self.catalog.may(self.role(), &Relation::Sequence(sequence.clone()), privilege);
        let state = sequence.state(&self.transaction);
        (state.used && (may(Privilege::Select) || may(Privilege::Usage))).then_some(state.value)
    }
}

fn is_table(relation: &Relation) -> bool {
    kind(relation) == 'r'
}

fn is_view(relation: &Relation) -> bool {
    kind(relation) == 'v'
}
