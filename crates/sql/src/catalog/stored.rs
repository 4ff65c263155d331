//! The catalog's two store tables, and the cache of what has been read from them.
//!
//! ```text
//! objects  (database, oid)              => revision, definition as JSON
//! names    (database, namespace, name)     only ever locked and written: it makes two creators of one name meet
//! ```
//!
//! Roles and databases have 0 as their database. Each write of an object gives it a new revision, so reading the
//! catalog after DDL parses only the objects that changed.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, UInt32Array};
use arrow::datatypes::{Int64Type, UInt32Type};
use bennu_pg::{Error, Result, Type, error};
use bennu_store::rowkey::Span;
use bennu_store::value::Datum;
use bennu_store::{
    ColumnId, Durability, Field, Isolation, KeySet, ScanRequest, Store, TableId, TableVersion, View, Wait,
};
use parking_lot::Mutex;
use quick_cache::sync::Cache;

use super::{
    Catalog, CatalogVersion, Column, Database, Editor, Header, KeyPart, Lifetime, Object, Oid, Role, Table, oids,
};
use crate::error::IntoSql;

pub(super) const OBJECTS: TableId = TableId(1);
pub(super) const NAMES: TableId = TableId(2);
const OID: ColumnId = ColumnId(2);
pub(super) const REVISION: ColumnId = ColumnId(3);
pub(super) const DEFINITION: ColumnId = ColumnId(4);
/// The database of the objects that all databases share.
pub(super) const SHARED: Oid = 0;

/// The name of a new store's superuser and of its database.
const FIRST_NAME: &str = "bennu";

/// Catalogs kept: one for each database in use, and a few for open transactions that see older or private ones.
const CACHED_MAX: usize = 32;

/// Every database's catalog, at any version that a statement can see.
pub struct Catalogs {
    cached: Cache<CatalogVersion, Arc<Catalog>>,
    /// The objects of each database's last catalog, by revision.
    parsed: Mutex<HashMap<Oid, HashMap<i64, Object>>>,
}

impl Catalogs {
    /// Gives a new store its first role and database, and drops the temporary tables that a crash left in an old one.
    pub async fn open(store: &Store) -> Result<Self> {
        let catalogs = Self { cached: Cache::new(CACHED_MAX), parsed: Mutex::default() };
        let transaction = store.begin(Isolation::ReadCommitted);
        let view = transaction.begin_statement();
        if view.table_version(OBJECTS).is_none() {
            let objects = [Type::Oid, Type::Oid, Type::Int8, Type::Text];
            for table in [own_table(OBJECTS, &objects, 2), own_table(NAMES, &[Type::Oid, Type::Oid, Type::Text], 3)] {
                transaction.create_table(table.storage, table.spec(|_| Datum::Null)?).sql()?;
            }
            let database = Database::new(oids::FIRST_DATABASE, FIRST_NAME.to_owned(), oids::SUPERUSER);
            let empty = Catalog::new(version(&transaction.view(), database.oid)?, Arc::new(database.clone()));
            let mut editor = Editor::new(&catalogs, store, &transaction, Arc::new(empty), Wait::Forever);
            editor.describe(Role::superuser(FIRST_NAME)).await?;
            editor.create_database(database).await?;
        } else {
            for database in catalogs.databases(&view).await? {
                let catalog = catalogs.at(&view, database.oid).await?;
                let mut editor = Editor::new(&catalogs, store, &transaction, catalog, Wait::Forever);
                editor.remove_all(|schema| schema.temporary_for.is_some()).await?;
            }
        }
        transaction.commit(Durability::Synced).await.sql()?;
        Ok(catalogs)
    }

    /// A database's catalog as the view sees it. While no DDL has run, this is one lookup in a cache.
    pub async fn at(&self, view: &View, database: Oid) -> Result<Arc<Catalog>> {
        let version = version(view, database)?;
        match self.cached.get(&version) {
            Some(catalog) => Ok(catalog),
            None => Box::pin(self.read(view, database, version)).await,
        }
    }

