//! Runs `sql-tests/**/*.slt` and `examples/*.sql`, each in every [`Way`]. `sql-tests/README.md` is the manual.

mod embedded;
mod records;
mod remote;
mod reply;
mod session;
mod subject;

#[path = "../../../src/bin/bennu/sql/splitter.rs"]
mod splitter;

use std::path::{Path, PathBuf};

use libtest_mimic::Trial;
use sqllogictest::AsyncDB;

pub use self::records::check as check_script;
pub use self::reply::Reply;
use self::session::Session;
pub use self::splitter::Splitter;
pub use self::subject::{Subject, Way};
use crate::{Outcome, trial};

fn postgres_url() -> Option<String> {
    std::env::var("POSTGRES_URL").ok()
}

fn is_rewriting() -> bool {
    std::env::var_os("REWRITE").is_some()
}

/// Whether Bennu is being checked, and not PostgreSQL, nor answers recorded.
pub fn is_ordinary_run() -> bool {
    postgres_url().is_none() && !is_rewriting()
}

pub fn trials() -> Vec<Trial> {
    // Cargo runs a test in its crate's folder, which has links to the scripts.
    let root = Path::new(".");
    let mut trials = Vec::new();
    for file in files(&root.join("sql-tests"), "slt") {
        let name = test_name(&file, &root.join("sql-tests"));
        let ways = match (postgres_url(), name.starts_with("postgres/")) {
            (Some(url), true) => vec![Way::Postgres(url)],
            (Some(_), false) => vec![],
            // These files are worth having only because their answers are not Bennu's own.
            (None, true) if is_rewriting() => vec![],
            (None, false) if is_rewriting() => vec![Way::Embedded],
            (None, _) => Way::BENNU.to_vec(),
        };
        trials.extend(ways.into_iter().map(|way| {
            let file = file.clone();
            trial(format!("{}::{name}", way.label()), async move || {
                let run = async |subject: &Subject| match is_rewriting() {
                    true => records::rewrite(subject, &file).await,
                    false => records::check(subject, &file).await,
                };
                Subject::with(way, run).await
            })
        }));
    }
    for file in files(&root.join("examples"), "sql").into_iter().filter(|_| is_ordinary_run()) {
        trials.extend(Way::BENNU.map(|way| {
            let file = file.clone();
            trial(format!("{}::{}", way.label(), test_name(&file, root)), async move || {
                Subject::with(way, async |subject| run_example(subject, &file).await).await
            })
        }));
    }
    trials
}

pub fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in folder.read_dir().expect("the folder of scripts is readable") {
        match entry.expect("the folder of scripts is readable").path() {
            path if path.is_dir() => found.extend(files(&path, extension)),
            path if path.extension().is_some_and(|found| found == extension) => found.push(path),
            _ => {}
        }
    }
    found.sort();
    found
}

fn test_name(file: &Path, folder: &Path) -> String {
    file.strip_prefix(folder).unwrap_or(file).with_extension("").display().to_string()
}

/// Every statement of an example must succeed.
async fn run_example(subject: &Subject, file: &Path) -> Outcome {
    let mut splitter = Splitter::default();
    let mut session = Session::new(subject);
    for (index, line) in std::fs::read_to_string(file)?.split_inclusive('\n').enumerate() {
        for statement in splitter.push(line, index + 1) {
            let failed = |error| format!("{}:{}: {error}\n{}", file.display(), statement.first_line, statement.sql);
            session.run(&statement.sql).await.map_err(failed)?;
        }
    }
    if !splitter.is_between_statements() {
        return Err(format!("the example ends in an unfinished statement: {:?}", splitter.finish(0)).into());
    }
    Ok(())
}
