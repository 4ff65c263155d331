//! What compaction does unasked, and what it leaves alone.

use arrow::array::{BinaryViewArray, StringViewArray};
use bennu_store::{DynamicPut, FamilySpec, ReadMode, ScanCounters, TableStatistics, TimeRange};

use super::*;

impl Fixture {
    async fn settled(&self) -> TableStatistics {
        self.store.checkpoint().await.unwrap();
        self.store.compact_due().await.unwrap();
        present(&self.store).statistics(TABLE).unwrap()
    }

    async fn rows_read(&self, request: ScanRequest) -> u64 {
        self.cost(request).await.rows_read
    }

    async fn cost(&self, request: ScanRequest) -> ScanCounters {
        let mut cursor = present(&self.store).scan(request, 1).await.unwrap().remove(0);
        while cursor.next().await.unwrap().is_some() {}
        cursor.counters()
    }

    fn pass(&self, seconds: u64) {
        self.clock.advance(Duration::from_secs(seconds));
    }
}

#[tokio::test]
async fn runs_stay_few_and_the_newest_rows_stay_apart() {
    let fixture = Fixture::new(&[]).await;
    for batch in 0..40 {
        fixture.pass(1);
        write(&fixture.store, &filled((0..8).map(|host| host * 1000 + batch), batch)).await.unwrap();
        assert!(fixture.settled().await.runs <= 6);
    }
    let time_range = TimeRange { from: Timestamp(START.0 + 40 * SECOND), to: Timestamp::MAX };
    assert_eq!(fixture.rows_read(ScanRequest { time_range, ..pairs_request() }).await, 8);
}

#[tokio::test]
async fn changes_at_the_two_ends_of_a_table_read_none_of_the_blocks_between() {
    let fixture = Fixture::with_spec(TableSpec { lookback: None, ..pairs_spec() }, &filled(0..400, 0)).await;
    fixture.settled().await;
    fixture.pass(1);
    let since = fixture.store.now();
    fixture.pass(1);
    write(&fixture.store, &filled([0, 399], 1)).await.unwrap();
    fixture.store.checkpoint().await.unwrap();
    let cost = fixture.cost(ScanRequest { mode: ReadMode::Changes { since }, ..pairs_request() }).await;
    assert_eq!((cost.rows_read, cost.blocks_read), (4, 3));
}

#[tokio::test]
async fn a_load_is_sorted_whatever_its_keys_share_and_still_finds_them() {
    let mut spec = pairs_spec();
    spec.key_columns.push(VALUE);
    spec.key.columns.push(KeyColumn::new(ValueType::Int64));
    let fixture = Fixture::new(&[]).await;
    let transaction = fixture.begin(Isolation::ReadCommitted);
    transaction.reset_table(TABLE, spec).await.unwrap();
    let rows: Vec<_> = (0..300).map(|number| (number % 7 - 3, number * 7919 % 301 - 150)).collect();
    for (batch, is_new) in rows.chunks(9).map(|batch| (batch, true)).chain([(&rows[..1], false), (&rows[299..], false)])
    {
        let keys = [integers(batch.iter().map(|row| row.0)), integers(batch.iter().map(|row| row.1))];
        let mut locked = transaction.lock_rows(TABLE, &keys, RowLock::NoKeyUpdate, Wait::Never).await.unwrap();
        assert!((0..batch.len()).all(|position| locked.state(position).present != is_new));
        transaction.put(&mut locked, Put::default()).await.unwrap();
    }
    commit(&transaction).await.unwrap();
    assert_eq!(fixture.pairs().await, Vec::from_iter(std::collections::BTreeSet::from_iter(rows)));
    assert!(fixture.store.verify().await.unwrap().damage.is_empty());
}

