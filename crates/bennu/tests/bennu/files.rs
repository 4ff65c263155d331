//! `bennu load` and `bennu export`, on files as people really save them.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, DurationNanosecondArray, FixedSizeBinaryArray, IntervalYearMonthArray, ListArray, RecordBatch,
    Time64NanosecondArray, TimestampNanosecondArray,
};
use arrow::datatypes::TimestampNanosecondType;
use parquet::arrow::ArrowWriter;
use parquet::data_type::Int96Type;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::process::{Desk, Server, serve};
use crate::{Outcome, trials};

trials![
    untidy_files_load_as_clean_ones_do,
    a_doubtful_file_is_refused_with_its_place_and_the_flag_to_pass,
    a_new_table_gets_types_that_lose_nothing,
    a_new_table_takes_no_date_for_text_unasked,
    a_total_is_pointed_out_and_a_row_of_nulls_is_kept,
    parquet_of_other_programs_loads_exactly_or_is_refused,
    nanoseconds_are_refused_until_they_may_be_rounded,
    int96_times_keep_their_years_and_their_nanoseconds,
    names_from_a_file_stay_names,
    every_format_gives_back_what_was_exported,
    formulas_are_pointed_out_and_can_be_disarmed,
    a_failed_export_leaves_the_older_file,
];

const PEOPLE: &str = "CREATE TABLE people (id INT PRIMARY KEY, full_name TEXT, born DATE)";

/// A server, since opening a folder for each of many files would be slow.
async fn served(schema: &str) -> Outcome<(Desk, Server, String)> {
    let desk = Desk::new()?;
    let server = Server::start(&mut serve(desk.path("served"))).await?;
    server.connect().await?.batch_execute(schema).await?;
    let url = server.url("bennu");
    Ok((desk, server, url))
}

async fn text(server: &Server, sql: &str) -> Outcome<String> {
    Ok(server.connect().await?.query_one(&format!("SELECT coalesce(({sql})::text, '')"), &[]).await?.get(0))
}

async fn untidy_files_load_as_clean_ones_do() -> Outcome {
    let (desk, server, url) = served(PEOPLE).await?;
    let utf16 =
        "\u{feff}id\tfull name\tborn\r\n1\tZoë\t2001-04-03\r\n2\t\t\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    let cases: [(&str, &[u8], &[&str]); 10] = [
        ("people.csv", "id,full_name,born,,\n1.0,Zoë,2001-04-03,,\n,,,,\n2.0,,\n,,\n".as_bytes(), &[]),
        ("people.csv", "id,full_name,born\n1,Zoë,2001-04-03\n2,,".as_bytes(), &[]),
        (
            "people.csv",
            "\u{feff}\r\n Born ,ID,\"Full Name\"\r\n\r\n2001-04-03,1,Zoë\r\n  \r\n\"\",2,\r\n\r\n".as_bytes(),
            &[],
        ),
        ("People.CSV", "id,FullName,born\r1,old,\r1,\"Zoë\",2001-04-03\r2,,\r".as_bytes(), &[]),
        ("people.tsv", &utf16.collect::<Vec<_>>(), &[]),
        (
            "people.csv",
            b"Staff\nid;full_name;born\n1;Zo\xeb;03.04.2001\n2;NA;NA\n",
            &["--skip=1", "--delimiter=;", "--encoding=latin1", "--date-format=%d.%m.%Y", "--null=NA"],
        ),
        (
            "other.txt",
            "Zoë,1,2001-04-03\n,2,\n".as_bytes(),
            &["--table=PUBLIC.people", "--format=csv", "--columns=full_name,id,born"],
        ),
        ("people.tsv", "id\tfull_name\tborn\n1\t\"old\t\n1\tZoë\t2001-04-03\n2\t\t".as_bytes(), &["--no-quotes"]),
        (
            "people.jsonl",
            br#"{"id": 2}
            {"born": "2001-04-03", "id": 1, "full_name": "Zo\u00eb"}"#,
            &[],
        ),
        (
            "people.ndjson",
            "\u{feff}{\"id\":1,\"Full Name\":\"Zoë\",\"born\":\"2001-04-03T00:00\"}\r\n\r\n{\"id\":\"2\"}".as_bytes(),
            &[],
        ),
    ];
    for (name, contents, flags) in cases {
        desk.write(name, contents)?;
        desk.run(&[&["load", &url, name], flags].concat()).await?.output();
        let rows = text(&server, "SELECT string_agg(people::text, ' ' ORDER BY id) FROM people").await?;
        assert_eq!(rows, "(1,Zoë,2001-04-03) (2,,)", "{}", contents.escape_ascii());
        server.connect().await?.batch_execute("DELETE FROM people").await?;
    }
    Ok(())
}

