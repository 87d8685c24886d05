//! The SQL functions that queries call, beyond those that diesel declares.

use diesel::define_sql_function;
use diesel::sql_types::{BigInt, Binary, Integer, Text};

define_sql_function! {
    /// The clock that all services share. It is read anew for each row, so no index can serve a comparison
    /// with it. Where one must, read [`crate::now`] first and compare with that.
    fn onceword_now() -> diesel::sql_types::Timestamptz;
}

define_sql_function! {
    /// The server's real time, which tests do not move.
    fn clock_timestamp() -> diesel::sql_types::Timestamptz;
}

define_sql_function! {
    /// Waits for the lock with this number, and holds it until the transaction ends.
    fn pg_advisory_xact_lock(key: BigInt);
}

define_sql_function!(fn pg_try_advisory_xact_lock(key: BigInt) -> diesel::sql_types::Bool);
define_sql_function!(fn current_setting(name: Text) -> Text);
define_sql_function!(fn onceword_refuse_if_changed());
define_sql_function!(fn substr(bytes: Binary, from: Integer, count: Integer) -> Binary);
