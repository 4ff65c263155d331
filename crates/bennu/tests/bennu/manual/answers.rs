//! Runs a page's SQL, in order, over one connection to a new store.
//!
//! Invariant: every row, notice and error of a statement is shown in the comment right under it, unless `...` there
//! stands for the first of them.

use super::Fault;
use super::page::{Block, Line, Page};
use crate::Outcome;
use crate::scripts::{Reply, Splitter, Subject, Way};

struct Example {
    line: usize,
    sql: String,
    copy_data: String,
    shown: Vec<String>,
}

pub async fn wrong(page: &Page) -> Outcome<Vec<Fault>> {
    let blocks = page.blocks.iter().filter(|block| block.language == "sql");
    let examples: Vec<_> = blocks.map(examples).collect::<Outcome<_>>()?;
    let mut faults = Vec::new();
    if examples.is_empty() {
        return Ok(faults);
    }
    let run = async |subject: &Subject| {
        let mut link = subject.connect(None, None).await?;
        for example in examples.iter().flatten() {
            let answer = lines(&link.send(&example.sql, &example.copy_data).await);
            if !agree(&example.shown, &answer) {
                let comment: String = answer.iter().map(|line| format!("\n-- {line}")).collect();
                let what = format!("the page should read:\n{}{comment}", example.sql);
                faults.push(Fault { line: example.line, what });
            }
        }
        link.close().await;
        Ok(())
    };
    Subject::with(Way::Wire, run).await?;
    Ok(faults)
}

fn examples(block: &Block) -> Outcome<Vec<Example>> {
    let mut lines = block.lines.iter().peekable();
    let (mut splitter, mut examples) = (Splitter::default(), Vec::new());
    while let Some(Line { number, text }) = lines.next() {
        if splitter.is_between_statements() && text.starts_with("--") {
            return Err(format!("line {number} looks like an answer, but is not right under a statement").into());
        }
        for statement in splitter.push(&format!("{text}\n"), *number) {
            let mut copy_data = String::new();
            if statement.sql.contains("FROM STDIN") {
                let data = lines.by_ref().take_while(|line| line.text != "\\.");
                copy_data.extend(data.map(|line| format!("{}\n", line.text)));
            }
            let comment = std::iter::from_fn(|| lines.next_if(|line| line.text.starts_with("--")));
            let shown = comment.map(|line| line.text["--".len()..].trim().to_owned()).collect();
            examples.push(Example { line: statement.first_line, sql: statement.sql, copy_data, shown });
        }
    }
    match splitter.finish(0) {
        Some(statement) => Err(format!("the statement on line {} does not end", statement.first_line).into()),
        None => Ok(examples),
    }
}

/// The answer as a page shows it.
fn lines(reply: &Reply) -> Vec<String> {
    let notices = reply.notices.iter().map(|(severity, report)| format!("{severity}: {}", report.message));
    let error = reply.error.iter().map(|error| format!("ERROR {}: {}", error.state, error.message));
    notices.chain(table(reply)).chain(error).collect()
}

fn table(reply: &Reply) -> Vec<String> {
    let Some(columns) = reply.columns.as_ref().filter(|_| reply.error.is_none()) else { return Vec::new() };
    if reply.rows.is_empty() {
        return vec!["(0 rows)".to_owned()];
    }
    let header = (columns.len() > 1).then(|| columns.iter().map(|column| column.name.as_str()).collect());
    let rows = reply.rows.iter().map(|row| row.iter().map(|value| value.as_deref().unwrap_or_default()).collect());
    header.into_iter().chain(rows).map(|cells: Vec<&str>| cells.join(" | ")).collect()
}

/// Spaces are for the reader, so a run of them compares as one.
fn agree(shown: &[String], answer: &[String]) -> bool {
    let words = |lines: &[String]| -> Vec<Vec<String>> {
        lines.iter().map(|line| line.split_whitespace().map(str::to_owned).collect()).collect()
    };
    match shown {
        [first, last @ ..] if first == "..." && !last.is_empty() => words(answer).ends_with(&words(last)),
        _ => words(answer) == words(shown),
    }
}
