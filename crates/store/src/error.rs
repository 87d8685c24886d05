use diesel::result::{DatabaseErrorKind, Error};

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// Holds PostgreSQL's primary message only: its details can quote a row.
#[derive(Debug, Clone, thiserror::Error)]
pub enum StoreError {
    #[error("the database cannot be reached: {0}")]
    Unreachable(String),
    #[error("the unique constraint {0} was violated")]
    Duplicate(String),
    #[error("a database statement failed: {0}")]
    Failed(String),
}

impl From<Error> for StoreError {
    fn from(error: Error) -> Self {
        match error {
            Error::DatabaseError(DatabaseErrorKind::UniqueViolation, info) => {
                Self::Duplicate(info.constraint_name().unwrap_or_default().to_owned())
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
