//! What a request brings, within limits on size and time, and with mistakes refused in JSON as all
//! others are.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use futures::TryStreamExt;
use serde::de::DeserializeOwned;

use crate::refusal::{Refusal, Result};

const TIME_TO_SEND: Duration = Duration::from_secs(30);

/// In MiB.
pub(super) const LARGEST_REQUEST: usize = 1;

/// Whatever its content type, since Coral's clients send SQL as JSON and `curl -d` sends JSON as a
/// form.
pub(super) async fn bytes(body: Body, mebibytes: usize) -> Result<Bytes> {
    let read = async {
        let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
        let mut length = 0;
        // A little more is read and dropped, since a client that is cut off while it sends never
        // sees the answer.
        while let Some(chunk) = chunks.try_next().await.map_err(Refusal::invalid)?
            && length <= (mebibytes + 32) << 20
        {
            length += chunk.len();
            if length <= mebibytes << 20 {
                bytes.extend_from_slice(&chunk);
            }
        }
        if length > bytes.len() {
            let limits =
                format!("the size limit of {mebibytes} MiB (the nesting limit is 1,000 levels)");
            return Err(Refusal::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the request is larger than {limits}"),
            ));
        }
        let mark = if bytes.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        Ok(Bytes::from(bytes).slice(mark..))
    };
    let late = |_| {
        Refusal::new(
            StatusCode::REQUEST_TIMEOUT,
            "the request's body did not arrive within 30 seconds",
        )
    };
    tokio::time::timeout(TIME_TO_SEND, read).await.map_err(late)?
}

pub(super) async fn json<T: DeserializeOwned>(body: Body, mebibytes: usize) -> Result<T> {
    serde_json::from_slice(&bytes(body, mebibytes).await?).map_err(Refusal::malformed)
}

/// Those of the query string.
pub(super) struct Parameters<T>(pub(super) T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Parameters<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        // `+name` and `name+` select models, and nobody means a space by them.
        let uri = parts.uri.to_string().replace('+', "%2B").parse().map_err(Refusal::invalid)?;
        Query::try_from_uri(&uri)
            .map(|Query(parameters)| Self(parameters))
            .map_err(|e| Refusal::invalid(e.body_text()))
    }
}

/// The one variable part of the path.
pub(super) struct Segment(pub(super) String);

impl<S: Send + Sync> FromRequestParts<S> for Segment {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = Path::from_request_parts(parts, state).await;
        path.map(|Path(segment)| Self(segment)).map_err(|error| Refusal::invalid(error.body_text()))
    }
}
