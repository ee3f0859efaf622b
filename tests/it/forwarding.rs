//! Requests and responses pass unchanged, to the right place, and either side's end reaches the other.

use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use hyper::{HeaderMap, Method};
use serde_json::json;
use spanknsave::model::{Dialect, Ending};
use spanknsave::proxy::metering::peek;
use spanknsave::proxy::upstream::{self, Network, Pool};
use spanknsave::wire::Packing;

use crate::support::{ANSWER, Answer, FIRST_EVENT, Home, Proxy, QUESTION, Upstream, wait};

fn proxy_to(upstream: &Upstream) -> Proxy {
    Proxy::to(upstream, "anthropic", json!({}))
}

#[test]
fn headers_query_and_body_arrive_as_they_were_sent() {
    let upstream = Upstream::answering([Answer::ok(ANSWER).header("set-cookie", "a").header("set-cookie", "b")]);
    let proxy = proxy_to(&upstream);

    let response = proxy
        .post("/anthropic/messages?api-version=x&beta=true&odd=%2F", QUESTION)
        .header("anthropic-beta", "unknown-2031-01-01,other")
        .header("x-custom", "kept")
        .header("connection", "keep-alive, x-hop")
        .header("x-hop", "dropped")
        .send();

    let request = upstream.last();
    assert_eq!((&*request.path, request.text()), ("/v1/messages?api-version=x&beta=true&odd=%2F", QUESTION));
    let mut names = Vec::from_iter(request.headers.keys().map(|name| name.as_str()));
    names.sort_unstable();
    assert_eq!(names, ["anthropic-beta", "content-length", "content-type", "host", "x-custom"]);
    assert_eq!(request.header("anthropic-beta"), Some("unknown-2031-01-01,other"));
    assert_eq!(request.header("host"), Some(&*upstream.address.to_string()));
    assert_eq!(response.text(), ANSWER);
    assert_eq!(Vec::from_iter(response.headers.get_all("set-cookie")), ["a", "b"]);
}

#[test]
fn two_providers_of_one_dialect_each_get_only_their_own_traffic_and_key() {
    let (one, two) = (Upstream::always("{}"), Upstream::always("{}"));
    let providers = json!({"one": {"upstream": one.url("/v1")}, "two": {"upstream": two.url("/api/")}});
    let proxy = Proxy::start(&Home::with(&json!({"providers": providers})));

    for id in ["one", "two", "one"] {
        proxy.post(&format!("/{id}/chat/completions"), QUESTION).header("authorization", id).send();
    }

    let seen = |upstream: &Upstream| -> Vec<String> {
        upstream.requests().iter().map(|got| format!("{} {}", got.header("authorization").unwrap(), got.path)).collect()
    };
    assert_eq!(seen(&one), ["one /v1/chat/completions"; 2]);
    assert_eq!(seen(&two), ["two /api/chat/completions"]);
}