#[tokio::test]
async fn expired_rows_go_from_a_table_that_nobody_writes() {
    let fixture =
        Fixture::with_spec(TableSpec { ttl: Some(Duration::from_secs(10)), ..pairs_spec() }, &filled(0..99, 0)).await;
    assert_eq!(fixture.settled().await.rows, 99);
    fixture.pass(11);
    assert_eq!(fixture.settled().await, TableStatistics::default());
}

#[tokio::test]
async fn deleted_rows_go_once_lookback_has_passed() {
    let spec = TableSpec { lookback: Some(Duration::from_secs(10)), ..pairs_spec() };
    let fixture = Fixture::with_spec(spec, &filled(0..99, 0)).await;
    let transaction = fixture.begin(Isolation::ReadCommitted);
    delete(&transaction, &Vec::from_iter(1..99)).await.unwrap();
    commit(&transaction).await.unwrap();
    assert!(fixture.settled().await.blocks > 25);
    fixture.pass(11);
    assert_eq!(fixture.settled().await.blocks, 1);
}

#[tokio::test]
async fn under_steady_writes_a_ttl_bounds_the_space() {
    let fixture = Fixture::with_spec(TableSpec { ttl: Some(Duration::from_secs(8)), ..pairs_spec() }, &[]).await;
    let mut sizes = Vec::new();
    for batch in 0..60 {
        fixture.pass(1);
        write(&fixture.store, &filled((0..8).map(|host| host * 1000 + batch), batch)).await.unwrap();
        fixture.settled().await;
        sizes.push(fixture.disk.bytes());
    }
    assert!(sizes.iter().all(|size| *size < 2 * sizes[7]), "{sizes:?}");
}

#[tokio::test]
async fn the_present_and_recent_changes_do_not_pay_for_the_past() {
    let fixture = Fixture::with_spec(TableSpec { lookback: None, ..pairs_spec() }, &filled(0..200, 0)).await;
    for value in 0..50 {
        write(&fixture.store, &[(7, value)]).await.unwrap();
    }
    fixture.store.vacuum(None).await.unwrap();
    let since = fixture.store.now();
    write(&fixture.store, &[(100, 1)]).await.unwrap();
    assert_eq!(fixture.rows_read(pairs_request()).await, 200);
    assert_eq!(fixture.rows_read(ScanRequest { mode: ReadMode::Changes { since }, ..pairs_request() }).await, 2);
}

#[tokio::test]
async fn a_dynamic_cell_costs_its_own_size_and_goes_with_its_expired_row() {
    let spec =
        TableSpec { ttl: Some(Duration::from_secs(10)), families: vec![FamilySpec::new(FamilyId(0))], ..pairs_spec() };
    let fixture = Fixture::with_spec(spec, &[]).await;
    let mut sizes = Vec::new();
    for cells in [2000, 1] {
        let transaction = fixture.begin(Isolation::ReadCommitted);
        let mut locked = lock(&transaction, &vec![7; cells], RowLock::NoKeyUpdate, Wait::Never).await.unwrap();
        let names = StringViewArray::from_iter_values((0..cells).map(|cell| cell.to_string()));
        let values = BinaryViewArray::from_iter_values((0..cells).map(|_| cells.to_string()));
        let dynamic = vec![DynamicPut { family: FamilyId(0), names, values }];
        transaction.put(&mut locked, Put { dynamic, ..Put::default() }).await.unwrap();
        commit(&transaction).await.unwrap();
        sizes.push(fixture.disk.bytes());
    }
    assert!(sizes[1] - sizes[0] < 200, "{sizes:?}");
    let fields = ["0", "1999", "2000"].map(|name| Field::Dynamic(FamilyId(0), name.into())).to_vec();
    let read = present(&fixture.store).collect(ScanRequest::new(TABLE, fields)).await.unwrap();
    assert_eq!(lines(&read), [[Some(1), Some(2000), None]]);

    fixture.settled().await;
    fixture.pass(11);
    fixture.settled().await;
    assert!(fixture.disk.bytes() < 500);
}
