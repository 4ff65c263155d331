//! The `bennu` command, as someone at a shell uses it.

use tempfile::TempDir;
use tokio::process::Command;
use tokio_postgres::error::SqlState;

use crate::process::{Desk, Finished, Server, bennu, serve};
use crate::{Outcome, trials};

trials![
    a_table_is_aligned_by_the_width_of_its_text,
    csv_and_json_keep_every_value_apart,
    a_script_is_split_only_at_its_own_semicolons,
    a_script_stops_at_its_first_error_and_points_at_it,
    input_that_is_not_sql_text_is_refused_by_name,
    copy_goes_through_standard_input_and_output,
    verify_tells_a_sound_folder_from_a_damaged_or_missing_one,
    without_a_password_only_loopback_is_served,
    a_password_is_asked_of_everyone,
    no_password_reaches_the_log_or_other_connections,
    reset_clears_a_past_that_the_connection_string_set,
    it_tells_its_version,
    bash_completes_commands_flags_and_values,
];

/// Runs `bennu sql` on a new folder.
async fn sql(arguments: &[&str], stdin: impl AsRef<[u8]>) -> Outcome<Finished> {
    let folder = TempDir::new()?;
    Finished::run(bennu("sql", &folder).args(arguments), stdin.as_ref()).await
}

