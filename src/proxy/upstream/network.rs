//! Opens connections: directly, or through the proxy that the environment names.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use hyper::Uri;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tower_service::Service;

use super::connection::Connection;
use super::trust::Trust;
use crate::proxy::route::is_this_machine;

/// For the name lookup, TCP, a tunnel and TLS together.
const CONNECT_LIMIT: Duration = Duration::from_secs(30);

/// The kernel's probes keep a silent stream alive through routers, and end it when its peer is gone.
const KEEPALIVE: Duration = Duration::from_secs(30);

/// The way out of this machine, as the environment describes it.
pub struct Network {
    proxies: Matcher,
    trust: Trust,
    tcp: HttpConnector,
}

impl Network {
    /// Fails on a proxy that we cannot use, since going round it may be forbidden.
    pub fn from_env() -> anyhow::Result<Self> {
        Self::new(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
    }

    pub(super) async fn connect(&self, url: Uri) -> anyhow::Result<Connection> {
        let proxy = self.proxy_for(&url);
        let via = proxy.as_ref().and_then(|proxy| proxy.uri().authority().cloned());
        let opened = tokio::time::timeout(CONNECT_LIMIT, self.open(url, proxy)).await;
        let opened = opened.unwrap_or_else(|_| Err(anyhow!("no connection after {} seconds", CONNECT_LIMIT.as_secs())));
        match via {
            Some(proxy) => opened.with_context(|| format!("through the proxy {proxy}")),
            None => opened,
        }
    }

    pub(in crate::proxy) fn new(variable: impl Fn(&str) -> Option<String>) -> anyhow::Result<Self> {
        let either_case = |name: &str| variable(&name.to_lowercase()).or_else(|| variable(name)).unwrap_or_default();
        let proxy = |name: &str| {
            let url = either_case(name);
            let is_http = url.split_once("://").is_none_or(|(scheme, _)| matches!(scheme, "http" | "https"));
            // The value is not quoted, because it may hold a password.
            if !is_http || Matcher::builder().all(&url).build_strict().is_err() {
                bail!("{name} is not the URL of an HTTP proxy; set it to one like http://HOST:PORT, or unset it");
            }
            Ok(url)
        };
        let proxies = Matcher::builder().http(proxy("HTTP_PROXY")?).https(proxy("HTTPS_PROXY")?);
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        tcp.set_keepalive_interval(Some(KEEPALIVE));
        Ok(Self { proxies: proxies.no(either_case("NO_PROXY")).build_strict()?, trust: Trust::new(&variable), tcp })
    }

    fn proxy_for(&self, url: &Uri) -> Option<Intercept> {
        self.proxies.intercept(url).filter(|_| !url.host().is_some_and(is_this_machine))
    }

    async fn open(&self, url: Uri, proxy: Option<Intercept>) -> anyhow::Result<Connection> {
        let is_secure = |url: &Uri| url.scheme_str() == Some("https");
        let first_hop = proxy.as_ref().map_or(&url, Intercept::uri).clone();
        if !is_secure(&url) && !is_secure(&first_hop) {
            return Ok(Connection::over(self.tcp.clone().call(first_hop).await?, proxy).await?);
        }
        let tls = self.trust.configs().await?;
        let over_tcp = |config| HttpsConnector::from((self.tcp.clone(), Arc::clone(config)));
        let opened = match proxy {
            None => over_tcp(&tls.provider).call(url).await,
            Some(proxy) if is_secure(&url) => {
                let mut tunnel = Tunnel::new(first_hop, over_tcp(&tls.proxy));
                if let Some(auth) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(auth.clone());
                }
                let opened = HttpsConnector::from((tunnel, tls.provider.clone())).call(url).await;
                return Ok(Connection::over(opened.map_err(anyhow::Error::from_boxed)?, None).await?);
            }
            Some(_) => over_tcp(&tls.proxy).call(first_hop).await,
        };
        Ok(Connection::over(opened.map_err(anyhow::Error::from_boxed)?, proxy).await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn network(variables: &[(&str, &str)]) -> anyhow::Result<Network> {
        Network::new(|name| variables.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).to_owned()))
    }

    #[test]
    fn a_proxy_is_used_for_its_scheme_except_on_loopback_and_no_proxy() {
        let variables =
            [("HTTPS_PROXY", "tls.test:1"), ("http_proxy", "http://plain.test:2"), ("NO_PROXY", "a, .in.test")];
        let network = network(&variables).unwrap();
        let via = |url: &str| network.proxy_for(&url.parse().unwrap()).map(|proxy| proxy.uri().to_string());

        assert_eq!(via("https://provider.test/v1").as_deref(), Some("http://tls.test:1/"));
        assert_eq!(via("http://provider.test/v1").as_deref(), Some("http://plain.test:2/"));
        for direct in ["https://gateway.in.test", "http://localhost:1", "https://127.0.0.2", "http://[::1]:1"] {
            assert_eq!(via(direct), None, "{direct}");
        }
    }

    #[test]
    fn a_proxy_that_we_cannot_use_is_named_without_its_password() {
        for url in ["socks5://user:secret@proxy.test:1", "http://user:secret @proxy.test"] {
            let message = network(&[("HTTPS_PROXY", url)]).err().unwrap().to_string();

            assert!(message.contains("HTTPS_PROXY") && !message.contains("secret"), "{message}");
        }
    }
}
