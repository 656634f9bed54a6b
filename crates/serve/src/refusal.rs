//! An answer that is an error.

use std::fmt::Display;

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

/// A cause may quote the request, but only this much of it.
const LONGEST: usize = 400;

#[derive(Clone)]
pub struct Refusal {
    status: StatusCode,
    pub cause: String,
}

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

impl Refusal {
    pub fn new(status: StatusCode, cause: impl Display) -> Self {
        let mut cause = cause.to_string();
        if cause.len() > LONGEST {
            let [start, end] =
                [LONGEST / 2, cause.len() - LONGEST / 2].map(|at| cause.floor_char_boundary(at));
            cause.replace_range(start..end, "…");
        }
        Self { status, cause }
    }

    pub fn bad(cause: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }

    pub fn busy(cause: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, format_args!("{cause}; try again"))
    }

    pub fn failed(cause: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, cause)
    }
}

impl From<halograph::Error> for Refusal {
    fn from(error: halograph::Error) -> Self {
        if error.is_bad_input() { Self::bad(error) } else { Self::failed(error) }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = json!({ "error": self.cause }).to_string();
        let mut response =
            (self.status, [(header::CONTENT_TYPE, "application/json")], body).into_response();
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            StatusCode::SERVICE_UNAVAILABLE => (header::RETRY_AFTER, "1"),
            StatusCode::REQUEST_TIMEOUT => (header::CONNECTION, "close"),
            _ => return response,
        };
        response.headers_mut().insert(advice.0, HeaderValue::from_static(advice.1));
        response
    }
}
