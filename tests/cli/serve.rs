//! `serve` returns the same rows as the command line, from whichever store is currently at its path.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{
    harness::{FAST_TRAINING_FLAGS, REVIEW_CSV_HEADER, SAMPLE_DATA, TestShop},
    http::Server,
};

fn create_shop_with_catalog() -> (TestShop, Vec<String>) {
    let shop = TestShop::with_sample_data();
    let items = shop.query_items("recommend nobody -n 30");
    let format_entry =
        |(index, item)| format!("{item},Jar № {index} <b>,shelf {},maker {},{index}\n", index % 3, index % 2);
    let entries = String::from_iter(items.iter().enumerate().map(format_entry));
    shop.write_file("catalog.csv", format!("item,title,category,brand,price\n{entries}"));
    shop.run_ok("catalog catalog.csv");
    (shop, items)
}

#[test]
fn get_and_post_return_same_rows_as_cli() {
    let (shop, items) = create_shop_with_catalog();
    let (server, first_item, second_item) = (Server::start(&shop, ""), &items[0], &items[1]);
    shop.write_file("two.txt", format!("{first_item}\n{second_item}\n"));
    let files_before = shop.read_store_files();
    for (command, route, parameters) in [
        ("recommend user-7".into(), "recommend", json!({"user": "user-7"})),
        (
            "recommend user-7 nobody -n 3 --offset 2".into(),
            "recommend",
            json!({"user": ["user-7", "nobody"], "n": 3, "offset": 2}),
        ),
        (
            format!("recommend user-7 --liked {first_item} --liked {second_item} --max-price 20.5"),
            "recommend",
            json!({"user": "user-7", "liked": [first_item, second_item], "max_price": 20.5}),
        ),
        (
            "recommend --text jar --category shelf+1 --brand maker+0".into(),
            "recommend",
            json!({"text": "jar", "category": "shelf 1", "brand": "maker 0"}),
        ),
        (
            "recommend user-7 --only two.txt --include-seen".into(),
            "recommend",
            json!({"users": "user-7", "only": [first_item, second_item], "include-seen": true}),
        ),
        (
            "recommend nobody --exclude two.txt".into(),
            "recommend",
            json!({"user": "nobody", "exclude": [first_item, second_item]}),
        ),
        (
            format!("similar --item {first_item} --per-category 1"),
            "similar",
            json!({"item": first_item, "per_category": 1}),
        ),
        ("similar --user user-7".into(), "similar", json!({"user": "user-7"})),
        ("similar --text jar".into(), "similar", json!({"text": "jar"})),
        (format!("together {first_item} {second_item}"), "together", json!({"item": [first_item, second_item]})),
        (format!("audience {first_item} -n 20"), "audience", json!({"item": first_item, "n": 20})),
        (format!("predict user-7 {first_item}"), "predict", json!({"user": "user-7", "item": first_item})),
    ] {
        let mut query = form_urlencoded::Serializer::new(format!("/{route}?"));
        for (name, values) in parameters.as_object().unwrap() {
            for value in values.as_array().cloned().unwrap_or(vec![values.clone()]) {
                query.append_pair(name, &value.as_str().map_or(value.to_string(), String::from));
            }
        }
        let rows = shop.run_json_rows(&command);
        assert!(!rows.is_empty(), "{command}");
        assert_eq!(server.get(&query.finish()).parse_rows(), rows, "{command}");
        assert_eq!(server.post(&format!("/{route}"), parameters).parse_rows(), rows, "{command}");
    }
    let explanation = server.get(&format!("/explain?user=user-7&item={first_item}")).parse_json();
    assert_eq!(explanation, shop.run_json(&format!("explain user-7 {first_item}")));
    assert_eq!(server.get("/status").parse_json(), shop.run_json("status"));
    assert_eq!(
        server.post("/predict", json!({"pairs": [["user-7", first_item], [7, second_item]]})).parse_rows()[1]["user"],
        "7"
    );
    assert_eq!(
        server.get("/recommend?user=user-7&category=&max_price=&text=").parse_rows(),
        shop.run_json_rows("recommend user-7")
    );
    let response = server.get("/recommend?user=user-7&liked=nothing").parse_json();
    assert_eq!(response["warnings"], json!(["ignored 1 unknown item(s)"]));
    assert!(shop.read_store_files() == files_before);
}

