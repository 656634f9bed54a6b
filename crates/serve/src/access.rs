//! Who may ask, and who may write.

use std::env;
use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use subtle::ConstantTimeEq;

use crate::refusal::{Refusal, Result};

pub const TOKEN: &str = "HALOGRAPH_TOKEN";

/// It is never printed, and so has no `Debug`.
pub struct Access {
    token: Option<String>,
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Whether a host, with any port, is this machine by a name that nobody else can give it.
fn is_loopback(authority: &str) -> bool {
    authority.parse().is_ok_and(|authority: Authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}

impl Access {
    /// A variable that is set but holds no token must not leave the server open.
    pub fn from_environment() -> Result<Self, String> {
        let Some(text) = env::var_os(TOKEN) else { return Ok(Self { token: None }) };
        let token = text.to_str().unwrap_or_default().trim();
        if !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Ok(Self { token: Some(token.into()) });
        }
        Err(format!("{TOKEN} must be unset, or one word of printable ASCII"))
    }

    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }

    /// Every route but those of health calls this first.
    pub fn authorize(&self, headers: &HeaderMap) -> Result<()> {
        let Some(token) = &self.token else { return Ok(()) };
        match text(headers, header::AUTHORIZATION).and_then(|value| value.split_once(' ')) {
            Some((scheme, given))
                if scheme.eq_ignore_ascii_case("bearer")
                    && given.trim().as_bytes().ct_eq(token.as_bytes()).into() =>
            {
                Ok(())
            }
            _ => Err(Refusal::new(
                StatusCode::UNAUTHORIZED,
                "send the server's token as `Authorization: Bearer TOKEN`",
            )),
        }
    }

    /// The same for a request with rows. A page of another site can give its own name this machine's
    /// address, and would then read the answers.
    pub fn authorize_rows(&self, headers: &HeaderMap) -> Result<()> {
        let is_foreign =
            |origin: &str| !origin.split_once("://").is_some_and(|(_, host)| is_loopback(host));
        match text(headers, header::ORIGIN) {
            Some(origin) if !self.has_token() && is_foreign(origin) => Err(from_page()),
            _ => self.authorize(headers),
        }
    }

    /// The same for a change. A browser names the origin of every one that a page sends, and sends
    /// JSON to another site only if that allows it, which this never does.
    pub fn authorize_change(&self, headers: &HeaderMap) -> Result<()> {
        self.authorize(headers)?;
        let kind = text(headers, header::CONTENT_TYPE).and_then(|kind| kind.split(';').next());
        if !self.has_token() && headers.contains_key(header::ORIGIN) {
            Err(from_page())
        } else if !self.has_token()
            && text(headers, header::HOST).is_some_and(|host| !is_loopback(host))
        {
            let cause = format!(
                "a change must be addressed to localhost, unless the server has a token in {TOKEN}"
            );
            Err(Refusal::new(StatusCode::FORBIDDEN, cause))
        } else if !kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json")) {
            Err(Refusal::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "send a change with `Content-Type: application/json`",
            ))
        } else {
            Ok(())
        }
    }
}

fn from_page() -> Refusal {
    Refusal::new(
        StatusCode::FORBIDDEN,
        format_args!("a web page may not send this, unless the server has a token in {TOKEN}"),
    )
}
