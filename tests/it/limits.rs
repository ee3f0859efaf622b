//! Large bodies and stalled clients meet their stated limits. A silent upstream meets none.

use std::sync::mpsc;

use bytes::Bytes;
use serde_json::json;
use spanknsave::model::{Ending, Note};
use spanknsave::wire::Packing;

use crate::support::{ANSWER, Answer, Clock, FIRST_EVENT, Home, Proxy, QUESTION, Raw, Upstream};

const MAX_BODY: usize = 64 << 20;
const STALL_SECONDS: u64 = 60;

fn on_a_clock(upstream: &Upstream) -> Option<(Clock, Proxy)> {
    let clock = Clock::new(&Home::with(&json!({"providers": {"mine": {"upstream": upstream.url("")}}})))?;
    let proxy = clock.start();
    Some((clock, proxy))
}

/// A client whose request has been admitted, and whose body has not begun.
fn admitted(proxy: &Proxy, length: usize) -> Raw {
    let mut client =
        Raw::post(proxy.address, "/mine/messages", &format!("content-length: {length}\r\nexpect: 100-continue\r\n"));
    assert!(client.read_head().starts_with("HTTP/1.1 100"));
    client
}

#[test]
fn a_body_too_large_to_edit_is_forwarded_whole_metered_and_noted() {
    let upstream = Upstream::always(ANSWER);
    let proxy = Proxy::to(&upstream, "mine", json!({"mode": "enforce"}));
    let body = Bytes::from("0123456789".repeat(MAX_BODY / 10 + 100_000));
    let bomb = Packing::Zstd.pack(std::slice::from_ref(&body)).unwrap();

    proxy.post("/mine/messages", body.clone()).send();
    proxy.post("/mine/messages", body.clone()).header("transfer-encoding", "chunked").send();
    proxy.post("/mine/messages", bomb.clone()).header("content-encoding", "zstd").send();

    assert!(upstream.requests().iter().map(|request| &request.body).eq([&body, &body, &bomb]));
    let noted = proxy
        .records()
        .iter()
        .filter(|record| record.notes.contains(&Note::TooLarge) && record.usage.is_some())
        .count();
    assert_eq!(noted, 3);
}

#[test]
fn a_chunked_body_goes_out_with_its_length() {
    let upstream = Upstream::always(ANSWER);
    let proxy = Proxy::to(&upstream, "mine", json!({}));
    let body = QUESTION.replace("Hello", &"Hello ".repeat(3_500_000));

    proxy.post("/mine/messages", body.clone()).header("transfer-encoding", "chunked").send();

    assert!(upstream.last().body == body);
    assert_eq!(upstream.last().header("content-length"), Some(&*body.len().to_string()));
}

#[test]
fn past_the_limit_on_held_bodies_a_request_waits_for_room() {
    let upstream = Upstream::always(ANSWER);
    let proxy = Proxy::to(&upstream, "mine", json!({}));
    let mut holders = Vec::from_iter((0..4).map(|_| admitted(&proxy, MAX_BODY)));

    let mut waiting = Raw::ask(proxy.address, "/mine/messages");
    proxy.settle();
    assert!(waiting.is_silent() && upstream.requests().is_empty());
    holders.pop();

    assert!(waiting.read_head().starts_with("HTTP/1.1 200"));
}

#[test]
fn a_client_that_stalls_in_its_head_or_body_is_cut_off() {
    let upstream = Upstream::always(ANSWER);
    let Some((clock, proxy)) = on_a_clock(&upstream) else { return };
    let mut in_head = Raw::connect(proxy.address);
    in_head.send("POST /mine/messages HTTP/1.1\r\n");
    let in_body = admitted(&proxy, 100);

    clock.advance(&proxy, STALL_SECONDS / 2);
    assert!(in_head.is_silent() && in_body.is_silent());
    clock.advance(&proxy, STALL_SECONDS);

    assert_eq!(in_head.rest(), "");
    let answer = in_body.rest();
    assert!(answer.starts_with("HTTP/1.1 408") && answer.contains("60 seconds"), "{answer}");
    assert_eq!(upstream.requests().len(), 0);
}

#[test]
fn a_client_that_stops_reading_is_cut_off_and_its_upstream_closed() {
    let (answer, feed) = Answer::streamed();
    let upstream = Upstream::answering([answer]);
    let Some((clock, proxy)) = on_a_clock(&upstream) else { return };
    let comments = Bytes::from(format!(":{}\n", " ".repeat(1 << 20)));
    (0..256).for_each(|_| feed.send(comments.clone()));
    let mut client = Raw::ask(proxy.address, "/mine/messages");
    client.read_head();

    // The limit runs from the moment that the sockets are full, which cannot be seen from here.
    let is_cut_off = (0..10_000).any(|_| {
        clock.advance(&proxy, STALL_SECONDS + 1);
        feed.is_closed()
    });

    assert!(is_cut_off);
    assert_eq!(proxy.endings(), [(Some(200), Ending::ClientAborted)]);
}

#[test]
fn ten_minutes_of_silence_before_and_after_the_first_byte_end_nothing() {
    let (answers, script) = mpsc::channel();
    let upstream = Upstream::new(move |_| script.recv().unwrap());
    let Some((clock, proxy)) = on_a_clock(&upstream) else { return };
    let (answer, feed) = Answer::streamed();
    let mut client = Raw::ask(proxy.address, "/mine/messages");
    upstream.wait_for(1);

    clock.advance(&proxy, 601);
    answers.send(answer).unwrap();
    feed.send(FIRST_EVENT);
    assert!(client.read_until(FIRST_EVENT).starts_with("HTTP/1.1 200"));
    clock.advance(&proxy, 601);
    feed.send(&ANSWER[FIRST_EVENT.len()..]);
    drop(feed);

    assert!(client.read_until("\r\n0\r\n\r\n").contains("message_stop"));
    assert_eq!(proxy.endings(), [(Some(200), Ending::Complete)]);
}