#[test]
fn invalid_request_returns_400_and_unknown_id_404() {
    let shop = TestShop::with_sample_data();
    let server = Server::start(&shop, "");
    for (target, status, expected_message) in [
        ("/recommend", 400, "one of user, text and liked is required"),
        ("/recommend?user=a&n=ten", 400, "n must be a non-negative integer, not \"ten\""),
        ("/recommend?user=a&n=-1", 400, "n must be a non-negative integer"),
        ("/recommend?user=a&n=1&n=2", 400, "twice"),
        ("/recommend?user=a&max_price=NaN", 400, "max_price must be a finite number"),
        ("/recommend?user=a&again=perhaps", 400, "true or false"),
        ("/recommend?user=a&catgory=tea", 400, "catgory"),
        ("/recommend?user=caf%e9", 400, "UTF-8"),
        ("/recommend?user=a&user=b&text=tea", 400, "one user"),
        ("/similar", 400, "exactly one"),
        ("/audience", 400, "item"),
        ("/predict?user=a", 400, "both user and item"),
        ("/similar?item=nothing", 404, "nothing"),
        ("/together?item=nothing", 404, "nothing"),
        ("/explain?user=a&item=nothing", 404, "nothing"),
        ("/ingest", 404, "no such route"),
    ] {
        server.get(target).assert_error(status, expected_message);
    }
    server.post("/recommend", "[1]").assert_error(400, "JSON object");
    server.post("/recommend", json!({"user": 1.5})).assert_error(400, "user must be strings or integers, not 1.5");
    server.connect().send_request("DELETE /recommend", "Host: localhost", "").assert_error(405, "read-only");
    // `only` is a file name on the command line, but over HTTP it is always an id.
    shop.write_file("one.txt", &shop.query_items("recommend nobody")[0]);
    assert!(server.get("/recommend?user=nobody&only=one.txt").parse_rows().is_empty());
}

#[test]
fn no_request_fails_while_the_store_changes_and_is_replaced() {
    let (shop, is_done) = (TestShop::with_sample_data(), AtomicBool::new(false));
    shop.write_reviews("other.jsonl", SAMPLE_DATA.iter().take(900));
    shop.run_ok(&format!("ingest other.jsonl --db other {FAST_TRAINING_FLAGS}"));
    let server = Server::start(&shop, "");
    let assert_matches_cli = |user: &str| {
        assert_eq!(
            server.get(&format!("/recommend?user={user}")).parse_rows(),
            shop.run_json_rows(&format!("recommend {user}"))
        );
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut client = server.connect();
            while !is_done.load(Ordering::Relaxed) {
                assert_eq!(client.get("/recommend?user=user-7").parse_rows().len(), 5);
            }
        });
        let writer_thread = scope.spawn(|| {
            let top_item = &shop.query_items("recommend user-7")[0];
            ["user-7", "newcomer"].into_iter().for_each(assert_matches_cli);
            shop.write_file("day.csv", format!("{REVIEW_CSV_HEADER}newcomer,{top_item},5,,,\n"));
            for change in ["ingest day.csv", &format!("hide {top_item}"), "train", "forget newcomer"] {
                shop.run_ok(change);
                ["user-7", "newcomer"].into_iter().for_each(assert_matches_cli);
            }
            fs::rename(shop.store_path(), shop.join_path("old")).unwrap();
            thread::sleep(Duration::from_millis(100));
            fs::rename(shop.join_path("other"), shop.store_path()).unwrap();
            assert_matches_cli("user-7");
            assert_eq!(server.get("/status").parse_json()["reviews"], shop.run_json("status")["reviews"]);
        });
        let writer_result = writer_thread.join();
        is_done.store(true, Ordering::Relaxed);
        writer_result.unwrap();
    });
}