    async fn read(&self, view: &View, database: Oid, version: CatalogVersion) -> Result<Arc<Catalog>> {
        let objects = [self.objects(view, SHARED).await?, self.objects(view, database).await?].concat();
        let own = objects.iter().find_map(|object| match object {
            Object::Database(found) if found.oid == database => Some(found.clone()),
            _ => None,
        });
        let own = own.ok_or_else(|| error!(InvalidCatalogName, "the database has been dropped"))?;
        let mut catalog = Catalog::new(version, own);
        objects.into_iter().for_each(|object| catalog.insert(object));
        let catalog = Arc::new(catalog);
        self.cached.insert(version, catalog.clone());
        Ok(catalog)
    }

    pub async fn databases(&self, view: &View) -> Result<Vec<Arc<Database>>> {
        let database = |object| if let Object::Database(database) = object { Some(database) } else { None };
        Ok(self.objects(view, SHARED).await?.into_iter().filter_map(database).collect())
    }

    /// A role, for a client that has yet to be let into any database.
    pub async fn role(&self, view: &View, name: &str) -> Result<Option<Arc<Role>>> {
        Ok(self.objects(view, SHARED).await?.into_iter().find_map(|object| match object {
            Object::Role(role) if role.name == name => Some(role),
            _ => None,
        }))
    }

    async fn objects(&self, view: &View, database: Oid) -> Result<Vec<Object>> {
        let view = view.clone().untracked();
        let spec = view.spec(OBJECTS).sql()?;
        let mut prefix = Vec::new();
        spec.key.columns[0].append(&Datum::Int(database.into()), &mut prefix).map_err(Error::internal)?;
        let request = ScanRequest::new(OBJECTS, vec![Field::Column(OID), Field::Column(REVISION)]);
        let listed =
            view.collect(ScanRequest { keys: KeySet::Spans(vec![Span::prefix(&prefix)]), ..request }).await.sql()?;
        let oids = listed.column(0).as_primitive::<UInt32Type>().values();
        let revisions = listed.column(1).as_primitive::<Int64Type>().values();

        let mut known = self.parsed.lock().get(&database).cloned().unwrap_or_default();
        let (mut objects, mut unknown) = (HashMap::new(), Vec::new());
        for (&oid, &revision) in oids.iter().zip(revisions) {
            match known.remove(&revision) {
                Some(object) => drop(objects.insert(revision, object)),
                None => unknown.push(oid),
            }
        }
        if !unknown.is_empty() {
            let rowkeys = spec.key.encode(&object_keys(database, unknown)).map_err(Error::internal)?;
            let rowkeys: Vec<&[u8]> = rowkeys.iter().flatten().collect();
            let rows =
                view.get(OBJECTS, &rowkeys, &[Field::Column(REVISION), Field::Column(DEFINITION)]).await.sql()?;
            let revisions = rows.column(0).as_primitive::<Int64Type>().values();
            for (&revision, definition) in revisions.iter().zip(rows.column(1).as_string_view()) {
                let object = serde_json::from_str(definition.unwrap_or_default());
                objects
                    .insert(revision, object.map_err(|why| error!(DataCorrupted, "the catalog is unreadable: {why}"))?);
            }
        }
        let all = objects.values().cloned().collect();
        self.parsed.lock().insert(database, objects);
        Ok(all)
    }
}

pub(super) fn version(view: &View, database: Oid) -> Result<CatalogVersion> {
    let rows: Option<TableVersion> = view.table_version(OBJECTS);
    Ok(CatalogVersion { database, rows: rows.ok_or_else(|| error!(DataCorrupted, "the store has no catalog"))? })
}

pub(super) fn object_keys(database: Oid, oids: Vec<Oid>) -> [ArrayRef; 2] {
    [Arc::new(UInt32Array::from_value(database, oids.len())), Arc::new(UInt32Array::from(oids))]
}

/// One of the catalog's own tables, keyed by its first columns.
fn own_table(id: TableId, types: &[Type], key_columns: usize) -> Table {
    let mut table = Table::new(Header::new(id.0 as Oid, oids::PG_CATALOG, "catalog".into(), oids::SUPERUSER));
    let column = |(id, ty): (u32, &Type)| Column { nullable: false, ..Column::new(ColumnId(id), "", ty.clone()) };
    table.columns = (1..).zip(types).map(column).collect();
    table.key = table.columns[..key_columns].iter().map(|column| KeyPart::ascending(column.id)).collect();
    table.options.lookback = Lifetime::Micros(0);
    table
}
