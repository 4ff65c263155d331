//! Bennu's SQL layer: parser, catalog, binder, scans, writes and transactions.