#[test]
fn a_model_list_and_a_token_count_pass_and_are_not_billed() {
    let upstream = Upstream::always(r#"{"usage": {"input_tokens": 5}}"#);
    let proxy = proxy_to(&upstream);

    assert_eq!(proxy.get("/anthropic/models?limit=2").send().status, 200);
    assert_eq!(proxy.post("/anthropic/messages/count_tokens", QUESTION).send().status, 200);

    let [list, count] = &upstream.requests()[..] else { panic!() };
    assert_eq!(
        (list.method.as_str(), &*list.path, list.header("transfer-encoding")),
        ("GET", "/v1/models?limit=2", None)
    );
    assert_eq!(count.text(), QUESTION);
    assert_eq!(proxy.records(), []);
}

#[test]
fn each_event_reaches_the_client_before_the_next_is_sent() {
    let (answer, feed) = Answer::streamed();
    let upstream = Upstream::answering([answer]);
    let proxy = proxy_to(&upstream);
    let mut stream = proxy.post("/anthropic/messages", QUESTION).open();

    for event in [FIRST_EVENT, "event: ping\ndata: {\"type\": \"ping\"}\n\n", ": note\n", "event: new\ndata: ?"] {
        feed.send(event);
        assert_eq!(stream.read(event.len()), event);
    }
    drop(feed);

    assert_eq!(stream.rest().unwrap(), "");
}

#[test]
fn a_request_is_recorded_by_the_time_its_last_event_arrives() {
    let (answer, feed) = Answer::streamed();
    let upstream = Upstream::answering([answer]);
    let proxy = proxy_to(&upstream);
    let mut stream = proxy.post("/anthropic/messages", QUESTION).open();

    feed.send(ANSWER);
    stream.read(ANSWER.len());

    assert_eq!(proxy.endings(), [(Some(200), Ending::Complete)]);
}

#[test]
fn a_providers_errors_reach_the_client_unchanged() {
    let overflow = r#"{"type":"error","error":{"message":"prompt is too long: 9 tokens > 8 maximum"}}"#;
    let errors = [(429, "slow down"), (529, r#"{"type":"error"}"#), (400, overflow), (500, "")];
    let upstream =
        Upstream::answering(errors.map(|(status, body)| Answer::status(status, body).header("retry-after", "7")));
    let proxy = proxy_to(&upstream);

    for (status, body) in errors {
        let response = proxy.post("/anthropic/messages", QUESTION).send();

        assert_eq!((response.status, response.text()), (status, body));
        assert_eq!(response.headers["retry-after"], "7");
    }
    assert_eq!(proxy.endings(), errors.map(|(status, _)| (Some(status), Ending::Failed)));
}

#[test]
fn an_upstreams_cut_breaks_that_stream_and_no_other() {
    let ((doomed, doomed_feed), (other, other_feed)) = (Answer::streamed(), Answer::streamed());
    let upstream = Upstream::answering([doomed, other]);
    let proxy = proxy_to(&upstream);
    let [mut doomed, other] = ["a", "b"].map(|id| proxy.post("/anthropic/messages", QUESTION).session(id).open());

    doomed_feed.send(FIRST_EVENT);
    doomed.read(FIRST_EVENT.len());
    doomed_feed.cut();
    assert!(doomed.rest().is_err());
    other_feed.send(ANSWER);
    drop(other_feed);

    assert_eq!(other.rest().unwrap(), ANSWER);
    assert_eq!(proxy.endings(), [(Some(200), Ending::UpstreamBroke), (Some(200), Ending::Complete)]);
}

#[test]
fn a_clients_abort_closes_a_silent_upstream_and_what_was_billed_is_recorded() {
    let (answer, feed) = Answer::streamed();
    let upstream = Upstream::answering([answer]);
    let proxy = proxy_to(&upstream);
    let mut stream = proxy.post("/anthropic/messages", QUESTION).open();
    feed.send(FIRST_EVENT);
    stream.read(FIRST_EVENT.len());

    drop(stream);
    feed.wait_until_closed();

    assert_eq!(proxy.endings(), [(Some(200), Ending::ClientAborted)]);
    assert_eq!(proxy.records()[0].usage.unwrap().prompt().0, 1010);
}

#[test]
fn a_compressed_request_arrives_as_it_was_sent_and_is_understood() {
    let upstream = Upstream::always("{}");
    let proxy = proxy_to(&upstream);

    for (name, packing) in [("zstd", Packing::Zstd), ("gzip", Packing::Gzip)] {
        let packed = packing.pack(&[QUESTION.into()]).unwrap();
        proxy.post("/anthropic/messages", packed.clone()).header("content-encoding", name).send();

        let request = upstream.last();
        assert_eq!((&request.body, request.header("content-encoding")), (&packed, Some(name)));
        assert_eq!(request.header("content-length"), Some(&*packed.len().to_string()));
        assert_eq!(proxy.records().last().unwrap().model, "claude-sonnet-4-6");
    }
}

#[test]
fn a_body_that_is_not_understood_is_forwarded() {
    let upstream = Upstream::always(ANSWER);
    let proxy = Proxy::to(&upstream, "anthropic", json!({"mode": "enforce"}));
    let nested = format!(r#"{{"messages":{}"#, "[".repeat(100_000));

    for (encoding, body) in
        [("identity", &b"\xff{"[..]), ("identity", b""), ("identity", nested.as_bytes()), ("zstd", b"no"), ("br", b"?")]
    {
        let response = proxy.post("/anthropic/messages", body.to_vec()).header("content-encoding", encoding).send();

        assert_eq!((response.text(), &upstream.last().body[..]), (ANSWER, body));
    }
}

#[test]
fn requests_share_a_connection_also_over_ipv6() {
    if std::net::TcpListener::bind("[::1]:0").is_err() {
        return eprintln!("skipped: this machine has no IPv6 loopback");
    }
    let upstream = Upstream::at("[::1]:0", None, |_| Answer::ok(ANSWER));
    let home = Home::with(&json!({"providers": {"mine": {"upstream": upstream.url("")}}}));
    let proxy = Proxy::spawn(&home, &mut home.command(&["proxy", "--listen", "[::1]:0"]));

    for _ in 0..2 {
        assert_eq!(proxy.post("/mine/messages", QUESTION).send().text(), ANSWER);
    }

    assert_eq!(upstream.requests()[0].peer, upstream.requests()[1].peer);
}

#[test]
fn a_provider_of_opencodes_catalogue_needs_no_setting() {
    let upstream = Upstream::always("{}");
    let home = Home::default();
    let catalogue = json!({"listed": {"api": upstream.url("/v4"), "models": {"m": {}}}});
    home.write(".cache/opencode/models.json", catalogue.to_string());

    let response = Proxy::start(&home).post("/listed/chat/completions", r#"{"model":"m"}"#).send();

    assert_eq!((response.status, &*upstream.last().path), (200, "/v4/chat/completions"));
}

#[test]
fn an_edited_body_is_compressed_again_and_a_peeked_response_is_still_whole() {
    let upstream = Upstream::always(ANSWER);
    let headers = HeaderMap::from_iter([(CONTENT_ENCODING, "zstd".parse().unwrap()), (CONTENT_LENGTH, 9999.into())]);
    let pool = Arc::new(Pool::new(Network::from_env().unwrap()));
    let handle = upstream::Upstream::new(pool, Method::POST, upstream.url("/messages").parse().unwrap(), headers);

    let mut response = wait(handle.send(handle.encode(vec!["{".into(), "}".into()]).unwrap())).unwrap();
    let outcome = wait(peek(Dialect::Anthropic, &mut response));

    assert_eq!(Packing::Zstd.unpack(&upstream.last().body, 2).unwrap(), "{}");
    assert_eq!((&*outcome.reply.text, outcome.ending), ("你好 🌍", Ending::Complete));
    assert_eq!(wait(response.into_body().collect()).unwrap().to_bytes(), ANSWER);
}
