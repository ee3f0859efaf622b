//! TLS, company proxies and connections that die.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use hyper::Version;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use serde_json::json;
use spanknsave::model::Ending;
use tokio_rustls::TlsAcceptor;

use crate::support::{ANSWER, Answer, Clock, FIRST_EVENT, Home, Proxy, QUESTION, Raw, Received, Upstream};

/// A mock whose certificate, for `127.0.0.1` and `provider.test`, comes from a new CA; and that CA as PEM.
fn tls_upstream(protocol: &str, script: impl FnMut(&Received) -> Answer + Send + 'static) -> (Upstream, String) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "A company");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let names = CertificateParams::new(["127.0.0.1", "provider.test"].map(str::to_owned)).unwrap();
    let chain = vec![names.signed_by(&key, &authority).unwrap().into()];
    #[expect(deprecated, reason = "ring is the only provider that is built")]
    let mut config = rustls::ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key.into()).unwrap();
    config.alpn_protocols = vec![protocol.into()];
    (Upstream::at("127.0.0.1:0", Some(TlsAcceptor::from(Arc::new(config))), script), authority.pem())
}

/// A proxy whose provider `mine` is at `url`. The file `ca.pem` in its folder holds `authority`.
fn start(url: &str, authority: &str, variables: &[(&str, &str)]) -> Proxy {
    let home = Home::with(&json!({"providers": {"mine": {"upstream": url}}}));
    home.write("ca.pem", authority);
    Proxy::spawn(&home, home.command(Proxy::ARGS).envs(variables.iter().copied()))
}

const COMPANY_CA: (&str, &str) = ("NODE_EXTRA_CA_CERTS", "ca.pem");

/// A provider that the test speaks for, byte by byte.
fn raw_upstream() -> (TcpListener, Proxy) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = start(&format!("http://{}", listener.local_addr().unwrap()), "", &[]);
    (listener, proxy)
}

/// A company's proxy that leads one tunnel to `target`, whatever host is asked for, and gives the request for it.
fn tunnel_to(target: SocketAddr) -> (SocketAddr, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let asked = thread::spawn(move || {
        let mut client = Raw::accept(&listener);
        let head = client.read_head();
        client.send("HTTP/1.1 200 OK\r\n\r\n");
        let server = TcpStream::connect(target).unwrap();
        for (from, to) in [(&client.0, &server), (&server, &client.0)] {
            let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
            thread::spawn(move || std::io::copy(&mut from, &mut to));
        }
        head
    });
    (address, asked)
}

#[test]
fn tls_works_in_both_http_versions_with_a_company_ca_from_either_variable() {
    let cases = [("http/1.1", Version::HTTP_11, "NODE_EXTRA_CA_CERTS"), ("h2", Version::HTTP_2, "SSL_CERT_FILE")];
    for (protocol, version, variable) in cases {
        let (upstream, authority) = tls_upstream(protocol, |_| Answer::ok(ANSWER));
        let proxy = start(&upstream.url("/v1"), &authority, &[(variable, "ca.pem")]);
        let body = QUESTION.replace("Hello", &"Hello ".repeat(400_000));

        for _ in 0..2 {
            let call = proxy.post("/mine/messages?beta=true", body.clone()).header("connection", "keep-alive");
            assert_eq!(call.send().text(), ANSWER);
        }

        let [first, second] = &upstream.requests()[..] else { panic!() };
        assert_eq!((first.version, &*first.path, first.peer), (version, "/v1/messages?beta=true", second.peer));
        assert!(second.body == body);
        assert_eq!(proxy.endings(), [(Some(200), Ending::Complete); 2]);
    }
}

#[test]
fn a_certificate_from_an_unknown_ca_gets_no_request() {
    let (upstream, _) = tls_upstream("h2", |_| Answer::ok(ANSWER));
    let (_, another_authority) = tls_upstream("h2", |_| Answer::ok(ANSWER));
    let proxy = start(&upstream.url("/v1"), &another_authority, &[COMPANY_CA]);

    let response = proxy.post("/mine/messages", QUESTION).send();

    assert_eq!((response.status, upstream.requests().len()), (502, 0));
    assert!(response.text().contains("invalid peer certificate"), "{}", response.text());
}

#[test]
fn http2_streams_share_no_connection_and_an_abort_or_a_cut_reaches_the_other_side() {
    let (answers, feeds): (Vec<_>, Vec<_>) = (0..2).map(|_| Answer::streamed()).unzip();
    let mut answers = answers.into_iter();
    let (upstream, authority) = tls_upstream("h2", move |_| answers.next().unwrap());
    let proxy = start(&upstream.url("/v1"), &authority, &[COMPANY_CA]);
    let [aborted, cut] = [(); 2].map(|()| proxy.post("/mine/messages", QUESTION).open());
    let Ok([aborted_feed, cut_feed]) = <[_; 2]>::try_from(feeds) else { panic!() };

    drop(aborted);
    aborted_feed.wait_until_closed();
    cut_feed.cut();

    assert!(cut.rest().is_err());
    assert_ne!(upstream.requests()[0].peer, upstream.requests()[1].peer);
}

