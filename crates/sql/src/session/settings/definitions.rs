//! The settings that exist, with their defaults and the values that they take.
//!
//! A setting that would change an answer either takes effect or refuses all but the value that Bennu behaves by.

use super::kind::Kind::{self, Bool, Choice, Integer, Milliseconds, Only, ReadOnly, Real, Size, Text};

#[derive(Debug)]
pub struct Definition {
    /// As SHOW labels it. Look-ups ignore case.
    pub name: &'static str,
    pub default: &'static str,
    pub kind: Kind,
    pub description: &'static str,
}

/// The settings that clients are told of whenever they change.
pub const REPORTED: [&str; 13] = [
    "application_name",
    "client_encoding",
    "DateStyle",
    "default_transaction_read_only",
    "in_hot_standby",
    "integer_datetimes",
    "IntervalStyle",
    "is_superuser",
    "server_encoding",
    "server_version",
    "session_authorization",
    "standard_conforming_strings",
    "TimeZone",
];

pub const SERVER_VERSION: &str = concat!("15.0 (Bennu ", env!("CARGO_PKG_VERSION"), ")");

const ISOLATION: Kind = Choice(&["serializable", "repeatable read", "read committed", "read uncommitted"]);
const MESSAGE_LEVEL: Kind =
    Choice(&["debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "notice", "warning", "error"]);
const SYNCHRONY: Kind = Kind::BoolOr(&["local", "remote_write", "remote_apply"]);
const NO_EFFECT: &str = "Accepted for PostgreSQL's clients; it cannot change a result.";

macro_rules! definitions {
    ($($name:literal = $default:expr, $kind:expr, $description:expr;)*) => {
        pub const DEFINITIONS: &[Definition] =
            &[$(Definition { name: $name, default: $default, kind: $kind, description: $description }),*];
    };
}

definitions! {
    "application_name" = "", Text, "The name that pg_stat_activity shows for the connection.";
    "array_nulls" = "on", Only(&["on"]), "Whether NULL in an array's text is a null element.";
    "bennu.as_of" = "", Kind::Moment, "The commit time at which the connection reads every table.";
    "bennu.current_scn" = "", Kind::EpochMilliseconds, "The cell time before which it reads, and at which it writes.";
    "bennu.tenant_id" = "", Text, "The tenant whose rows of multi-tenant tables the connection sees.";
    "block_size" = "8192", ReadOnly, "The unit of pg_class.relpages.";
    "bytea_output" = "hex", Only(&["hex"]), "The text form of bytea.";
    "check_function_bodies" = "on", Bool, NO_EFFECT;
    "client_encoding" = "UTF8", Kind::Encoding, "The encoding of text to and from the client.";
    "client_min_messages" = "notice", MESSAGE_LEVEL, "The least severe messages that the client is sent.";
    "DateStyle" = "ISO, MDY", Kind::DateStyle, "The text form of dates.";
    "default_statistics_target" = "100", Integer(1, 10_000), NO_EFFECT;
    "default_table_access_method" = "heap", Only(&["heap"]), "The name that the catalogs give to a table's storage.";
    "default_tablespace" = "", Only(&["", "pg_default"]), "There is one tablespace.";
    "default_transaction_deferrable" = "off", Bool, NO_EFFECT;
    "default_transaction_isolation" = "read committed", ISOLATION, "The isolation level of new transactions.";
    "default_transaction_read_only" = "off", Bool, "Whether new transactions are read-only.";
    "default_with_oids" = "off", Only(&["off"]), "Rows have no OIDs.";
    "effective_cache_size" = "4GB", Size, NO_EFFECT;
    "enable_bitmapscan" = "on", Bool, NO_EFFECT;
    "enable_hashagg" = "on", Bool, NO_EFFECT;
    "enable_hashjoin" = "on", Bool, NO_EFFECT;
    "enable_indexonlyscan" = "on", Bool, NO_EFFECT;
    "enable_indexscan" = "on", Bool, NO_EFFECT;
    "enable_mergejoin" = "on", Bool, NO_EFFECT;
    "enable_nestloop" = "on", Bool, NO_EFFECT;
    "enable_seqscan" = "on", Bool, NO_EFFECT;
    "enable_sort" = "on", Bool, NO_EFFECT;
    "escape_string_warning" = "on", Bool, NO_EFFECT;
    "extra_float_digits" = "1", Integer(-15, 3), "Above zero, floats are written exactly; else with fewer digits.";
    "geqo" = "on", Bool, NO_EFFECT;
    "idle_in_transaction_session_timeout" = "0", Milliseconds, "How long a client may sit in an open transaction.";
    "idle_session_timeout" = "0", Milliseconds, "How long a client may sit outside a transaction.";
    "in_hot_standby" = "off", ReadOnly, "Bennu has no standbys.";
    "integer_datetimes" = "on", ReadOnly, "Times are whole microseconds.";
    "IntervalStyle" = "postgres", Only(&["postgres"]), "The text form of intervals.";
    "is_superuser" = "off", ReadOnly, "Whether the current role is a superuser.";
    "jit" = "off", Bool, NO_EFFECT;
    "lc_collate" = "C", ReadOnly, "Text sorts by its bytes.";
    "lc_ctype" = "C", ReadOnly, "The locale of letter case.";
    "lc_messages" = "C", Only(&["C", "POSIX"]), "Messages are in English.";
    "lc_monetary" = "C", Only(&["C", "POSIX"]), "The locale of currency in to_char.";
    "lc_numeric" = "C", Only(&["C", "POSIX"]), "The locale of numbers in to_char.";
    "lc_time" = "C", Only(&["C", "POSIX"]), "The locale of dates in to_char.";
    "lock_timeout" = "0", Milliseconds, "How long a statement may wait for any one lock.";
    "maintenance_work_mem" = "64MB", Size, NO_EFFECT;
    "max_function_args" = "100", ReadOnly, "The most arguments of a function, for clients that ask.";
    "max_identifier_length" = "63", ReadOnly, "Longer names are cut to this many bytes.";
    "max_index_keys" = "32", ReadOnly, "The most columns of an index, for clients that ask.";
    "max_parallel_workers_per_gather" = "2", Integer(0, 1024), NO_EFFECT;
    "password_encryption" = "scram-sha-256", Only(&["scram-sha-256"]), "How passwords are stored.";
    "plan_cache_mode" = "auto", Choice(&["auto", "force_generic_plan", "force_custom_plan"]), NO_EFFECT;
    "random_page_cost" = "4", Real, NO_EFFECT;
    "role" = "none", Kind::Identity, "The role whose privileges apply.";
    "row_security" = "on", Bool, NO_EFFECT;
    "search_path" = "\"$user\", public", Kind::Names, "The schemas in which bare names are looked up.";
    "server_encoding" = "UTF8", ReadOnly, "The encoding of stored text.";
    "server_version" = SERVER_VERSION, ReadOnly, "The PostgreSQL that Bennu answers as, and Bennu's own version.";
    "server_version_num" = "150000", ReadOnly, "The PostgreSQL that Bennu answers as.";
    "session_authorization" = "", Kind::Identity, "The role that logged in.";
    "standard_conforming_strings" = "on", Only(&["on"]), "A backslash in a plain string is an ordinary character.";
    "statement_timeout" = "0", Milliseconds, "How long a statement may run.";
    "synchronize_seqscans" = "on", Bool, NO_EFFECT;
    "synchronous_commit" = "on", SYNCHRONY, "Off, a commit returns before it is on disk.";
    "temp_buffers" = "8MB", Size, NO_EFFECT;
    "TimeZone" = "UTC", Kind::TimeZone, "The zone in which timestamptz is read and written.";
    "transaction_deferrable" = "off", Bool, NO_EFFECT;
    "transaction_isolation" = "read committed", ISOLATION, "The isolation level of this transaction.";
    "transaction_read_only" = "off", Bool, "Whether this transaction is read-only.";
    "work_mem" = "4MB", Size, NO_EFFECT;
    "xmloption" = "content", Choice(&["content", "document"]), NO_EFFECT;
}

pub fn find(name: &str) -> Option<&'static Definition> {
    DEFINITIONS.iter().find(|definition| definition.name.eq_ignore_ascii_case(name))
}
