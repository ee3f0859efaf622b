//! Decides where a request goes. No IO.
//!
//! A key must reach only the host that OpenCode would have called. Where that host depends on what only OpenCode
//! knows, such as a region or a resource's name, the request is refused until the user states it.

mod login;
mod table;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::net::IpAddr;

use hyper::header::AUTHORIZATION;
use hyper::{HeaderMap, Uri};
pub use login::Login;
use table::Entry;
pub use table::{built_in_providers, usual_upstreams};

use super::refusal::Refusal;
use crate::config::check_base_url;
use crate::model::{Dialect, ProviderSettings};

/// Base URLs that OpenCode is known to have had before we took their place. They beat every other source.
#[derive(Clone, Debug, Default)]
pub struct UpstreamOverrides {
    /// By provider.
    pub providers: HashMap<String, String>,
    /// By provider, then by the model's name on the wire.
    pub models: HashMap<String, HashMap<String, String>>,
}

/// A request to `/PROVIDER/REST?QUERY`.
#[derive(Clone, Copy)]
pub struct Asked<'a> {
    pub provider: &'a str,
    /// Empty, or starts with a slash.
    pub rest: &'a str,
    pub query: Option<&'a str>,
    pub headers: &'a HeaderMap,
    pub dialect: Option<Dialect>,
    pub model: Option<&'a str>,
}

/// What is known of the provider beside the built-in table.
pub struct Sources<'a> {
    pub overrides: &'a UpstreamOverrides,
    pub settings: Option<&'a ProviderSettings>,
    /// The user seems to have set an upstream, which is now missing or unreadable.
    pub is_in_doubt: bool,
    /// The base URL in OpenCode's catalogue. Asked for only when the user states none.
    pub catalogue: &'a dyn Fn() -> Option<String>,
    pub own_port: Option<u16>,
}

pub fn resolve(asked: &Asked<'_>, sources: &Sources<'_>) -> Result<(Uri, Login), Refusal> {
    if is_signed(asked) {
        return Err(Refusal::Signed);
    }
    let provider = || asked.provider.to_owned();
    let entry = table::entry(asked.provider);
    let by_model = asked.model.and_then(|model| sources.overrides.models.get(asked.provider)?.get(model));
    let exact = by_model.or_else(|| sources.overrides.providers.get(asked.provider));
    let stated = exact.or(sources.settings.and_then(|settings| settings.upstream.as_ref()));
    if stated.is_none() && sources.is_in_doubt {
        return Err(Refusal::UpstreamInDoubt(provider()));
    }
    let base = base_url(asked, entry, sources, stated.map(|url| url.trim_end_matches('/')), exact.is_some());
    let base = base.ok_or_else(|| Refusal::NoUpstream { provider: provider(), example: entry.example.as_deref() })?;
    let url = join(&base, asked, entry).ok_or_else(|| Refusal::BadUpstream(provider()))?;
    if url.host().is_some_and(is_this_machine) && Some(port_of(&url)) == sources.own_port {
        return Err(Refusal::Loop(provider()));
    }
    let login = Login::of(asked, &url, entry, sources.settings.and_then(|settings| settings.billing));
    Ok((url, login))
}

/// `host` is as a URL has it, so an IPv6 address has brackets.
pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || address_of(host).is_some_and(|address| address.is_loopback())
}

/// As [`is_loopback`], and also `0.0.0.0`, which connects there.
pub fn is_this_machine(host: &str) -> bool {
    is_loopback(host) || address_of(host).is_some_and(|address| address.is_unspecified())
}

/// An exact URL is what OpenCode had for this very request, so it has no siblings.
fn base_url(
    asked: &Asked<'_>,
    entry: &Entry,
    sources: &Sources<'_>,
    stated: Option<&str>,
    is_exact: bool,
) -> Option<String> {
    // OpenCode moves a ChatGPT login off the API's address, and off no other.
    let is_usual = stated.is_none() || stated == entry.upstream.as_deref();
    if let Some(chatgpt) = entry.chatgpt.as_ref().filter(|_| is_usual && login::is_codex_login(asked.headers)) {
        return Some(chatgpt.clone());
    }
    match stated {
        Some(url) if is_exact => Some(url.to_owned()),
        Some(url) => Some(entry.sibling(url, asked.dialect)),
        None => Some(entry.sibling(usual_url(entry, sources)?.trim_end_matches('/'), asked.dialect)),
    }
}

/// The table knows more of a provider's paths, but where the catalogue names another host, OpenCode goes there.
fn usual_url(entry: &Entry, sources: &Sources<'_>) -> Option<String> {
    if entry.example.is_some() {
        return None;
    }
    let authority = |url: &str| url.parse::<Uri>().ok()?.into_parts().authority;
    match (&entry.upstream, (sources.catalogue)()) {
        (Some(built_in), Some(listed)) if authority(built_in) == authority(&listed) => Some(built_in.clone()),
        (built_in, listed) => listed.or_else(|| built_in.clone()),
    }
}

fn join(base: &str, asked: &Asked<'_>, entry: &Entry) -> Option<Uri> {
    let (base, base_query) = base.split_once('?').map_or((base, None), |(base, query)| (base, Some(query)));
    let mut base = base.trim_end_matches('/');
    if entry.beside_v1.as_ref().is_some_and(|prefix| asked.rest.starts_with(prefix)) {
        base = base.strip_suffix("/v1").unwrap_or(base);
    }
    check_base_url(base).ok()?;
    let queries = Vec::from_iter(base_query.into_iter().chain(asked.query));
    let mark = if queries.is_empty() { "" } else { "?" };
    format!("{base}{}{mark}{}", asked.rest, queries.join("&")).parse().ok()
}

fn is_signed(asked: &Asked<'_>) -> bool {
    asked.headers.get(AUTHORIZATION).is_some_and(|value| value.as_bytes().starts_with(b"AWS4-"))
        || asked.query.is_some_and(|query| query.contains("X-Amz-Signature="))
}

fn address_of(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok().map(|address: IpAddr| address.to_canonical())
}

fn port_of(url: &Uri) -> u16 {
    url.port_u16().unwrap_or(if url.scheme_str() == Some("https") { 443 } else { 80 })
}
