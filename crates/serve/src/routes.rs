//! The routes, and who may use them.

use std::sync::Arc;

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use serde::Deserialize;
use serde_json::json;
use subtle::ConstantTimeEq;

use crate::connections::Activity;
use crate::protocol::{VERSION, json_response};
use crate::refusal::{Refusal, Result};
use crate::state::{Model, Server};
use crate::{infer, outputs, query};

type Shared = State<Arc<Server>>;
type Named = Result<Path<Name>, PathRejection>;

#[derive(Deserialize)]
struct Name {
    model: String,
    version: Option<String>,
}

pub fn router(server: Arc<Server>) -> Router {
    let mut router = Router::new()
        .route("/v2/health/live", get(async || json_response(r#"{"live":true}"#)))
        .route("/v2/health/ready", get(async |server: Shared| readiness(&server)))
        .route("/v2", get(server_metadata))
        .route("/metrics", get(metrics));
    for model in ["/v2/models/{model}", "/v2/models/{model}/versions/{version}"] {
        router = router
            .route(model, get(model_metadata))
            .route(&format!("{model}/ready"), get(model_ready))
            .route(&format!("{model}/infer"), post(infer));
    }
    router
        .fallback(async |uri: Uri| {
            let cause =
                format!("there is no route {}; inference is at /v2/models/NAME/infer", uri.path());
            Refusal::new(StatusCode::NOT_FOUND, cause)
        })
        .method_not_allowed_fallback(async |method: Method| {
            Refusal::new(
                StatusCode::METHOD_NOT_ALLOWED,
                format!("this route does not take {method}"),
            )
        })
        .with_state(server)
}

impl Server {
    /// Every route but those of health calls this first.
    fn authorize(&self, headers: &HeaderMap) -> Result<()> {
        let Some(token) = &self.token else { return Ok(()) };
        let given = headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '));
        match given {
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

    fn check_name(&self, name: Named) -> Result<()> {
        let Path(Name { model, version }) = name.map_err(Refusal::bad)?;
        let cause = match version {
            _ if model != self.name => {
                format!("there is no model `{model}`; this server has `{}`", self.name)
            }
            Some(version) if version != VERSION => {
                format!("there is no version {version}, only {VERSION}")
            }
            _ => return Ok(()),
        };
        Err(Refusal::new(StatusCode::NOT_FOUND, cause))
    }

    fn model(&self, headers: &HeaderMap, name: Named) -> Result<&Model> {
        self.authorize(headers)?;
        self.check_name(name)?;
        self.model.get().ok_or_else(|| Refusal::busy("the model is still loading"))
    }
}

/// The protocol says no with a status from 400 on.
fn readiness(server: &Server) -> (StatusCode, Response) {
    let ready = server.model.get().is_some();
    let status = if ready { StatusCode::OK } else { StatusCode::BAD_REQUEST };
    (status, json_response(json!({ "ready": ready })))
}

async fn server_metadata(server: Shared, headers: HeaderMap) -> Result<Response> {
    server.authorize(&headers)?;
    Ok(json_response(json!({
        "name": "halograph", "version": env!("CARGO_PKG_VERSION"), "extensions": ["binary_tensor_data"],
    })))
}

async fn model_ready(server: Shared, name: Named, headers: HeaderMap) -> Result<Response> {
    server.authorize(&headers)?;
    server.check_name(name)?;
    let ready = json!({ "name": server.name, "ready": server.model.get().is_some() });
    Ok((readiness(&server).0, json_response(ready)).into_response())
}

async fn model_metadata(server: Shared, name: Named, headers: HeaderMap) -> Result<Response> {
    let metadata = &server.model(&headers, name)?.metadata;
    Ok(json_response(json!({
        "name": server.name,
        "versions": [VERSION],
        "platform": "halograph",
        "inputs": query::describe(metadata),
        "outputs": outputs::describe(metadata),
        "parameters": metadata.facts(),
    })))
}

async fn infer(
    server: Shared,
    name: Named,
    Extension(connection): Extension<Activity>,
    request: Request,
) -> Response {
    let clock = std::time::Instant::now();
    let (head, mut body) = request.into_parts();
    let answer = async {
        let model = server.model(&head.headers, name)?;
        infer::answer(&server, model, &connection, &head.headers, &mut body).await
    };
    let response = answer.await.unwrap_or_else(|refusal| {
        infer::discard(body, &head.headers, server.limits.timeout);
        refusal.into_response()
    });
    server.metrics.requests.with_label_values(&[response.status().as_str()]).inc();
    server.metrics.seconds.observe(clock.elapsed().as_secs_f64());
    response
}

async fn metrics(server: Shared, headers: HeaderMap) -> Result<Response> {
    server.authorize(&headers)?;
    let metrics = &server.metrics;
    let model = server.model.get();
    metrics.in_flight.set(server.admission.in_flight() as i64);
    metrics.slots_taken.set(model.map_or(0, |model| model.batcher.slots_taken() as i64));
    let text = metrics.text().map_err(Refusal::failed)?;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response())
}
