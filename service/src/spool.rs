//! A large answer waits for its client in a temporary file, and not in memory.

use std::io::{self, Read, Seek, Write};

use axum::body::{Body, HttpBody};
use axum::http::header::CONTENT_LENGTH;
use axum::response::{IntoResponse, Response};
use futures::stream;
use tempfile::SpooledTempFile;

use crate::refusal::{Refusal, Result};

const MOST_IN_MEMORY: usize = 128 << 10;
const CHUNK_BYTES: u64 = 32 << 10;

pub(crate) fn new() -> SpooledTempFile {
    SpooledTempFile::new(MOST_IN_MEMORY)
}

/// An answer of all that has been written.
pub(crate) fn answer(mut content: SpooledTempFile) -> io::Result<Response> {
    let length = content.stream_position()?;
    content.rewind()?;
    let next = move || {
        let mut chunk = Vec::new();
        let read = Read::take(&mut content, CHUNK_BYTES).read_to_end(&mut chunk);
        read.map(|bytes| (bytes > 0).then_some(chunk)).transpose()
    };
    let body = Body::from_stream(stream::iter(std::iter::from_fn(next)));
    Ok(([(CONTENT_LENGTH, length)], body).into_response())
}

/// Moves an answer that was made in memory out of it.
pub(crate) async fn if_large(response: Response) -> Result<Response> {
    if response.body().size_hint().exact().is_none_or(|bytes| bytes <= MOST_IN_MEMORY as u64) {
        return Ok(response);
    }
    let (mut head, body) = response.into_parts();
    let bytes = axum::body::to_bytes(body, usize::MAX).await.map_err(Refusal::internal)?;
    let mut content = new();
    let spooled = content.write_all(&bytes).and_then(|()| answer(content));
    let (with_length, body) = spooled.map_err(Refusal::internal)?.into_parts();
    head.headers.extend(with_length.headers);
    Ok(Response::from_parts(head, body))
}
