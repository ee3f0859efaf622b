//! What we refuse or cannot do is said clearly, in the dialect's shape, and no secret goes with it.

use serde_json::json;
use spanknsave::model::Ending;
use tokio::net::TcpSocket;

use crate::support::{ANSWER, Answer, Home, Proxy, QUESTION, Raw, Upstream};

/// A port that is ours and refuses connections, with a base URL on it.
fn closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/v1", socket.local_addr().unwrap());
    (socket, url)
}

#[test]
fn an_unknown_provider_is_refused_in_the_shape_of_each_dialect() {
    let proxy = Proxy::start(&Home::default());

    for (path, message_at, mark_at, mark) in [
        ("/messages", "/error/message", "/type", json!("error")),
        ("/responses", "/error/message", "/error/type", json!("invalid_request_error")),
        ("/chat/completions", "/error/message", "/error/param", json!(null)),
        ("/models/m:streamGenerateContent?alt=sse", "/error/message", "/error/code", json!(402)),
    ] {
        let response = proxy.post(&format!("/nobody{path}"), QUESTION).send();

        let body = response.json();
        let message = body.pointer(message_at).unwrap().as_str().unwrap();
        assert_eq!((response.status, body.pointer(mark_at)), (402, Some(&mark)));
        assert!(message.starts_with("spanknsave") && message.contains("providers.nobody.upstream"), "{message}");
    }
    assert!(proxy.post("/nobody/model/m/converse", "{}").send().json()["message"].is_string());
}

#[test]
fn a_client_that_sends_a_large_body_before_it_reads_still_gets_the_refusal() {
    let proxy = Proxy::start(&Home::default());
    let mut client = Raw::post(proxy.address, "/nobody/files", "content-length: 20000000\r\n");

    client.send(vec![b' '; 20_000_000]);

    assert!(client.read_head().starts_with("HTTP/1.1 402"));
}

#[test]
fn an_unreachable_upstream_is_named_with_the_cause_and_a_remedy() {
    let (socket, url) = closed_port();
    let proxy = Proxy::start(&Home::with(&json!({"providers": {"anthropic": {"upstream": url}}})));

    let response = proxy.post("/anthropic/messages", QUESTION).send();

    let message = response.json()["error"]["message"].to_string();
    assert_eq!(response.status, 502);
    for words in ["spanknsave", &socket.local_addr().unwrap().to_string(), "refused", "check the network"] {
        assert!(message.contains(words), "{message}");
    }
    assert_eq!(proxy.endings(), [(None, Ending::UpstreamBroke)]);
}

#[test]
fn an_upstream_that_points_back_at_us_is_refused() {
    let proxy = Proxy::start(&Home::default());
    proxy.home.set(&json!({"providers": {"mine": {"upstream": proxy.url("/mine")}}}));

    let response = proxy.post("/mine/messages", QUESTION).send();

    assert_eq!(response.status, 402);
    assert!(response.text().contains("is itself the upstream"), "{}", response.text());
}

#[test]
fn a_sigv4_signature_is_refused_with_the_way_out() {
    let upstream = Upstream::always("{}");
    let proxy = Proxy::to(&upstream, "amazon-bedrock", json!({}));
    let call = |auth| proxy.post("/amazon-bedrock/model/m/converse", "{}").header("authorization", auth).send();

    let signed = call("AWS4-HMAC-SHA256 Credential=dummy, Signature=0");

    assert_eq!((signed.status, upstream.requests().len()), (402, 0));
    assert!(signed.text().contains("Bedrock API key"));
    assert_eq!(call("Bearer dummy").status, 200);
}

#[test]
fn a_websocket_upgrade_gets_426() {
    let upstream = Upstream::always("{}");
    let proxy = Proxy::to(&upstream, "openai", json!({}));

    let response = proxy.get("/openai/responses").header("connection", "Upgrade").header("upgrade", "WebSocket").send();

    assert_eq!((response.status, upstream.requests().len()), (426, 0));
}

#[test]
fn a_foreign_host_or_origin_is_refused() {
    let upstream = Upstream::always("{}");
    let proxy = Proxy::to(&upstream, "mine", json!({}));
    let status = |path, name, value: &str| proxy.get(path).header(name, value).send().status;

    for path in ["/mine/models", "/healthz"] {
        for host in ["page.test", "127.0.0.1.page.test", "localhost.page.test:7726", "192.0.2.1", ""] {
            assert_eq!(status(path, "host", host), 403, "{host}");
        }
        for origin in ["https://page.test", "null", "http://localhost:3000"] {
            assert_eq!(status(path, "origin", origin), 403, "{origin}");
        }
    }
    assert_eq!(upstream.requests().len(), 0);
    for host in ["localhost", "LOCALHOST:1", "[::1]:7726"] {
        assert_eq!(status("/mine/models", "host", host), 200, "{host}");
    }
    assert_eq!(status("/healthz", "origin", &proxy.url("")), 200);
}

#[test]
fn neither_key_nor_prompt_is_in_any_file_log_or_error_of_ours() {
    let echo = r#"{"error":{"message":"MARKER is no valid key"}}"#;
    let upstream = Upstream::answering([Answer::ok(ANSWER), Answer::status(401, echo)]);
    let (_socket, closed) = closed_port();
    let providers = json!({"mine": {"upstream": upstream.url("/v1")}, "down": {"upstream": closed}});
    let mut proxy = Proxy::start(&Home::with(&json!({"providers": providers})));
    let call = |provider: &str| {
        let call = proxy.post(&format!("/{provider}/messages?key=MARKER"), QUESTION.replace("Hello", "MARKER"));
        call.header("x-api-key", "MARKER").header("authorization", "Bearer MARKER").send()
    };

    assert_eq!([call("mine").status, call("mine").status], [200, 401]);
    let mut seen = vec![call("down").body.to_vec(), call("nobody").body.to_vec()];
    proxy.stop();

    seen.push(proxy.log().into());
    seen.push(format!("{:?}", proxy.home.records()).into());
    seen.extend(proxy.home.files().iter().map(|file| std::fs::read(file).unwrap()));
    assert!(!seen.iter().any(|bytes| String::from_utf8_lossy(bytes).contains("MARKER")));
}
