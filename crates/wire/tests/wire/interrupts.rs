//! Cancels, timeouts, vanished clients and shutdown.

use std::time::Duration;

use crate::peer::*;

const ENDLESS_ROWS: &str = "SELECT repeat('x', 100) FROM generate_series(1, 1000000000000)";

async fn cancel(served: &Served, key: &[u8]) {
    let request = packet(&[&80_877_102_u32.to_be_bytes(), key].concat());
    assert_eq!(served.socket().await.exchange(&[request]).await, "closed");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancel_stops_a_stream_of_rows() {
    let (served, mut peer) = Served::start().await;
    peer.send(&[query(ENDLESS_ROWS)]).await.until(b'D').await;
    cancel(&served, &peer.cancel_key).await;
    assert!(peer.until(b'Z').await.ends_with("E:57014 Z:I"));
    assert_eq!(peer.ask("SELECT 1").await, "T D:1 C:SELECT 1 Z:I");
}

#[tokio::test]
async fn a_cancel_needs_the_key_and_a_running_statement() {
    let (served, mut peer) = Served::start().await;
    cancel(&served, &peer.cancel_key).await;
    assert_eq!(peer.send(&[query("COPY t FROM STDIN")]).await.until(b'G').await, "G");
    let mut wrong_key = peer.cancel_key.clone();
    wrong_key[7] ^= 1;
    cancel(&served, &wrong_key).await;
    assert_eq!(peer.exchange(&[message(b'd', "1\ta\n"), message(b'c', [])]).await, "C:COPY 1 Z:I");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_goes_away_frees_its_locks_whatever_it_was_doing() {
    let (served, mut other) = Served::start().await;
    let mut holder = served.log_in().await;
    holder.ask("BEGIN; INSERT INTO t VALUES (-1)").await;
    for (key, doing) in ["", "COPY t FROM STDIN", "INSERT INTO t VALUES (-1)", ENDLESS_ROWS].into_iter().enumerate() {
        let mut peer = served.log_in().await;
        peer.ask(&format!("BEGIN; INSERT INTO t VALUES ({key})")).await;
        peer.send(&[query(doing)]).await;
        tokio::time::sleep(Duration::from_millis(100)).await;
        drop(peer);
        assert_eq!(other.ask(&format!("INSERT INTO t VALUES ({key})")).await, "C:INSERT 0 1 Z:I", "{doing}");
    }
}

#[tokio::test]
async fn idling_in_a_transaction_can_be_limited() {
    let (_served, mut peer) = Served::start().await;
    assert_eq!(peer.ask("SET idle_in_transaction_session_timeout = 20; BEGIN").await, "C:SET C:BEGIN Z:T");
    assert_eq!(peer.until(b'Z').await, "E:25P03 closed");
}

#[tokio::test(flavor = "multi_thread")]
async fn shutdown_tells_idle_and_busy_clients() {
    let (served, mut idle) = Served::start().await;
    let mut busy = served.log_in().await;
    busy.send(&[query("SELECT pg_sleep(600)")]).await;
    tokio::time::sleep(Duration::from_millis(100)).await;
    drop(served.running);
    assert_eq!(idle.until(b'Z').await, "E:57P01 closed");
    assert!(busy.until(b'Z').await.ends_with("E:57P01 closed"));
}