#[cfg(target_os = "linux")]
#[test]
fn idle_server_closes_deleted_files() {
    let shop = TestShop::with_sample_data();
    let server = Server::start(&shop, "");
    let (process, directory) = (format!("/proc/{}", server.process_id()), shop.join_path("").canonicalize().unwrap());
    let list_open_files = || {
        let descriptors =
            fs::read_dir(format!("{process}/fd")).unwrap().flatten().flat_map(|file| fs::read_link(file.path()));
        let mut open_files = Vec::from_iter(descriptors.map(|path| path.display().to_string()));
        open_files.extend(fs::read_to_string(format!("{process}/maps")).unwrap().lines().map(String::from));
        open_files.retain(|file| file.contains(directory.to_str().unwrap()));
        open_files
    };
    let replace_by_copy = || {
        fs::create_dir(shop.join_path("copy")).unwrap();
        for file in fs::read_dir(shop.store_path()).unwrap().flatten().filter(|file| file.path().is_file()) {
            fs::copy(file.path(), shop.join_path("copy").join(file.file_name())).unwrap();
        }
        fs::remove_dir_all(shop.store_path())
            .and_then(|()| fs::rename(shop.join_path("copy"), shop.store_path()))
            .unwrap();
    };
    for change in [&(|| drop(shop.run_ok("train"))) as &dyn Fn(), &replace_by_copy] {
        server.get("/recommend?user=user-7").parse_rows();
        assert!(list_open_files().iter().any(|file| file.contains("serving.")));
        change();
        let start_time = Instant::now();
        while list_open_files().iter().any(|file| file.ends_with("(deleted)")) {
            assert!(start_time.elapsed() < Duration::from_secs(60), "{:?}", list_open_files());
            thread::sleep(Duration::from_millis(50));
        }
    }
}

#[test]
fn missing_store_returns_503_and_log_contains_no_id() {
    let shop = TestShop::with_sample_data();
    let server = Server::start(&shop, "");
    server.get("/similar?item=private-item").assert_error(404, "private-item");
    assert_eq!(server.get("/private-path").status, 404);
    fs::rename(shop.store_path(), shop.join_path("away")).unwrap();
    server.get("/recommend?user=private-user&text=private").assert_error(503, "no model");
    server.get("/health").assert_error(503, "no model");
    let metrics = server.get("/metrics").body;
    assert!(metrics.contains("parvecmf_model_up 0\n") && !metrics.contains("private"), "{metrics}");
    fs::rename(shop.join_path("away"), shop.store_path()).unwrap();
    assert!(server.get("/metrics").body.contains("parvecmf_model_up 1\n"));
    // The first outage has ended, so the next one gets a new grace period.
    fs::rename(shop.store_path(), shop.join_path("away")).unwrap();
    let mut client = server.connect();
    client.send_raw("GET /health HTTP/1.1\r\n\r\n");
    thread::sleep(Duration::from_millis(100));
    fs::rename(shop.join_path("away"), shop.store_path()).unwrap();
    assert_eq!(client.read_response().parse_json()["status"], "ok");
    server.send_sigterm();
    let log = server.wait_for_exit().stderr;
    assert!(log.contains("store is unavailable") && !log.contains("private"), "{log}");
}

#[test]
fn metrics_count_requests_and_openapi_matches_responses() {
    let (shop, items) = create_shop_with_catalog();
    let server = Server::start(&shop, "");
    let document = server.get("/openapi.json").parse_json();
    let list_keys = |object: &Value| Vec::from_iter(object.as_object().unwrap().keys().cloned());
    let get_response_schema =
        |path: &str| &document["paths"][path]["get"]["responses"]["200"]["content"]["application/json"]["schema"];
    let row = &server.get("/recommend?user=user-7").parse_rows()[0];
    assert_eq!(&server.get("/recommend?user=user-7").parse_rows()[0], row);
    assert_eq!(
        list_keys(&get_response_schema("/recommend")["properties"]["results"]["items"]["properties"]),
        list_keys(row)
    );
    let get_referenced_properties =
        |path| &document.pointer(&get_response_schema(path)["$ref"].as_str().unwrap()[1..]).unwrap()["properties"];
    assert_eq!(
        list_keys(get_referenced_properties("/explain")),
        list_keys(&server.get(&format!("/explain?user=a&item={}", items[0])).parse_json())
    );
    assert!(
        list_keys(&server.get("/status").parse_json())
            .iter()
            .all(|key| get_referenced_properties("/status").get(key).is_some())
    );
    let parameters = document["paths"]["/recommend"]["get"]["parameters"].as_array().unwrap();
    assert!(
        ["user", "liked", "max_price"].iter().all(|name| parameters.iter().any(|parameter| parameter["name"] == *name))
    );

    let metrics = server.get("/metrics").body;
    let get_metric = |name: &str| metrics.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<f64>().ok());
    assert_eq!(get_metric(r#"parvecmf_requests_total{route="/recommend",status="200"}"#), Some(2.0), "{metrics}");
    assert_eq!(get_metric("parvecmf_cached_answers_total"), Some(1.0));
    assert!(get_metric("parvecmf_model_age_seconds").is_some_and(|age| age < 3600.0));
    assert_eq!(get_metric("parvecmf_reviews"), shop.run_json("status")["reviews"].as_f64());
}
