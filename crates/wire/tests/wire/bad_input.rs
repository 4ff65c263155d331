//! A malformed message is an error if the next can still be found, and otherwise ends its connection alone.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::peer::*;

#[tokio::test]
async fn a_bad_body_is_an_error_and_the_conversation_goes_on() {
    let (_served, mut peer) = Served::start().await;
    peer.exchange(&[parse("put", "INSERT INTO t VALUES ($1, $2)"), sync()]).await;
    let cases = [
        (message(b'P', b"\0SELECT 'caf\xe9'\0\0\0"), "22021"),
        (message(b'P', b"\xff\0SELECT 1\0\0\0"), "22021"),
        (bind("", "put", &[b"1", b"caf\xe9"]), "22021"),
        (bind("", "put", &[b"1", b"a\0b"]), "22021"),
        (bind("", "put", &[b"1"]), "08P01"),
        (bind("", "put", &[b"1\xc3\xa9", b""]), "22P02"),
        (bind_formats("", "put", &[0, 0, 0], &[b"1", b""], &[]), "08P01"),
        (bind_formats("", "put", &[7], &[b"1", b""], &[]), "22023"),
        (bind_formats("", "put", &[1], &[&[0; 5], b""], &[]), "22P03"),
        (message(b'B', b"\0put\0\0\0\0\x01\x7f\xff\xff\xff"), "08P01"),
        (message(b'P', b"\0SELECT $1\0\0\x01\x7f\xff\xff\xff"), "0A000"),
        (message(b'D', []), "08P01"),
        (message(b'D', "X\0"), "08P01"),
        (message(b'E', "\0"), "08P01"),
    ];
    for (request, state) in cases {
        assert_eq!(
            peer.exchange(&[request.clone(), sync()]).await,
            format!("E:{state} Z:I"),
            "{}",
            request.escape_ascii()
        );
    }
    for (text, state) in
        [(&b"SELECT 'caf\xe9'\0"[..], "22021"), (b"SELECT 1", "08P01"), (b"DELETE FROM t\0 WHERE false\0", "08P01")]
    {
        assert_eq!(peer.exchange(&[message(b'Q', text)]).await, format!("E:{state} Z:I"));
    }
}

#[tokio::test]
async fn a_message_past_the_memory_is_an_error_and_the_conversation_goes_on() {
    let (_served, mut peer) = Served::start().await;
    let long = "x".repeat(60 << 20);
    let put = parse("", "INSERT INTO t VALUES (1, $1)");
    let extended = [put, bind("", "", &[long.as_bytes()]), execute("", 0), sync()];
    assert_eq!(peer.exchange(&extended).await, "1 E:53200 Z:I");
    let copy = [query("COPY t FROM STDIN"), message(b'd', "1\ta\n"), message(b'd', &long), message(b'c', [])];
    assert_eq!(peer.exchange(&copy).await, "G E:53200 Z:I");
    assert_eq!(peer.exchange(&[query(&long), query("SELECT count(*) FROM t")]).await, "E:53200 Z:I");
    assert_eq!(peer.until(b'Z').await, "T D:0 C:SELECT 1 Z:I");
}

#[tokio::test]
async fn a_bad_header_ends_the_connection_and_its_transaction() {
    let (served, mut other) = Served::start().await;
    let cases: [(&[u8], _); 4] = [
        (b"?\0\0\0\x04", "08P01"),
        (b"Q\0\0\0\x03", "08P01"),
        (b"Q\xff\xff\xff\xff", "08P01"),
        (b"Q\x40\0\0\0", "54000"),
    ];
    for (header, state) in cases {
        let mut peer = served.log_in().await;
        assert_eq!(peer.ask("BEGIN; INSERT INTO t VALUES (1)").await, "C:BEGIN C:INSERT 0 1 Z:T");
        assert_eq!(peer.exchange(&[header.to_vec()]).await, format!("E:{state} closed"));
    }
    assert_eq!(other.ask("INSERT INTO t VALUES (1)").await, "C:INSERT 0 1 Z:I");
}

#[tokio::test]
async fn no_damage_to_a_body_is_an_internal_error() {
    let (_served, mut peer) = Served::start().await;
    let sound = [
        parse("", "SELECT $1::numeric, $2::int[]"),
        bind_formats("", "", &[1], &[&[0, 1, 0, 0, 0, 0, 0, 0, 0, 7], &[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 23]], &[1, 0]),
        message(b'D', "P\0"),
        execute("", 5),
        message(b'C', "S\0"),
    ];
    let mut random = StdRng::seed_from_u64(0);
    for _ in 0..500 {
        let mut requests = sound.to_vec();
        let victim = &mut requests[random.random_range(0..sound.len())];
        let mut body = victim[5..].to_vec();
        let place = random.random_range(0..body.len());
        if random.random_bool(0.2) {
            body.truncate(place)
        } else {
            body[place] = random.random()
        }
        *victim = message(victim[0], body);
        let replies = peer.send(&requests).await.exchange(&[sync()]).await;
        assert!(
            replies.ends_with("Z:I") && !replies.contains("XX000"),
            "{replies}: {}",
            requests.concat().escape_ascii()
        );
    }
}
