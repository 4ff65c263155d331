//! Who waits for whom. A future that is still pending after a poll is waiting for a lock.

use std::pin::{Pin, pin};
use std::time::Duration;

use bennu_store::Isolation::ReadCommitted;
use bennu_store::RowLock::{KeyShare, NoKeyUpdate, Share, Update};
use bennu_store::{Error, RowLock, TableLock, Transaction, Wait};
use futures::poll;

use super::*;

async fn waits<F: Future>(future: Pin<&mut F>) -> bool {
    poll!(future).is_pending()
}

/// Whether a new transaction could take the lock at once.
async fn is_free(fixture: &Fixture, key: i64, mode: RowLock) -> bool {
    match lock(&fixture.begin(ReadCommitted), &[key], mode, Wait::Never).await {
        Err(Error::LockNotAvailable { .. }) => false,
        other => other.map(|_| true).unwrap(),
    }
}

async fn holding(fixture: &Fixture, key: i64, mode: RowLock) -> Transaction {
    let transaction = fixture.begin(ReadCommitted);
    lock(&transaction, &[key], mode, Wait::Never).await.unwrap();
    transaction
}

#[tokio::test]
async fn row_locks_conflict_as_in_postgres() {
    let fixture = Fixture::new(&[(1, 0)]).await;
    let modes = [KeyShare, Share, NoKeyUpdate, Update];
    for (held, compatible) in modes.into_iter().zip([3, 2, 1, 0]) {
        let _holder = holding(&fixture, 1, held).await;
        for (place, asked) in modes.into_iter().enumerate() {
            assert_eq!(is_free(&fixture, 1, asked).await, place < compatible, "{asked:?} beside {held:?}");
        }
    }
}

#[tokio::test]
async fn waiters_go_in_turn_and_see_the_newest_row() {
    let fixture = Fixture::new(&[(1, 0)]).await;
    let [first, second, third] = [(); 3].map(|()| fixture.begin(ReadCommitted));
    put(&first, &[(1, 10)]).await.unwrap();
    let mut earlier = pin!(lock(&second, &[1], Update, Wait::Forever));
    let mut later = pin!(lock(&third, &[1], Update, Wait::Forever));
    assert!(waits(earlier.as_mut()).await && waits(later.as_mut()).await);
    commit(&first).await.unwrap();
    assert!(waits(later.as_mut()).await);
    let locked = earlier.await.unwrap();
    assert!(locked.state(0).changed);
    assert_eq!(lines(&locked.rows(&[Field::Column(VALUE)]).unwrap()), [[Some(10)]]);
    second.rollback();
    later.await.unwrap();
}

#[tokio::test]
async fn a_wait_can_be_skipped_or_bounded() {
    let fixture = Fixture::new(&filled(0..3, 0)).await;
    let (_holder, other) = (holding(&fixture, 1, Update).await, fixture.begin(ReadCommitted));
    let locked = lock(&other, &[2, 1, 0], Update, Wait::Skip).await.unwrap();
    assert_eq!(
        [0, 1, 2].map(|at| (locked.state(at).skipped, locked.state(at).present)),
        [(false, true), (true, false), (false, true)]
    );
    let late = lock(&other, &[1], Update, Wait::AtMost(Duration::from_millis(1))).await;
    assert!(matches!(late, Err(Error::LockTimeout)));
}

#[tokio::test]
async fn a_deadlock_fails_only_the_request_that_closes_it() {
    let fixture = Fixture::new(&[]).await;
    let (a, b, c) =
        (holding(&fixture, 0, Update).await, holding(&fixture, 1, Update).await, holding(&fixture, 2, Update).await);
    let (mut first, mut second) = (pin!(put(&a, &[(1, 0)])), pin!(put(&b, &[(2, 0)])));
    assert!(waits(first.as_mut()).await && waits(second.as_mut()).await);
    assert!(matches!(put(&c, &[(0, 0)]).await, Err(Error::Deadlock)));
    drop(c);
    second.await.unwrap();
    commit(&b).await.unwrap();
    first.await.unwrap();
}

#[tokio::test]
async fn ddl_is_not_starved_and_makes_waiting_writers_start_again() {
    let fixture = Fixture::new(&[]).await;
    let (writer, ddl, late) =
        (holding(&fixture, 0, Update).await, fixture.begin(ReadCommitted), fixture.begin(ReadCommitted));
    let (mut altering, mut writing) = (pin!(ddl.alter_table(TABLE, pairs_spec())), pin!(put(&late, &[(5, 5)])));
    assert!(waits(altering.as_mut()).await && waits(writing.as_mut()).await);
    writer.rollback();
    altering.await.unwrap();
    commit(&ddl).await.unwrap();
    assert!(matches!(writing.await, Err(Error::TableChanged { .. })));
    late.begin_statement();
    put(&late, &[(5, 5)]).await.unwrap();
}

