//! `/openapi.json`: the routes for rows, with this model's columns.

use serde_json::{Map, Value, json};

use super::answers::Question;
use super::served::Served;
use super::spread::Spread;
use crate::objectives::Cells;

fn object(properties: impl IntoIterator<Item = (String, Value)>) -> Value {
    json!({ "type": "object", "properties": Map::from_iter(properties) })
}

fn typed<const N: usize>(properties: [(&str, &str); N]) -> impl Iterator<Item = (String, Value)> {
    let schema = |kind| match kind {
        "id" => json!({ "type": ["string", "number"] }),
        "strings" => list(json!({ "type": "string" })),
        "numbers" => list(json!({ "type": "number" })),
        kind => json!({ "type": kind }),
    };
    properties.into_iter().map(move |(name, kind)| (name.into(), schema(kind)))
}

fn list(items: Value) -> Value {
    json!({ "type": "array", "items": items })
}

fn operation(summary: &str, request: Option<Value>, answer: Value) -> Value {
    let content = |schema| json!({ "application/json": { "schema": schema } });
    let error = content(object(typed([("error", "string")])));
    let mut operation = json!({
        "summary": summary,
        "responses": {
            "200": { "description": "Done", "content": content(answer) },
            "default": { "description": "The cause. That of a 400 names the row and the field", "content": error },
        },
    });
    if let Some(mut request) = request {
        request["additionalProperties"] = false.into();
        operation["requestBody"] = json!({ "required": true, "content": content(request) });
    }
    operation
}

impl Served {
    /// For a server of this `name`, which may be live and may ask for a token.
    pub fn openapi(&self, name: &str, is_live: bool, has_token: bool) -> Value {
        let (mut schemas, is_database) = {
            let graph = self.graph();
            (graph.row_schemas(), graph.layout().is_database)
        };
        let questions = schemas.pop_if(|_| self.metadata.model.schema.entity().is_some());
        let lists = schemas.into_iter().map(|(name, row)| (name, list(row)));
        let rows = if is_database { vec![("rows".into(), object(lists))] } else { lists.collect() };
        let request = |question| {
            let field = |&name: &&str| match name {
                "ids" => list(json!({ "type": ["string", "integer"] })),
                "pairs" => list(object(typed([("source", "id"), ("target", "id")]))),
                "type" => {
                    json!({ "type": "string", "description": "The column of the edges that the ids are from" })
                }
                "questions" => list(questions.clone().unwrap_or_default().1),
                _ => json!({ "type": "integer", "minimum": 1 }),
            };
            let tried = rows.iter().filter(|_| !is_database || self.links.is_none()).cloned();
            Some(object(
                self.fields(question)
                    .iter()
                    .map(|name| (name.to_string(), field(name)))
                    .chain(tried),
            ))
        };
        let remarks = || typed([("warnings", "strings"), ("pending", "integer")]);
        let answer =
            |name: &str, row| object([(name.into(), list(row))].into_iter().chain(remarks()));

        let summary = "Answers as if the rows were added, and stores nothing";
        let status = [
            ("nodes", "integer"),
            ("edges", "integer"),
            ("pending", "integer"),
            ("model", "string"),
            ("version", "integer"),
            ("live", "boolean"),
            ("folding", "boolean"),
        ];
        let mut paths = json!({
            "/v1/predict": { "post": operation(summary, request(Question::Predict), answer("predictions", self.prediction_schema())) },
            "/v1/status": { "get": operation("The graph, and the changes that answers do not show yet", None, object(typed(status))) },
        });
        if self.links.is_some() {
            let row = object(typed([
                ("source", "id"),
                ("target", "id"),
                ("rank", "integer"),
                ("score", "number"),
                ("basis", "string"),
                ("type", "string"),
            ]));
            let summary = "The best new targets of each source, or the nodes that are most like it";
            paths["/v1/recommend"] = json!({ "post": operation(summary, request(Question::Recommend), answer("recommendations", row)) });
        }
        if is_live {
            let change = |summary| {
                operation(
                    summary,
                    Some(object(rows.clone())),
                    object(typed([("changed", "integer")]).chain(remarks())),
                )
            };
            paths["/v1/rows"] =
                json!({ "post": change("Adds or changes rows"), "delete": change("Removes rows") });
        }
        let mut all = json!({ "openapi": "3.1.0", "info": { "title": name, "version": env!("CARGO_PKG_VERSION") }, "paths": paths });
        if has_token {
            all["components"] =
                json!({ "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } } });
            all["security"] = json!([{ "token": [] }]);
        }
        all
    }

    fn prediction_schema(&self) -> Value {
        if self.links.is_some() {
            let of_pairs =
                [("source", "id"), ("target", "id"), ("score", "number"), ("basis", "string")];
            return object(typed(of_pairs).chain(typed([
                ("id", "id"),
                ("type", "string"),
                ("prior", "number"),
                ("embedding", "numbers"),
            ])));
        }
        let reply =
            self.predictions(&[], Vec::new(), &Spread::default()).expect("no output is infinite");
        let classes = self.metadata.model.schema.labels.as_ref().map(|labels| &labels.names);
        let column = |(name, cells): (String, Cells)| {
            let schema = match cells {
                Cells::Text(_) if name == "prediction" => {
                    json!({ "type": "string", "enum": classes })
                }
                Cells::Text(_) => json!({ "type": "string" }),
                Cells::Whole(_) => json!({ "type": "integer" }),
                _ => json!({ "type": "number" }),
            };
            (name, schema)
        };
        let own = reply
            .values
            .into_iter()
            .map(|(name, _)| (name.into(), json!({ "type": ["string", "number", "null"] })));
        object(own.chain(reply.sheet.into_iter().map(column)))
    }
}
