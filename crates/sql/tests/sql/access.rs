//! The ways in that no SQL script can take: the settings of a login, and tables handed to an embedder.

use bennu_pg::SqlState;
use bennu_sql::{EmbeddedRead, Engine, EngineOptions, Login};
use tempfile::TempDir;

use crate::run;

#[tokio::test]
async fn a_tied_role_keeps_its_tenant_and_its_grants() {
    let folder = TempDir::new().unwrap();
    let engine = Engine::open(folder.path(), EngineOptions::with_memory(256 << 20)).await.unwrap();
    let schema = "CREATE TABLE shared (tenant text, k int, PRIMARY KEY (tenant, k)) MULTI_TENANT = true;
        CREATE TABLE open (k int); CREATE TABLE closed (k int);
        CREATE ROLE ann LOGIN PASSWORD 'ann' TENANT 'acme'; GRANT SELECT ON shared, open TO ann";
    run(&mut engine.connect(Login::default()).await.unwrap(), schema).await.unwrap();

    let settings = vec![("Bennu.Tenant_Id".into(), "other".into())];
    let mut ann = engine.connect(Login { user: "ann".into(), settings, ..Login::default() }).await.unwrap();
    assert_eq!(ann.session().tenant().as_deref(), Some("acme"));
    run(&mut ann, "RESET ALL").await.unwrap();
    assert_eq!(ann.session().tenant().as_deref(), Some("acme"));

    assert!(ann.provider("open", EmbeddedRead::Present).await.is_ok());
    for table in ["shared", "closed"] {
        let refusal = ann.provider(table, EmbeddedRead::Present).await.unwrap_err();
        assert_eq!(refusal.state, SqlState::InsufficientPrivilege, "{table}");
    }
}
