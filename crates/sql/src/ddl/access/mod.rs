//! Who may do what: roles, and the privileges that are granted to them.

mod grant;
mod role;

pub use self::role::check_role_name;
