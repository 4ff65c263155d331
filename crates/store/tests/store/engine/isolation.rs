//! What each level lets a transaction see, and what it refuses.

use bennu_store::Isolation::{ReadCommitted, RepeatableRead, Serializable};
use bennu_store::rowkey::Span;
use bennu_store::{Counter, CounterId, Error, FamilySpec, KeySet, ReadMode};
use futures::FutureExt;

use super::*;

const LEVELS: [Isolation; 3] = [ReadCommitted, RepeatableRead, Serializable];

async fn read_range(transaction: &Transaction, from: i64, to: i64) -> usize {
    let keys = KeySet::Spans(vec![Span { start: rowkey(from), end: Some(rowkey(to)) }]);
    transaction.begin_statement().collect(ScanRequest { keys, ..pairs_request() }).await.unwrap().num_rows()
}

#[tokio::test]
async fn no_level_reads_uncommitted_rows_and_only_the_lowest_reads_later_ones() {
    for level in LEVELS {
        let fixture = Fixture::new(&[(1, 0)]).await;
        let (reader, writer) = (fixture.begin(level), fixture.begin(ReadCommitted));
        put(&writer, &[(1, 1), (2, 1)]).await.unwrap();
        assert_eq!(pairs(&reader.begin_statement()).await.unwrap(), [(1, 0)]);
        commit(&writer).await.unwrap();
        fixture.store.vacuum(None).await.unwrap();
        let expected: &[_] = if level == ReadCommitted { &[(1, 1), (2, 1)] } else { &[(1, 0)] };
        assert_eq!(pairs(&reader.begin_statement()).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn a_lost_update_is_noticed_whether_or_not_compaction_has_run() {
    for vacuums in [false, true] {
        let fixture = Fixture::new(&filled(0..3, 0)).await;
        let (late, early) = (fixture.begin(RepeatableRead), fixture.begin(ReadCommitted));
        put(&early, &[(1, 1), (3, 1)]).await.unwrap();
        delete(&early, &[2]).await.unwrap();
        commit(&early).await.unwrap();
        if vacuums {
            fixture.store.vacuum(None).await.unwrap();
        }
        let locked = lock(&late, &[0, 1, 2, 3, 4], RowLock::Update, Wait::Never).await.unwrap();
        assert_eq!([0, 1, 2, 3, 4].map(|at| locked.state(at).changed), [false, true, true, true, false]);
        // The snapshot still has the deleted row, which a new one must hide.
        put(&late, &[(2, 9)]).await.unwrap();
        assert_eq!(pairs(&late.begin_statement()).await.unwrap(), [(0, 0), (1, 0), (2, 9)]);
    }
}

#[tokio::test]
async fn only_serializable_refuses_write_skew_and_phantoms() {
    for (level, vacuums, key) in
        LEVELS.into_iter().flat_map(|level| [(level, false, 1), (level, true, 1), (level, true, 5)])
    {
        let fixture = Fixture::new(&[(1, 0), (2, 0)]).await;
        let (first, second) = (fixture.begin(level), fixture.begin(level));
        assert_eq!((read_range(&first, 0, 10).await, read_range(&second, 0, 10).await), (2, 2));
        if key == 1 { delete(&first, &[key]).await } else { put(&first, &[(key, 0)]).await }.unwrap();
        delete(&second, &[2]).await.unwrap();
        commit(&first).await.unwrap();
        if vacuums {
            fixture.store.vacuum(None).await.unwrap();
        }
        assert_eq!(matches!(commit(&second).await, Err(Error::NotSerializable)), level == Serializable);
        write(&fixture.store, &[(2, 2)]).await.unwrap();
    }
}

#[tokio::test]
async fn of_two_skewed_writers_that_commit_together_one_fails() {
    let fixture = Fixture::new(&[]).await;
    for round in 0..20 {
        let (first, second) = (fixture.begin(Serializable), fixture.begin(Serializable));
        for (transaction, key) in [(&first, 0), (&second, 1)] {
            read_range(transaction, 0, 2).await;
            put(transaction, &[(key, round)]).await.unwrap();
        }
        let outcomes = futures::join!(commit(&first), commit(&second));
        let one_failed =
            matches!(outcomes, (Ok(()), Err(Error::NotSerializable)) | (Err(Error::NotSerializable), Ok(())));
        assert!(one_failed, "{outcomes:?}");
    }
}

#[tokio::test]
async fn a_row_read_under_a_lock_that_was_rolled_back_still_counts_as_read() {
    let fixture = Fixture::new(&[(1, 0), (2, 0)]).await;
    let (first, second) = (fixture.begin(Serializable), fixture.begin(Serializable));
    for (transaction, key) in [(&first, 1), (&second, 2)] {
        let savepoint = transaction.savepoint();
        lock(transaction, &[key], RowLock::NoKeyUpdate, Wait::Never).await.unwrap();
        transaction.rollback_to(savepoint);
    }
    delete(&first, &[2]).await.unwrap();
    delete(&second, &[1]).await.unwrap();
    commit(&first).await.unwrap();
    assert!(matches!(commit(&second).await, Err(Error::NotSerializable)));
}

#[tokio::test]
async fn serializable_spares_readers_and_writers_of_other_keys() {
    let fixture = Fixture::new(&filled(0..20, 0)).await;
    let (reader, writer) = (fixture.begin(Serializable), fixture.begin(Serializable));
    assert_eq!((read_range(&reader, 0, 20).await, read_range(&writer, 0, 10).await), (20, 10));
    put(&writer, &[(0, 1)]).await.unwrap();
    write(&fixture.store, &[(10, 1)]).await.unwrap();
    fixture.store.vacuum(None).await.unwrap();
    commit(&writer).await.unwrap();
    commit(&reader).await.unwrap();
}

#[tokio::test]
async fn ddl_rolls_back() {
    let fixture = Fixture::new(&[(1, 1)]).await;
    let transaction = fixture.begin(ReadCommitted);
    let savepoint = transaction.savepoint();
    transaction.reset_table(TABLE, pairs_spec()).await.unwrap();
    put(&transaction, &[(2, 2)]).await.unwrap();
    assert_eq!((pairs(&transaction.view()).await.unwrap(), fixture.pairs().await), (vec![(2, 2)], vec![(1, 1)]));
    transaction.drop_table(TABLE).await.unwrap();
    assert!(transaction.view().table_version(TABLE).is_none());
    transaction.rollback_to(savepoint);
    commit(&transaction).await.unwrap();
    assert_eq!(fixture.pairs().await, [(1, 1)]);
}

#[tokio::test]
async fn a_limit_lowered_and_raised_in_one_transaction_brings_nothing_back() {
    let keeping = |versions| TableSpec {
        families: vec![FamilySpec { versions, ..FamilySpec::new(FamilyId(0)) }],
        ..pairs_spec()
    };
    let fixture = Fixture::with_spec(keeping(5), &filled(0..2, 0)).await;
    write(&fixture.store, &filled(0..2, 1)).await.unwrap();
    let transaction = fixture.begin(ReadCommitted);
    put(&transaction, &[(0, 2)]).await.unwrap();
    transaction.alter_table(TABLE, keeping(1)).await.unwrap();
    transaction.alter_table(TABLE, keeping(5)).await.unwrap();
    commit(&transaction).await.unwrap();
    let versions = present(&fixture.store).collect(ScanRequest { mode: ReadMode::Versions, ..pairs_request() }).await;
    assert_eq!(lines(&versions.unwrap()), [[Some(0), Some(2)], [Some(1), Some(1)]]);
}

#[tokio::test]
async fn counters_outlive_rollbacks_and_restarts() {
    let fixture = Fixture::new(&[]).await;
    let next = |transaction: &Transaction, id| {
        let advance = |old: Option<Counter>| {
            Ok::<_, Error>((Counter { value: old.map_or(1, |old| old.value + 1), used: true }, ()))
        };
        transaction.update_counter(CounterId(id), advance).unwrap().unwrap();
    };
    next(&fixture.begin(ReadCommitted), 1);
    let (transaction, ids) = (fixture.begin(ReadCommitted), fixture.store.unique_ids(3));
    next(&transaction, 1);
    next(&transaction, 2);
    transaction.drop_counter(CounterId(2));
    commit(&transaction).await.unwrap();
    for _ in 0..2 {
        let store = Store::open_on(Arc::new(fixture.disk.after_kill()), small_options(&fixture.clock)).unwrap();
        let values = [1, 2].map(|id| store.begin(ReadCommitted).counter(CounterId(id)).map(|counter| counter.value));
        assert_eq!(values, [Some(2), None]);
        assert!(store.unique_ids(1).start >= ids.end);
        fixture.store.checkpoint().await.unwrap();
    }
}

#[tokio::test]
async fn a_dropped_counter_does_not_start_again() {
    let fixture = Fixture::new(&[]).await;
    let (older, dropper, last) =
        (fixture.begin(RepeatableRead), fixture.begin(ReadCommitted), Counter { value: 7, used: true });
    let set = |transaction: &Transaction| transaction.update_counter(CounterId(1), |_| Ok::<_, Error>((last, ())));
    set(&dropper).unwrap().unwrap();
    dropper.drop_counter(CounterId(1));
    commit(&dropper).await.unwrap();
    assert_eq!(older.counter(CounterId(1)), Some(last));
    assert!(matches!(set(&older), Err(Error::CounterDropped)));
}

#[tokio::test]
async fn a_refused_transaction_hears_of_it_only_once_the_winner_is_visible() {
    let fixture = Fixture::new(&[(1, 0)]).await;
    let (loser, winner) = (fixture.begin(Serializable), fixture.begin(ReadCommitted));
    assert_eq!(read_range(&loser, 0, 2).await, 1);
    put(&loser, &[(2, 0)]).await.unwrap();
    put(&winner, &[(1, 1)]).await.unwrap();
    let mut refusal = Box::pin(commit(&loser));
    {
        let _slow_disk = fixture.disk.pause();
        assert!(commit(&winner).now_or_never().is_none());
        assert!((&mut refusal).now_or_never().is_none());
        std::thread::sleep(Duration::from_millis(20));
        assert!((&mut refusal).now_or_never().is_none());
    }
    assert!(matches!(refusal.await, Err(Error::NotSerializable)));
    assert_eq!(fixture.pairs().await, [(1, 1)]);
}

#[tokio::test]
async fn savepoints_cannot_keep_spilled_writes_in_memory_without_end() {
    for releases in [false, true] {
        let fixture = Fixture::new(&[]).await;
        let options = Options { block_rows: 1024, memstore_bytes: 1 << 20, ..small_options(&fixture.clock) };
        let store = Store::open_on(Arc::new(fixture.disk.after_kill()), options).unwrap();
        let (transaction, mut outcome) = (store.begin(ReadCommitted), Ok(()));
        for start in (0..40_000).step_by(200) {
            let savepoint = transaction.savepoint();
            outcome = outcome.and(put(&transaction, &filled(start..start + 200, 0)).await);
            if releases {
                transaction.release(savepoint);
            }
        }
        assert_eq!(outcome.is_ok(), releases);
        assert!(matches!(outcome, Ok(()) | Err(Error::SavepointsTooLarge { .. })));
    }
}
