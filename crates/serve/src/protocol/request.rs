//! From a request's body to its named inputs, whose values are not yet read.

use axum::http::HeaderMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::JSON_LENGTH;
use super::values::{Data, Input};
use crate::refusal::{Refusal, Result};

pub struct Request<'a> {
    pub id: Option<String>,
    pub inputs: Vec<Input<'a>>,
    /// Those that it names, and whether each is to be binary.
    pub outputs: Vec<(String, bool)>,
    /// Whether the others are.
    pub binary: bool,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `inputs`")]
struct Head<'a> {
    id: Option<String>,
    parameters: Option<Parameters>,
    #[serde(borrow)]
    inputs: Vec<InputHead<'a>>,
    outputs: Option<Vec<OutputHead>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an input with `name`, `shape`, `datatype` and `data`")]
struct InputHead<'a> {
    name: String,
    shape: Vec<usize>,
    datatype: String,
    parameters: Option<Parameters>,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(expecting = "an output with a `name`")]
struct OutputHead {
    name: String,
    parameters: Option<Parameters>,
}

#[derive(Default, Deserialize)]
#[serde(expecting = "an object of parameters")]
struct Parameters {
    binary_data_output: Option<bool>,
    binary_data_size: Option<usize>,
    binary_data: Option<bool>,
    /// Other extensions, which would change what an answer means.
    #[serde(alias = "shared_memory_region")]
    classification: Option<IgnoredAny>,
}

impl<'a> Request<'a> {
    pub fn parse(headers: &HeaderMap, body: &'a [u8]) -> Result<Self> {
        let split = headers.get(JSON_LENGTH).map_or(Some((body, &[][..])), |length| {
            body.split_at_checked(length.to_str().ok()?.parse().ok()?)
        });
        let (json, mut binary) = split.ok_or_else(|| {
            Refusal::bad(format_args!(
                "Inference-Header-Content-Length must be a number up to the body's {} bytes",
                body.len()
            ))
        })?;
        // Editors on Windows start a file with a byte-order mark.
        let head = serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json));
        let Head { id, parameters, inputs, outputs } =
            head.map_err(|cause| Refusal::bad(format_args!("the request is malformed: {cause}")))?;

        let inputs =
            inputs.into_iter().map(|input| input.with_data(&mut binary)).collect::<Result<_>>()?;
        if !binary.is_empty() {
            return Err(Refusal::bad(format_args!(
                "the body's last {} bytes belong to no input",
                binary.len()
            )));
        }
        let binary = parameters.and_then(|all| all.binary_data_output).unwrap_or(false);
        let outputs = outputs.into_iter().flatten().map(|OutputHead { name, parameters }| {
            match parameters.unwrap_or_default() {
                Parameters { classification: None, binary_data, .. } => Ok((name, binary_data.unwrap_or(binary))),
                _ => Err(Refusal::bad(format_args!("the output {name} asks for classification or shared memory, which this server lacks"))),
            }
        });
        Ok(Self { id, inputs, outputs: outputs.collect::<Result<_>>()?, binary })
    }
}

impl<'a> InputHead<'a> {
    /// Takes its share of `binary`, if it has one.
    fn with_data(self, binary: &mut &'a [u8]) -> Result<Input<'a>> {
        let InputHead { name, shape, datatype, parameters, data } = self;
        let data = match (data, parameters.and_then(|all| all.binary_data_size)) {
            (Some(json), None) => Data::Json(json.get()),
            (None, Some(size)) => Data::Binary(binary.split_off(..size).ok_or_else(|| {
                Refusal::bad(format_args!("{name} has a binary_data_size of {size}, but only {} bytes are left after the JSON", binary.len()))
            })?),
            _ => return Err(Refusal::bad(format_args!("{name} needs either data or a binary_data_size"))),
        };
        Ok(Input { name, shape, datatype, data })
    }
}
