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
async fn a_large_writer_takes_half_of_what_the_others_have_left() {
    let store = empty_store(Options { memstore_bytes: 512 << 10, ..Options::default() }).await;
    let room = async || rows_until_a_spill(&store.begin(Isolation::ReadCommitted), 0).await;
    let alone = room().await;

    let idle = store.begin(Isolation::ReadCommitted);
    let savepoint = idle.savepoint();
    for key in 1..alone - 50 {
        put(&idle, &[(-key, 0)]).await.unwrap();
    }
    let beside = room().await;
    assert!((2 * beside - alone).abs() < alone / 20, "{beside} of {alone}");

    idle.rollback_to(savepoint);
    assert_eq!(room().await, alone);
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
