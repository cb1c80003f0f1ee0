//! The access checks, size limits and timeouts of `serve`.

use std::{thread, time::Duration};

use serde_json::json;

use crate::{
    harness::{CommandOutput, TestShop},
    http::Server,
};

const TOKEN: &str = "correct-horse-battery";

#[test]
fn non_loopback_address_requires_token() {
    // With no store, a server that passed the guard would fail before it listened.
    let shop = TestShop::new();
    shop.assert_fails("serve --listen 0.0.0.0:0", 2, "PARVECMF_TOKEN must be set");
    shop.assert_fails("serve --listen 127.0.0.1:0", 1, "no store");
    let output = CommandOutput::wait_for(
        shop.build_command("serve --listen 0.0.0.0:0").env("PARVECMF_TOKEN", "").spawn().unwrap(),
    );
    assert!(output.exit_code == Some(2) && output.stderr.contains("at least 16"), "{}", output.stderr);
}

#[test]
fn every_route_requires_token() {
    let shop = TestShop::with_sample_data();
    let mut command = shop.build_command("serve --listen 127.0.0.1:0");
    command.env("PARVECMF_TOKEN", TOKEN);
    let server = Server::from_command(command);
    for route in ["/recommend?user=a", "/status", "/health", "/metrics", "/openapi.json"] {
        let send_request = |token: &str| {
            server.connect().send_request(
                &format!("GET {route}"),
                &format!("Host: localhost\r\nAuthorization: Bearer {token}"),
                "",
            )
        };
        server.get(route).assert_error(401, "token");
        send_request(&TOKEN[1..]).assert_error(401, "token");
        assert_eq!(send_request(TOKEN).status, 200);
    }
}

#[test]
fn loopback_server_rejects_foreign_host_and_sends_no_cors_headers() {
    let shop = TestShop::with_sample_data();
    let server = Server::start(&shop, "");
    let send_request = |line: &str, headers: &str| server.connect().send_request(line, headers, "");
    for host in
        ["shop.example", "localhost.shop.example:7700", "127.0.0.1.shop.example", "localhost\r\nHost: shop.example"]
    {
        send_request("GET /status", &format!("Host: {host}")).assert_error(403, "Host");
    }
    send_request("GET http://shop.example/status", "Host: localhost").assert_error(403, "Host");
    for host in ["LOCALHOST:80", "127.0.0.1:7700", "[::1]:7700"] {
        let response = send_request("GET /status", &format!("Host: {host}\r\nOrigin: http://shop.example"));
        assert!(response.status == 200 && !response.head.contains("access-control"), "{}", response.head);
    }
    send_request("OPTIONS /recommend", "Host: localhost\r\nOrigin: http://shop.example")
        .assert_error(405, "GET or POST");
}

#[test]
fn request_size_limits_are_inclusive() {
    let shop = TestShop::with_sample_data();
    let server = Server::start(&shop, "");
    let repeat_user = |count: usize| vec!["user-7"; count];
    for excess in [0, 1] {
        for (route, parameters, expected_message) in [
            ("/recommend", json!({"user": "a", "n": 1000 + excess}), "n is over the limit of 1000"),
            ("/recommend", json!({"user": "a", "offset": 10_000 + excess}), "offset"),
            ("/recommend", json!({"user": "a", "text": "é".repeat(1000 + excess)}), "text"),
            ("/recommend", json!({"user": repeat_user(1000 + excess)}), "users"),
            ("/recommend", json!({"user": "a", "liked": repeat_user(1000 + excess)}), "items"),
            ("/recommend", json!({"user": "a", "brand": repeat_user(1000 + excess)}), "brands"),
            ("/recommend", json!({"user": repeat_user(50 + excess), "n": 1000}), "limit of 50000"),
            ("/predict", json!({"pairs": vec![["a", "b"]; 50_000 + excess]}), "pairs"),
            ("/recommend", json!({"user": "a", "all": excess == 1}), "no bound"),
        ] {
            let response = server.post(route, parameters);
            if excess == 1 { response.assert_error(400, expected_message) } else { drop(response.parse_rows()) }
        }
    }
    let post_body_of_size = |bytes: usize| server.post("/recommend?user=a", " ".repeat(bytes));
    post_body_of_size(1 << 20).parse_rows();
    post_body_of_size((1 << 20) + 1).assert_error(413, "limit");
    post_body_of_size(20 << 20).assert_error(413, "limit");
    let mut client = server.connect();
    client.send_raw(&format!("GET /health HTTP/1.1\r\nCookie: {}", "a".repeat(64 << 10)));
    assert_eq!(client.read_response().status, 431);
}

#[test]
fn connections_are_limited_and_slow_clients_time_out() {
    let shop = TestShop::with_sample_data();
    let full_server = Server::start(&shop, "--max-connections 2 --timeout 600");
    let mut open_clients = [full_server.connect(), full_server.connect()];
    open_clients.iter_mut().for_each(|client| drop(client.get("/health").parse_json()));
    full_server.get("/health").assert_error(503, "2 connections");
    open_clients[0].get("/health").parse_json();

    let server = Server::start(&shop, "--timeout 1");
    let partial_requests =
        ["", "GET /health HTTP/1.1\r\nHost: loc", "POST /recommend HTTP/1.1\r\nContent-Length: 9\r\n\r\n{"];
    let mut slow_clients = partial_requests.map(|_| server.connect());
    slow_clients
        .iter_mut()
        .zip(partial_requests)
        .for_each(|(client, partial_request)| client.send_raw(partial_request));
    assert!(slow_clients.iter_mut().all(|client| client.wait_until_closed()));

    // This client requests far more than the socket buffers hold, and never reads.
    let (mut non_reading_client, body) = (server.connect(), json!({"user": vec!["user-7"; 600], "n": 80}).to_string());
    non_reading_client
        .send_raw(&format!("POST /recommend HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}", body.len()).repeat(8));
    let has_single_connection = |_: &u32| {
        thread::sleep(Duration::from_millis(100));
        server.get("/metrics").body.contains("parvecmf_connections 1\n")
    };
    assert!((0..600).find(has_single_connection).is_some());
}

#[cfg(unix)]
#[test]
fn sigterm_finishes_in_flight_request() {
    let shop = TestShop::with_sample_data();
    let server = Server::start(&shop, "--timeout 600");
    let (mut idle_client, mut busy_client, body) = (server.connect(), server.connect(), r#"{"user": "user-7"}"#);
    idle_client.get("/health").parse_json();
    busy_client.send_raw(&format!(
        "POST /recommend HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: {}\r\n\r\n",
        body.len()
    ));
    assert_eq!(busy_client.read_response().status, 100);
    server.send_sigterm();
    assert!(idle_client.wait_until_closed() && server.try_connect().is_none());
    busy_client.send_raw(body);
    assert_eq!(busy_client.read_response().parse_rows(), shop.run_json_rows("recommend user-7"));
    assert_eq!(server.wait_for_exit().exit_code, Some(0));
}
