//! How much transactions hold in memory, and how much one may write.

use bennu_store::Error;

use super::*;

async fn empty_store(options: Options) -> Store {
    let store = Store::open_on(Arc::<MemoryDisk>::default(), options).unwrap();
    create(&store, pairs_spec(), &[]).await.unwrap();
    store
}

/// Writes new rows one at a time until some are spilled, and gives how many that took.
async fn rows_until_a_spill(transaction: &Transaction, first_key: i64) -> i64 {
    let mut rows = 0;
    while transaction.view().statistics(TABLE).unwrap().runs == 0 {
        put(transaction, &[(first_key + rows, 0)]).await.unwrap();
        rows += 1;
    }
    rows
}

#[tokio::test]
async fn large_writers_divide_the_memory_while_they_are_open() {
    let store = empty_store(Options { memstore_bytes: 512 << 10, ..Options::default() }).await;
    let writers: Vec<_> = (0..4).map(|_| store.begin(Isolation::ReadCommitted)).collect();
    let mut held = Vec::new();
    for (writer, first_key) in writers.iter().zip((0..).step_by(100_000)) {
        held.push(rows_until_a_spill(writer, first_key).await);
    }
    assert!(held[0] > 20, "{held:?}");
    assert!(held.iter().zip(1..).all(|(rows, sharers)| (rows * sharers - held[0]).abs() < held[0] / 20), "{held:?}");

    writers.iter().for_each(Transaction::rollback);
    assert_eq!(rows_until_a_spill(&store.begin(Isolation::ReadCommitted), 0).await, held[0]);
}

#[tokio::test]
async fn a_transaction_past_its_limit_fails_and_can_go_on_from_a_savepoint() {
    let options = Options { transaction_bytes: 20_000, ..small_options(&Arc::new(ManualClock::new(START))) };
    let store = empty_store(options).await;
    let transaction = store.begin(Isolation::ReadCommitted);
    put(&transaction, &filled(0..200, 1)).await.unwrap();
    let savepoint = transaction.savepoint();
    let refused = put(&transaction, &filled(100..20_000, 2)).await;
    assert!(matches!(refused, Err(Error::TransactionTooLarge { limit: 20_000, .. })), "{refused:?}");

    transaction.rollback_to(savepoint);
    write(&store, &filled(200..400, 1)).await.unwrap();
    commit(&transaction).await.unwrap();
    assert_eq!(pairs(&present(&store)).await.unwrap(), filled(0..400, 1));
    assert!(store.verify().await.unwrap().damage.is_empty());
}