async fn a_doubtful_file_is_refused_with_its_place_and_the_flag_to_pass() -> Outcome {
    let (desk, server, url) = served(PEOPLE).await?;
    let cases: [(&str, &[u8], [&str; 2]); 18] = [
        ("people.csv", b"id,full_name,\n1,Ann,\n2,Bob,lost\n", ["line 3", "expected 2 fields"]),
        ("people.csv", b"id\n1.0\n1.5\n", ["line 3, column id", "1.5"]),
        ("people.csv", b"id;full_name\n1;Ann\n", ["line 1", "--delimiter ';'"]),
        ("people.csv", b"\nStaff list\nid,full_name\n1,Ann\n", ["line 2", "--skip"]),
        ("people.csv", b"Staff,,\nid,full_name,born\n", ["line 1", "--skip"]),
        ("people.csv", b"1,Ann\n", ["line 1", "--columns"]),
        ("people.csv", b"id,born\n1,2001-01-01\n2,03/04/2001\n", ["line 3, column born", "--date-format"]),
        ("people.csv", b"id,born\n1,2001-01-01 12:00\n", ["line 2, column born", "time of day"]),
        ("people.csv", b"id,full_name\r\n1,Ann\r\n2,Zo\xeb\r\n", ["line 3, column full_name", "--encoding"]),
        ("people.csv", b"id,full_name\n1,\"A\nnn\"\n\nNA,Bob\n", ["line 5, column id", "--null"]),
        ("people.csv", b"id,full_name\n\n\n,Bob\n", ["line 4", "23502"]),
        ("people.csv", b"id,full_name\n1,\"Ann\n2,\"Bob\n", ["line 2, column full_name", "--no-quotes"]),
        ("people.csv", b"id,full_name\n1,Ann\n2,\"Bo", ["line 3, column full_name", "quote"]),
        ("people.csv", b"id,full_name\n1,Ann\n2\n", ["line 3, column full_name", "expected 2 fields"]),
        ("people.jsonl", b"{\"id\": 1}\n[\n", ["line 2", "one whole object"]),
        ("people.csv.gz", b"id\n1\n2\n3\n4\n5\n", ["people.csv.gz", "gzip"]),
        ("people.xlsx", b"", ["people.xlsx", "--format"]),
        ("nobody.csv", b"id\n1\n", ["no table nobody", "--create"]),
    ];
    for (name, contents, expected) in cases {
        desk.write(name, contents)?;
        let complaint = desk.run(&["load", &url, name]).await?.complaint();
        assert!(expected.iter().all(|part| complaint.contains(part)), "{}: {complaint}", contents.escape_ascii());
    }
    assert_eq!(text(&server, "SELECT count(*) FROM people").await?, "0");
    Ok(())
}

async fn a_new_table_gets_types_that_lose_nothing() -> Outcome {
    let desk = Desk::new()?;
    let header = "Zip Code,n,ratio,exact,day,at,zoned,ok,phone,nothing";
    let rows = "01234,1,0.5,0.12345678901234567891,2024-01-31,2024-01-31,2024-01-31T10:00Z,true,+4930,\n\
                10115,NA,2,1,2024-02-01,2024-02-01 12:30,2024-01-31 10:00+02,FALSE,+4931,\n";
    desk.write("Q1 report.csv", format!("{header}\n{rows}"))?;
    let load = ["load", "--create", "--key", "zip code,day desc", "Q1 report.csv"];
    let complaint = desk.run(&load).await?.complaint();
    assert!(complaint.contains("line 3, column n") && complaint.contains("--null 'NA'"), "{complaint}");

    let expected = "CREATE TABLE q1_report (
    zip_code text,
    n bigint,
    ratio double precision,
    exact numeric,
    day date,
    at timestamp without time zone,
    zoned timestamp with time zone,
    ok boolean,
    phone text,
    nothing text,
    PRIMARY KEY (zip_code, day DESC)
);
Loaded 2 rows of Q1 report.csv into q1_report
";
    assert_eq!(desk.run(&[&load[..], &["--null=NA"]].concat()).await?.output(), expected);

    // The table of a file that fails goes with it.
    desk.write("bad.csv", "k,v\n1,a\n,b\n")?;
    assert!(desk.run(&["load", "--create", "--key=k", "bad.csv"]).await?.complaint().contains("line 3"));
    assert_eq!(desk.sql("SELECT to_regclass('bad') AS t").await?, "t\n\n");
    Ok(())
}

