//! One request for inference, from its body to its answer.

use axum::body::Body;
use axum::http::HeaderMap;
use axum::response::Response;

use crate::body;
use crate::connections::Activity;
use crate::outputs::Wanted;
use crate::protocol::{Request, respond};
use crate::query::Query;
use crate::refusal::{Refusal, Result};
use crate::state::{Model, Server};

pub async fn answer(
    server: &Server,
    model: &Model,
    connection: &Activity,
    headers: &HeaderMap,
    body: &mut Body,
) -> Result<Response> {
    let Model { served, batcher } = model;
    let metadata = &served.metadata;
    if !served.takes_tensors() {
        return Err(Refusal::bad(
            "this model takes rows and no tensors, at /v1/predict; /openapi.json describes them",
        ));
    }
    let mut ticket = body::admit(server, connection, headers, body).await?;
    let mut arrival = Some(batcher.expect());
    // Batches stop waiting for a body far sooner than the server does.
    let bytes = body::receive(server, body, &mut ticket, || arrival = None).await?;
    let arrival = arrival.unwrap_or_else(|| batcher.expect());

    let request = Request::parse(headers, &bytes)?;
    let query = Query::new(&request, served)?;
    let wanted = Wanted::new(&request, metadata)?;
    let id = request.id;
    drop(bytes);
    server.admission.grant(&mut ticket, query.bytes() + wanted.bytes(query.nodes(), metadata))?;

    let answers = match query {
        Query::Known(nodes) => batcher.known(nodes, wanted.embeddings(), arrival).await,
        Query::New(nodes) => batcher.new_nodes(nodes, served, wanted.embeddings(), arrival).await,
    }?;
    Ok(respond(&server.name, id, wanted.outputs(answers, metadata)?, ticket))
}
