//! A toast in OpenCode 1's terminal interface, which has a route for them when it is started with `--port`.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::ensure;
use http_body_util::{BodyExt, Limited};
use hyper::Request;
use hyper::header::{CONTENT_TYPE, HOST};
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use super::TITLE;
use crate::model::Severity;
use crate::proxy::body::Body;

pub const SHOWN_FOR: Duration = Duration::from_secs(8);

pub async fn show(port: u16, severity: Severity, text: &str) -> anyhow::Result<()> {
    let variant = match severity {
        Severity::Info => "info",
        Severity::Warning => "warning",
        Severity::Critical => "error",
    };
    let toast = json!({"title": TITLE, "message": text, "variant": variant, "duration": SHOWN_FOR.as_millis()});
    let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    let request = Request::post("/tui/show-toast").header(HOST, address.to_string());
    let request = request.header(CONTENT_TYPE, "application/json").body(Body::rope([toast.to_string().into()]))?;

    let socket = TokioIo::new(TcpStream::connect(address).await?);
    let (mut sender, connection) = hyper::client::conn::http1::handshake(socket).await?;
    let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
    let answer = Limited::new(sender.send_request(request).await?.into_body(), 64).collect().await;
    ensure!(answer.is_ok_and(|answer| answer.to_bytes().trim_ascii() == b"true"), "the toast was not taken");
    Ok(())
}
