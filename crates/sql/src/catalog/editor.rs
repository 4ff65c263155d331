//! Changing the catalog inside a transaction, and the store's tables along with it.
//!
//! DDL works from the catalog of its snapshot, and locks only the rows that it touches: the object, the names that
//! the object takes, and the objects that it refers to. So unrelated DDL never waits. Related DDL waits for the lock,
//! finds that the catalog has moved, and fails with 40001, which at READ COMMITTED reruns it on a new snapshot.
//!
//! Invariant: each table and index of the catalog has a store table with its definition, and no other exists.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringViewArray, UInt32Array};
use bennu_pg::{Error, Result, error};
use bennu_store::value::Datum;
use bennu_store::{
    ColumnId, Counter, CounterId, LockedRows, Put, RowLock, Store, TableId, TableLock, Transaction, Wait,
};

use super::object::namespace;
use super::stored::{self, DEFINITION, NAMES, OBJECTS, REVISION, SHARED, object_keys};
use super::{Catalog, Catalogs, Database, Grant, Object, Oid, Privilege, Schema, Table, oids};
use crate::error::IntoSql;

const OID_COUNTER: CounterId = CounterId(0);

pub struct Editor<'a> {
    catalogs: &'a Catalogs,
    store: &'a Store,
    transaction: &'a Transaction,
    wait: Wait,
    catalog: Arc<Catalog>,
}

fn stale() -> Error {
    error!(SerializationFailure, "could not serialize access due to a concurrent change of the catalog")
}

impl<'a> Editor<'a> {
    pub fn new(
        catalogs: &'a Catalogs,
        store: &'a Store,
        transaction: &'a Transaction,
        catalog: Arc<Catalog>,
        wait: Wait,
    ) -> Self {
        Self { catalogs, store, transaction, wait, catalog }
    }

    /// The catalog with the changes so far.
    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    pub fn new_oid(&self) -> Result<Oid> {
        self.transaction
            .update_counter(OID_COUNTER, |last| {
                let value = last.map_or(oids::FIRST_USER.into(), |last| last.value + 1);
                let oid =
                    Oid::try_from(value).map_err(|_| error!(ProgramLimitExceeded, "the store has used up its OIDs"))?;
                Ok((Counter { value, used: true }, oid))
            })
            .sql()?
    }

    /// Waits for the table's writers, and keeps new ones out until the transaction ends.
    pub async fn lock_out_writers(&self, table: &Table) -> Result<()> {
        self.transaction.lock_table(table.storage, TableLock::Exclusive, self.wait).await.sql()
    }

    /// Creates or changes an object. A table's stored rows stay, so its key and its columns' types must too.
    pub async fn put(&mut self, object: impl Into<Object>) -> Result<()> {
        match object.into() {
            Object::Table(table) => self.put_table(table, None).await,
            other => self.describe(other).await,
        }
    }

    /// As [`Editor::put`], with the value that a new column has in the rows that are there already.
    pub async fn put_table(&mut self, table: Arc<Table>, fill: Option<(ColumnId, Datum)>) -> Result<()> {
        let old = self.catalog.table(table.oid()).cloned();
        if old.is_none() {
            self.transaction.create_table(table.storage, table.spec(|_| Datum::Null)?).sql()?;
        } else {
            self.lock_out_writers(&table).await?;
            let stored = self.transaction.view().spec(table.storage).sql()?;
            let fills = stored.columns.iter().map(|column| (column.id, &column.fill));
            let fills: Vec<_> = fills.chain(fill.iter().map(|(id, value)| (*id, value))).collect();
            let fill_of = |id| fills.iter().find(|fill| fill.0 == id).map_or(Datum::Null, |fill| fill.1.clone());
            self.transaction.alter_table(table.storage, table.spec(fill_of)?).await.sql()?;
        }
        self.put_indexes(old.as_deref(), &table, false).await?;
        self.describe(Object::Table(table)).await
    }

    /// Gives a table any new definition, and empties it and its indexes.
    pub async fn reset(&mut self, table: Arc<Table>) -> Result<()> {
        let old = self.catalog.table(table.oid()).cloned();
        self.lock_out_writers(&table).await?;
        self.transaction.reset_table(table.storage, table.spec(|_| Datum::Null)?).await.sql()?;
        self.put_indexes(old.as_deref(), &table, true).await?;
        self.describe(Object::Table(table)).await
    }

    /// Empties the storage of a table or an index, and changes no definition.
    pub async fn empty(&self, stored: &Table) -> Result<()> {
        self.lock_out_writers(stored).await?;
        self.transaction.reset_table(stored.storage, stored.spec(|_| Datum::Null)?).await.sql()
    }

