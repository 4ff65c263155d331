//! Failed calls, power cuts and damaged bytes.

use std::collections::BTreeMap;

use bennu_store::Error;
use bennu_store::disk::{Disk, Space};
use rand::prelude::*;

use super::*;

/// The table's rows, or `None` if there is no table.
type Contents = Option<Vec<(i64, i64)>>;

enum Step {
    Create,
    Write { puts: std::ops::Range<i64>, deletes: &'static [i64], durability: Durability },
    Truncate,
    Checkpoint,
    Vacuum,
}

/// Small commits, ones that spill, DDL, and each kind of upkeep.
fn script() -> Vec<Step> {
    let write = |puts, deletes| Step::Write { puts, deletes, durability: Durability::Synced };
    let deferred = |puts| Step::Write { puts, deletes: &[], durability: Durability::Deferred };
    vec![
        Step::Create,
        write(0..3, &[]),
        Step::Checkpoint,
        write(2..70, &[0]),
        deferred(1..3),
        deferred(60..80),
        write(5..7, &[2, 69]),
        Step::Vacuum,
        deferred(0..2),
        Step::Checkpoint,
        Step::Truncate,
        write(3..5, &[]),
        Step::Checkpoint,
    ]
}

/// Runs the script up to its first error. Gives the contents that a crash may then leave.
async fn run(disk: Arc<MemoryDisk>, options: Options) -> (Option<Store>, Vec<Contents>) {
    let Ok(store) = Store::open_on(disk, options) else { return (None, vec![None]) };
    let (mut rows, mut allowed) = (BTreeMap::new(), vec![None]);
    for (step, number) in script().into_iter().zip(0..) {
        let transaction = store.begin(Isolation::ReadCommitted);
        let mut is_synced = true;
        let outcome = async {
            match step {
                Step::Create => transaction.create_table(TABLE, pairs_spec())?,
                Step::Write { puts, deletes, durability } => {
                    rows.extend(filled(puts.clone(), number));
                    rows.retain(|key, _| !deletes.contains(key));
                    put(&transaction, &filled(puts, number)).await?;
                    delete(&transaction, deletes).await?;
                    is_synced = durability == Durability::Synced;
                    return transaction.commit(durability).await;
                }
                Step::Truncate => {
                    rows.clear();
                    transaction.reset_table(TABLE, pairs_spec()).await?;
                }
                Step::Checkpoint => return store.checkpoint().await,
                Step::Vacuum => return store.vacuum(None).await,
            }
            commit(&transaction).await
        };
        let succeeded = outcome.await.is_ok();
        if succeeded && is_synced {
            allowed.clear();
        }
        allowed.push(Some(Vec::from_iter(rows.clone())));
        if !succeeded {
            break;
        }
    }
    (Some(store), allowed)
}

async fn contents(store: &Store) -> Result<Contents> {
    let view = present(store);
    if view.table_version(TABLE).is_some() { pairs(&view).await.map(Some) } else { Ok(None) }
}

fn options() -> Options {
    Options { block_rows: 16, ..small_options(&Arc::new(ManualClock::new(START))) }
}

#[tokio::test]
async fn a_failure_at_any_call_loses_nothing_acknowledged_and_leaks_nothing() {
    for calls in 0.. {
        let (disk, mut random) = (Arc::<MemoryDisk>::default(), StdRng::seed_from_u64(calls as u64));
        disk.fail_after(calls);
        let (_running, allowed) = run(disk.clone(), options()).await;
        for image in [disk.after_kill(), disk.after_power_cut(&mut random), disk.after_power_cut(&mut random)] {
            let image = Arc::new(image);
            let store =
                Store::open_on(image.clone(), options()).unwrap_or_else(|error| panic!("call {calls}: {error}"));
            let found = contents(&store).await.unwrap();
            assert!(allowed.contains(&found), "call {calls}: {found:?} is not among {allowed:?}");
            assert!(store.verify().await.unwrap().damage.is_empty(), "call {calls}");

            create(&store, pairs_spec(), &[]).await.unwrap();
            store.checkpoint().await.unwrap();
            assert_eq!([Space::Log, Space::Blocks].map(|space| image.keys(space).len()), [0, 1], "call {calls}");
        }
        if !disk.has_failed() {
            return assert!(calls > 50);
        }
    }
}

#[tokio::test]
async fn recovery_can_itself_be_cut_short() {
    let (fixture, mut random) = (Fixture::new(&filled(0..100, 0)).await, StdRng::seed_from_u64(0));
    fixture.store.checkpoint().await.unwrap();
    write(&fixture.store, &filled(50..150, 1)).await.unwrap();
    write(&fixture.store, &[(7, 2)]).await.unwrap();
    for calls in 0.. {
        let disk = Arc::new(fixture.disk.after_power_cut(&mut random));
        disk.fail_after(calls);
        let _first_try = Store::open_on(disk.clone(), options());
        let store = Store::open_on(Arc::new(disk.after_power_cut(&mut random)), options()).unwrap();
        assert_eq!(contents(&store).await.unwrap(), Some(fixture.pairs().await), "call {calls}");
        if !disk.has_failed() {
            break;
        }
    }
}

#[tokio::test]
async fn after_a_failed_sync_reads_go_on_and_no_write_is_acknowledged() {
    let fixture = Fixture::new(&[(1, 1)]).await;
    let (failing, later) = (fixture.begin(Isolation::ReadCommitted), fixture.begin(Isolation::ReadCommitted));
    put(&failing, &[(2, 2)]).await.unwrap();
    put(&later, &[(3, 3)]).await.unwrap();
    // The record's one piece is written, and then its sync fails.
    fixture.disk.fail_after(1);
    assert!(matches!(commit(&failing).await, Err(Error::Io { .. })));
    assert!(matches!(commit(&later).await, Err(Error::Io { .. })));
    assert!(matches!(fixture.store.checkpoint().await, Err(Error::Io { .. })));
    assert_eq!(fixture.pairs().await, [(1, 1)]);
    fixture.store.close().unwrap();
}

#[tokio::test]
async fn closing_fails_if_a_deferred_commit_could_not_be_synced() {
    let fixture = Fixture::new(&[]).await;
    let transaction = fixture.begin(Isolation::ReadCommitted);
    put(&transaction, &[(1, 1)]).await.unwrap();
    fixture.disk.fail_after(1);
    transaction.commit(Durability::Deferred).await.unwrap();
    assert!(matches!(fixture.store.close(), Err(Error::Io { .. })));
}

#[tokio::test]
async fn after_a_kill_the_loss_of_any_end_of_the_log_is_noticed() {
    let fixture = Fixture::new(&[]).await;
    for key in 0..3 {
        write(&fixture.store, &[(key, 0)]).await.unwrap();
    }
    let pieces = fixture.disk.keys(Space::Log);
    for kept in 0..pieces.len() {
        let disk = fixture.disk.after_kill();
        pieces[kept..].iter().for_each(|key| disk.remove(Space::Log, *key).unwrap());
        assert!(matches!(Store::open_on(Arc::new(disk), options()), Err(Error::Corrupt { .. })), "{kept} kept");
    }
}

#[tokio::test]
async fn a_commit_outlives_its_future_and_shares_a_sync() {
    let fixture = Fixture::new(&[]).await;
    let transactions = [(); 200].map(|()| fixture.begin(Isolation::ReadCommitted));
    for (transaction, key) in transactions.iter().zip(0..) {
        put(transaction, &[(key, 0)]).await.unwrap();
    }
    let syncs_before = {
        let paused = fixture.disk.pause();
        for transaction in transactions {
            assert!(futures::FutureExt::now_or_never(commit(&transaction)).is_none());
        }
        paused.log_syncs
    };
    write(&fixture.store, &[(199, 0)]).await.unwrap();
    assert_eq!(fixture.pairs().await, filled(0..200, 0));
    assert!(fixture.disk.pause().log_syncs - syncs_before <= 3);
}

#[tokio::test]
async fn a_damaged_or_missing_piece_is_an_error_and_never_a_wrong_row() {
    let (fixture, mut random) = (Fixture::new(&filled(0..300, 0)).await, StdRng::seed_from_u64(0));
    fixture.store.vacuum(None).await.unwrap();
    for rows in [filled(100..200, 1), vec![(1, 2)], vec![(2, 3)]] {
        write(&fixture.store, &rows).await.unwrap();
    }
    let expected = Some(fixture.pairs().await);
    fixture.store.close().unwrap();
    let pieces =
        [Space::Log, Space::Blocks].map(|space| fixture.disk.keys(space).into_iter().map(move |key| (space, key)));
    for ((space, key), flips) in
        pieces.into_iter().flatten().flat_map(|piece| [false, true, true, true].map(|flips| (piece, flips)))
    {
        let disk = fixture.disk.after_kill();
        if flips {
            disk.flip_bit(space, key, &mut random)
        } else {
            disk.remove(space, key).unwrap()
        }
        let damage = match Store::open_on(Arc::new(disk), options()) {
            Err(error) => error,
            Ok(store) => {
                match contents(&store).await {
                    Ok(found) => assert_eq!(found, expected),
                    Err(error) => assert!(error.to_string().contains("\"pairs\" is damaged"), "{error}"),
                }
                store.verify().await.unwrap().damage.pop().unwrap_or_else(|| panic!("{space:?} {key:?} went unnoticed"))
            }
        };
        assert!(matches!(damage, Error::Corrupt { .. }), "{space:?} {key:?}: {damage}");
    }
}
