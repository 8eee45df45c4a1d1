//! Read-only SQL on PostgreSQL, with a pool that the host owns.
