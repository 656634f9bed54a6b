//! From named outputs to a response.

use axum::body::{Body, Bytes};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use halograph::serving::Cells;
use serde::Serialize;

use super::{JSON_LENGTH, VERSION};

const JSON: &str = "application/json";

pub struct Output {
    pub name: &'static str,
    pub shape: Vec<usize>,
    pub cells: Cells,
    pub binary: bool,
}

#[derive(Serialize)]
struct Head<'a> {
    model_name: &'a str,
    model_version: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    outputs: Vec<OutputHead<'a>>,
}

#[derive(Serialize)]
struct OutputHead<'a> {
    name: &'a str,
    datatype: &'a str,
    shape: &'a [usize],
    #[serde(flatten)]
    content: Content<'a>,
}

#[derive(Serialize)]
enum Content<'a> {
    #[serde(rename = "data")]
    Text(&'a [String]),
    #[serde(rename = "data")]
    Whole(&'a [i64]),
    #[serde(rename = "data")]
    Real(&'a [f32]),
    #[serde(rename = "parameters")]
    Binary { binary_data_size: usize },
}

/// A body, and what lives until it has been sent.
struct Holding<T> {
    body: Vec<u8>,
    _held: T,
}

impl<T> AsRef<[u8]> for Holding<T> {
    fn as_ref(&self) -> &[u8] {
        &self.body
    }
}

pub fn json_response(json: impl ToString) -> Response {
    ([(CONTENT_TYPE, JSON)], json.to_string()).into_response()
}

/// `held` is dropped when the answer has been sent, or the client has gone.
pub fn held_json_response(body: Vec<u8>, held: impl Send + 'static) -> Response {
    ([(CONTENT_TYPE, JSON)], Bytes::from_owner(Holding { body, _held: held })).into_response()
}

pub fn datatype(cells: &Cells) -> &'static str {
    match cells {
        Cells::Text(_) => "BYTES",
        Cells::Whole(_) => "INT64",
        Cells::Real(_) | Cells::Vectors(_, _) => "FP32",
    }
}

/// `held` is dropped when the answer has been sent, or the client has gone.
pub fn respond(
    model_name: &str,
    id: Option<String>,
    outputs: Vec<Output>,
    held: impl Send + 'static,
) -> Response {
    let mut tail = Vec::new();
    let heads = outputs.iter().map(|Output { name, shape, cells, binary }| {
        let content = match cells {
            _ if *binary => Content::Binary { binary_data_size: append(cells, &mut tail) },
            Cells::Text(all) => Content::Text(all),
            Cells::Whole(all) => Content::Whole(all),
            Cells::Real(all) | Cells::Vectors(_, all) => Content::Real(all),
        };
        OutputHead { name, datatype: datatype(cells), shape, content }
    });
    let head = Head { model_name, model_version: VERSION, id, outputs: heads.collect() };
    let mut body = Vec::with_capacity(1024);
    serde_json::to_writer(&mut body, &head).expect("its keys are text");
    let json_length = body.len();
    body.append(&mut tail);

    let body = Body::from(Bytes::from_owner(Holding { body, _held: held }));
    if !outputs.iter().any(|output| output.binary) {
        return ([(CONTENT_TYPE, JSON)], body).into_response();
    }
    ([(CONTENT_TYPE, "application/octet-stream")], [(JSON_LENGTH, json_length)], body)
        .into_response()
}

/// Gives the bytes that it added.
fn append(cells: &Cells, to: &mut Vec<u8>) -> usize {
    let before = to.len();
    match cells {
        Cells::Text(all) => to
            .extend(all.iter().flat_map(|text| {
                (text.len() as u32).to_le_bytes().into_iter().chain(text.bytes())
            })),
        Cells::Whole(all) => to.extend(all.iter().flat_map(|value| value.to_le_bytes())),
        Cells::Real(all) | Cells::Vectors(_, all) => {
            to.extend(all.iter().flat_map(|value| value.to_le_bytes()))
        }
    }
    to.len() - before
}
