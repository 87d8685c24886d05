//! Why a request did not succeed, and the one place where that becomes HTTP.

use actix_web::http::{StatusCode, header};
use actix_web::{HttpResponse, ResponseError};
use onceword_contracts::{ErrorCode, Problem};
use onceword_instruments::trace;
use onceword_keys::OpenError;
use onceword_store::StoreError;

use crate::replay::REPLAYED_HEADER;

pub const PROBLEM_JSON: &str = "application/problem+json";
pub const UNAVAILABLE_RETRY_SECONDS: u32 = 1;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{}", .0.code)]
    Refused(Box<Problem>),
    /// A refusal that its idempotency key remembered.
    #[error("{}", .0.code)]
    Replayed(Box<Problem>),
    #[error(transparent)]
    Store(StoreError),
    #[error("another transaction holds a row that the request needs")]
    Locked,
    /// During a key rotation, another replica may already have the key.
    #[error("a row names a key that this replica lacks")]
    KeyMissing,
    #[error("{0}")]
    Unreadable(&'static str),
}

impl From<Box<Problem>> for Failure {
    fn from(problem: Box<Problem>) -> Self {
        Self::Refused(problem)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        if matches!(error, StoreError::Locked) { Self::Locked } else { Self::Store(error) }
    }
}

impl From<OpenError> for Failure {
    fn from(error: OpenError) -> Self {
        match error {
            OpenError::KeyMissing(_) => Self::KeyMissing,
            OpenError::Unreadable => Self::Unreadable("a sealed value does not open"),
        }
    }
}

pub fn unavailable(cause: &str) -> Box<Problem> {
    Problem::new(ErrorCode::Unavailable, format!("{cause} Repeat the request, with the same key."))
        .retry_after(UNAVAILABLE_RETRY_SECONDS)
}

impl Failure {
    pub fn problem(&self) -> Box<Problem> {
        match self {
            Self::Refused(problem) | Self::Replayed(problem) => problem.clone(),
            Self::Store(StoreError::NotCleanedUp) => {
                unavailable("The database is being cleaned up after a restore.")
            }
            Self::Store(_) => unavailable("The database did not answer."),
            Self::Locked => unavailable("Another transaction holds a row that this request needs."),
            Self::KeyMissing => unavailable("This replica lacks a key that the request needs."),
            Self::Unreadable(_) => {
                Problem::new(ErrorCode::Internal, "Stored data cannot be read. The log has the cause.")
            }
        }
    }

    /// Whether the cause is ours, and belongs in the log.
    pub fn is_fault(&self) -> bool {
        !matches!(self, Self::Refused(_) | Self::Replayed(_))
    }
}

impl ResponseError for Failure {
    fn error_response(&self) -> HttpResponse {
        let mut problem = self.problem();
        problem.trace_id = trace::current_trace_id();
        let status = StatusCode::from_u16(problem.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = HttpResponse::build(status);
        if let Some(seconds) = problem.retry_after_seconds {
            response.insert_header((header::RETRY_AFTER, seconds));
        }
        if matches!(problem.code, ErrorCode::ApiKeyInvalid | ErrorCode::SessionInvalid) {
            response.insert_header((header::WWW_AUTHENTICATE, "Bearer"));
        }
        if let Self::Replayed(_) = self {
            response.insert_header((REPLAYED_HEADER, "true"));
        }
        response.content_type(PROBLEM_JSON).json(problem)
    }
}