    async fn put_indexes(&self, old: Option<&Table>, table: &Table, empty: bool) -> Result<()> {
        for gone in old.iter().flat_map(|old| &old.indexes).filter(|index| table.index(index.oid).is_none()) {
            self.transaction.drop_table(gone.storage).await.sql()?;
        }
        for index in &table.indexes {
            let spec = index.layout(table).entries.spec(|_| Datum::Null)?;
            match old.and_then(|old| old.index(index.oid)) {
                None => self.transaction.create_table(index.storage, spec),
                Some(_) if empty => self.transaction.reset_table(index.storage, spec).await,
                Some(_) => self.transaction.alter_table(index.storage, spec).await,
            }
            .sql()?;
        }
        Ok(())
    }

    /// Stores a change that does not concern a table's writers, such as a comment, and so does not wait for them.
    pub async fn describe(&mut self, object: impl Into<Object>) -> Result<()> {
        let object = object.into();
        let old = self.catalog.object(object.oid());
        let referred = old.as_ref().map(Object::references).unwrap_or_default();
        for oid in object.references().into_iter().filter(|oid| !referred.contains(oid)) {
            self.keep(oid).await?;
        }
        let database = self.database_of(&object);
        let (old_names, names) = (old.as_ref().map(Object::names).unwrap_or_default(), object.names());
        for (at, name) in names.iter().enumerate() {
            if names[..at].contains(name) {
                return Err(duplicate(name));
            }
        }
        for name in names.iter().filter(|name| !old_names.contains(name)) {
            self.claim_name(database, name).await?;
        }
        for name in old_names.iter().filter(|name| !names.contains(name)) {
            self.free_name(database, name).await?;
        }
        self.write_row(database, &object).await?;
        self.apply(old.as_ref(), Some(object))
    }

    /// Drops an object. What depends on it is the caller's to drop or to refuse.
    pub async fn remove(&mut self, object: &Object) -> Result<()> {
        match object {
            Object::Table(table) => {
                self.lock_out_writers(table).await?;
                for stored in table.indexes.iter().map(|index| index.storage).chain([table.storage]) {
                    self.transaction.drop_table(stored).await.sql()?;
                }
            }
            Object::Sequence(sequence) => self.transaction.drop_counter(sequence.counter_id()),
            _ => {}
        }
        let database = self.database_of(object);
        let mut row = self.lock_object(database, object.oid(), RowLock::Update).await?;
        self.transaction.delete(&mut row, None).await.sql()?;
        for name in object.names() {
            self.free_name(database, &name).await?;
        }
        self.apply(Some(object), None)
    }

    /// Drops some schemas with all that they hold.
    pub async fn remove_all(&mut self, chosen: impl Fn(&Schema) -> bool + Send) -> Result<()> {
        let schemas: Vec<_> = self.catalog.schemas().filter(|schema| chosen(schema)).cloned().collect();
        for schema in schemas {
            for object in self.catalog.dependents(schema.oid).into_iter().chain([Object::Schema(schema)]) {
                self.remove(&object).await?;
            }
        }
        Ok(())
    }

    /// Creates a database with the schemas that every database has.
    pub async fn create_database(&mut self, database: Database) -> Result<()> {
        let usage = Grant::new(oids::PUBLIC_ROLE, Privilege::Usage);
        let schemas = [
            (oids::PG_CATALOG, "pg_catalog", oids::SUPERUSER, Some("system catalog schema")),
            (oids::INFORMATION_SCHEMA, "information_schema", oids::SUPERUSER, None),
            (oids::PUBLIC_SCHEMA, "public", database.owner, Some("standard public schema")),
        ];
        self.describe(database.clone()).await?;
        let mut inside = self.in_database(database.oid).await?;
        for (oid, name, owner, comment) in schemas {
            let (comment, grants) = (comment.map(str::to_owned), vec![usage.clone()]);
            inside.describe(Schema { comment, grants, ..Schema::new(oid, name.into(), owner) }).await?;
        }
        Ok(())
    }

