//! A bare socket, for what an HTTP library will not do: stall, break off, or speak out of turn.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};

use super::{PATIENCE, QUESTION};

pub struct Raw(pub TcpStream);

impl Raw {
    pub fn connect(address: SocketAddr) -> Self {
        Self::new(TcpStream::connect(address).unwrap())
    }

    pub fn accept(listener: &TcpListener) -> Self {
        Self::new(listener.accept().unwrap().0)
    }

    /// Sends a POST's head. `headers` are lines that each end in CRLF.
    pub fn post(address: SocketAddr, path: &str, headers: &str) -> Self {
        let mut raw = Self::connect(address);
        raw.send(format!("POST {path} HTTP/1.1\r\nhost: {address}\r\n{headers}\r\n"));
        raw
    }

    /// Posts the whole of [`QUESTION`].
    pub fn ask(address: SocketAddr, path: &str) -> Self {
        let mut raw = Self::post(address, path, &format!("content-length: {}\r\n", QUESTION.len()));
        raw.send(QUESTION);
        raw
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.write_all(bytes.as_ref()).unwrap();
    }

    /// Reads up to and including `ending`.
    pub fn read_until(&mut self, ending: &str) -> String {
        let mut read = Vec::new();
        while !read.ends_with(ending.as_bytes()) {
            let mut byte = [0];
            self.0.read_exact(&mut byte).unwrap_or_else(|error| panic!("{error} after {}", read.escape_ascii()));
            read.extend(byte);
        }
        String::from_utf8(read).unwrap()
    }

    pub fn read_head(&mut self) -> String {
        self.read_until("\r\n\r\n")
    }

    /// Reads until the other side closes.
    pub fn rest(mut self) -> String {
        let mut rest = String::new();
        self.0.read_to_string(&mut rest).unwrap();
        rest
    }

    /// Whether the other side has neither sent anything nor closed.
    pub fn is_silent(&self) -> bool {
        self.0.set_nonblocking(true).unwrap();
        let is_silent = self.0.peek(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        self.0.set_nonblocking(false).unwrap();
        is_silent
    }

    fn new(socket: TcpStream) -> Self {
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(socket)
    }
}
