//! Start-up: what is negotiated, who is let in, and that nothing runs before then.

use bennu_wire::ServerOptions;
use tokio_postgres::error::SqlState;

use crate::peer::*;

async fn guarded() -> Served {
    let served = Served::with(ServerOptions::default()).await;
    assert_eq!(served.log_in().await.ask("ALTER ROLE bennu PASSWORD 'phoenix'").await, "C:ALTER ROLE Z:I");
    served
}

#[tokio::test]
async fn settings_come_as_parameters_and_as_options() {
    let (served, _) = Served::start().await;
    let options = r"-c application_name=two\ words  --statement-timeout=5s -cTimeZone=Asia/Tokyo";
    let mut peer = served.socket().await;
    let greeting =
        peer.exchange(&[startup(&[("user", "bennu"), ("options", options), ("TimeZone", "Europe/Oslo")])]).await;
    for reported in ["application_name=two words", "TimeZone=Europe/Oslo", "client_encoding=UTF8", "server_version=15."]
    {
        assert!(greeting.contains(&format!("S:{reported}")), "{greeting}");
    }
    assert_eq!(peer.ask("RESET ALL; SHOW statement_timeout").await, "C:RESET T D:5s C:SHOW Z:I");
}

#[tokio::test]
async fn what_the_server_lacks_is_declined_and_start_up_goes_on() {
    let (served, _) = Served::start().await;
    let mut peer = served.socket().await;
    for encryption in [80_877_104_u32, 80_877_103] {
        assert_eq!(peer.send(&[packet(&encryption.to_be_bytes())]).await.byte().await, b'N');
    }
    let greeting = peer.exchange(&[packet(b"\0\x03\0\x02user\0bennu\0_pq_.future\0on\0\0")]).await;
    assert!(greeting.starts_with("v R:0") && greeting.ends_with("Z:I"), "{greeting}");
}

#[tokio::test]
async fn a_bad_greeting_is_told_why_and_closed() {
    let (served, _) = Served::start().await;
    let cases = [
        (b"GET / HTTP/1.1\r\n\r\n".to_vec(), "E:54000"),
        (packet(b""), "E:0A000"),
        (packet(b"\0\x02\0\0user\0bennu\0\0"), "E:0A000"),
        (packet(b"\0\x03\0\0user\0bennu"), "E:08P01"),
        (packet(b"\0\x03\0\0user\0b\xe9nnu\0\0"), "E:22021"),
        (startup(&[("database", "bennu")]), "E:28000"),
        (startup(&[("user", "bennu"), ("options", "-c nothing")]), "E:42601"),
        (startup(&[("user", "bennu"), ("replication", "database")]), "E:0A000"),
        (startup(&[("user", "bennu"), ("database", "nowhere")]), "R:0 E:3D000"),
        (startup(&[("user", "bennu"), ("no_such_setting", "1")]), "R:0 E:42704"),
    ];
    for (greeting, expected) in cases {
        assert_eq!(served.socket().await.exchange(&[greeting]).await, format!("{expected} closed"));
    }
}

#[tokio::test]
async fn a_wrong_password_and_an_unknown_role_look_alike() {
    let served = guarded().await;
    assert!(served.driver("password=phoenix").await.is_ok());
    for (user, password) in [("bennu", "wrong"), ("nobody", "phoenix")] {
        let refusal = served.driver(&format!("user={user} password={password}")).await.unwrap_err();
        let refusal = refusal.as_db_error().unwrap();
        assert_eq!(*refusal.code(), SqlState::INVALID_PASSWORD);
        assert_eq!(refusal.message(), format!("password authentication failed for user \"{user}\""));
    }
}

#[tokio::test]
async fn only_a_small_password_message_may_answer_the_challenge() {
    let served = guarded().await;
    for (answer, state) in [(query("CREATE TABLE t (k INT)"), "08P01"), (b"p\0\x01\0\0".to_vec(), "54000")] {
        let replies = served.socket().await.exchange(&[startup(&[("user", "bennu")]), answer]).await;
        assert_eq!(replies, format!("R:10 E:{state} closed"));
    }
    served.driver("password=phoenix").await.unwrap().batch_execute("CREATE TABLE t (k INT)").await.unwrap();
}

#[tokio::test]
async fn a_full_server_says_so_until_someone_leaves() {
    let served = Served::with(ServerOptions { max_connections: 1, ..ServerOptions::default() }).await;
    let mut first = served.log_in().await;
    assert_eq!(served.driver("").await.unwrap_err().code(), Some(&SqlState::TOO_MANY_CONNECTIONS));
    assert_eq!(first.exchange(&[message(b'X', [])]).await, "closed");
    assert!(served.driver("").await.is_ok());
}
