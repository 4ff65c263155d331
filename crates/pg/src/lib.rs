//! PostgreSQL's types, casts, operators and functions as DataFusion extensions.
