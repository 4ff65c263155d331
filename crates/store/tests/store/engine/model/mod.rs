//! Random histories, run on the store and on a model. `SEEDS=n` runs more of them.

mod reads;
mod table;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, BinaryViewArray, Int64Array, StringViewArray, TimestampMicrosecondArray};
use bennu_store::disk::Space;
use bennu_store::value::Datum;
use bennu_store::{
    CellId, Clock, ColumnId, ColumnSpec, DynamicPut, Erasure, FamilyId, FamilySpec, Field, Isolation, ManualClock,
    Options, Put, RowLock, Store, TableSpec, Timestamp, Transaction, View, Wait,
};
use rand::prelude::*;
use table::{Table, Value, cutoff, is_dynamic};

use super::{MemoryDisk, SECOND, START, TABLE, VALUE, column, commit, lines, lock, pairs_spec, present, small_options};

const KEYS: Range<i64> = 0..24;
const STEPS: usize = 120;

struct Trial {
    seed: u64,
    random: StdRng,
    wall: Arc<ManualClock>,
    options: Options,
    disk: Arc<MemoryDisk>,
    store: Store,
    /// With the writes of the open transaction.
    table: Table,
    /// The table after each commit.
    history: Vec<(i64, Table)>,
    /// The earliest time that can be read, and the last truncation.
    horizon: i64,
    truncated: i64,
    /// An old view, and what it showed.
    held: Option<(View, Table)>,
}

#[tokio::test]
async fn every_kind_of_read_agrees_with_the_model() {
    for seed in 0..std::env::var("SEEDS").map_or(8, |seeds| seeds.parse().unwrap()) {
        let mut trial = Trial::new(seed).await;
        for _ in 0..STEPS {
            trial.step().await;
            trial.check().await;
        }
        trial.finish().await;
    }
}

/// The spec that the store is given.
fn declared(spec: &TableSpec) -> TableSpec {
    TableSpec {
        columns: spec.columns.iter().filter(|column| !is_dynamic(column.id)).cloned().collect(),
        ..spec.clone()
    }
}

impl Trial {
    async fn new(seed: u64) -> Self {
        let (mut random, wall) = (StdRng::seed_from_u64(seed), Arc::new(ManualClock::new(START)));
        let options = Options {
            block_rows: *[1, 3, 8, 100].choose(&mut random).unwrap(),
            memstore_bytes: *[1 << 10, 8 << 10, 1 << 20].choose(&mut random).unwrap(),
            cache_bytes: *[0, 1 << 24].choose(&mut random).unwrap(),
            background_work: seed % 4 == 3,
            ..small_options(&wall)
        };
        let mut spec = TableSpec { lookback: None, ..pairs_spec() };
        spec.key.salt_buckets = random.random_bool(0.3).then_some(3);
        spec.columns.extend([column(ColumnId(2), 1), column(ColumnId(3), 1)]);
        if seed % 2 == 1 {
            spec.columns.extend([column(ColumnId(1000), 0), column(ColumnId(1001), 1), column(ColumnId(1002), 1)]);
        }
        let table = Table { spec, rows: Default::default(), written: Default::default() };
        let disk = Arc::<MemoryDisk>::default();
        let store = Store::open_on(disk.clone(), options.clone()).unwrap();
        let (history, horizon, truncated) = (vec![(i64::MIN, table.clone())], i64::MIN, i64::MIN);
        let mut trial =
            Self { seed, random, wall, options, disk, store, table, history, horizon, truncated, held: None };
        let transaction = trial.store.begin(Isolation::ReadCommitted);
        transaction.create_table(TABLE, declared(&trial.table.spec)).unwrap();
        trial.commit(&transaction, |_| {}).await;
        trial.change_options().await;
        trial
    }

    async fn step(&mut self) {
        match self.random.random_range(0..100) {
            0..50 => self.transact().await,
            50..64 => self.wall.advance(Duration::from_secs(self.random.random_range(1..6))),
            64..66 => self.wall.set(Timestamp(self.wall.now().0 - 3 * SECOND)),
            66..82 => self.store.checkpoint().await.unwrap(),
            82..88 => self.store.compact_due().await.unwrap(),
            88..90 => self.store.vacuum(Some(TABLE)).await.unwrap(),
            90..93 => self.reopen(),
            93..97 => self.change_options().await,
            97..99 => self.change_columns().await,
            _ => self.truncate().await,
        }
        self.catch_up();
    }

    async fn check(&mut self) {
        let (view, table) = (present(&self.store), self.table.clone());
        self.check_read(&view, &table, None).await;
        self.check_past().await;
        self.check_changes().await;
        match self.held.clone().filter(|_| self.random.random_bool(0.9)) {
            Some((view, table)) => self.check_read(&view, &table, None).await,
            None => self.held = Some((view, table)),
        }
    }

