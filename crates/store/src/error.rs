use diesel::result::{DatabaseErrorKind, Error, SqlState};

use crate::disk;
use crate::watchdog::last_statement_timed_out;

const LOCK_NOT_AVAILABLE: [u8; 5] = *b"55P03";
const DISK_FULL: [u8; 5] = *b"53100";
/// Raised by `onceword_refuse_if_changed()`.
const DATABASE_CHANGED: [u8; 5] = *b"OW001";

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// Holds PostgreSQL's primary message only: its details can quote a row.
#[derive(Debug, Clone, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum StoreError {
    #[error("the database cannot be reached: {0}")]
    Unreachable(String),
    #[error("the database is read-only: {0}")]
    ReadOnly(String),
    #[error("the database's commits wait for a synchronous standby that does not answer")]
    NoStandby,
    #[error("the database's disk is full")]
    DiskFull,
    #[error("the unique constraint {0} was violated")]
    Duplicate(String),
    #[error("another transaction holds a lock that the statement needs")]
    Locked,
    #[error("the database lacks a migration; run `onceword migrate`, or `onceword serve --migrate`")]
    NotMigrated,
    #[error("the database was restored, copied or failed over, and waits for an api to clean it up")]
    NotCleanedUp,
    #[error("a backup is still being loaded into the database, or was loaded without its primary keys")]
    StillLoading,
    /// The settings do not fit this database, and waiting will not help.
    #[error("{0}")]
    WrongSettings(String),
    #[error("a database statement failed: {0}")]
    Failed(String),
}

impl StoreError {
    pub(crate) fn read_only() -> Self {
        Self::ReadOnly("it takes no writes, as during a failover".into())
    }

    pub(crate) fn silent() -> Self {
        Self::Unreachable("the connection went silent, and was closed".into())
    }
}

impl From<Error> for StoreError {
    fn from(error: Error) -> Self {
        match error {
            Error::DatabaseError(DatabaseErrorKind::UniqueViolation, info) => {
                Self::Duplicate(info.constraint_name().unwrap_or_default().to_owned())
            }
            Error::DatabaseError(DatabaseErrorKind::ReadOnlyTransaction, _) => Self::read_only(),
            Error::DatabaseError(_, info) if info.sqlstate() == SqlState::new(LOCK_NOT_AVAILABLE) => {
                Self::Locked
            }
            Error::DatabaseError(_, info) if info.sqlstate() == SqlState::new(DATABASE_CHANGED) => {
                Self::NotCleanedUp
            }
            Error::DatabaseError(_, info) if info.sqlstate() == SqlState::new(DISK_FULL) => {
                disk::note_full();
                Self::DiskFull
            }
            Error::DatabaseError(..) if last_statement_timed_out() => Self::silent(),
            Error::DatabaseError(DatabaseErrorKind::ClosedConnection, info) => {
                Self::Unreachable(info.message().trim().to_owned())
            }
            // A statement that was prepared in one session and run in another.
            Error::DatabaseError(_, info) if info.message().contains("\"__diesel_stmt_") => {
                Self::Failed(format!(
                    "{}; behind PgBouncer in transaction mode, set database.transaction_pooler",
                    info.message().trim()
                ))
            }
            Error::DatabaseError(_, info) => Self::Failed(info.message().trim().to_owned()),
            other => Self::Failed(other.to_string()),
        }
    }
}
