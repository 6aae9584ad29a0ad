//! Who may ask.
//!
//! A browser sends requests to loopback for any page that it shows. So a request must not come from
//! another origin, and, where no token is asked for, must name this machine: a stranger's name that
//! resolves to loopback would otherwise count as the service's own origin.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use subtle::ConstantTimeEq;

use crate::refusal::{Refusal, Result};
use crate::service::{Service, Settings};

/// What is posted to these changes nothing.
const REWRITING: [&str; 3] = [
    "/api/incremental/rewrite",
    "/api/translations/translate",
    "/api/visualizations/generategraphs",
];

pub(crate) async fn guard(
    State(service): State<Arc<Service>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let headers = request.headers();
    if is_from_another_origin(headers) {
        return Err(Refusal::new(
            StatusCode::FORBIDDEN,
            "a page of another origin may not call the service",
        ));
    }
    let Settings { token, read_token, .. } = &service.settings;
    match token {
        Some(token) if !bears(headers, token) => match read_token {
            Some(token) if bears(headers, token) && only_reads(&request) => {
                Ok(next.run(request).await)
            }
            Some(token) if bears(headers, token) => {
                Err(Refusal::new(StatusCode::FORBIDDEN, "this token may only read and rewrite"))
            }
            _ => {
                let message =
                    "the service's token is missing or wrong: send it as `Authorization: Bearer …`";
                Err(Refusal::new(StatusCode::UNAUTHORIZED, message))
            }
        },
        None if !header(headers, HOST.as_str()).is_none_or(names_loopback) => {
            let message =
                "a service without a token answers only to localhost, 127.0.0.1 and [::1]";
            Err(Refusal::new(StatusCode::FORBIDDEN, message))
        }
        _ => Ok(next.run(request).await),
    }
}

fn only_reads(request: &Request) -> bool {
    request.method().is_safe() || REWRITING.contains(&request.uri().path())
}

/// One that is not text is taken to be empty, not absent.
fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Other clients than browsers send neither header.
fn is_from_another_origin(headers: &HeaderMap) -> bool {
    match (header(headers, "sec-fetch-site"), header(headers, ORIGIN.as_str())) {
        (Some(site), _) => !["same-origin", "none"].contains(&site),
        (None, Some(origin)) => {
            let (theirs, ours) = (origin.split_once("://"), header(headers, HOST.as_str()));
            !theirs.zip(ours).is_some_and(|((_, theirs), ours)| theirs.eq_ignore_ascii_case(ours))
        }
        (None, None) => false,
    }
}

fn bears(headers: &HeaderMap, token: &str) -> bool {
    header(headers, AUTHORIZATION.as_str()).and_then(|value| value.split_once(' ')).is_some_and(
        |(scheme, given)| {
            scheme.eq_ignore_ascii_case("bearer")
                && given.trim().as_bytes().ct_eq(token.as_bytes()).into()
        },
    )
}

fn names_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
    })
}
