//! syntax/ddl
