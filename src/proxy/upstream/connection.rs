//! One HTTP connection to an upstream, in either version.

use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::rt::{Read, Write};
use hyper::{Request, Response, Uri};
use hyper_util::client::legacy::connect::Connection as Negotiated;
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::TokioExecutor;

use super::early_answer::EarlyAnswer;
use crate::proxy::body::Body;

pub enum Connection {
    /// With the proxy at its other end, if it leads to one and not through it.
    Http1(http1::SendRequest<Body>, Option<Box<Intercept>>),
    Http2(http2::SendRequest<Body>),
}

impl Connection {
    pub async fn over(
        io: impl Read + Write + Negotiated + Send + Unpin + 'static,
        proxy: Option<Intercept>,
    ) -> hyper::Result<Self> {
        if io.connected().is_negotiated_h2() {
            let (sender, driver) = http2::handshake(TokioExecutor::new(), io).await?;
            tokio::spawn(driver);
            Ok(Self::Http2(sender))
        } else {
            let (sender, driver) = http1::handshake(EarlyAnswer(io)).await?;
            tokio::spawn(driver);
            Ok(Self::Http1(sender, proxy.map(Box::new)))
        }
    }

    pub fn is_ready(&self) -> bool {
        match self {
            Self::Http1(sender, _) => sender.is_ready(),
            Self::Http2(sender) => sender.is_ready(),
        }
    }

    pub fn is_closed(&self) -> bool {
        match self {
            Self::Http1(sender, _) => sender.is_closed(),
            Self::Http2(sender) => sender.is_closed(),
        }
    }

    /// `request` has an absolute URL, and no `Host`.
    pub async fn send(&mut self, mut request: Request<Body>) -> hyper::Result<Response<Incoming>> {
        match self {
            Self::Http1(sender, proxy) => {
                let host = request.uri().authority().and_then(|host| HeaderValue::from_str(host.as_str()).ok());
                request.headers_mut().extend(host.map(|host| (HOST, host)));
                match proxy {
                    Some(proxy) => {
                        request
                            .headers_mut()
                            .extend(proxy.basic_auth().map(|auth| (PROXY_AUTHORIZATION, auth.clone())));
                    }
                    None => {
                        *request.uri_mut() = request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default()
                    }
                }
                sender.send_request(request).await
            }
            Self::Http2(sender) => sender.send_request(request).await,
        }
    }
}
