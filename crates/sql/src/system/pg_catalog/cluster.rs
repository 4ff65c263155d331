//! What belongs to the whole server: databases, roles, settings and connections.

use std::sync::Arc;

use bennu_pg::datetime::TimeZone;
use bennu_pg::{Result, Type, bail};
use datafusion::common::ScalarValue;

use super::{DEFAULT_TABLESPACE, UTF8};
use crate::catalog::oids::{FIRST_USER, SUPERUSER};
use crate::catalog::{InitialSettings, Oid, Role};
use crate::session::{Activity, Session, TransactionStatus};
use crate::system::rows::unless_empty;
use crate::system::table::system_table;
use crate::system::viewer::Viewer;
use crate::system::{SystemTable, acl};

/// What every role sees in place of a password.
const HIDDEN: &str = "********";

pub(super) fn tables() -> Vec<SystemTable> {
    vec![
        system_table! { 1262 pg_database, |viewer| for database in viewer.catalog.databases() =>
            oid oid = database.oid, datname name = database.name, datdba oid = database.owner, encoding int4 = UTF8,
            datlocprovider char = 'c', datistemplate bool = false, datallowconn bool = true, datconnlimit int4 = -1,
            datfrozenxid xid = 0, datminmxid xid = 0, dattablespace oid = DEFAULT_TABLESPACE, datcollate text = "C",
            datctype text = "C", daticulocale text, datcollversion text,
            datacl _aclitem = acl::of_database(&viewer.catalog, database)?,
        },
        system_table! { 1213 pg_tablespace, |_| for oid in [DEFAULT_TABLESPACE] =>
            oid oid = oid, spcname name = "pg_default", spcowner oid = SUPERUSER, spcacl _aclitem, spcoptions _text,
        },
        system_table! { 2396 pg_shdescription, |viewer| for comment in viewer.shared_comments() =>
            objoid oid = comment.object, classoid oid = comment.class, description text = comment.text,
        },
        system_table! { 1260 pg_authid, |viewer| for role in roles_with_passwords(viewer, "table pg_authid")? =>
            oid oid = role.oid, rolname name = role.name, rolsuper bool = role.superuser, rolinherit bool = true,
            rolcreaterole bool = role.create_role, rolcreatedb bool = role.create_database,
            rolcanlogin bool = role.login, rolreplication bool = false, rolbypassrls bool = false,
            rolconnlimit int4 = -1, rolpassword text = role.password, rolvaliduntil timestamptz,
        },
        system_table! { 12000 pg_roles, |viewer| for role in viewer.catalog.roles() =>
            rolname name = role.name, rolsuper bool = role.superuser, rolinherit bool = true,
            rolcreaterole bool = role.create_role, rolcreatedb bool = role.create_database,
            rolcanlogin bool = role.login, rolreplication bool = false, rolconnlimit int4 = -1,
            rolpassword text = HIDDEN, rolvaliduntil timestamptz, rolbypassrls bool = false,
            rolconfig _text = assignments(&role.settings), oid oid = role.oid,
        },
        system_table! { 12005 pg_shadow, |viewer|
            for role in roles_with_passwords(viewer, "view pg_shadow")?.filter(|it| it.login) =>
            usename name = role.name, usesysid oid = role.oid, usecreatedb bool = role.create_database,
            usesuper bool = role.superuser, userepl bool = false, usebypassrls bool = false,
            passwd text = role.password, valuntil timestamptz, useconfig _text = assignments(&role.settings),
        },
        system_table! { 12014 pg_user, |viewer| for role in viewer.catalog.roles().filter(|role| role.login) =>
            usename name = role.name, usesysid oid = role.oid, usecreatedb bool = role.create_database,
            usesuper bool = role.superuser, userepl bool = false, usebypassrls bool = false, passwd text = HIDDEN,
            valuntil timestamptz, useconfig _text = assignments(&role.settings),
        },
        system_table! { 12010 pg_group, |viewer| for group in viewer.catalog.roles().filter(|role| !role.login) =>
            groname name = group.name, grosysid oid = group.oid,
            grolist _oid = Vec::from_iter(viewer.memberships().filter(|it| it.1 == group.oid).map(|it| it.0)),
        },
        system_table! { 1261 pg_auth_members, |viewer| for (member, group) in viewer.memberships() =>
            roleid oid = group, member oid = member, grantor oid = SUPERUSER, admin_option bool = false,
        },
        system_table! { 2964 pg_db_role_setting, |viewer| for (database, role, settings) in initial_settings(viewer) =>
            setdatabase oid = database, setrole oid = role, setconfig _text = assignments(settings),
        },
        system_table! { 826 pg_default_acl, |viewer|
            for (oid, it) in (FIRST_USER..).zip(acl::defaults(&viewer.catalog)) =>
            oid oid = oid, defaclrole oid = it.creator, defaclnamespace oid = it.schema,
            defaclobjtype char = if it.on_sequences { 'S' } else { 'r' }, defaclacl _aclitem = it.list,
        },
        system_table! { 12104 pg_settings, |viewer| for (definition, value) in viewer.session.settings().all() =>
            name text = definition.name, setting text = definition.kind.in_base_unit(value).0,
            unit text = definition.kind.in_base_unit(value).1, category text, short_desc text = definition.description,
            extra_desc text, context text = definition.kind.context(), vartype text = definition.kind.type_name(),
            source text = if value == definition.default { "default" } else { "session" }, min_val text, max_val text,
            enumvals _text, boot_val text = definition.kind.in_base_unit(definition.default).0, reset_val text,
            sourcefile text, sourceline int4, pending_restart bool = false,
        },
        system_table! { 12126 pg_timezone_names, |viewer| for zone in TimeZone::all_at(viewer.engine.store().now().0) =>
            name text = zone.0, abbrev text = zone.1, utc_offset interval = format!("{} seconds", zone.2),
            is_dst bool = zone.3,
        },
        system_table! { 12266 pg_stat_database, |viewer| for database in viewer.catalog.databases() =>
            datid oid = database.oid, datname name = database.name,
            numbackends int4 = viewer.engine.sessions().iter().filter(|it| it.database() == database.oid).count(),
            xact_commit int8, xact_rollback int8, blks_read int8, blks_hit int8, tup_returned int8, tup_fetched int8,
            tup_inserted int8, tup_updated int8, tup_deleted int8, conflicts int8, temp_files int8, temp_bytes int8,
            deadlocks int8, checksum_failures int8, checksum_last_failure timestamptz, blk_read_time float8,
            blk_write_time float8, session_time float8, active_time float8, idle_in_transaction_time float8,
            sessions int8, sessions_abandoned int8, sessions_fatal int8, sessions_killed int8, stats_reset timestamptz,
        },
        system_table! { 12222 pg_stat_activity, |viewer| for (session, activity) in connections(viewer) =>
            datid oid = session.database(), datname name = session.database_name(), pid int4 = session.process_id(),
            leader_pid int4, usesysid oid = session.role().oid, usename name = session.user(),
            application_name text = session.settings().get("application_name")?, client_addr text,
            client_hostname text, client_port int4,
            backend_start timestamptz = moment(viewer, activity.as_ref().map(|it| it.connected))?,
            xact_start timestamptz = moment(viewer, activity.as_ref().and_then(transaction_start))?,
            query_start timestamptz = moment(viewer, activity.as_ref().map(|it| it.statement_started))?,
            state_change timestamptz, wait_event_type text, wait_event text, state text = activity.as_ref().map(state),
            backend_xid xid, backend_xmin xid, query_id int8,
            query text = activity.as_ref().map_or("<insufficient privilege>", Activity::statement_to_show),
            backend_type text = "client backend",
        },
    ]
}

