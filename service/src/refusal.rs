//! An error as the service answers with it.

use atoll_pipeline::Problem;
use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::Failure;

pub(crate) type Result<T> = std::result::Result<T, Refusal>;

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Refusal {
    #[serde(skip)]
    status: StatusCode,
    pub(crate) error: Box<Cause>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct Cause {
    message: String,
    /// The field of the request that `line` and `column` point into.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    /// Or the file of the project that they point into.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    column: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    help: Option<String>,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, error: Box::new(Cause { message: message.to_string(), ..Cause::default() }) }
    }

    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(crate) fn not_found(message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub(crate) fn internal(cause: impl std::fmt::Display) -> Self {
        tracing::error!(%cause, "internal error");
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "internal error; the service's log has the details",
        )
    }

    pub(crate) fn malformed(error: serde_json::Error) -> Self {
        let mut refusal = Self::invalid(format!("invalid JSON request: {error}"));
        (refusal.error.line, refusal.error.column) =
            (Some(error.line() as u64), Some(error.column().max(1) as u64));
        refusal
    }

    /// From an error whose JSON is that of a [`Cause`].
    fn of(status: StatusCode, error: serde_json::Value) -> Self {
        serde_json::from_value(error).map_or_else(Self::internal, |error| Self { status, error })
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        let status = if failure.is_sound {
            StatusCode::UNPROCESSABLE_ENTITY
        } else {
            StatusCode::BAD_REQUEST
        };
        Self::of(status, json!(failure)["error"].take())
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self::of(StatusCode::BAD_REQUEST, json!(problem))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => {
                Some([(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))])
            }
            StatusCode::TOO_MANY_REQUESTS => Some([(RETRY_AFTER, HeaderValue::from_static("1"))]),
            _ => None,
        };
        (self.status, advice, Json(self)).into_response()
    }
}
