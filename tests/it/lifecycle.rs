//! `spanknsave proxy` starts, reports its health, and stops without losing anything.

use std::io::Write;
use std::net::TcpListener;
use std::process::Stdio;

use serde_json::json;
use spanknsave::model::Ending;

use crate::support::{ANSWER, Answer, FIRST_EVENT, Home, Proxy, QUESTION, Raw, Upstream};

#[test]
fn health_names_the_version_process_mode_and_last_request() {
    let upstream = Upstream::always(ANSWER);
    let home = Home::default();
    let file = home.write("extra.json", json!({"providers": {"mine": {"upstream": upstream.url("")}}}).to_string());
    let proxy = Proxy::spawn(&home, home.command(Proxy::ARGS).args(["--mode", "observe", "--config"]).arg(file));

    let before = proxy.get("/healthz").send().json();
    proxy.post("/mine/messages", QUESTION).send();
    let after = proxy.get("/healthz").send().json();

    assert_eq!([&before["version"], &before["pid"]], [&json!(env!("CARGO_PKG_VERSION")), &json!(proxy.pid())]);
    assert_eq!([&before["mode"], &before["lastRequestAt"]], [&json!("observe"), &json!(null)]);
    assert!(after["lastRequestAt"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    assert_eq!(upstream.requests().len(), 1);
}

#[test]
fn a_taken_port_is_named_with_a_remedy() {
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = holder.local_addr().unwrap().to_string();

    let message = Home::default().failure(&["proxy", "--listen", &address]);

    assert!(["spanknsave", &address, "in use", "--listen"].iter().all(|words| message.contains(words)), "{message}");
}

#[test]
fn an_address_that_other_machines_could_reach_is_refused() {
    for address in ["0.0.0.0:0", "[::]:0"] {
        assert!(Home::default().failure(&["proxy", "--listen", address]).contains("use a loopback address"));
    }
}

#[test]
fn a_signal_lets_open_streams_end_and_then_writes_the_ledger() {
    for signal in ["TERM", "INT"] {
        let (answer, feed) = Answer::streamed();
        let upstream = Upstream::answering([answer]);
        let mut proxy = Proxy::to(&upstream, "anthropic", json!({}));
        let idle = Raw::connect(proxy.address);
        let stream = proxy.post("/anthropic/messages", QUESTION).open();

        proxy.signal(signal);
        assert_eq!(idle.rest(), "");
        feed.send(ANSWER);
        drop(feed);

        assert_eq!(stream.rest().unwrap(), ANSWER);
        assert!(proxy.exit_status().success());
        assert_eq!(proxy.home.records()[0].ending, Ending::Complete);
    }
}

#[test]
fn a_second_signal_breaks_streams_off_and_still_records_them() {
    let (answer, feed) = Answer::streamed();
    let upstream = Upstream::answering([answer]);
    let mut proxy = Proxy::to(&upstream, "anthropic", json!({}));
    let idle = Raw::connect(proxy.address);
    let mut stream = proxy.post("/anthropic/messages", QUESTION).open();
    feed.send(FIRST_EVENT);
    stream.read(FIRST_EVENT.len());

    proxy.signal("INT");
    idle.rest();
    proxy.stop();

    assert!(stream.rest().is_err());
    assert_eq!(proxy.home.records()[0].usage.unwrap().prompt().0, 1010);
}

#[test]
fn stdio_serves_the_requests_of_one_connection_and_prints_nothing_else() {
    let upstream = Upstream::always(ANSWER);
    let home = Home::with(&json!({"providers": {"anthropic": {"upstream": upstream.url("/v1")}}}));
    let mut child = home.command(&["proxy", "--stdio"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let request = format!(
        "POST /anthropic/messages HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n{QUESTION}",
        QUESTION.len()
    );

    child.stdin.take().unwrap().write_all(request.repeat(2).as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();

    let text = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success());
    assert!(text.starts_with("HTTP/1.1 200 OK\r\n") && text.ends_with(ANSWER), "{text}");
    assert_eq!((text.matches(ANSWER).count(), home.records().len()), (2, 2));
}

#[test]
fn under_inetd_no_log_line_gets_into_the_connection() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut client = Raw::post(listener.local_addr().unwrap(), "/nobody/messages", "connection: close\r\n");
    let socket = std::os::fd::OwnedFd::from(listener.accept().unwrap().0);
    let copy = || socket.try_clone().unwrap();

    let status = Home::default().command(&["proxy", "--stdio"]).stdin(copy()).stdout(copy()).stderr(copy()).status();

    assert!(status.unwrap().success());
    assert!(client.read_head().starts_with("HTTP/1.1 402"));
}

#[test]
fn a_state_folder_that_cannot_be_written_costs_no_request() {
    let upstream = Upstream::always(ANSWER);
    let home = Home::with(&json!({"providers": {"mine": {"upstream": upstream.url("")}}}));
    home.write(".local/state", "a file in place of the folder");
    let mut proxy = Proxy::start(&home);

    assert_eq!(proxy.post("/mine/messages", QUESTION).send().text(), ANSWER);
    proxy.stop();
}