async fn a_table_is_aligned_by_the_width_of_its_text() -> Outcome {
    let query = r"SELECT * FROM (VALUES ('東京', 5), (E'two\nlines\033[2J', 1200), (NULL, NULL)) AS v (place, n)";
    let expected = r" place          |    n
----------------+------
 東京           |    5
 two            | 1200
 lines\u{1b}[2J |
                |
(3 rows)

";
    assert_eq!(sql(&["-c", query], "").await?.output(), expected);
    Ok(())
}

async fn csv_and_json_keep_every_value_apart() -> Outcome {
    let query =
        r#"SELECT 'a,"b"' AS "x,y", '' AS e, NULL AS z, 1.50 AS n, 'NaN'::float AS f, true AS b, '[1]'::jsonb AS j"#;
    let csv = sql(&["--format", "csv", "-c", query], "").await?.output();
    assert_eq!(csv, "\"x,y\",e,z,n,f,b,j\n\"a,\"\"b\"\"\",\"\",,1.50,NaN,t,[1]\n");
    let json = sql(&["--format", "json", "-c", query, "-c", "SELECT 1 WHERE false"], "").await?.output();
    let row = r#"{"x,y": "a,\"b\"", "e": "", "z": null, "n": 1.50, "f": "NaN", "b": true, "j": [1]}"#;
    assert_eq!(json, format!("[{row}]\n[]\n"));
    Ok(())
}

async fn a_script_is_split_only_at_its_own_semicolons() -> Outcome {
    let script = "\u{feff}-- it's a comment;\r\nCREATE TABLE \"a;b\" (v$1 TEXT); /* one; /* two; */ ; */\r\n\r\n\
                  INSERT INTO \"a;b\" VALUES ('1;''\\'), (E'2\\';'), ($x$3;$$\n\\q;$x$);;\n\
                  COPY \"a;b\" FROM STDIN;\r\n4;'\r\n\\.\r\n\
                  SELECT * FROM \"a;b\" ORDER BY 1";
    assert_eq!(sql(&["--format", "csv"], script).await?.output(), "v$1\n1;'\\\n2';\n\"3;$$\n\\q;\"\n4;'\n");
    Ok(())
}

async fn a_script_stops_at_its_first_error_and_points_at_it() -> Outcome {
    let folder = TempDir::new()?;
    let script = "CREATE TABLE t (k INT);\n\nSELECT k,\n  '東京', nothing FROM t;\nDROP TABLE t;\n";
    std::fs::write(folder.path().join("script.sql"), script)?;
    let failed = Finished::run(bennu("sql", "data").arg("script.sql").current_dir(&folder), b"").await?;
    let expected = "script.sql:3: ERROR 42703: column \"nothing\" does not exist
LINE 4:   '東京', nothing FROM t;
                  ^
";
    assert_eq!(failed.complaint(), expected);
    let kept = Finished::run(bennu("sql", "data").args(["-c", "DROP TABLE t"]).current_dir(&folder), b"").await?;
    assert_eq!(kept.output(), "DROP TABLE\n");
    Ok(())
}

async fn input_that_is_not_sql_text_is_refused_by_name() -> Outcome {
    let cases: [(&[u8], _); 5] = [
        (b"\xff\xfeS\0E\0", "UTF-16"),
        (b"SELECT 'caf\xe9';", "invalid byte sequence"),
        (b"\\dt\n", "psql's command \\dt"),
        (b"SELECT 'unclosed;\n", "42601"),
        (b"/* unclosed\nSELECT 1;\n", "42601"),
    ];
    for (input, cause) in cases {
        let complaint = sql(&[], input).await?.complaint();
        assert!(complaint.contains(cause), "{complaint}");
    }
    assert!(sql(&["missing.sql"], "").await?.complaint().contains("cannot read missing.sql"));
    Ok(())
}

async fn copy_goes_through_standard_input_and_output() -> Outcome {
    let copy = "CREATE TABLE t (k INT PRIMARY KEY, v TEXT); COPY t FROM STDIN (FORMAT csv, HEADER);
                COPY (SELECT * FROM t ORDER BY k) TO STDOUT";
    let copied = sql(&["--format", "csv", "-c", copy], "\u{feff}k,v\r\n2,\"b\n\\.\nb\"\r\n1,").await?;
    assert_eq!(copied.output(), "1\t\\N\n2\tb\\n\\\\.\\nb\n");
    let complaint = sql(&["-c", copy], "k,v\n1,a\nx,b\n").await?.complaint();
    assert!(complaint.contains("22P02") && complaint.contains("line 3"), "{complaint}");
    Ok(())
}

async fn verify_tells_a_sound_folder_from_a_damaged_or_missing_one() -> Outcome {
    let folder = TempDir::new()?;
    std::fs::write(folder.path().join("notes.txt"), "")?;
    assert!(Finished::run(&mut bennu("verify", &folder), b"").await?.complaint().contains("no Bennu data"));

    let fill = "CREATE TABLE t (k INT PRIMARY KEY, v TEXT); INSERT INTO t SELECT k, md5(k::text) FROM generate_series(1, 3000) k";
    Finished::run(bennu("sql", &folder).args(["-c", fill, "-c", "CHECKPOINT"]), b"").await?.output();
    assert!(Finished::run(&mut bennu("verify", &folder), b"").await?.output().ends_with("is sound\n"));

    let blocks = folder.path().join("blocks/db");
    let mut bytes = std::fs::read(&blocks)?;
    bytes.iter_mut().step_by(1009).for_each(|byte| *byte ^= 1);
    std::fs::write(&blocks, bytes)?;
    let complaint = Finished::run(&mut bennu("verify", &folder), b"").await?.complaint();
    assert!(complaint.contains("XX001"), "{complaint}");
    Ok(())
}

async fn without_a_password_only_loopback_is_served() -> Outcome {
    let folder = TempDir::new()?;
    let refused = Finished::run(bennu("serve", &folder).args(["--listen", "0.0.0.0:0"]), b"").await?;
    assert!(refused.complaint().contains("BENNU_PASSWORD"));
    let empty = Finished::run(serve(&folder).env("BENNU_PASSWORD", ""), b"").await?;
    assert!(empty.complaint().contains("empty"));
    Ok(())
}

async fn a_password_is_asked_of_everyone() -> Outcome {
    let folder = TempDir::new()?;
    let mut server = Server::start(serve(&folder).env("BENNU_PASSWORD", "phoenix")).await?;
    server.config.password("wrong");
    assert_eq!(server.connect().await.err().as_ref().and_then(|error| error.code()), Some(&SqlState::INVALID_PASSWORD));
    server.config.password("phoenix");
    server.connect().await?.batch_execute("CREATE ROLE ann LOGIN PASSWORD 'ash'; CREATE ROLE bob LOGIN").await?;

    // The password outlives the variable, and a role that has none cannot get in.
    server.stop("KILL").await?;
    let mut server = Server::start(&mut serve(&folder)).await?;
    assert!(server.connect().await.is_err());
    for (user, password, may) in
        [("bennu", "phoenix", true), ("ann", "ash", true), ("ann", "phoenix", false), ("bob", "", false)]
    {
        server.config.user(user).password(password).dbname("bennu");
        assert_eq!(server.connect().await.is_ok(), may, "{user} {password}");
    }
    Ok(())
}

async fn no_password_reaches_the_log_or_other_connections() -> Outcome {
    let (folder, log) = (TempDir::new()?, tempfile::NamedTempFile::new()?);
    let mut command = serve(&folder);
    let server = Server::start(command.arg("--slow-ms=0").env("BENNU_LOG", "warn").stderr(log.reopen()?)).await?;
    let client = server.connect().await?;
    client.batch_execute("SELECT 'two\nlines'").await?;
    client.batch_execute("CREATE ROLE ann PASSWORD 'ash'").await?;
    assert!(client.prepare("ALTER ROLE ann PASWORD 'ash'").await.is_err());
    let log = std::fs::read_to_string(log)?;
    assert!(log.lines().count() == 2 && log.contains(r"SELECT 'two\nlines'") && !log.contains("ash'"), "{log}");
    let shown =
        server.connect().await?.query_one("SELECT query FROM pg_stat_activity ORDER BY pid LIMIT 1", &[]).await?;
    assert_eq!(shown.get::<_, &str>(0), "(left out, as it may hold a password)");
    Ok(())
}

async fn reset_clears_a_past_that_the_connection_string_set() -> Outcome {
    let folder = TempDir::new()?;
    let mut server = Server::start(&mut serve(&folder)).await?;
    for (name, value) in [("bennu.current_scn", "1000"), ("bennu.as_of", "2020-01-01")] {
        server.config.options(format!("-c {name}={value} -c lock_timeout=5s"));
        for reset in [name, "ALL"] {
            let client = server.connect().await?;
            client.batch_execute(&format!("RESET {reset}")).await?;
            let row = client.query_one("SELECT current_setting($1), current_setting('lock_timeout')", &[&name]).await?;
            assert_eq!((row.get(0), row.get(1)), ("", "5s"));
        }
    }
    Ok(())
}

async fn it_tells_its_version() -> Outcome {
    assert_eq!(Desk::new()?.run(&["--version"]).await?.output(), format!("bennu {}\n", env!("CARGO_PKG_VERSION")));
    Ok(())
}

async fn bash_completes_commands_flags_and_values() -> Outcome {
    let script = Desk::new()?.run(&["completions", "bash"]).await?.output();
    let press_tab =
        r#"COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _bennu "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}""#;
    for (typed, offered) in [("s", "serve sql"), ("load --del", "--delimiter"), ("export --format p", "parquet")] {
        let mut bash = Command::new("bash");
        bash.args(["-s", "bennu"]).args(typed.split(' '));
        let completed = Finished::run(&mut bash, format!("{script}\n{press_tab}").as_bytes()).await?;
        assert_eq!(completed.output().trim_end(), offered);
    }
    Ok(())
}
