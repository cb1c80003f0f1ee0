//! A `serve` process on an ephemeral loopback port, and a raw HTTP client.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Command},
    time::Duration,
};

use serde_json::Value;

use crate::harness::{CommandOutput, TestShop};

pub struct Server {
    child: Option<Child>,
    address: String,
}

pub struct Client(pub BufReader<TcpStream>);

pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Server {
    pub fn start(shop: &TestShop, flags: &str) -> Self {
        Self::from_command(shop.build_command(&format!("serve --listen 127.0.0.1:0 {flags}")))
    }

    pub fn from_command(mut command: Command) -> Self {
        let (mut child, mut line) = (command.spawn().unwrap(), String::new());
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        Self { child: Some(child), address: line.trim().strip_prefix("listening on http://").unwrap().to_owned() }
    }

    pub fn process_id(&self) -> u32 {
        self.child.as_ref().unwrap().id()
    }

    pub fn try_connect(&self) -> Option<Client> {
        let stream = TcpStream::connect(&self.address).ok()?;
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        Some(Client(BufReader::new(stream)))
    }

    pub fn connect(&self) -> Client {
        self.try_connect().unwrap()
    }

    pub fn get(&self, target: &str) -> Response {
        self.connect().get(target)
    }

    pub fn post(&self, target: &str, body: impl ToString) -> Response {
        self.connect().send_request(&format!("POST {target}"), "Host: localhost", &body.to_string())
    }

    pub fn send_sigterm(&self) {
        assert!(
            Command::new("sh").args(["-c", &format!("kill -TERM {}", self.process_id())]).status().unwrap().success()
        );
    }

    pub fn wait_for_exit(mut self) -> CommandOutput {
        CommandOutput::wait_for(self.child.take().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

impl Client {
    pub fn get(&mut self, target: &str) -> Response {
        self.send_request(&format!("GET {target}"), "Host: 127.0.0.1", "")
    }

    pub fn send_request(&mut self, line: &str, headers: &str, body: &str) -> Response {
        self.send_raw(&format!("{line} HTTP/1.1\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len()));
        self.read_response()
    }

    pub fn send_raw(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    pub fn read_response(&mut self) -> Response {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert!(self.0.read_line(&mut head).unwrap() > 0, "closed after {head:?}");
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        self.0.read_exact(&mut body).unwrap();
        Response { status: head[9..12].parse().unwrap(), head, body: String::from_utf8(body).unwrap() }
    }

    /// Blocks on a read, and returns whether the server closed the connection.
    pub fn wait_until_closed(&mut self) -> bool {
        match self.0.read(&mut [0]) {
            Ok(length) => length == 0,
            Err(cause) => cause.kind() == std::io::ErrorKind::ConnectionReset,
        }
    }
}

impl Response {
    #[track_caller]
    pub fn parse_json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub fn parse_rows(&self) -> Vec<Value> {
        self.parse_json()["results"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn assert_error(&self, status: u16, expected_message: &str) {
        let error: Value = serde_json::from_str(&self.body).unwrap();
        assert!(
            self.status == status && error["error"].as_str().unwrap().contains(expected_message),
            "{} {error}",
            self.status
        );
    }
}
