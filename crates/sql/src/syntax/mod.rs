//! syntax

pub mod copy;
pub mod ddl;
pub mod dialect;
pub mod write;
