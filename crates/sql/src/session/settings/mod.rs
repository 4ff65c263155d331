//! A connection's settings: an immutable value, so that a transaction restores them by keeping the old one.

mod definitions;
mod kind;
mod scopes;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bennu_pg::datetime::TimeZone;
use bennu_pg::text::quote_identifier;
use bennu_pg::{Error, Result, Type, bail, error};
use bennu_store::{Durability, Isolation, Wait};
use datafusion::common::ScalarValue;
use definitions::{DEFINITIONS, Definition};
pub use definitions::{REPORTED, SERVER_VERSION};
use kind::Kind;
pub use scopes::{Scope, Scopes};

use super::Severity;
use crate::catalog::Role;

/// The text of every setting, and beside it the typed form of those that take effect.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Only those that have been set, by their names in lower case.
    values: BTreeMap<String, String>,
    /// What SET ROLE chose.
    pub role: Option<String>,
    pub tenant_id: Option<String>,
    /// As written, `$user` included.
    pub search_path: Vec<String>,
    pub time_zone: TimeZone,
    pub extra_float_digits: i32,
    pub least_severity: Option<Severity>,
    pub isolation: Isolation,
    pub read_only: bool,
    pub durability: Durability,
    pub lock_timeout: Option<Duration>,
    pub statement_timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub idle_in_transaction_timeout: Option<Duration>,
    /// In microseconds since 1970.
    pub as_of: Option<i64>,
    /// In milliseconds since 1970.
    pub current_scn: Option<i64>,
}

impl Settings {
    pub fn for_role(role: &Role) -> Self {
        let identity = [
            ("session_authorization", role.name.as_str()),
            ("is_superuser", if role.superuser { "on" } else { "off" }),
            ("bennu.tenant_id", role.tenant.as_deref().unwrap_or_default()),
        ];
        Self {
            values: identity.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            role: None,
            tenant_id: role.tenant.clone(),
            search_path: vec!["$user".to_owned(), "public".to_owned()],
            time_zone: TimeZone::utc(),
            extra_float_digits: 1,
            least_severity: Some(Severity::Notice),
            isolation: Isolation::ReadCommitted,
            read_only: false,
            durability: Durability::Synced,
            lock_timeout: None,
            statement_timeout: None,
            idle_timeout: None,
            idle_in_transaction_timeout: None,
            as_of: None,
            current_scn: None,
        }
    }

    pub fn get(&self, name: &str) -> Result<&str> {
        let set = self.values.get(&name.to_ascii_lowercase()).map(String::as_str);
        set.or_else(|| definitions::find(name).map(|definition| definition.default)).ok_or_else(|| unrecognized(name))
    }

    /// Every defined setting, with its value.
    pub fn all(&self) -> impl Iterator<Item = (&'static Definition, &str)> {
        DEFINITIONS.iter().map(|definition| (definition, self.get(definition.name).unwrap_or_default()))
    }

    /// The name of SHOW's column.
    pub fn label(name: &str) -> &str {
        definitions::find(name).map_or(name, |definition| definition.name)
    }

    /// The one value that SET's list of items stands for.
    pub fn join(name: &str, items: &[String]) -> Result<String> {
        match (definitions::find(name).map(|definition| definition.kind), items) {
            (Some(Kind::Names), _) => {
                Ok(items.iter().map(|item| quote_identifier(item)).collect::<Vec<_>>().join(", "))
            }
            (Some(Kind::DateStyle), _) | (_, [_]) => Ok(items.join(", ")),
            _ => bail!(InvalidParameterValue, "SET {name} takes only one argument"),
        }
    }

    pub fn lock_wait(&self) -> Wait {
        self.lock_timeout.map_or(Wait::Forever, Wait::AtMost)
    }

