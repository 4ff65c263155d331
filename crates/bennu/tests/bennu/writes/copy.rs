//! COPY's bytes: cut anywhere, in every format, and as people save them.

use super::{Client, Database};
use crate::{Outcome, trials};

trials![
    every_format_gives_back_awkward_values_however_it_is_cut,
    an_error_far_into_the_data_names_its_line,
    files_as_people_save_them_load_alike_or_say_why_not,
    the_binary_format_is_postgresqls,
];

async fn fixture() -> Outcome<(Database, Client)> {
    let database = Database::open().await?;
    let mut client = database.connect().await?;
    client.run("CREATE TABLE t (k INT PRIMARY KEY, v TEXT)").await?;
    Ok((database, client))
}

async fn every_format_gives_back_awkward_values_however_it_is_cut() -> Outcome {
    let (_database, mut client) = fixture().await?;
    // About three segments in all, so that cuts fall inside quotes and after backslashes.
    let pieces = r#"ARRAY['', NULL, E'\n', E'\r\n', E'\\', E'\\\n', '"', E'"\n', ',', E'\t', E'\n\\.\n', '\N', 'é']"#;
    let fill = format!("INSERT INTO t SELECT n, repeat(({pieces})[n % 13 + 1], n) FROM generate_series(1, 1200) AS n");
    client.run(&format!("{fill}; CREATE TABLE u (k INT PRIMARY KEY, v TEXT)")).await?;

    let formats = ["FORMAT text", "FORMAT csv, HEADER", r"FORMAT csv, ESCAPE '\', ENCODING 'LATIN1'", "FORMAT binary"];
    for (options, piece_bytes) in formats.into_iter().zip([97, 8191, 70_001, 1 << 30]) {
        let data = client.exchange(&format!("COPY t TO STDOUT ({options})"), &[]).await?;
        assert!(data.len() > 1 << 20, "{options}");
        let pieces: Vec<_> = data.chunks(piece_bytes).collect();
        client.exchange(&format!("TRUNCATE u; COPY u FROM STDIN ({options})"), &pieces).await?;
        let alike = client.run("SELECT count(*) FROM t JOIN u USING (k) WHERE t.v IS NOT DISTINCT FROM u.v").await?;
        assert_eq!(alike, ["1200"], "{options}");
    }
    Ok(())
}

async fn an_error_far_into_the_data_names_its_line() -> Outcome {
    let (_database, mut client) = fixture().await?;
    let rows: String = (1..=2000).map(|k| format!("{k},\"two\n{}\"\n", "lines".repeat(200))).collect();
    for (last, state, context) in [("x,\n", "22P02", "line 4001, column k"), ("7,\n", "23505", "line 4001")] {
        let input = [rows.as_bytes(), last.as_bytes()];
        let error = client.exchange("COPY t FROM STDIN CSV", &input).await.unwrap_err();
        assert_eq!(error.state.code(), state);
        assert!(error.context.as_ref().is_some_and(|it| it.contains(context)), "{error:?}");
    }
    assert_eq!(client.run("SELECT count(*) FROM t").await?, ["0"]);
    Ok(())
}

async fn files_as_people_save_them_load_alike_or_say_why_not() -> Outcome {
    let (_database, mut client) = fixture().await?;
    let alike: [(&str, &[u8]); 6] = [
        ("", "k,v\n1,café\n2,5 €".as_bytes()),
        ("", "k,v\r\n1,café\r\n2,5 €\r\n".as_bytes()),
        ("", "k,v\r1,café\r2,5 €\r".as_bytes()),
        ("", "\u{feff}\"k\",\"v\"\n\" 1\",\"café\"\n\"2\",\"5 €\"\n".as_bytes()),
        ("", "k,v\n1,café\n2,5 €\n\\.\nignored".as_bytes()),
        (", ENCODING 'WIN1252'", b"k,v\n1,caf\xe9\n2,5 \x80\n"),
    ];
    for (options, data) in alike {
        client.exchange(&format!("TRUNCATE t; COPY t FROM STDIN (FORMAT csv, HEADER match{options})"), &[data]).await?;
        assert_eq!(client.run("SELECT * FROM t ORDER BY k").await?, ["1|café", "2|5 €"], "{}", data.escape_ascii());
    }
    let refused: [(&[u8], &str, &str); 8] = [
        (b"NA,a\n", "22P02", "NULL option"),
        (b"\"\",a\n", "22P02", "FORCE_NULL"),
        (b"3;a\n", "22P04", "DELIMITER"),
        (b"3,a\n\n4,b\n", "22P04", "The line is empty"),
        (b"3,a\n4,b\r\n", "22P04", "carriage return"),
        (b"k,v\n3,a\n", "22P02", "HEADER"),
        (b"3,caf\xe9\n", "22021", "ENCODING"),
        (b"\xff\xfe3\0,\0a\0", "22021", "UTF-16"),
    ];
    for (data, state, cause) in refused {
        let error = client.exchange("COPY t FROM STDIN CSV", &[data]).await.unwrap_err();
        assert_eq!(error.state.code(), state);
        assert!(error.hint.as_ref().is_some_and(|hint| hint.contains(cause)), "{error:?}");
    }
    Ok(())
}

async fn the_binary_format_is_postgresqls() -> Outcome {
    let (_database, mut client) = fixture().await?;
    let data = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0\0\x02\0\0\0\x04\0\0\0\x07\xff\xff\xff\xff\xff\xff".as_slice();
    client.exchange("COPY t FROM STDIN BINARY", &[data]).await?;
    assert_eq!(client.run("SELECT * FROM t").await?, ["7|NULL"]);
    assert_eq!(client.exchange("COPY t TO STDOUT BINARY", &[]).await?, data);

    client.run("TRUNCATE t").await?;
    let cut_short = (0..data.len() - 2).filter(|&length| length != 19).map(|length| data[..length].to_vec());
    for damaged in cut_short.chain([[data, b"\0"].concat()]) {
        let error = client.exchange("COPY t FROM STDIN BINARY", &[&damaged]).await.unwrap_err();
        assert_eq!(error.state.code(), "22P04", "{}", damaged.escape_ascii());
    }
    Ok(())
}
