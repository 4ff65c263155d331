//! `bennu sql`: runs SQL in this process, from an argument, from files, or at a prompt.
//!
//! Results go to standard output, and errors and notices to standard error, so that the first can be piped.

mod input;
mod splitter;

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use bennu_sql::pg::{self, ColumnEncoder, Format, Result, SqlState, error, utf8};
use bennu_sql::{Connection, CopyIn, Engine, Login, Outcome, Rows, Tag, TransactionStatus};

use self::input::Input;
use self::splitter::{Splitter, Statement};
use crate::folder::Folder;
use crate::output::report::{self, Origin};
use crate::output::{OutputFormat, Printer};

/// COPY's data is handed over in pieces of about this size: large enough that handing over costs nothing.
const COPY_CHUNK_BYTES: usize = 256 << 10;
const HELP: &str = "End each statement with a semicolon. SHOW TABLES lists the tables. Ctrl-C cancels, and \\q quits.";

/// Run SQL on a folder, with no server
///
/// With neither -c nor a file, reads standard input, or gives a prompt on a terminal. Except at the prompt, the first
/// error ends the run with status 1.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    folder: Folder,

    /// SQL to run, as one transaction, before any file. COPY .. FROM STDIN reads standard input. May be repeated
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    command: Vec<String>,

    /// Files of SQL, in which each statement commits by itself. COPY's data follows it, up to a line "\."
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// How to write results
    #[arg(long, value_enum, default_value = "table")]
    format: OutputFormat,

    /// The database in the folder to use
    #[arg(long, value_name = "NAME", default_value = "bennu")]
    database: String,
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    // A mistyped name is found before anything has run.
    for file in &arguments.files {
        Input::file(file)?;
    }
    let work = async |engine: &Engine| {
        let connection = engine.connect(Login { database: arguments.database.clone(), ..Login::default() }).await?;
        let mut shell = Shell { connection, format: arguments.format, output: BufWriter::new(io::stdout()) };
        let succeeded = shell.run_all(&arguments).await;
        if matches!(succeeded, Ok(true)) && shell.connection.status() != TransactionStatus::Idle {
            report::print("WARNING", &error!(ActiveSqlTransaction, "the open transaction is rolled back"), None);
        }
        shell.connection.close().await;
        Ok(if succeeded? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    };
    arguments.folder.with_engine(work).await
}

struct Shell {
    connection: Connection,
    format: OutputFormat,
    output: BufWriter<Stdout>,
}

/// Where a COPY's data ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum DataEnd {
    EndOfInput,
    /// At a line `\.`, since more SQL follows.
    Marker,
}

impl Shell {
    /// Gives whether all succeeded. What did not has been reported.
    async fn run_all(&mut self, arguments: &Arguments) -> Result<bool> {
        for sql in &arguments.command {
            let statement = Statement { sql: sql.clone(), first_line: 1 };
            if !self.attempt(&statement, &mut Input::standard(), DataEnd::EndOfInput).await {
                return Ok(false);
            }
        }
        for file in &arguments.files {
            if !self.run_script(&mut Input::file(file)?).await? {
                return Ok(false);
            }
        }
        if !arguments.command.is_empty() || !arguments.files.is_empty() {
            return Ok(true);
        }
        if !io::stdin().is_terminal() {
            return self.run_script(&mut Input::standard()).await;
        }

        let interrupt = self.connection.interrupt();
        tokio::spawn(async move {
            while tokio::signal::ctrl_c().await.is_ok() {
                interrupt.cancel();
            }
        });
        writeln!(io::stderr(), "Bennu {}. {HELP}", env!("CARGO_PKG_VERSION"))?;
        self.run_script(&mut Input::prompt()?).await
    }

    async fn run_script(&mut self, input: &mut Input) -> Result<bool> {
        let mut splitter = Splitter::default();
        loop {
            let (statements, is_last) = match self.read_statements(input, &mut splitter) {
                Ok(Some(statements)) => (statements, false),
                Ok(None) => (Vec::from_iter(splitter.finish(input.lines_read)), true),
                Err(error) => {
                    let origin = Origin { file: input.name.as_deref(), first_line: input.lines_read, sql: "" };
                    if error.state != SqlState::QueryCanceled {
                        report::print("ERROR", &error, Some(origin));
                    }
                    if !input.is_interactive() || error.state == SqlState::IoError {
                        return Ok(false);
                    }
                    splitter = Splitter::default();
                    continue;
                }
            };
            for mut statement in statements {
                input.remember(&statement.sql);
                if input.is_interactive() {
                    statement.first_line = 1;
                }
                if !self.attempt(&statement, input, DataEnd::Marker).await && !input.is_interactive() {
                    return Ok(false);
                }
            }
            if is_last {
                return Ok(true);
            }
        }
    }

