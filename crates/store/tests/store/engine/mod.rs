//! The store as a whole, through tables of integers: column 0 is the key.

mod backups;
mod crashes;
mod folder;
mod golden;
mod isolation;
mod locks;
mod memory_disk;
mod model;
mod sizes;
mod upkeep;

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::datatypes::DataType;
use bennu_store::rowkey::{KeyColumn, KeySpec};
use bennu_store::value::{Datum, ValueType};
use bennu_store::{
    ColumnId, ColumnSpec, Durability, FamilyId, Field, Isolation, LockedRows, ManualClock, Options, Order, Put, Result,
    RowLock, ScanRequest, Store, TableId, TableSpec, Timestamp, Transaction, View, Wait,
};
use memory_disk::MemoryDisk;

const TABLE: TableId = TableId(1);
const KEY: ColumnId = ColumnId(0);
const VALUE: ColumnId = ColumnId(1);
const SECOND: i64 = 1_000_000;
const START: Timestamp = Timestamp(1_700_000_000 * SECOND);

/// One row of a scan's output.
type Line = Vec<Option<i64>>;

fn column(id: ColumnId, family: u32) -> ColumnSpec {
    ColumnSpec { id, family: FamilyId(family), data_type: DataType::Int64, fill: Datum::Null }
}

/// A key and one value, with no history.
fn pairs_spec() -> TableSpec {
    TableSpec {
        name: "pairs".into(),
        key_columns: vec![KEY],
        key: KeySpec { columns: vec![KeyColumn::new(ValueType::Int64)], salt_buckets: None },
        columns: vec![column(KEY, 0), column(VALUE, 0)],
        families: Vec::new(),
        ttl: None,
        lookback: Some(Duration::ZERO),
    }
}

/// Nothing happens unasked. Blocks have four rows, and a transaction spills after a few dozen.
fn small_options(clock: &Arc<ManualClock>) -> Options {
    Options {
        clock: clock.clone(),
        block_rows: 4,
        memstore_bytes: 8 << 10,
        background_work: false,
        ..Options::default()
    }
}

/// A store in memory, with the table of pairs.
struct Fixture {
    store: Store,
    disk: Arc<MemoryDisk>,
    clock: Arc<ManualClock>,
}

impl Fixture {
    async fn new(rows: &[(i64, i64)]) -> Self {
        Self::with_spec(pairs_spec(), rows).await
    }

    async fn with_spec(spec: TableSpec, rows: &[(i64, i64)]) -> Self {
        let (disk, clock) = (Arc::<MemoryDisk>::default(), Arc::new(ManualClock::new(START)));
        let store = Store::open_on(disk.clone(), small_options(&clock)).unwrap();
        create(&store, spec, rows).await.unwrap();
        Self { store, disk, clock }
    }

    /// A transaction whose first statement has begun.
    fn begin(&self, isolation: Isolation) -> Transaction {
        let transaction = self.store.begin(isolation);
        transaction.begin_statement();
        transaction
    }

    async fn pairs(&self) -> Vec<(i64, i64)> {
        pairs(&present(&self.store)).await.unwrap()
    }
}

fn present(store: &Store) -> View {
    store.begin(Isolation::ReadCommitted).begin_statement()
}

async fn create(store: &Store, spec: TableSpec, rows: &[(i64, i64)]) -> Result<()> {
    let transaction = store.begin(Isolation::ReadCommitted);
    transaction.create_table(TABLE, spec)?;
    put(&transaction, rows).await?;
    commit(&transaction).await
}

fn integers(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

async fn lock(transaction: &Transaction, keys: &[i64], mode: RowLock, wait: Wait) -> Result<LockedRows> {
    transaction.lock_rows(TABLE, &[integers(keys.iter().copied())], mode, wait).await
}

async fn put(transaction: &Transaction, rows: &[(i64, i64)]) -> Result<()> {
    let (keys, values): (Vec<_>, Vec<_>) = rows.iter().copied().unzip();
    let mut locked = lock(transaction, &keys, RowLock::NoKeyUpdate, Wait::Forever).await?;
    transaction.put(&mut locked, Put { columns: vec![(VALUE, integers(values))], ..Put::default() }).await
}

async fn delete(transaction: &Transaction, keys: &[i64]) -> Result<()> {
    let mut locked = lock(transaction, keys, RowLock::Update, Wait::Forever).await?;
    transaction.delete(&mut locked, None).await
}

async fn commit(transaction: &Transaction) -> Result<()> {
    transaction.commit(Durability::Synced).await
}

/// Puts rows in a transaction of their own.
async fn write(store: &Store, rows: &[(i64, i64)]) -> Result<()> {
    let transaction = store.begin(Isolation::ReadCommitted);
    put(&transaction, rows).await?;
    commit(&transaction).await
}

/// The same value under each of some keys.
fn filled(keys: impl IntoIterator<Item = i64>, value: i64) -> Vec<(i64, i64)> {
    keys.into_iter().map(|key| (key, value)).collect()
}

fn pairs_request() -> ScanRequest {
    ScanRequest { order: Order::Forward, ..ScanRequest::new(TABLE, vec![Field::Column(KEY), Field::Column(VALUE)]) }
}

async fn pairs(view: &View) -> Result<Vec<(i64, i64)>> {
    let batch = view.collect(pairs_request()).await?;
    Ok(lines(&batch).into_iter().map(|line| (line[0].unwrap(), line[1].unwrap())).collect())
}

fn lines(batch: &RecordBatch) -> Vec<Line> {
    let value = |column: &ArrayRef, row| match Datum::at(column, row).unwrap() {
        Datum::Null => None,
        Datum::Boolean(value) => Some(value.into()),
        Datum::Int(value) => Some(value),
        Datum::Bytes(digits) => Some(str::from_utf8(&digits).unwrap().parse().unwrap()),
        other => panic!("{other:?} is no integer"),
    };
    (0..batch.num_rows()).map(|row| batch.columns().iter().map(|column| value(column, row)).collect()).collect()
}

fn rowkey(key: i64) -> Vec<u8> {
    let mut bytes = Vec::new();
    KeyColumn::new(ValueType::Int64).append(&Datum::Int(key), &mut bytes).unwrap();
    bytes
}
