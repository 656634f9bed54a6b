//! One request for inference, from its body to its answer.

use std::future::pending;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::Response;
use halograph::serving::Limits;
use http_body_util::BodyExt;
use tokio::time::{sleep, timeout};

use crate::admission::Ticket;
use crate::batcher::Arrival;
use crate::connections::Activity;
use crate::outputs::Wanted;
use crate::protocol::{Request, respond};
use crate::query::Query;
use crate::refusal::{Refusal, Result};
use crate::state::{Model, Server};

/// The memory for each byte of a body: itself, and the numbers that it is read into.
const BODY_COST: usize = 5;
/// An upload is slow after this fraction of `timeout`.
const SLOW: u32 = 30;

pub async fn answer(
    server: &Server,
    model: &Model,
    connection: &Activity,
    headers: &HeaderMap,
    body: &mut Body,
) -> Result<Response> {
    let Model { metadata, batcher } = model;
    if headers.get(header::CONTENT_ENCODING).is_some_and(|coding| coding != "identity") {
        return Err(Refusal::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "send the body without compression",
        ));
    }
    check_size(server, body.size_hint().lower())?;
    let mut ticket = server.admission.admit(connection).await?;
    let mut arrival = Some(batcher.expect());
    let bytes = tokio::select! {
        biased;
        bytes = read(server, body, &mut ticket) => bytes?,
        cause = impatience(server, &mut arrival) => {
            return Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, cause));
        }
    };
    let arrival = arrival.unwrap_or_else(|| batcher.expect());

    let request = Request::parse(headers, &bytes)?;
    let query = Query::new(&request, metadata)?;
    let wanted = Wanted::new(&request, metadata)?;
    let id = request.id;
    drop(bytes);
    server.admission.grant(&mut ticket, query.bytes() + wanted.bytes(query.nodes(), metadata))?;

    let answers = match query {
        Query::Known(nodes) => batcher.known(nodes, wanted.embeddings(), arrival).await,
        Query::New(nodes) => batcher.new_nodes(nodes, metadata, wanted.embeddings(), arrival).await,
    }?;
    Ok(respond(&server.name, id, wanted.outputs(answers, metadata)?, ticket))
}

/// Ends, with the cause, once a body has taken too long. Batches stop waiting for it far sooner.
async fn impatience(server: &Server, arrival: &mut Option<Arrival<'_>>) -> String {
    let Limits { timeout: limit, max_delay, .. } = server.limits;
    let stop_holding_batches = async {
        sleep(max_delay).await;
        *arrival = None;
        pending().await
    };
    let make_way = async {
        sleep(limit / SLOW).await;
        server.admission.shortage().await;
    };
    tokio::select! {
        never = stop_holding_batches => never,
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