    /// The statements that the next line completes; `None` at the end.
    fn read_statements(&self, input: &mut Input, splitter: &mut Splitter) -> Result<Option<Vec<Statement>>> {
        let prompt = match self.connection.status() {
            _ if !splitter.is_between_statements() => "    -> ",
            TransactionStatus::Idle => "bennu> ",
            TransactionStatus::InBlock => "bennu*> ",
            TransactionStatus::Failed => "bennu!> ",
        };
        let mut line = Vec::new();
        if !input.read_line(prompt, &mut line)? {
            return Ok(None);
        }
        let line = utf8(&line)?;
        match line.split_whitespace().next().filter(|_| splitter.is_between_statements()) {
            Some("\\q" | "quit" | "exit") => return Ok(None),
            Some("\\?" | "help") => writeln!(io::stderr(), "{HELP}")?,
            // pg_dump writes these to switch off psql's backslash commands, and there are none to switch off.
            Some("\\restrict" | "\\unrestrict") => {}
            Some(command) if command.starts_with('\\') => {
                return Err(pg::Error::unsupported(format_args!("psql's command {command}"))
                    .with_hint("Try SHOW TABLES or SHOW CREATE TABLE, or run `bennu serve` and connect with psql."));
            }
            _ => return Ok(Some(splitter.push(line, input.lines_read))),
        }
        Ok(Some(Vec::new()))
    }

    /// Runs SQL and reports what it has to say. Gives whether it succeeded.
    async fn attempt(&mut self, statement: &Statement, input: &mut Input, data_end: DataEnd) -> bool {
        let outcome = self.execute(&statement.sql, input, data_end).await;
        let outcome = outcome.and(self.output.flush().map_err(Into::into));
        let origin = Origin { file: input.name.as_deref(), first_line: statement.first_line, sql: &statement.sql };
        for notice in self.connection.take_notices() {
            report::print(notice.severity.as_str(), &notice.report, Some(origin));
        }
        if let Err(error) = &outcome {
            self.connection.fail();
            report::print("ERROR", error, Some(origin));
        }
        outcome.is_ok()
    }

    async fn execute(&mut self, sql: &str, input: &mut Input, data_end: DataEnd) -> Result<()> {
        let mut statements = self.connection.parse(sql)?.into_iter().peekable();
        while let Some(statement) = statements.next() {
            let tag = match self.connection.run(statement).await? {
                Outcome::Empty => None,
                Outcome::Done(tag) => Some(tag),
                Outcome::Rows(rows) => self.print(rows).await.map(|()| None)?,
                Outcome::CopyIn(copy) => Some(copy_in(copy, input, data_end).await?),
                Outcome::CopyOut(mut copy) => {
                    while let Some(chunk) = copy.next().await? {
                        self.output.write_all(chunk.bytes())?;
                    }
                    None
                }
            };
            if statements.peek().is_none() {
                self.connection.sync().await?;
            }
            if let Some(tag) = tag.filter(|_| self.format == OutputFormat::Table) {
                writeln!(self.output, "{tag}")?;
            }
        }
        Ok(())
    }

    async fn print(&mut self, mut rows: Rows) -> Result<()> {
        let session: Arc<dyn pg::Session> = self.connection.session().clone();
        let columns = Arc::clone(rows.columns());
        let mut printer = Printer::new(self.format, &columns, &mut self.output)?;
        while let Some(batch) = rows.next().await? {
            let encoders = columns.iter().zip(batch.columns());
            let encoders =
                encoders.map(|(column, array)| ColumnEncoder::new(&column.ty, array, Format::Text, &session));
            let encoders = encoders.collect::<Result<Vec<_>>>()?;
            for row in 0..batch.num_rows() {
                printer.push(encoders.iter().map(|encoder| encoder.text(row)).collect::<Result<_>>()?)?;
            }
        }
        printer.finish()
    }
}

async fn copy_in(mut copy: CopyIn, input: &mut Input, data_end: DataEnd) -> Result<Tag> {
    if input.is_interactive() {
        writeln!(io::stderr(), "Enter the rows, and end with \\. on a line by itself.")?;
    }
    let ends_at_marker = data_end == DataEnd::Marker && !copy.is_binary();
    let mut chunk = Vec::new();
    loop {
        let line_start = chunk.len();
        if !input.read_line(">> ", &mut chunk)? {
            break;
        }
        if ends_at_marker && chunk[line_start..].trim_ascii_end() == b"\\." {
            chunk.truncate(line_start);
            break;
        }
        if chunk.len() >= COPY_CHUNK_BYTES {
            copy.write(std::mem::take(&mut chunk).into()).await?;
        }
    }
    copy.write(chunk.into()).await?;
    copy.finish().await
}
