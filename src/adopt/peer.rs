//! Other spanknsave processes: the URLs that lead to one, and whether one is there.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;
use std::{env, io};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::Mode;
use crate::opencode::loopback;

const PATIENCE: Duration = Duration::from_secs(2);

/// What listens at an address.
#[derive(Debug)]
pub enum Peer {
    Nothing,
    Stranger,
    Proxy(Health),
}

/// A proxy's answer to `/healthz`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    #[serde(skip_serializing)]
    name: String,
    pub version: String,
    pub pid: u32,
    pub mode: Mode,
    pub last_request_at: Option<Timestamp>,
}

impl Peer {
    pub fn at(address: SocketAddr) -> Self {
        match loopback::get(address, "/healthz", None, PATIENCE) {
            Ok(answer) => match Health::deserialize(answer) {
                Ok(health) if health.name == env!("CARGO_PKG_NAME") => Self::Proxy(health),
                _ => Self::Stranger,
            },
            Err(error) if error.is::<io::Error>() => Self::Nothing,
            Err(_) => Self::Stranger,
        }
    }

    /// Whether it is a proxy of this very release.
    pub fn is_current(&self) -> bool {
        matches!(self, Self::Proxy(health) if health.version == env!("CARGO_PKG_VERSION"))
    }
}

/// The base URL that sends a provider through the proxy at `address`.
pub fn url(address: SocketAddr, provider: &str) -> String {
    format!("http://{address}/{provider}")
}

/// What `NO_PROXY` must become, if OpenCode 1 would otherwise send even our loopback URL to a company's proxy.
pub fn no_proxy_needed() -> Option<String> {
    let first = |names: &[&str]| names.iter().filter_map(|name| env::var(name).ok()).find(|value| !value.is_empty());
    first(&["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"])?;
    let (exempt, ours) = (first(&["no_proxy", "NO_PROXY"]), Ipv4Addr::LOCALHOST.to_string());
    match exempt {
        Some(hosts) if hosts.split(',').any(|host| host.trim() == ours || host.trim() == "*") => None,
        Some(hosts) => Some(format!("{hosts},{ours}")),
        None => Some(ours),
    }
}

/// The address in a base URL that has the form of [`url`].
pub fn address_in(url: &str, provider: &str) -> Option<SocketAddr> {
    let authority = url.strip_prefix("http://")?.trim_end_matches('/').strip_suffix(provider)?.strip_suffix('/')?;
    let address = match authority.strip_prefix("localhost:") {
        Some(port) => SocketAddr::from((Ipv4Addr::LOCALHOST, port.parse().ok()?)),
        None => authority.parse().ok()?,
    };
    address.ip().is_loopback().then_some(address)
}
