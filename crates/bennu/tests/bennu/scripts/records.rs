//! Checks a sqllogictest file's answers, or rewrites them.

use std::path::Path;

use sqllogictest::{
    Control, DefaultColumnType, ExpectedError, MakeConnection, Normalizer, QueryExpect, RecordOutput, Runner,
    StatementExpect, default_normalizer, default_validator, parse_file, parse_with_name, update_record_with_output,
};

use super::reply::Report;
use super::session::Session;
use super::subject::Subject;
use crate::Outcome;

type Record = sqllogictest::Record<DefaultColumnType>;

/// A file goes on after a failure, to show more in one run, but later ones are ever likelier to be its echoes.
const FAILURES_SHOWN_MAX: usize = 12;

fn runner(subject: &Subject) -> Runner<Session<'_>, impl MakeConnection<Conn = Session<'_>>> {
    let mut runner = Runner::new(move || async move { Ok(Session::new(subject)) });
    runner.with_validator(rows_match);
    runner
}

pub async fn check(subject: &Subject, file: &Path) -> Outcome {
    let (mut runner, mut variables) = (runner(subject), Variables::default());
    let mut failures = Vec::new();
    for record in parse_file(file)? {
        if matches!(record, Record::Halt { .. }) || failures.len() == FAILURES_SHOWN_MAX {
            break;
        }
        match runner.run_async(variables.expand(&record)).await {
            Ok(output) => variables.learn(&record, &output),
            Err(failure) => failures.push(failure.display(false).to_string()),
        }
    }
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n").into()) }
}

pub async fn rewrite(subject: &Subject, file: &Path) -> Outcome {
    let (mut runner, mut variables) = (runner(subject), Variables::default());
    let mut text = String::new();
    for record in parse_with_name(&std::fs::read_to_string(file)?, file.display().to_string())? {
        if matches!(record, Record::Halt { .. } | Record::Include { .. }) {
            return Err(format!("a file with `{record}` cannot be rewritten").into());
        }
        let output = runner.apply_record(variables.expand(&record)).await;
        variables.learn(&record, &output);
        text += &format!("{}\n", answered(record, &output)?);
    }
    Ok(std::fs::write(file, format!("{}\n", text.trim_end_matches('\n')))?)
}

/// The record, expecting what happened. An expectation that holds is left as it was written.
fn answered(mut record: Record, output: &RecordOutput<DefaultColumnType>) -> Outcome<Record> {
    let (RecordOutput::Statement { error: Some(error), .. } | RecordOutput::Query { error: Some(error), .. }) = output
    else {
        let same_width = |actual: &Vec<_>, expected: &Vec<_>| actual.len() == expected.len();
        let updated = update_record_with_output(&record, output, " ", rows_match, default_normalizer, same_width);
        return Ok(updated.unwrap_or(record));
    };
    let report =
        error.downcast_ref::<Report>().filter(|report| report.is_from_server()).ok_or_else(|| error.to_string())?;
    let holds = |expected: &ExpectedError| {
        *expected != ExpectedError::Empty && expected.is_match(&report.to_string(), Some(&report.state))
    };
    let actual = ExpectedError::SqlState(report.state.clone());
    match &mut record {
        Record::Statement { expected: StatementExpect::Error(expected), .. }
        | Record::Query { expected: QueryExpect::Error(expected), .. } => {
            *expected = if holds(expected) { expected.clone() } else { actual };
        }
        Record::Statement { expected, loc, .. } => {
            eprintln!("{loc} now expects an error: {report}");
            *expected = StatementExpect::Error(actual);
        }
        Record::Query { expected, loc, .. } => {
            eprintln!("{loc} now expects an error: {report}");
            *expected = QueryExpect::Error(actual);
        }
        _ => {}
    }
    Ok(record)
}

/// The library's comparison, but with white space evened out around wildcards too.
fn rows_match(normalize: Normalizer, actual: &[Vec<String>], expected: &[String]) -> bool {
    let actual: Vec<_> = actual.iter().map(|row| vec![normalize(&row.join(" "))]).collect();
    default_validator(normalize, &actual, &expected.iter().map(normalize).collect::<Vec<_>>())
}

/// The values that `let` has named. The library's own substitution would also take `$1` and every backslash.
#[derive(Default)]
struct Variables(Vec<(String, String)>);

impl Variables {
    fn learn(&mut self, record: &Record, output: &RecordOutput<DefaultColumnType>) {
        if let (Record::Let { variables, .. }, RecordOutput::Let { values, .. }) = (record, output) {
            self.0.extend(variables.iter().map(|name| format!("${{{name}}}")).zip(values.iter().cloned()));
        }
    }

    fn expand(&self, record: &Record) -> Record {
        let mut record = record.clone();
        match &mut record {
            Record::Statement { sql, .. } | Record::Query { sql, .. } | Record::Let { sql, .. } => {
                self.0.iter().rev().for_each(|(name, value)| *sql = sql.replace(name, value));
            }
            Record::Control(Control::Substitution(is_on)) => *is_on = false,
            _ => {}
        }
        record
    }
}
