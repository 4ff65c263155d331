//! The extended query: Parse makes a statement, Bind makes a portal of it, and Execute runs the portal.
//!
//! Invariant: a portal's statement runs at most once, and the portal ends with the transaction that made it.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;

use bennu_sql::pg::{self, Error, Format, Result, Type, bail, error, utf8};
use bennu_sql::{Connection, Footprint, Outcome, OutputColumn, Prepared, Tag, TransactionStatus};
use datafusion::common::ScalarValue;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete, PortalSuspended,
    TARGET_TYPE_BYTE_PORTAL, TARGET_TYPE_BYTE_STATEMENT,
};

use super::Conversation;
use super::rows::{Formats, Unsent, describe_rows};

#[derive(Default)]
pub struct Portals {
    by_name: HashMap<String, Portal>,
    transaction_number: u64,
}

struct Portal {
    columns: Option<Arc<[OutputColumn]>>,
    formats: Formats,
    progress: Progress,
}

enum Progress {
    Bound(Vec<ScalarValue>, Held),
    Suspended(Unsent, Held),
    /// All rows are sent. Executing it again gives no rows and this tag.
    Exhausted(Tag),
    /// It gave no rows, or failed, and cannot be executed again.
    Spent,
}

/// What counts against the memory until the portal has run to its end.
struct Held {
    statement: Arc<Prepared>,
    _parameters: Footprint,
}

impl Portals {
    pub fn forget_stale(&mut self, connection: &Connection) {
        if self.transaction_number != connection.transaction_number() {
            self.transaction_number = connection.transaction_number();
            self.by_name.clear();
        }
    }

    pub fn close(&mut self, name: &str) {
        self.by_name.remove(name);
    }
}

