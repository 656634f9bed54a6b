//! Tensors in JSON, or after it as the binary extension has them. It knows nothing of graphs.

mod request;
mod response;
mod values;

pub use self::request::Request;
pub use self::response::{Output, datatype, held_json_response, json_response, respond};
pub use self::values::{Input, Value};

/// The one version of the model.
pub const VERSION: &str = "1";

/// The bytes of a body's JSON, where binary data follows it.
const JSON_LENGTH: &str = "inference-header-content-length";
