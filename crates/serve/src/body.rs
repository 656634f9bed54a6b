//! Receiving a request's body, within the limits of size, memory and time.

use std::future::pending;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::{HeaderMap, StatusCode, header};
use halograph::serving::Limits;
use http_body_util::BodyExt;
use tokio::time::{sleep, timeout};

use crate::admission::Ticket;
use crate::connections::Activity;
use crate::refusal::{Refusal, Result};
use crate::state::Server;

/// The memory for each byte of a body: itself, and the numbers that it is read into.
const BODY_COST: usize = 5;
/// An upload is slow after this fraction of `timeout`.
const SLOW: u32 = 30;

/// Gives a request its place, unless its headers already tell that it cannot be read.
pub async fn admit(
    server: &Server,
    connection: &Activity,
    headers: &HeaderMap,
    body: &mut Body,
) -> Result<Ticket> {
    if headers.get(header::CONTENT_ENCODING).is_some_and(|coding| coding != "identity") {
        return Err(Refusal::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "send the body without compression",
        ));
    }
    check_size(server, body.size_hint().lower())?;
    server.admission.admit(connection).await
}

/// It calls `on_late` if the body has not come within `max_delay`.
pub async fn receive(
    server: &Server,
    body: &mut Body,
    ticket: &mut Ticket,
    on_late: impl FnOnce(),
) -> Result<Vec<u8>> {
    tokio::select! {
        biased;
        bytes = read(server, body, ticket) => bytes,
        cause = impatience(server, on_late) => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, cause)),
    }
}

/// Ends, with the cause, once a body has taken too long.
async fn impatience(server: &Server, on_late: impl FnOnce()) -> String {
    let Limits { timeout: limit, max_delay, .. } = server.limits;
    let late = async {
        sleep(max_delay).await;
        on_late();
        pending().await
    };
    let make_way = async {
        sleep(limit / SLOW).await;
        server.admission.shortage().await;
    };
    tokio::select! {
        never = late => never,
        () = make_way => "the body came slowly while the queue was full; try again".into(),
        () = sleep(limit) => format!("the body did not come within timeout={limit:?}"),
    }
}

fn check_size(server: &Server, bytes: u64) -> Result<()> {
    match server.limits.max_body {
        most if bytes <= most as u64 => Ok(()),
        most => Err(Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is larger than max_body, which is {most} bytes"),
        )),
    }
}

/// Memory is granted as the bytes come, so a client cannot hold it by announcing them.
async fn read(server: &Server, body: &mut Body, ticket: &mut Ticket) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame =
            frame.map_err(|cause| Refusal::bad(format_args!("the body is broken: {cause}")))?;
        let data = frame.data_ref().map_or(&[][..], |data| data);
        check_size(server, (bytes.len() + data.len()) as u64)?;
        server.admission.grant(ticket, BODY_COST * data.len())?;
        bytes.extend_from_slice(data);
    }
    Ok(bytes)
}

/// Reads and drops the rest of a refused body. Most clients read no answer before they have sent it
/// all, and would see only a broken connection.
pub fn discard(mut body: Body, headers: &HeaderMap, limit: Duration) {
    if !body.is_end_stream() && !headers.contains_key(header::EXPECT) {
        tokio::spawn(timeout(limit, async move { while let Some(Ok(_)) = body.frame().await {} }));
    }
}