    /// An editor of another database's objects, in the same transaction.
    pub async fn in_database(&self, database: Oid) -> Result<Editor<'a>> {
        let catalog = self.catalogs.at(&self.transaction.view(), database).await?;
        Ok(Self { catalog, ..*self })
    }

    /// A database's catalog as it is now, whatever the snapshot.
    pub async fn latest_catalog(&self, database: Oid) -> Result<Arc<Catalog>> {
        self.catalogs.at(&self.transaction.latest_view(), database).await
    }

    /// Keeps an object that another is about to refer to from going, and a relation from changing as well.
    async fn keep(&self, oid: Oid) -> Result<()> {
        let Some(object) = self.catalog.object(oid) else { return Ok(()) };
        let is_relation = self.catalog.relation(oid).is_some();
        let mode = if is_relation { RowLock::Share } else { RowLock::KeyShare };
        let row = self.lock(OBJECTS, &object_keys(self.database_of(&object), vec![oid]), mode).await?.state(0);
        if !row.present || (is_relation && row.changed) { Err(stale()) } else { Ok(()) }
    }

    async fn write_row(&self, database: Oid, object: &Object) -> Result<()> {
        let definition = serde_json::to_string(object).map_err(Error::internal)?;
        let columns: Vec<(ColumnId, ArrayRef)> = vec![
            (REVISION, Arc::new(Int64Array::from_iter_values(self.store.unique_ids(1)))),
            (DEFINITION, Arc::new(StringViewArray::from_iter_values([definition]))),
        ];
        let mut row = self.lock_object(database, object.oid(), RowLock::NoKeyUpdate).await?;
        self.transaction.put(&mut row, Put { columns, ..Put::default() }).await.sql()
    }

    /// Locks an object, and makes sure that the snapshot has missed neither a change to it nor a new dependent.
    async fn lock_object(&self, database: Oid, oid: Oid, mode: RowLock) -> Result<LockedRows> {
        let row = self.lock(OBJECTS, &object_keys(database, vec![oid]), mode).await?;
        if row.state(0).changed {
            return Err(stale());
        }
        let (latest, own) = (self.transaction.latest_view(), self.catalog.database().oid);
        let others_committed = stored::version(&latest, own)?.rows.committed != self.catalog.version().rows.committed;
        let dependents_matter = mode == RowLock::Update || self.catalog.relation(oid).is_some();
        if row.state(0).present && dependents_matter && others_committed {
            let definitions = |catalog: &Catalog| serde_json::to_string(&catalog.dependents(oid)).ok();
            if definitions(&*self.catalogs.at(&latest, own).await?) != definitions(&self.catalog) {
                return Err(stale());
            }
        }
        Ok(row)
    }

    async fn claim_name(&self, database: Oid, name: &(Oid, String)) -> Result<()> {
        let mut row = self.lock_name(database, name).await?;
        match (row.state(0).changed, row.state(0).present) {
            (true, _) => Err(stale()),
            (_, true) => Err(duplicate(name)),
            _ => self.transaction.put(&mut row, Put::default()).await.sql(),
        }
    }

    async fn free_name(&self, database: Oid, name: &(Oid, String)) -> Result<()> {
        let mut row = self.lock_name(database, name).await?;
        self.transaction.delete(&mut row, None).await.sql()
    }

    async fn lock_name(&self, database: Oid, (namespace, name): &(Oid, String)) -> Result<LockedRows> {
        let number = |oid: Oid| Arc::new(UInt32Array::from(vec![oid])) as ArrayRef;
        let key = [number(database), number(*namespace), Arc::new(StringViewArray::from_iter_values([name]))];
        self.lock(NAMES, &key, RowLock::Update).await
    }

    async fn lock(&self, table: TableId, key: &[ArrayRef], mode: RowLock) -> Result<LockedRows> {
        self.transaction.lock_rows(table, key, mode, self.wait).await.sql()
    }

    fn database_of(&self, object: &Object) -> Oid {
        if object.is_shared() { SHARED } else { self.catalog.database().oid }
    }

    /// Brings its own catalog up to date without reading it all again.
    fn apply(&mut self, old: Option<&Object>, new: Option<Object>) -> Result<()> {
        let private = stored::version(&self.transaction.view(), SHARED)?.rows.private;
        let catalog = Arc::make_mut(&mut self.catalog);
        catalog.version.rows.private = private;
        old.into_iter().for_each(|old| catalog.remove(old));
        new.into_iter().for_each(|new| catalog.insert(new));
        Ok(())
    }
}

fn duplicate((within, name): &(Oid, String)) -> Error {
    match *within {
        namespace::DATABASES => error!(DuplicateDatabase, "database \"{name}\" already exists"),
        namespace::ROLES => error!(DuplicateObject, "role \"{name}\" already exists"),
        namespace::SCHEMAS => error!(DuplicateSchema, "schema \"{name}\" already exists"),
        _ => error!(DuplicateTable, "relation \"{name}\" already exists"),
    }
}