    /// Nothing is damaged, and once the table has gone, nothing but the manifest is left.
    async fn finish(mut self) {
        assert!(self.store.verify().await.unwrap().damage.is_empty(), "seed {}", self.seed);
        self.options.background_work = false;
        self.reopen();
        let transaction = self.store.begin(Isolation::ReadCommitted);
        transaction.drop_table(TABLE).await.unwrap();
        commit(&transaction).await.unwrap();
        drop(transaction);
        self.store.checkpoint().await.unwrap();
        let left = [Space::Log, Space::Blocks].map(|space| self.disk.keys(space).len());
        assert_eq!(left, [0, 1], "seed {}", self.seed);
    }

    /// Brings the model up to the store's clock.
    fn catch_up(&mut self) -> i64 {
        let now = self.store.now().0;
        self.table.expire(now);
        self.horizon = self.horizon.max(cutoff(now, self.table.spec.lookback));
        now
    }

    /// `change` is what takes effect at the commit's own time. The wall clock stands still, so that is the time now.
    async fn commit(&mut self, transaction: &Transaction, change: impl FnOnce(&mut Table)) -> i64 {
        commit(transaction).await.unwrap();
        self.catch_up();
        change(&mut self.table);
        let time = self.catch_up();
        self.history.push((time, self.table.clone()));
        self.table.begin();
        time
    }

    fn reopen(&mut self) {
        let before = self.store.now();
        if self.random.random() {
            self.store.close().unwrap();
        }
        self.held = None;
        self.disk = Arc::new(self.disk.after_kill());
        self.store = Store::open_on(self.disk.clone(), self.options.clone()).unwrap();
        assert!(self.store.now() >= before, "seed {}", self.seed);
    }

    async fn transact(&mut self) {
        let (transaction, before) = (self.store.begin(Isolation::ReadCommitted), self.table.clone());
        let mut savepoints = Vec::new();
        for _ in 0..*[1, 1, 2, 4, 8].choose(&mut self.random).unwrap() {
            let (view, unwritten) = (transaction.begin_statement(), self.table.clone());
            self.write(&transaction).await;
            self.check_read(&view, &unwritten, None).await;
            match self.random.random_range(0..8) {
                0 | 1 => savepoints.push((transaction.savepoint(), self.table.clone())),
                2 | 3 if !savepoints.is_empty() => {
                    savepoints.truncate(self.random.random_range(1..=savepoints.len()));
                    let (savepoint, table) = savepoints.last().unwrap().clone();
                    transaction.rollback_to(savepoint);
                    self.table = table;
                }
                4 => savepoints.pop().into_iter().for_each(|(savepoint, _)| transaction.release(savepoint)),
                _ => {}
            }
        }
        if self.random.random_bool(0.1) {
            self.table = before;
        } else {
            self.commit(&transaction, |_| {}).await;
        }
    }

    /// Locks some keys, perhaps twice over, and writes through the lock once or twice.
    async fn write(&mut self, transaction: &Transaction) {
        let count = *[1, 1, 3, 12].choose(&mut self.random).unwrap();
        let mut keys: Vec<_> = (0..count).map(|_| self.random.random_range(KEYS)).collect();
        if self.random.random_bool(0.3) {
            keys = KEYS.filter(|key| !self.table.rows.contains_key(key)).take(count).collect();
        }
        let mut locked = lock(transaction, &keys, RowLock::Update, Wait::Never).await.unwrap();
        let now = self.store.now().0;
        for _ in 0..self.random.random_range(1..3) {
            let share = *[0.5, 1.0, 1.0].choose(&mut self.random).unwrap();
            let positions: Vec<_> = (0..keys.len()).filter(|_| self.random.random_bool(share)).collect();
            match self.random.random_range(0..8) {
                0 | 1 => {
                    positions.iter().for_each(|position| self.table.delete(keys[*position]));
                    transaction.delete(&mut locked, Some(&positions)).await.unwrap();
                }
                2 => {
                    let Some((position, row)) =
                        keys.iter().enumerate().find_map(|(at, key)| Some((at, self.table.rows.get(key)?)))
                    else {
                        continue;
                    };
                    let stamp = *row.stamps().choose(&mut self.random).unwrap();
                    let column = self.table.spec.columns[1..].choose(&mut self.random).map(|column| column.id);
                    let column = column.filter(|_| self.random.random());
                    self.table.erase(keys[position], stamp, column, now);
                    transaction
                        .erase(
                            &mut locked,
                            &[Erasure { position, stamp: Timestamp(stamp), cell: column.map(|id| self.cell(id)) }],
                        )
                        .await
                        .unwrap();
                }
                _ => transaction.put(&mut locked, self.put(&keys, positions, now)).await.unwrap(),
            }
            let row =
                |key| self.table.rows.get(key).map_or(vec![None; 2], |row| vec![Some(row.stamp), row.value(VALUE)]);
            let held = lines(&locked.rows(&[Field::Stamp, Field::Column(VALUE)]).unwrap());
            assert_eq!(held, keys.iter().map(row).collect::<Vec<_>>(), "seed {}", self.seed);
        }
    }

