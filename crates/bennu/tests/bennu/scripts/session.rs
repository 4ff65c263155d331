//! One named connection of a script, and the backslash commands that a record may hold in place of SQL.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bennu::ScalarValue;
use bennu_sql::pg::{self, DetachedSession, Type};
use bennu_sql::store::{Clock, Timestamp};
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::reply::{Output, Reply, Report};
use super::subject::{Link, Subject};

/// Long enough for a statement to reach its lock, in a debug build on a busy machine.
const BLOCKED_AFTER: Duration = Duration::from_millis(300);
/// Turns a statement that hangs into a failure that names it.
const HUNG_AFTER: Duration = Duration::from_secs(60);

pub struct Session<'a> {
    subject: &'a Subject,
    number: u64,
    /// The statement that was sent and has not been awaited.
    started: Option<JoinHandle<(Link, Reply)>>,
    notices: Vec<(String, Report)>,
}

impl<'a> Session<'a> {
    pub fn new(subject: &'a Subject) -> Self {
        Self { subject, number: rand::random(), started: None, notices: Vec::new() }
    }

    async fn command(&mut self, name: &str, rest: &str) -> Result<Output, Report> {
        match name {
            "describe" => {
                let columns = self.ask(rest).await?.columns.unwrap_or_default();
                return Ok(text_rows(columns.iter().map(|column| vec![column.name.clone(), column.type_name()])));
            }
            "tag" => return Ok(text_rows([vec![self.ask(rest).await?.tag]])),
            "notices" => {
                let notices = self.notices.iter().map(|(severity, report)| vec![format!("{severity} {report}")]);
                return Ok(text_rows(notices));
            }
            "finish" => return self.finish().await.map(Reply::into_output),
            "start" => {
                self.start(rest).await?;
                sleep(BLOCKED_AFTER).await;
                if self.started.as_ref().is_some_and(JoinHandle::is_finished) {
                    self.finish().await?;
                    return Err(Report::of_harness("the statement did not block"));
                }
            }
            "clock" => self.subject.clock.set(clock_setting(self.subject.clock.now(), rest)?),
            "restart" => self.subject.restart().await?,
            "connect" => {
                let old = self.subject.links.lock().await.remove(&self.number);
                if let Some(old) = old {
                    old.close().await;
                }
                let mut words = rest.split_whitespace();
                let link = self.subject.connect(words.next(), words.next()).await?;
                self.subject.links.lock().await.insert(self.number, link);
            }
            _ => return Err(Report::of_harness(format!("there is no command \\{name}"))),
        }
        Ok(DBOutput::StatementComplete(0))
    }

    async fn ask(&mut self, text: &str) -> Result<Reply, Report> {
        self.start(text).await?;
        self.finish().await
    }

    async fn start(&mut self, text: &str) -> Result<(), Report> {
        if self.started.is_some() {
            return Err(Report::of_harness("this connection's \\start has had no \\finish"));
        }
        let idle = self.subject.links.lock().await.remove(&self.number);
        let mut link = match idle {
            Some(link) => link,
            None => self.subject.connect(None, None).await?,
        };
        let (sql, copy_data) = split_copy_data(text);
        self.started = Some(tokio::spawn(async move {
            let reply = link.send(&sql, &copy_data).await;
            (link, reply)
        }));
        Ok(())
    }

    async fn finish(&mut self) -> Result<Reply, Report> {
        let started = self.started.take().ok_or_else(|| Report::of_harness("no statement has been started"))?;
        let finished = timeout(HUNG_AFTER, started).await.map_err(|_| Report::of_harness("the statement hangs"))?;
        let (link, mut reply) = finished.map_err(Report::of_harness)?;
        self.subject.links.lock().await.insert(self.number, link);
        self.notices = std::mem::take(&mut reply.notices);
        reply.error.take().map_or(Ok(reply), Err)
    }
}

#[async_trait]
impl AsyncDB for Session<'_> {
    type Error = Report;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, text: &str) -> Result<Output, Report> {
        let Some(command) = text.strip_prefix('\\') else { return self.ask(text).await.map(Reply::into_output) };
        let (name, rest) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
        self.command(name, rest.trim()).await
    }

    async fn shutdown(&mut self) {}

    fn engine_name(&self) -> &str {
        self.subject.way.label()
    }

    fn error_sql_state(error: &Report) -> Option<String> {
        Some(error.state.clone())
    }
}

fn text_rows(rows: impl IntoIterator<Item = Vec<String>>) -> Output {
    let rows: Vec<_> = rows.into_iter().collect();
    DBOutput::Rows { types: vec![DefaultColumnType::Text; rows.first().map_or(1, Vec::len)], rows }
}

/// A record whose last line is `\.` holds data, from after the first line that ends in a semicolon.
fn split_copy_data(text: &str) -> (String, String) {
    let parts = text.strip_suffix("\\.").filter(|text| text.ends_with('\n')).and_then(|text| text.split_once(";\n"));
    let (sql, data) = parts.unwrap_or((text, ""));
    (sql.to_owned(), data.to_owned())
}

/// Reads `+seconds`, `-seconds` or a timestamp.
fn clock_setting(now: Timestamp, text: &str) -> Result<Timestamp, Report> {
    if text.starts_with(['+', '-']) {
        let seconds: f64 = text.parse().map_err(Report::of_harness)?;
        return Ok(Timestamp(now.0 + (seconds * 1e6).round() as i64));
    }
    let session: Arc<dyn pg::Session> = Arc::new(DetachedSession::default());
    match Type::Timestamptz.read_text(text.trim_matches('\''), &session)? {
        ScalarValue::TimestampMicrosecond(Some(micros), _) => Ok(Timestamp(micros)),
        other => Err(Report::of_harness(format!("{other} is not a time"))),
    }
}