impl Conversation<'_> {
    pub(super) async fn parse(&mut self, parse: Parse) -> Result<()> {
        let name = parse.name.unwrap_or_default();
        if name.is_empty() {
            self.connection.forget("");
        }
        let types = parse.type_oids.into_iter().map(|oid| match oid {
            0 => Ok(Type::Unknown),
            _ => Type::from_oid(oid).ok_or_else(|| Error::unsupported(format_args!("a parameter of type OID {oid}"))),
        });
        let types = types.collect::<Result<Vec<_>>>()?;
        let statement = self.connection.prepare(&parse.query, &types).await?;
        self.connection.remember(&name, statement)?;
        self.peer.socket.send(ParseComplete::new())
    }

    pub(super) async fn bind(&mut self, bind: Bind, footprint: Footprint) -> Result<()> {
        let portal_name = bind.portal_name.unwrap_or_default();
        if !portal_name.is_empty() && self.portals.by_name.contains_key(&portal_name) {
            bail!(DuplicateCursor, "cursor \"{portal_name}\" already exists");
        }
        let statement_name = bind.statement_name.unwrap_or_default();
        let mut statement = self.connection.recall(&statement_name)?;
        if statement.awaits_tables() {
            statement = self.connection.name_tables(&statement, |index| bind.parameters.get(index)?.as_deref()).await?;
        }
        let types = statement.parameter_types();
        if bind.parameters.len() != types.len() {
            bail!(
                ProtocolViolation,
                "bind message supplies {} parameters, but prepared statement \"{statement_name}\" requires {}",
                bind.parameters.len(),
                types.len()
            );
        }

        let parameter_formats = Formats::from_codes(&bind.parameter_format_codes, types.len(), "parameters")?;
        let session: Arc<dyn pg::Session> = self.connection.session().clone();
        let parameters = types.iter().zip(&bind.parameters).enumerate().map(|(index, (ty, bytes))| {
            let value = match (bytes, parameter_formats.of(index)) {
                (None, _) => Ok(ty.null()),
                (Some(bytes), Format::Text) => utf8(bytes).and_then(|text| ty.read_text(text, &session)),
                (Some(bytes), Format::Binary) => ty.read_binary(bytes, &session),
            };
            value.map_err(|error| error.with_context(format!("parameter ${}", index + 1)))
        });
        let parameters = parameters.collect::<Result<_>>()?;
        let formats = match statement.columns() {
            Some(columns) => Formats::from_codes(&bind.result_column_format_codes, columns.len(), "columns")?,
            None => Formats::TEXT,
        };
        let columns = statement.columns().cloned();
        let progress = Progress::Bound(parameters, Held { statement, _parameters: footprint });
        self.portals.by_name.insert(portal_name, Portal { columns, formats, progress });
        self.peer.socket.send(BindComplete::new())
    }

    pub(super) fn describe(&mut self, describe: Describe) -> Result<()> {
        let name = describe.name.unwrap_or_default();
        let socket = &mut *self.peer.socket;
        let cursor_columns;
        let statement;
        let (columns, formats): (Option<&Arc<[OutputColumn]>>, _) = match describe.target_type {
            TARGET_TYPE_BYTE_STATEMENT => {
                statement = self.connection.recall(&name)?;
                if statement.awaits_tables() {
                    let refusal =
                        Error::unsupported("describing a statement before the parameter that names its table");
                    return Err(refusal.with_hint("The table decides the columns. Write its name as a quoted literal."));
                }
                socket.send(ParameterDescription::new(statement.parameter_types().iter().map(Type::oid).collect()))?;
                (statement.columns(), &Formats::TEXT)
            }
            TARGET_TYPE_BYTE_PORTAL => match self.portals.by_name.get(&name) {
                Some(portal) => (portal.columns.as_ref(), &portal.formats),
                None => {
                    cursor_columns = self.connection.cursor_columns(&name).ok_or_else(|| no_portal(&name))?;
                    (Some(&cursor_columns), &Formats::TEXT)
                }
            },
            other => bail!(ProtocolViolation, "invalid DESCRIBE message subtype {other}"),
        };
        match columns {
            Some(columns) => describe_rows(socket, columns, formats),
            None => socket.send(NoData::new()),
        }
    }

    pub(super) async fn execute(&mut self, execute: Execute) -> Result<()> {
        let name = execute.name.unwrap_or_default();
        let Some(mut portal) = self.portals.by_name.remove(&name) else {
            self.refuse_cursor(&name)?;
            return Err(no_portal(&name));
        };
        let rows_max = usize::try_from(execute.max_rows).ok().filter(|&rows| rows > 0);
        let advanced = self.advance(&name, &mut portal, rows_max).await;
        self.portals.by_name.insert(name, portal);
        advanced
    }

    async fn advance(&mut self, name: &str, portal: &mut Portal, rows_max: Option<usize>) -> Result<()> {
        let (mut unsent, held) = match std::mem::replace(&mut portal.progress, Progress::Spent) {
            Progress::Bound(parameters, held) => {
                let outcome = self.peer.attend(pin!(self.connection.execute(&held.statement, parameters))).await?;
                let tag = match outcome {
                    Outcome::Rows(rows) => return self.fetch(portal, Unsent::new(rows), held, rows_max).await,
                    Outcome::Empty => None,
                    Outcome::Done(tag) => Some(tag),
                    Outcome::CopyIn(copy) => Some(Box::pin(self.copy_in(copy)).await?),
                    Outcome::CopyOut(copy) => Some(self.copy_out(copy).await?),
                };
                return self.complete(tag);
            }
            progress if self.connection.status() == TransactionStatus::Failed => {
                portal.progress = progress;
                bail!(
                    InFailedSqlTransaction,
                    "current transaction is aborted, commands ignored until end of transaction block"
                )
            }
            Progress::Suspended(unsent, held) => (unsent, held),
            Progress::Exhausted(tag) => {
                portal.progress = Progress::Exhausted(tag);
                return self.complete(Some(tag));
            }
            Progress::Spent => bail!(ObjectNotInPrerequisiteState, "portal \"{name}\" cannot be run"),
        };
        unsent.rows.resume();
        self.fetch(portal, unsent, held, rows_max).await
    }

    async fn fetch(
        &mut self,
        portal: &mut Portal,
        mut unsent: Unsent,
        held: Held,
        rows_max: Option<usize>,
    ) -> Result<()> {
        match self.send_rows(&mut unsent, &portal.formats, rows_max).await? {
            Some(tag) => {
                portal.progress = Progress::Exhausted(unsent.rows.tag(0));
                self.complete(Some(tag))
            }
            None => {
                portal.progress = Progress::Suspended(unsent, held);
                self.peer.socket.send(PortalSuspended::new())
            }
        }
    }

    pub(super) fn close(&mut self, close: Close) -> Result<()> {
        let name = close.name.unwrap_or_default();
        match close.target_type {
            TARGET_TYPE_BYTE_STATEMENT => self.connection.forget(&name),
            TARGET_TYPE_BYTE_PORTAL if self.portals.by_name.contains_key(&name) => self.portals.close(&name),
            TARGET_TYPE_BYTE_PORTAL => self.refuse_cursor(&name)?,
            other => bail!(ProtocolViolation, "invalid CLOSE message subtype {other}"),
        }
        self.peer.socket.send(CloseComplete::new())
    }

    fn refuse_cursor(&self, name: &str) -> Result<()> {
        match self.connection.cursor_columns(name) {
            Some(_) => Err(Error::unsupported("using a declared cursor as a portal").with_hint("Use FETCH and CLOSE.")),
            None => Ok(()),
        }
    }
}

fn no_portal(name: &str) -> Error {
    error!(InvalidCursorName, "portal \"{name}\" does not exist")
}
