//! `bennu backup` and `bennu restore`.

use std::sync::atomic::{AtomicBool, Ordering};

use bennu_sql::Engine;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::process::{Desk, Server, serve};
use crate::{Outcome, trials};

trials![
    a_restore_has_the_versions_history_roles_and_sequences,
    a_backup_among_writes_is_of_one_moment,
    a_damaged_file_or_a_used_folder_is_refused_and_nothing_is_left,
];

async fn a_restore_has_the_versions_history_roles_and_sequences() -> Outcome {
    let desk = Desk::new()?;
    desk.write(
        "fill.sql",
        "CREATE TABLE t (k SERIAL PRIMARY KEY, v TEXT UNIQUE) VERSIONS = 3;
         INSERT INTO t (v) VALUES ('a'), ('b'); CHECKPOINT; UPDATE t SET v = 'c' WHERE k = 1; DELETE FROM t WHERE k = 2;
         CREATE TABLE large AS SELECT string_agg(md5(n::text), '') AS v FROM generate_series(1, 80000) AS n;
         CREATE ROLE ann LOGIN PASSWORD 'ash'; CREATE DATABASE other",
    )?;
    desk.run(&["sql", "fill.sql"]).await?.output();
    desk.run(&["backup", "copy"]).await?.output();
    desk.run(&["restore", "--data=restored", "copy"]).await?.output();
    desk.run(&["verify", "--data=restored"]).await?.output();

    let everything =
        "SELECT * FROM versions('t') ORDER BY k, _version; SELECT * FROM changes('t', '2000-01-01') ORDER BY 1, k;
        SELECT k FROM t WHERE v = 'c'; SELECT md5(v) FROM large; SELECT nextval('t_k_seq');
        SELECT rolname, rolpassword FROM pg_authid ORDER BY 1; SELECT datname FROM pg_database ORDER BY 1";
    let restored = desk.run(&["sql", "--data=restored", "--format=csv", "-c", everything]).await?.output();
    assert!(["delete", "SCRAM", "other", "nextval\n3"].iter().all(|part| restored.contains(part)), "{restored}");
    assert_eq!(restored, desk.sql(everything).await?);
    Ok(())
}

async fn a_backup_among_writes_is_of_one_moment() -> Outcome {
    let desk = Desk::new()?;
    let server = Server::start(&mut serve(desk.path("served"))).await?;
    let (writer, idler) = (server.connect().await?, server.connect().await?);
    let schema = "CREATE TABLE a (n INT); CREATE TABLE b (n INT) LOOKBACK = 0; INSERT INTO b VALUES (0);
                  CREATE ROLE ann LOGIN PASSWORD 'ash'";
    writer.batch_execute(schema).await?;
    idler.batch_execute("BEGIN; INSERT INTO a VALUES (1)").await?;

    let done = AtomicBool::new(false);
    let write = async {
        while !done.load(Ordering::SeqCst) {
            writer.batch_execute("INSERT INTO a VALUES (1); UPDATE b SET n = n + 1").await?;
            writer.batch_execute("VACUUM b").await?;
        }
        Outcome::Ok(())
    };
    let back_up = async {
        let finished = desk.run(&["backup", &server.url("bennu"), "copy"]).await;
        done.store(true, Ordering::SeqCst);
        finished.map(|finished| finished.output())
    };
    tokio::try_join!(write, back_up)?;
    desk.run(&["restore", "copy"]).await?.output();
    assert_eq!(desk.sql("SELECT n = (SELECT count(*) FROM a) AS agree FROM b").await?, "agree\nt\n");

    assert!(desk.run(&["backup", &server.url("ann:ash"), "hers"]).await?.complaint().contains("superuser"));
    assert!(desk.run(&["backup", &server.url("ann"), "hers"]).await?.complaint().contains("BENNU_PASSWORD"));
    assert!(desk.run(&["backup", "--data=served", "hers"]).await?.complaint().contains("--url"));
    assert!(!desk.path("hers").exists());
    Ok(())
}

async fn a_damaged_file_or_a_used_folder_is_refused_and_nothing_is_left() -> Outcome {
    let desk = Desk::new()?;
    desk.sql("CREATE TABLE t AS SELECT generate_series(1, 1000) AS n").await?;
    desk.run(&["backup", "copy"]).await?.output();
    assert!(desk.run(&["restore", "copy"]).await?.complaint().contains("not empty"));

    let sound = std::fs::read(desk.path("copy"))?;
    desk.write("cut", &sound[..sound.len() - 8])?;
    std::fs::create_dir(desk.path("empty"))?;
    for folder in ["--data=new", "--data=empty"] {
        assert!(desk.run(&["restore", folder, "cut"]).await?.complaint().contains("cut short"));
    }
    assert!(!desk.path("new").exists() && desk.path("empty").read_dir()?.next().is_none());

    let mut random = StdRng::seed_from_u64(0);
    for round in 0..30 {
        let (mut bytes, place) = (sound.clone(), random.random_range(0..sound.len() >> (round % 3 * 2)));
        match round % 4 {
            0 => bytes.truncate(place),
            1 => bytes.insert(place, random.random()),
            _ => bytes[place] ^= 1 << random.random_range(0..8),
        }
        let refusal = Engine::restore(&desk.path(&format!("round {round}")), std::io::Cursor::new(bytes)).await;
        assert_eq!(refusal.map_err(|error| error.state.code()), Err("XX001"), "round {round}");
    }
    Ok(())
}