#[test]
fn https_proxy_is_asked_for_a_tunnel_and_sees_no_key() {
    let (upstream, authority) = tls_upstream("h2", |_| Answer::ok(ANSWER));
    let (company, asked) = tunnel_to(upstream.address);
    let variables = [COMPANY_CA, ("HTTPS_PROXY", &format!("http://me:word@{company}")), ("NO_PROXY", "other.test")];
    let proxy = start("https://provider.test/v1", &authority, &variables);

    let response = proxy.post("/mine/messages", QUESTION).header("x-api-key", "the-key").send();

    assert_eq!(response.text(), ANSWER);
    let asked = asked.join().unwrap();
    assert!(asked.starts_with("CONNECT provider.test:443 ") && asked.contains("Basic bWU6d29yZA=="), "{asked}");
    assert!(!asked.contains("the-key"));
    assert_eq!(upstream.last().header("proxy-authorization"), None);
}

#[test]
fn http_proxy_gets_plain_requests_but_none_for_loopback() {
    let (company, local) = (Upstream::always("from the company"), Upstream::always("from loopback"));
    let variables = [("HTTP_PROXY", &*format!("http://me:word@{}", company.address))];

    let through = start("http://provider.test/v1", "", &variables).post("/mine/messages", QUESTION).send();
    let direct = start(&local.url("/v1"), "", &variables).post("/mine/messages", QUESTION).send();

    assert_eq!([through.text(), direct.text()], ["from the company", "from loopback"]);
    assert_eq!(company.last().header("host"), Some("provider.test"));
    assert_eq!(company.last().header("proxy-authorization"), Some("Basic bWU6d29yZA=="));
    assert_eq!(local.last().header("proxy-authorization"), None);
}

#[test]
fn a_kept_connection_that_proves_dead_is_replaced_once() {
    let (listener, proxy) = raw_upstream();
    let answer = |mut connection: Raw| {
        connection.read_until(QUESTION);
        connection.send("HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}");
        connection
    };
    let mut first = Raw::ask(proxy.address, "/mine/messages");
    let mut kept = answer(Raw::accept(&listener));
    first.read_until("{}");

    let mut second = Raw::ask(proxy.address, "/mine/messages");
    kept.read_until("POST");
    drop(kept);
    let _fresh = answer(Raw::accept(&listener));

    assert!(second.read_head().starts_with("HTTP/1.1 200"));
    assert_eq!(proxy.endings(), [(Some(200), Ending::Complete); 2]);
}

#[test]
fn a_request_that_a_new_connection_took_is_never_sent_twice() {
    let (listener, proxy) = raw_upstream();
    let mut client = Raw::ask(proxy.address, "/mine/messages");

    Raw::accept(&listener).read_until(QUESTION);

    assert!(client.read_head().starts_with("HTTP/1.1 502"));
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
fn after_the_machine_slept_no_kept_connection_is_trusted() {
    let upstream = Upstream::always(ANSWER);
    let home = Home::with(&json!({"providers": {"mine": {"upstream": upstream.url("")}}}));
    let Some(clock) = Clock::new(&home) else { return };
    // In sleep the wall clock runs and the monotonic one stands.
    let proxy = Proxy::spawn(&home, clock.command().env("FAKETIME_DONT_FAKE_MONOTONIC", "1"));

    for pause in [0, 20, 0] {
        proxy.post("/mine/messages", QUESTION).send();
        clock.advance(&proxy, pause);
    }

    let peers = Vec::from_iter(upstream.requests().iter().map(|request| request.peer));
    assert!(peers[0] == peers[1] && peers[1] != peers[2], "{peers:?}");
}

#[test]
fn a_client_that_leaves_before_the_response_begins_closes_the_upstream() {
    let (listener, proxy) = raw_upstream();
    let client = Raw::ask(proxy.address, "/mine/messages");
    let mut provider = Raw::accept(&listener);
    provider.read_until(QUESTION);

    drop(client);

    assert_eq!(provider.rest(), "");
    assert_eq!(proxy.endings(), [(None, Ending::ClientAborted)]);
}

#[test]
fn what_came_just_before_a_cut_reaches_the_client_and_no_clean_end_does() {
    let (listener, proxy) = raw_upstream();
    let client = Raw::ask(proxy.address, "/mine/messages");
    let mut provider = Raw::accept(&listener);
    provider.read_until(QUESTION);

    provider.send(format!(
        "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n{:x}\r\n{FIRST_EVENT}\r\n",
        FIRST_EVENT.len()
    ));
    drop(provider);

    let received = client.rest();
    assert!(received.ends_with(&format!("{FIRST_EVENT}\r\n")), "{received}");
}

#[test]
fn an_answer_that_comes_before_the_upload_has_ended_reaches_the_client() {
    let (listener, proxy) = raw_upstream();
    let body = vec![b' '; 8 << 20];

    // Whether the proxy first meets the answer or the failed write is a race.
    for _ in 0..20 {
        let mut client = Raw::post(proxy.address, "/mine/messages", &format!("content-length: {}\r\n", body.len()));
        client.send(&body);
        let mut provider = Raw::accept(&listener);
        provider.read_head();
        provider.send("HTTP/1.1 413 Too Large\r\ncontent-length: 7\r\n\r\ntoo big");
        drop(provider);

        assert!(client.read_head().starts_with("HTTP/1.1 413"));
        client.read_until("too big");
    }
}