async fn a_new_table_takes_no_date_for_text_unasked() -> Outcome {
    let desk = Desk::new()?;
    desk.write("t.csv", "version,ratio,day\n1.2.3,NaN,\n1.2.24,0.5,03/04/2024\n")?;
    let complaint = desk.run(&["load", "--create", "t.csv"]).await?.complaint();
    assert!(complaint.contains("line 3, column day") && complaint.contains("--date-format"), "{complaint}");
    desk.run(&["load", "--create", "--date-format=%d/%m/%Y", "t.csv"]).await?.output();
    let rows = desk.sql("SELECT version, ratio * 2 AS ratio, day FROM t ORDER BY 2").await?;
    assert_eq!(rows, "version,ratio,day\n1.2.24,1,2024-04-03\n1.2.3,NaN,\n");
    Ok(())
}

async fn a_total_is_pointed_out_and_a_row_of_nulls_is_kept() -> Outcome {
    let desk = Desk::new()?;
    desk.write("t.csv", "year,sold\n2023,1\n2024,2\n,\nTotal,3\n")?;
    let warning = desk.run(&["load", "--create", "t.csv"]).await?.stderr;
    assert!(warning.contains("becomes text") && warning.contains("line 5, column year"), "{warning}");
    assert_eq!(desk.sql("TABLE t ORDER BY sold").await?, "year,sold\n2023,1\n2024,2\nTotal,3\n,\n");
    Ok(())
}

fn write_parquet(desk: &Desk, name: &str, column: ArrayRef) -> Outcome {
    let batch = RecordBatch::try_from_iter([("v", column)])?;
    let mut writer = ArrowWriter::try_new(std::fs::File::create(desk.path(name))?, batch.schema(), None)?;
    writer.write(&batch)?;
    Ok(writer.close().map(drop)?)
}

async fn parquet_of_other_programs_loads_exactly_or_is_refused() -> Outcome {
    let desk = Desk::new()?;
    write_parquet(&desk, "codes.parquet", Arc::new(FixedSizeBinaryArray::try_from_iter([b"abc"].into_iter())?))?;
    desk.run(&["load", "--create", "codes.parquet"]).await?.output();
    assert_eq!(desk.sql("TABLE codes").await?, "v\n\\x616263\n");
    write_parquet(&desk, "spans.parquet", Arc::new(IntervalYearMonthArray::from(vec![2])))?;
    assert!(desk.run(&["load", "--create", "spans.parquet"]).await?.complaint().contains("INTERVAL"));
    Ok(())
}

async fn nanoseconds_are_refused_until_they_may_be_rounded() -> Outcome {
    let (desk, server, url) = served("").await?;
    let counts = vec![1000, 1600];
    let lists = counts.iter().map(|&count| Some([Some(count)]));
    let cases: [(ArrayRef, _); 4] = [
        (
            Arc::new(TimestampNanosecondArray::from(counts.clone()).with_timezone("Europe/Oslo")),
            "1970-01-01 00:00:00.000002+00",
        ),
        (Arc::new(Time64NanosecondArray::from(counts.clone())), "00:00:00.000002"),
        (Arc::new(DurationNanosecondArray::from(counts.clone())), "00:00:00.000002"),
        (
            Arc::new(ListArray::from_iter_primitive::<TimestampNanosecondType, _, _>(lists)),
            r#"{"1970-01-01 00:00:00.000002"}"#,
        ),
    ];
    let mut files = vec![("t.csv".to_owned(), "line 3", "2024-01-01 00:00:00.000002")];
    desk.write("t.csv", "v\n2024-01-01 00:00:00.000001000\n2024-01-01 00:00:00.0000016\n")?;
    for (index, (column, rounded)) in cases.into_iter().enumerate() {
        files.push((format!("{index}.parquet"), "line 2", rounded));
        write_parquet(&desk, &format!("{index}.parquet"), column)?;
    }
    for (name, line, rounded) in files {
        let load = ["load", &url, "--create", "--table=t", &name];
        let complaint = desk.run(&load).await?.complaint();
        assert!(complaint.contains(&format!("{line}, column v")) && complaint.contains("--round-times"), "{complaint}");
        desk.run(&[&load[..], &["--round-times"]].concat()).await?.output();
        assert_eq!(text(&server, "SELECT v FROM t ORDER BY v DESC LIMIT 1").await?, rounded, "{name}");
        server.connect().await?.batch_execute("DROP TABLE t").await?;
    }
    Ok(())
}

async fn int96_times_keep_their_years_and_their_nanoseconds() -> Outcome {
    let desk = Desk::new()?;
    // Each is nanoseconds, in two halves, and a Julian day.
    let (last_day, fine) = ([0, 0, 5_373_484], [1600, 0, 2_440_588]);
    let load = async |times: &[[u32; 3]]| -> Outcome<_> {
        let schema = Arc::new(parse_message_type("message spark { required int96 v; }")?);
        let mut file =
            SerializedFileWriter::new(std::fs::File::create(desk.path("t.parquet"))?, schema, Arc::default())?;
        let mut group = file.next_row_group()?;
        let mut column = group.next_column()?.ok_or("no column")?;
        let times: Vec<_> = times.iter().map(|time| time.to_vec().into()).collect();
        column.typed::<Int96Type>().write_batch(&times, None, None)?;
        column.close()?;
        group.close()?;
        file.close()?;
        desk.run(&["load", "--create", "t.parquet"]).await
    };
    load(&[last_day]).await?.output();
    assert!(load(&[fine]).await?.complaint().contains("--round-times"));
    assert!(load(&[last_day, fine]).await?.complaint().contains("both nanoseconds and years"));
    assert_eq!(desk.sql("TABLE t").await?, "v\n9999-12-31 00:00:00\n");
    Ok(())
}

