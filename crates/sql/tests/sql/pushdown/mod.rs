//! Pushdown agrees with a full scan.
