//! Long joins share the runtime's threads, and give them back when they are cancelled.

use bennu_pg::SqlState;
use bennu_sql::{Engine, EngineOptions, Login};
use tempfile::TempDir;

use crate::run;

/// One batch of its right side is a billion digests.
const BARREN_JOIN: &str = "SELECT count(*) FROM generate_series(1, 120000) a, generate_series(1, 200000) b
    WHERE length(md5((a + b + nextval('pairs'))::text)) = 0";

/// The runtime cannot be dropped, and so the test cannot end, until the joins' threads have stopped.
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn more_nested_loops_than_threads_let_others_in_and_can_be_cancelled() {
    let folder = TempDir::new().unwrap();
    let engine = Engine::open(folder.path(), EngineOptions::with_memory(256 << 20)).await.unwrap();
    let mut joins = Vec::new();
    for number in 0..3 {
        let mut connection = engine.connect(Login::default()).await.unwrap();
        let pairs = format!("pairs_{number}");
        run(&mut connection, &format!("CREATE SEQUENCE {pairs}")).await.unwrap();
        let (interrupt, join) = (connection.interrupt(), BARREN_JOIN.replace("pairs", &pairs));
        joins.push((interrupt, tokio::spawn(async move { run(&mut connection, &join).await })));

        let engine = engine.clone();
        let newcomer = tokio::spawn(async move {
            let has_begun = format!("SELECT 1 / is_called::int FROM {pairs}");
            while run(&mut engine.connect(Login::default()).await.unwrap(), &has_begun).await.is_err() {
                tokio::task::yield_now().await;
            }
        });
        newcomer.await.unwrap();
    }
    for (interrupt, join) in joins {
        interrupt.cancel();
        assert_eq!(join.await.unwrap().unwrap_err().state, SqlState::QueryCanceled);
    }
}
