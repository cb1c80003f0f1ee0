use std::{fs, path::Path};

use serde_json::{Value, json};

use super::{
    executor::WriteExecutor,
    overrides::SettingOverrides,
    request::{EvaluateRequest, IngestRequest, InputRequest, WriteRequest},
    writer::Writer,
};
use crate::{Error, IfLocked, Invalid, Method, Protocol, Settings, input::Reject};

fn parse_request(json: Value) -> Result<WriteRequest, String> {
    serde_json::from_value(json).map_err(|cause| cause.to_string())
}

/// Builds an ingest of `dump.csv` in `directory`: 20 valid rows, then `extra_rows`.
fn build_ingest(directory: &Path, extra_rows: &str, fields: Value) -> IngestRequest {
    let valid_rows = String::from_iter((0..20).map(|index| format!("user-{index},item-{},4\n", index % 4)));
    let path = directory.join("dump.csv");
    fs::write(&path, format!("user,item,rating\n{valid_rows}{extra_rows}")).unwrap();
    let mut request: IngestRequest = serde_json::from_value(fields).unwrap();
    request.input.sources = vec![path.into()];
    request
}

#[test]
fn overrides_keep_reset_or_fix_each_setting() {
    let saved = Settings { dims: 8, window: 2, epochs: Some(3), iterations: Some(4), ..Settings::default() };
    let overrides = json!({"dims": "auto", "epochs": null, "seed": 9, "lambda_user": 0.1});
    let resolved = serde_json::from_value::<SettingOverrides>(overrides).unwrap().apply_to(&saved);
    assert_eq!(resolved, Settings { dims: 64, epochs: None, seed: 9, lambda_user: Some(0.1), ..saved });
}

#[test]
fn invalid_json_error_names_field_and_value() {
    for (request, expected) in [
        (json!({"write": "train", "settings": {"dims": "many"}}), r#"dims cannot be "many""#),
        (json!({"write": "train", "settings": {"dimms": 3}}), r#"setting "dimms""#),
        (json!({"write": "ingest", "kind": "rows"}), r#"kind cannot be "rows": expected one of reviews, events"#),
        (json!({"write": "ingest", "scale": [5, 1]}), "scale cannot be (5, 1)"),
        (json!({"write": "ingest", "replase": true}), "replase"),
        (json!({"write": "catalog", "columns": {"item": 1}}), r#"columns["item"] cannot be 1"#),
        (json!({"write": "evaluate", "dims": [8, -1]}), "dims cannot be -1"),
    ] {
        let message = parse_request(request).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn json_cannot_name_a_file() {
    for (operation, field) in [
        ("ingest", "sources"),
        ("ingest", "rejects_file"),
        ("catalog", "rejects_file"),
        ("evaluate", "test"),
        ("evaluate", "lists"),
        ("evaluate", "report"),
        ("backup", "target"),
    ] {
        let message = parse_request(json!({"write": operation, field: "file"})).unwrap_err();
        assert!(message.contains(&format!("unknown field `{field}`")), "{message}");
    }
}

#[test]
fn evaluation_defaults_depend_on_test_rows_and_model() {
    let resolve_options = |request: EvaluateRequest| request.resolve_options(&Settings::default()).unwrap();
    let parse_options = |fields| resolve_options(serde_json::from_value(fields).unwrap());
    let defaults = parse_options(json!({}));
    assert_eq!((defaults.protocol, defaults.folds, defaults.models), (Protocol::Cv, 5, vec![]));
    assert_eq!(parse_options(json!({"settings": {"model": "paper"}})).models, [Method::Paper]);
    assert_eq!(parse_options(json!({"settings": {"model": "auto"}})).models, [Method::Blend]);
    assert_eq!(parse_options(json!({"settings": {"model": "paper"}, "models": ["blend"]})).models, [Method::Blend]);
    assert_eq!(parse_options(json!({"dims": [8, "auto"]})).dims, [8, 64]);

    let directory = tempfile::tempdir().unwrap();
    let test = build_ingest(directory.path(), "", json!({})).input.sources.pop();
    let options = resolve_options(EvaluateRequest { test, ..EvaluateRequest::default() });
    assert_eq!((options.protocol, options.test.len()), (Protocol::Test, 20));
}

#[test]
fn dry_run_validates_settings_like_ingest() {
    let directory = tempfile::tempdir().unwrap();
    let executor = WriteExecutor::new(directory.path().join("store"));
    let execute_ingest = |fields| executor.execute(&WriteRequest::Ingest(build_ingest(directory.path(), "", fields)));
    execute_ingest(json!({"settings": {"dims": 4, "window": 2}})).unwrap();
    for dry_run in [true, false] {
        execute_ingest(json!({"dry_run": dry_run, "settings": {"dims": 4}})).unwrap();
        let error = execute_ingest(json!({"dry_run": dry_run, "settings": {"dims": 8}})).unwrap_err();
        assert!(matches!(error, Error::Invalid(Invalid::SettingDiffers { .. })), "{error}");
    }
}

#[test]
fn invalid_request_fails_before_taking_writer_lock() {
    let directory = tempfile::tempdir().unwrap();
    let _lock_holder = Writer::create(&directory).unwrap();
    let executor = WriteExecutor::new(&directory).with_if_locked(IfLocked::Fail);
    let execute_train = |dims: usize| {
        executor.execute(&parse_request(json!({"write": "train", "settings": {"dims": dims}})).unwrap()).unwrap_err()
    };
    assert!(matches!(execute_train(0), Error::Invalid(Invalid::OutOfRange { setting: "dims", .. })));
    assert!(matches!(execute_train(8), Error::Locked { .. }));
}

#[test]
fn rejects_file_has_every_row_and_response_has_max_rejects() {
    let directory = tempfile::tempdir().unwrap();
    let rejects_path = directory.path().join("rejects.csv");
    let request = build_ingest(directory.path(), "=ann,\"tea, green\",lots\nbob,,3\n", json!({"dry_run": true}));
    let input = InputRequest { rejects_file: Some(rejects_path.clone()), max_rejects: Some(1), ..request.input };
    let request = WriteRequest::Ingest(IngestRequest { input, ..request });
    let response = WriteExecutor::new(directory.path().join("store")).execute(&request).unwrap();
    assert!(matches!(response.rejects.as_deref(), Some([Reject { line: 22, .. }])));

    let rejects_csv = fs::read_to_string(rejects_path).unwrap();
    let [header, first, second] = Vec::from_iter(rejects_csv.lines())[..] else { panic!("{rejects_csv}") };
    assert_eq!(header, "file,line,cause,row");
    assert!(first.ends_with(r#","'=ann,""tea, green"",lots""#) && second.ends_with(r#","bob,,3""#), "{rejects_csv}");
}