async fn names_from_a_file_stay_names() -> Outcome {
    let desk = Desk::new()?;
    desk.write("a; DROP TABLE b.csv", "select,\"x text); --\",\"\"\"\",ts\n1,\\.,\\N,2\n1,\\.,\\N,3\n")?;
    let summary = desk.run(&["load", "--create", "--key=select", "a; DROP TABLE b.csv"]).await?.output();
    assert!(summary.contains("1 of them were replaced"), "{summary}");
    assert_eq!(desk.sql("TABLE a_drop_table_b").await?, "select,x_text,\"\"\"\",ts\n1,\"\\.\",\\N,3\n");
    Ok(())
}

async fn every_format_gives_back_what_was_exported() -> Outcome {
    let schema = r#"
        CREATE TABLE original (k INT PRIMARY KEY, t TEXT, n NUMERIC, p NUMERIC(6, 2), f FLOAT, b BYTEA, d DATE, at TIMESTAMPTZ,
                               i INTERVAL, u UUID, j JSONB, a TEXT[], ns NUMERIC[], yes BOOL);
        INSERT INTO original VALUES
            (1, E'a,"b"\t\\N\r\n東京 ', 123456789012345678901234567890.10, 1.5, 'NaN', '\x00ff', 'infinity',
             '2024-02-29 12:00:00.000001+02', '1 mon -2 days', gen_random_uuid(), '"007"', '{"a\"b",NULL,"NULL",""}', '{1.50}', true),
            (2, '', -0.0, 0, 1e-300, '', '0044-03-15 BC', NULL, '0', NULL, '{"a": [1, null]}', '{}', NULL, false);
        INSERT INTO original (k) SELECT generate_series(3, 3000);
        CREATE TABLE copied (LIKE original)"#;
    let (desk, server, url) = served(schema).await?;
    let contents =
        async |table| text(&server, &format!("SELECT string_agg(r::text, '' ORDER BY k) FROM {table} AS r")).await;
    for name in ["copied.csv", "copied.tsv.gz", "copied.jsonl", "copied.parquet"] {
        let exported = desk.run(&["export", &url, "-c", "TABLE original; -- all", name]).await?.output();
        assert_eq!(exported, format!("Exported 3000 rows to {name}\n"));
        desk.run(&["load", &url, name]).await?.output();
        assert!(contents("copied").await? == contents("original").await?, "{name}");
        server.connect().await?.batch_execute("TRUNCATE copied").await?;
    }
    Ok(())
}

async fn formulas_are_pointed_out_and_can_be_disarmed() -> Outcome {
    let (desk, _server, url) = served("").await?;
    let export = ["export", &url, "-c", r#"SELECT '=1+1' AS "@a", -5 AS n"#, "out.csv"];
    assert!(desk.run(&export).await?.stderr.contains("--for-spreadsheet"));
    assert_eq!(std::fs::read_to_string(desk.path("out.csv"))?, "@a,n\n=1+1,-5\n");
    assert_eq!(desk.run(&[&export[..], &["--for-spreadsheet"]].concat()).await?.stderr, "");
    assert_eq!(std::fs::read_to_string(desk.path("out.csv"))?, "'@a,n\n'=1+1,-5\n");
    Ok(())
}

async fn a_failed_export_leaves_the_older_file() -> Outcome {
    let desk = Desk::new()?;
    desk.write("out.csv", "older")?;
    assert!(desk.run(&["export", "-c", "SELECT 1", "out.csv"]).await?.complaint().contains("no Bennu data"));
    desk.sql("CREATE TABLE t (k INT)").await?;
    for (sql, state) in
        [("SELECT 1 / (n - 20000) FROM generate_series(1, 20000) AS n", "22012"), ("DROP TABLE t", "22023")]
    {
        assert!(desk.run(&["export", "-c", sql, "out.csv"]).await?.complaint().contains(state));
    }
    assert_eq!(std::fs::read_to_string(desk.path("out.csv"))?, "older");
    assert_eq!((desk.0.path().read_dir()?.count(), desk.sql("TABLE t").await?), (2, "k\n".to_owned()));
    Ok(())
}