fn roles_with_passwords<'a>(viewer: &'a Viewer, source: &str) -> Result<impl Iterator<Item = &'a Arc<Role>>> {
    if !viewer.catalog.is_superuser(viewer.role()) {
        bail!(InsufficientPrivilege, "permission denied for {source}");
    }
    Ok(viewer.catalog.roles())
}

/// Those of each database and of each role that has any. The other OID is 0.
fn initial_settings(viewer: &Viewer) -> impl Iterator<Item = (Oid, Oid, &InitialSettings)> {
    let databases = viewer.catalog.databases().map(|database| (database.oid, 0, &database.settings));
    databases.chain(viewer.catalog.roles().map(|role| (0, role.oid, &role.settings))).filter(|it| !it.2.is_empty())
}

fn assignments(settings: &InitialSettings) -> Option<Vec<String>> {
    unless_empty(settings.iter().map(|(name, value)| format!("{name}={value}")))
}

/// Each connection, and what it is doing if the viewer has its role's rights.
fn connections(viewer: &Viewer) -> impl Iterator<Item = (Arc<Session>, Option<Activity>)> {
    viewer.engine.sessions().into_iter().map(|session| {
        let is_own_tenant = viewer.session.tenant().is_none_or(|own| session.tenant() == Some(own));
        let is_shown = is_own_tenant && viewer.catalog.acts_as(viewer.role(), session.role().oid);
        let activity = is_shown.then(|| session.activity());
        (session, activity)
    })
}

fn transaction_start(activity: &Activity) -> Option<i64> {
    (!matches!(activity.idle, Some(TransactionStatus::Idle))).then_some(activity.transaction_started)
}

fn state(activity: &Activity) -> &'static str {
    match activity.idle {
        None => "active",
        Some(TransactionStatus::Idle) => "idle",
        Some(TransactionStatus::InBlock) => "idle in transaction",
        Some(TransactionStatus::Failed) => "idle in transaction (aborted)",
    }
}

fn moment(viewer: &Viewer, micros: Option<i64>) -> Result<Option<String>> {
    Type::Timestamptz.to_text(&ScalarValue::TimestampMicrosecond(micros, Some("UTC".into())), &viewer.session.as_pg())
}
