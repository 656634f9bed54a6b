//! The requests that have rows in plain JSON, from their bodies to their answers.

use std::sync::Arc;

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use halograph::serving::{self, Lane, Outcome, Question, Verb};
use serde_json::Value;

use crate::admission::Ticket;
use crate::body;
use crate::connections::Activity;
use crate::protocol::held_json_response;
use crate::refusal::{Refusal, Result};
use crate::state::Server;

/// The memory for each byte of JSON once it is parsed, beside what the body itself is granted.
const JSON_COST: usize = 8;

#[derive(Clone, Copy)]
pub enum Route {
    Ask(Question),
    Change(Verb),
}

pub async fn answer(
    server: &Server,
    route: Route,
    connection: &Activity,
    headers: &HeaderMap,
    body: &mut Body,
) -> Result<Response> {
    match route {
        Route::Ask(_) => server.access.authorize_rows(headers)?,
        Route::Change(_) if server.host.is_live() => server.access.authorize_change(headers)?,
        Route::Change(_) => {
            server.access.authorize(headers)?;
            return Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "this server stores no rows; start it with --live DIR",
            ));
        }
    }
    drop(server.model()?);
    let mut ticket = body::admit(server, connection, headers, body).await?;
    let bytes = body::receive(server, body, &mut ticket, || {}).await?;
    server.admission.grant(&mut ticket, JSON_COST * bytes.len())?;
    let json = Arc::new(serving::parse(&bytes)?);
    drop(bytes);
    let outcome = match route {
        Route::Ask(question) => ask(server, question, json, &mut ticket).await?,
        Route::Change(verb) => {
            let host = server.host.clone();
            server.lanes.writes.run(move || host.write(verb, &json)).await??
        }
    };
    match outcome {
        Outcome::Done(json) => Ok(held_json_response(json, ticket)),
        Outcome::TooLarge(cause) => Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, cause)),
        Outcome::Unstored(cause) => Err(Refusal::new(StatusCode::INSUFFICIENT_STORAGE, cause)),
        Outcome::TooMuchWork => unreachable!("the slow lane has no limit of work"),
    }
}

async fn ask(
    server: &Server,
    question: Question,
    json: Arc<Value>,
    ticket: &mut Ticket,
) -> Result<Outcome> {
    let (served, own) = (server.model()?.served.clone(), json.clone());
    server.admission.grant(ticket, served.answer_bytes(question, &json))?;
    match server.lanes.quick.run(move || served.answer(question, &own, Lane::Quick)).await?? {
        Outcome::TooMuchWork => {
            // Otherwise long requests would take all places, and short ones be refused.
            let _place = server.admission.slow_place()?;
            server.metrics.slow_requests.inc();
            let served = server.host.caught_up();
            Ok(server
                .lanes
                .slow
                .run(move || served().answer(question, &json, Lane::Slow))
                .await??)
        }
        outcome => Ok(outcome),
    }
}