    /// Whether a statement bound under the other settings means the same under these.
    pub fn binds_like(&self, other: &Self) -> bool {
        (&self.search_path, self.time_zone.name(), self.as_of, self.current_scn)
            == (&other.search_path, other.time_zone.name(), other.as_of, other.current_scn)
            && (&self.role, &self.tenant_id) == (&other.role, &other.tenant_id)
    }

    /// These settings with one changed. The session gives meaning to a time such as `'yesterday'`.
    pub fn with(&self, name: &str, value: &str, session: &Arc<dyn bennu_pg::Session>) -> Result<Arc<Self>> {
        let name = name.to_ascii_lowercase();
        let value = match definitions::find(&name) {
            Some(definition) => definition.kind.normalize(definition.name, value)?,
            // Applications keep values of their own under dotted names.
            None if name.contains('.') && !name.starts_with("bennu.") => value.to_owned(),
            None => return Err(unrecognized(&name)),
        };
        let mut changed = self.clone();
        changed.take_effect(&name, &value, session)?;
        if changed.as_of.is_some() && changed.current_scn.is_some() {
            bail!(InvalidParameterValue, "bennu.as_of and bennu.current_scn cannot both be set");
        }
        changed.values.insert(name, value);
        Ok(Arc::new(changed))
    }

    fn take_effect(&mut self, name: &str, value: &str, session: &Arc<dyn bennu_pg::Session>) -> Result<()> {
        match name {
            "search_path" => self.search_path = kind::names(value).unwrap_or_default(),
            "timezone" => self.time_zone = TimeZone::from_setting(value)?,
            "extra_float_digits" => self.extra_float_digits = value.parse().unwrap_or_default(),
            "client_min_messages" => {
                self.least_severity = match value {
                    "error" => None,
                    "warning" => Some(Severity::Warning),
                    _ => Some(Severity::Notice),
                }
            }
            "transaction_isolation" => {
                self.isolation = match value {
                    "serializable" => Isolation::Serializable,
                    "repeatable read" => Isolation::RepeatableRead,
                    _ => Isolation::ReadCommitted,
                }
            }
            "transaction_read_only" => self.read_only = value == "on",
            "synchronous_commit" => {
                self.durability = if value == "off" { Durability::Deferred } else { Durability::Synced }
            }
            "lock_timeout" => self.lock_timeout = kind::timeout(value),
            "statement_timeout" => self.statement_timeout = kind::timeout(value),
            "idle_session_timeout" => self.idle_timeout = kind::timeout(value),
            "idle_in_transaction_session_timeout" => self.idle_in_transaction_timeout = kind::timeout(value),
            "bennu.current_scn" => self.current_scn = value.parse().ok(),
            "bennu.as_of" if value.is_empty() => self.as_of = None,
            "bennu.as_of" => {
                let moment = match Type::Timestamptz.read_text(value, session)? {
                    ScalarValue::TimestampMicrosecond(moment, _) => moment,
                    _ => None,
                };
                if moment > Some(session.clock_time()) {
                    bail!(InvalidParameterValue, "bennu.as_of cannot be in the future: \"{value}\"");
                }
                self.as_of = moment;
            }
            "bennu.tenant_id" => self.tenant_id = (!value.is_empty()).then(|| value.to_owned()),
            "role" => self.role = (value != "none").then(|| value.to_owned()),
            "session_authorization" if value != self.get("session_authorization")? => {
                return Err(Error::unsupported("changing the session authorization").with_hint("Use SET ROLE."));
            }
            _ => {}
        }
        Ok(())
    }
}

/// What a session of PostgreSQL's can set and one of Bennu's cannot, so that naming one is not mistaken for a slip.
const UNSUPPORTED: &str = include_str!("unsupported.txt");

fn unrecognized(name: &str) -> Error {
    if UNSUPPORTED.split_whitespace().any(|known| known.eq_ignore_ascii_case(name)) {
        return Error::unsupported(format_args!("the setting \"{name}\""));
    }
    error!(UndefinedObject, "unrecognized configuration parameter \"{name}\"")
}