#[tokio::test]
async fn a_holder_goes_before_those_that_wait_for_it() {
    let fixture = Fixture::new(&[]).await;
    let (writer, ddl) = (holding(&fixture, 0, Share).await, fixture.begin(ReadCommitted));
    let mut waiting = pin!(ddl.lock_table(TABLE, TableLock::Exclusive, Wait::Forever));
    assert!(waits(waiting.as_mut()).await);
    writer.lock_table(TABLE, TableLock::Exclusive, Wait::Forever).await.unwrap();
    writer.rollback();
    waiting.await.unwrap();
}

#[tokio::test]
async fn an_abandoned_wait_lets_the_next_in() {
    let fixture = Fixture::new(&[]).await;
    let (_holder, impatient, next) =
        (holding(&fixture, 0, Share).await, fixture.begin(ReadCommitted), fixture.begin(ReadCommitted));
    let mut abandoned = Box::pin(lock(&impatient, &[0], Update, Wait::Forever));
    let mut queued = pin!(lock(&next, &[0], Share, Wait::Forever));
    assert!(waits(abandoned.as_mut()).await && waits(queued.as_mut()).await);
    drop(abandoned);
    queued.await.unwrap();
}

#[tokio::test]
async fn spilled_rows_stay_locked() {
    let fixture = Fixture::new(&filled(0..400, 0)).await;
    let (large, other) = (fixture.begin(ReadCommitted), fixture.begin(ReadCommitted));
    delete(&large, &[398]).await.unwrap();
    lock(&large, &[2], Update, Wait::Never).await.unwrap();
    let runs = || large.view().statistics(TABLE).unwrap().runs;
    let runs_before = runs();
    put(&large, &filled((0..396).step_by(2), 1)).await.unwrap();
    assert!(runs() > runs_before);
    for (key, mode, free) in
        [(4, Share, false), (4, KeyShare, true), (2, KeyShare, false), (398, KeyShare, false), (5, Update, true)]
    {
        assert_eq!(is_free(&fixture, key, mode).await, free, "{mode:?} on {key}");
    }
    let (waited, committed) = futures::join!(lock(&other, &[4], Update, Wait::Forever), async {
        put(&large, &filled((0..396).step_by(2), 2)).await?;
        commit(&large).await
    });
    committed.unwrap();
    assert_eq!(lines(&waited.unwrap().rows(&[Field::Column(VALUE)]).unwrap()), [[Some(2)]]);
}

#[tokio::test]
async fn a_savepoint_frees_only_later_locks_even_after_a_spill() {
    let fixture = Fixture::new(&[]).await;
    let transaction = holding(&fixture, 1, Share).await;
    put(&transaction, &[(0, 7)]).await.unwrap();
    let savepoint = transaction.savepoint();
    put(&transaction, &filled(0..200, 1)).await.unwrap();
    transaction.rollback_to(savepoint);
    for (key, mode, free) in [(0, Share, false), (1, Share, true), (1, Update, false), (2, Update, true)] {
        assert_eq!(is_free(&fixture, key, mode).await, free, "{mode:?} on {key}");
    }
    commit(&transaction).await.unwrap();
    assert_eq!(fixture.pairs().await, [(0, 7)]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn transfers_keep_the_total_while_flushes_and_compactions_run() {
    let options = Options { background_work: true, ..small_options(&Arc::new(ManualClock::new(START))) };
    let store = Store::open_on(Arc::<MemoryDisk>::default(), options).unwrap();
    create(&store, pairs_spec(), &filled(0..10, 100)).await.unwrap();
    let client = |store: Store, number: i64| async move {
        for round in 0..60 {
            let keys = [(number + round) % 10, (number + round + 1 + round % 9) % 10];
            let transaction = store.begin(ReadCommitted);
            let total: i64 = pairs(&transaction.begin_statement()).await?.iter().map(|(_, balance)| balance).sum();
            assert_eq!(total, 1000);
            let old = lines(&lock(&transaction, &keys, Update, Wait::Forever).await?.rows(&[Field::Column(VALUE)])?);
            put(&transaction, &[(keys[0], old[0][0].unwrap() - round), (keys[1], old[1][0].unwrap() + round)]).await?;
            commit(&transaction).await?;
        }
        Ok::<_, Error>(())
    };
    for client in Vec::from_iter((0..8).map(|number| tokio::spawn(client(store.clone(), number)))) {
        client.await.unwrap().unwrap();
    }
}
