//! Generates the OpenAPI document from the request and response types of the routes.

use parvecmf::{Basis, Column, Explanation, Status};
use schemars::{SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use super::{
    guard::Guard,
    limits,
    parameters::list_properties,
    response::HttpError,
    routes::{Endpoint, QueryEndpoint, ROUTES, Route},
};

pub fn build_document(guard: &Guard) -> Value {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let mut generator =
        settings.with(|settings| settings.definitions_path = "/components/schemas".into()).into_generator();
    let paths =
        Map::from_iter(ROUTES.iter().map(|route| (route.path.to_owned(), describe_operations(route, &mut generator))));
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "parvecmf",
            "version": env!("CARGO_PKG_VERSION"),
            "description": env!("CARGO_PKG_DESCRIPTION"),
        },
        "paths": paths,
        "components": {
            "schemas": generator.take_definitions(true),
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
        },
        "security": if guard.has_token() { json!([{ "token": [] }]) } else { json!([]) },
    })
}

fn describe_operations(Route { path, summary, endpoint }: &Route, generator: &mut SchemaGenerator) -> Value {
    let to_json_content = |schema: Value| json!({ "application/json": { "schema": schema } });
    let content = match endpoint {
        Endpoint::Query(query) if query.row_layouts.is_empty() => {
            to_json_content(generator.subschema_for::<Explanation>().into())
        }
        Endpoint::Query(query) => to_json_content(build_results_schema(query, generator)),
        Endpoint::Status => to_json_content(generator.subschema_for::<Status>().into()),
        Endpoint::Health | Endpoint::OpenApi => to_json_content(json!({ "type": "object" })),
        Endpoint::Metrics => json!({ "text/plain": { "schema": { "type": "string" } } }),
    };
    let error_content = to_json_content(generator.subschema_for::<HttpError>().into());
    let responses = json!({
        "200": { "description": summary, "content": content },
        "400": { "description": "The request is invalid or exceeds a limit", "content": error_content },
        "404": { "description": "An id, or every word of the text, is unknown", "content": error_content },
        "default": {
            "description": "The request is not authorized, or the store is unavailable",
            "content": error_content,
        },
    });
    let name = path.trim_matches('/').replace('.', "_");
    let mut operations = json!({ "get": { "operationId": name, "summary": summary, "responses": responses } });
    if let Endpoint::Query(query) = endpoint {
        let fields = Map::from_iter(list_properties(query).filter_map(add_limits_to_schema));
        let required = query.schema["required"].as_array().cloned().unwrap_or_default();
        let describe_parameter = |(name, schema): (&String, &Value)| {
            let (is_required, description) = (required.contains(&json!(name)), &schema["description"]);
            json!({
                "name": name,
                "in": "query",
                "required": is_required,
                "description": description,
                "schema": schema,
            })
        };
        // A query string cannot encode `pairs`.
        operations["get"]["parameters"] =
            fields.iter().filter(|(name, _)| *name != "pairs").map(describe_parameter).collect();
        let body =
            json!({ "type": "object", "properties": fields, "required": required, "additionalProperties": false });
        operations["post"] = json!({
            "operationId": format!("{name}_by_post"),
            "summary": summary,
            "requestBody": { "required": true, "content": to_json_content(body) },
            "responses": responses,
        });
    }
    operations
}

fn add_limits_to_schema((name, schema): (&str, &Value)) -> Option<(String, Value)> {
    let mut schema = schema.clone();
    match name {
        "all" => return None,
        "n" => schema["maximum"] = limits::MAX_LIST_LENGTH.into(),
        "offset" => schema["maximum"] = limits::MAX_OFFSET.into(),
        "text" => schema["maxLength"] = limits::MAX_TEXT_CHARS.into(),
        "user" | "item" | "liked" if schema["type"] == "array" => {
            schema["maxItems"] = limits::MAX_PARAMETER_VALUES.into()
        }
        _ => {}
    }
    Some((name.to_owned(), schema))
}

fn build_results_schema(query: &QueryEndpoint, generator: &mut SchemaGenerator) -> Value {
    let mut get_column_schema = |column: Column| match column {
        Column::User | Column::Item | Column::Source => generator.subschema_for::<String>(),
        Column::Rank => generator.subschema_for::<usize>(),
        Column::Score => generator.subschema_for::<f32>(),
        Column::Stars => generator.subschema_for::<Option<f32>>(),
        Column::Basis => generator.subschema_for::<Basis>(),
        Column::Title => generator.subschema_for::<Option<String>>(),
    };
    let mut row_schemas = Vec::from_iter(query.row_layouts.iter().map(|columns| {
        let properties =
            Map::from_iter(columns.iter().map(|&column| (column.name().to_owned(), get_column_schema(column).into())));
        json!({ "type": "object", "required": Vec::from_iter(properties.keys()), "properties": properties })
    }));
    let row_schema = if row_schemas.len() == 1 { row_schemas.remove(0) } else { json!({ "oneOf": row_schemas }) };
    json!({
        "type": "object",
        "required": ["results"],
        "properties": {
            "results": { "type": "array", "items": row_schema },
            "warnings": generator.subschema_for::<Vec<String>>(),
        },
    })
}
