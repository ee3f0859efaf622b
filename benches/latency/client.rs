//! A blocking HTTP client that adds as little as it can to what it times.

use std::io::{BufRead, BufReader, IoSlice, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use crate::provider::{EPOCH, EVENTS};
use crate::support::history::History;

pub struct Connection(BufReader<TcpStream>);

impl Connection {
    pub fn open(address: SocketAddr) -> Self {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_nodelay(true).unwrap();
        Self(BufReader::new(socket))
    }

    pub fn round_trip(&mut self, history: &History, body: &[u8]) -> Duration {
        let began = Instant::now();
        self.send(history, body, "");
        let head = read_head(&mut self.0).unwrap();
        assert!(head.starts_with("http/1.1 200"), "{head}");
        self.0.read_exact(&mut vec![0; content_length(&head)]).unwrap();
        began.elapsed()
    }

    /// How long each event of a stream took to arrive.
    pub fn event_delays(&mut self, history: &History) -> Vec<Duration> {
        self.send(history, &history.body(), "x-paced: yes\r\n");
        let sent =
            |line: String| Some(Duration::from_nanos(line.split_once("sent at ")?.1.split('"').next()?.parse().ok()?));
        let lines = self.0.by_ref().lines().map(Result::unwrap);
        lines.filter_map(sent).take(EVENTS).map(|sent| EPOCH.elapsed() - sent).collect()
    }

    fn send(&mut self, history: &History, body: &[u8], extra: &str) {
        let head = format!(
            "POST {} HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-type: application/json\r\nuser-agent: opencode/1.19.5\r\n\
             x-api-key: dummy-key\r\nx-opencode-session-id: {}\r\ncontent-length: {}\r\n{extra}\r\n",
            history.host.path(),
            history.session,
            body.len(),
        );
        let mut pieces = &mut [IoSlice::new(head.as_bytes()), IoSlice::new(body)][..];
        while !pieces.is_empty() {
            let written = self.0.get_mut().write_vectored(pieces).unwrap();
            IoSlice::advance_slices(&mut pieces, written);
        }
    }
}

/// In lower case. `None` once the peer has gone.
pub fn read_head(socket: &mut BufReader<TcpStream>) -> Option<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        socket.read_line(&mut head).ok().filter(|&read| read > 0)?;
    }
    Some(head.to_ascii_lowercase())
}

pub fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

pub fn content_length(head: &str) -> usize {
    header(head, "content-length").map_or(0, |length| length.parse().unwrap())
}
