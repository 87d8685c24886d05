//! Why a page cannot be shown or an action was not taken.

use actix_web::ResponseError;
use actix_web::http::StatusCode;
use onceword_settings::ConsoleRole;
use onceword_store::StoreError;

pub type Result<T, E = PageError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum PageError {
    /// Also what lies in an application outside the person's reach.
    #[error("It may have been published or discarded, or belong to an application that you cannot use.")]
    NotFound,
    #[error("This needs the role “{0}”. Ask whoever runs Onceword for it.")]
    LacksRole(ConsoleRole),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    Invalid(String),
    /// Somebody else has changed it, or it is not ready for this step.
    #[error("{0}")]
    Conflict(String),
    /// A mail provider or the sign-in provider.
    #[error("{0}")]
    OtherServer(String),
    #[error("{}", advice(.0))]
    Store(#[from] StoreError),
    #[error("The console's log has the cause.")]
    Internal(anyhow::Error),
}

fn advice(error: &StoreError) -> &'static str {
    match error {
        StoreError::ReadOnly(_) => {
            "The database is read-only, as during a failover. No mail moves until that ends. Try again in a minute."
        }
        StoreError::Unreachable(_) => {
            "The console cannot reach the database, so mail may be delayed too. Try again in a minute."
        }
        _ => {
            "The database refused the request. If that happens again, an operator should run “onceword doctor”."
        }
    }
}

impl From<askama::Error> for PageError {
    fn from(error: askama::Error) -> Self {
        Self::Internal(anyhow::Error::from(error).context("a page does not render"))
    }
}

impl PageError {
    pub fn title(&self) -> &'static str {
        match self {
            Self::NotFound => "There is no such page",
            Self::LacksRole(_) | Self::Forbidden(_) => "That is not allowed",
            Self::Invalid(_) | Self::Conflict(_) => "That was not done",
            Self::OtherServer(_) | Self::Store(_) | Self::Internal(_) => "Something failed",
        }
    }

    pub fn log_if_fault(&self) {
        match self {
            Self::Store(error) => tracing::error!(%error, "a request failed"),
            Self::Internal(error) => tracing::error!(error = format!("{error:#}"), "a request failed"),
            _ => {}
        }
    }
}

impl ResponseError for PageError {
    fn status_code(&self) -> StatusCode {
        match self {
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::LacksRole(_) | Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Conflict(_) => StatusCode::CONFLICT,
            Self::OtherServer(_) => StatusCode::BAD_GATEWAY,
            Self::Store(_) => StatusCode::SERVICE_UNAVAILABLE,
            Self::Internal(_) => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}