    /// A random put, which the model has carried out.
    fn put(&mut self, keys: &[i64], positions: Vec<usize>, now: i64) -> Put {
        let stamped_share = *[0.0, 0.0, 0.7].choose(&mut self.random).unwrap();
        let stamps: Vec<_> =
            positions.iter().map(|_| self.random.random_bool(stamped_share).then(|| self.stamp())).collect();
        let mut groups: [Vec<(ColumnId, Vec<Value>)>; 3] = Default::default();
        for column in &self.table.spec.columns[1..] {
            let value = |_| Some(self.random.random_range(0..1000)).filter(|value| value % 8 > 0);
            let values = positions.iter().map(value).collect();
            let group = *[0, 0, if is_dynamic(column.id) { 2 } else { 1 }, 2].choose(&mut self.random).unwrap();
            groups[group].push((column.id, values));
        }
        for (index, position) in positions.iter().enumerate() {
            let [cells, defaults, _] =
                groups.each_ref().map(|group| Vec::from_iter(group.iter().map(|(id, of)| (*id, of[index]))));
            self.table.put(keys[*position], stamps[index], &cells, &defaults, now);
        }
        let dynamic = groups[0].extract_if(.., |(id, _)| is_dynamic(*id)).map(|(id, values)| DynamicPut {
            family: self.family(id),
            names: StringViewArray::from_iter_values(values.iter().map(|_| id.0.to_string())),
            values: BinaryViewArray::from_iter(values.iter().map(|value| value.map(|value| value.to_string()))),
        });
        let dynamic = dynamic.collect();
        let array = |(id, values): (_, Vec<Value>)| (id, Arc::new(Int64Array::from(values)) as ArrayRef);
        let [columns, defaults, _] = groups.map(|group| group.into_iter().map(array).collect());
        let positions = Some(positions).filter(|positions| positions.len() < keys.len());
        Put { positions, columns, defaults, dynamic, stamps: Some(TimestampMicrosecondArray::from(stamps)) }
    }

    fn family(&self, id: ColumnId) -> FamilyId {
        self.table.spec.columns.iter().find(|column| column.id == id).unwrap().family
    }

    fn cell(&self, id: ColumnId) -> CellId {
        if is_dynamic(id) { CellId::Dynamic(self.family(id), id.0.to_string().into()) } else { CellId::Column(id) }
    }

    /// A whole second, mostly a little in the past.
    fn stamp(&mut self) -> i64 {
        (self.store.now().0 / SECOND + self.random.random_range(-20..5)) * SECOND
    }

    async fn change_options(&mut self) {
        let random = &mut self.random;
        let mut lifetime =
            |seconds: &[u64]| Some(Duration::from_secs(*seconds.choose(random)?)).filter(|_| random.random_bool(0.6));
        let (ttl, family_ttl, lookback) = (lifetime(&[8, 30]), lifetime(&[4, 15]), lifetime(&[0, 5, 20]));
        let family = |(id, ttl)| {
            let versions = random.random_range(1..5);
            FamilySpec { versions, min_versions: random.random_range(0..2), ttl, ..FamilySpec::new(FamilyId(id)) }
        };
        let families = [(0, None), (1, family_ttl)].map(family).to_vec();
        let spec = TableSpec { ttl, lookback, families, ..self.table.spec.clone() };
        let transaction = self.store.begin(Isolation::ReadCommitted);
        transaction.alter_table(TABLE, declared(&spec)).await.unwrap();
        self.commit(&transaction, |table| table.spec = spec).await;
    }

    /// The past is read with today's columns, so all of history gains or loses the column.
    async fn change_columns(&mut self) {
        let fill = if self.random.random() { Datum::Int(-1) } else { Datum::Null };
        let added = ColumnSpec { fill, ..column(ColumnId(10 + self.history.len() as u32), 0) };
        let dropped = declared(&self.table.spec).columns[2..].choose(&mut self.random).map(|column| column.id);
        let dropped = dropped.filter(|_| self.random.random());
        for table in self.history.iter_mut().map(|(_, table)| table).chain([&mut self.table]) {
            match dropped {
                Some(id) => table.drop_column(id),
                None => table.add_column(&added),
            }
        }
        let transaction = self.store.begin(Isolation::ReadCommitted);
        transaction.alter_table(TABLE, declared(&self.table.spec)).await.unwrap();
        self.commit(&transaction, |_| {}).await;
    }

    async fn truncate(&mut self) {
        let transaction = self.store.begin(Isolation::ReadCommitted);
        transaction.reset_table(TABLE, declared(&self.table.spec)).await.unwrap();
        self.truncated = self.commit(&transaction, |table| table.rows.clear()).await;
        self.horizon = self.truncated;
    }
}
