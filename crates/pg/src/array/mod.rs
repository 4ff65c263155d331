//! Functions and operators of arrays.

pub(crate) fn register(_: &mut crate::Routines) {}
