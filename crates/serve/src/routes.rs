//! The routes, and who may use them.

use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use halograph::serving::{Question, Verb};
use serde::Deserialize;
use serde_json::json;

use crate::connections::Activity;
use crate::protocol::{VERSION, json_response};
use crate::refusal::{Refusal, Result};
use crate::rows::{self, Route};
use crate::state::{Model, Server};
use crate::{body, infer, outputs, query};

type Shared = State<Arc<Server>>;
type Named = Result<Path<Name>, PathRejection>;

#[derive(Deserialize)]
struct Name {
    model: String,
    version: Option<String>,
}

pub fn router(server: Arc<Server>) -> Router {
    let rows =
        |route| move |server, connection, request| with_rows(server, route, connection, request);
    let mut router = Router::new()
        .route("/v1/predict", post(rows(Route::Ask(Question::Predict))))
        .route("/v1/recommend", post(rows(Route::Ask(Question::Recommend))))
        .route(
            "/v1/rows",
            post(rows(Route::Change(Verb::Put))).delete(rows(Route::Change(Verb::Remove))),
        )
        .route("/v1/status", get(status))
        .route("/openapi.json", get(openapi))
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
                format!("there is no route {}; rows go to /v1/predict, and inference is at /v2/models/NAME/infer", uri.path());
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
    /// The response for an `answer` to a request that came at `clock`, and may have more of its `body`.
    fn conclude(
        &self,
        answer: Result<Response>,
        body: Body,
        headers: &HeaderMap,
        clock: Instant,
    ) -> Response {
        let response = answer.unwrap_or_else(|refusal| {
            body::discard(body, headers, self.limits.timeout);
            refusal.into_response()
        });
        self.metrics.requests.with_label_values(&[response.status().as_str()]).inc();
        self.metrics.seconds.observe(clock.elapsed().as_secs_f64());
        response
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

    fn named_model(&self, headers: &HeaderMap, name: Named) -> Result<Arc<Model>> {
        self.access.authorize(headers)?;
        self.check_name(name)?;
        self.model()
    }
}

/// The protocol says no with a status from 400 on.
fn readiness(server: &Server) -> (StatusCode, Response) {
    let ready = server.model().is_ok();
    let status = if ready { StatusCode::OK } else { StatusCode::BAD_REQUEST };
    (status, json_response(json!({ "ready": ready })))
}

async fn server_metadata(server: Shared, headers: HeaderMap) -> Result<Response> {
    server.access.authorize(&headers)?;
    Ok(json_response(json!({
        "name": "halograph", "version": env!("CARGO_PKG_VERSION"), "extensions": ["binary_tensor_data"],
    })))
}

async fn model_ready(server: Shared, name: Named, headers: HeaderMap) -> Result<Response> {
    server.access.authorize(&headers)?;
    server.check_name(name)?;
    let ready = json!({ "name": server.name, "ready": server.model().is_ok() });
    Ok((readiness(&server).0, json_response(ready)).into_response())
}

async fn model_metadata(server: Shared, name: Named, headers: HeaderMap) -> Result<Response> {
    let served = &server.named_model(&headers, name)?.served;
    let tensors = served
        .takes_tensors()
        .then(|| (query::describe(served), outputs::describe(&served.metadata)));
    let (inputs, outputs) = tensors.unwrap_or((json!([]), json!([])));
    Ok(json_response(json!({
        "name": server.name,
        "versions": [VERSION],
        "platform": "halograph",
        "inputs": inputs,
        "outputs": outputs,
        "parameters": served.metadata.facts(),
    })))
}

async fn infer(
    server: Shared,
    name: Named,
    Extension(connection): Extension<Activity>,
    request: Request,
) -> Response {
    let clock = Instant::now();
    let (head, mut body) = request.into_parts();
    let answer = async {
        let model = server.named_model(&head.headers, name)?;
        infer::answer(&server, &model, &connection, &head.headers, &mut body).await
    };
    let answer = answer.await;
    server.conclude(answer, body, &head.headers, clock)
}

async fn with_rows(
    server: Shared,
    route: Route,
    Extension(connection): Extension<Activity>,
    request: Request,
) -> Response {
    let clock = Instant::now();
    let (head, mut body) = request.into_parts();
    let answer = rows::answer(&server, route, &connection, &head.headers, &mut body).await;
    server.conclude(answer, body, &head.headers, clock)
}

async fn status(server: Shared, headers: HeaderMap) -> Result<Response> {
    server.access.authorize(&headers)?;
    server.model()?;
    Ok(json_response(server.host.status().unwrap_or_default()))
}

async fn openapi(server: Shared, headers: HeaderMap) -> Result<Response> {
    server.access.authorize(&headers)?;
    let served = &server.model()?.served;
    Ok(json_response(served.openapi(
        &server.name,
        server.host.is_live(),
        server.access.has_token(),
    )))
}

async fn metrics(server: Shared, headers: HeaderMap) -> Result<Response> {
    server.access.authorize(&headers)?;
    let metrics = &server.metrics;
    let model = server.model();
    metrics.in_flight.set(server.admission.in_flight() as i64);
    metrics.slots_taken.set(model.map_or(0, |model| model.batcher.slots_taken() as i64));
    let text = metrics.text().map_err(Refusal::failed)?;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response())
}
