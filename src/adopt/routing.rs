//! Which providers we can carry, and where their requests must then go: exactly where OpenCode would have sent them.

use std::collections::{BTreeMap, HashMap};
use std::env;
use std::net::SocketAddr;

use super::peer::{self, Peer};
use super::survey::Survey;
use crate::config::check_base_url;
use crate::model::Settings;
use crate::opencode::config::Scope;
use crate::opencode::inventory::Provider;
use crate::opencode::launch::Line;
use crate::proxy::usual_upstreams;

/// The proxy answers these itself.
const OWN_PATHS: [&str; 3] = ["healthz", "metrics", "dashboard"];

#[derive(Debug, Default)]
pub struct Routing {
    pub routes: Vec<Route>,
    /// By provider.
    pub bypasses: BTreeMap<String, Bypass>,
}

#[derive(Debug, Default)]
pub struct Route {
    pub provider: String,
    /// `None` where our settings or the built-in table know it.
    pub upstream: Option<String>,
    /// By the model's name in requests, for those that go elsewhere.
    pub model_upstreams: HashMap<String, String>,
}

/// Why a provider's requests do not pass through us. Each text gives the remedy, where there is one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Bypass {
    #[error("only its SDK knows its address; to meter it, give it a baseURL in opencode.json")]
    UnknownAddress,
    #[error("requests signed with AWS credentials cannot pass a proxy; use an API key (AWS_BEARER_TOKEN_BEDROCK)")]
    Signed,
    #[error("its id cannot be part of our URL; rename it")]
    Id,
    #[error("its baseURL is not a plain http or https URL")]
    Url,
    #[error("an administrator's config sets its baseURL, over anything that we add")]
    Managed,
    #[error("OpenCode finds its models at addresses beside its baseURL")]
    Discovered,
    #[error("two of its models have one name and different addresses; give each a provider of its own")]
    Twins,
    #[error("it already goes through another spanknsave, at {0}")]
    OtherProxy(SocketAddr),
    #[error("nothing listens at its baseURL; if spanknsave was there, add `--listen {0}`")]
    Deserted(SocketAddr),
    #[error("its models have base URLs of their own, which only `spanknsave run` can follow")]
    PerModel,
    #[error("its baseURL comes from a variable or a file, which only `spanknsave run` can follow")]
    Variable,
    #[error("its baseURL has a query, which may hold a key that we would have to store; use `spanknsave run`")]
    Query,
    #[error("naming it in opencode.json would change your default model; set `model` there, and run setup again")]
    WouldBecomeDefault,
}

impl Routing {
    /// `standing` are the addresses at which a lasting proxy of this user's may be. We take its place, and so never
    /// send a request through two.
    pub fn of(survey: &Survey, settings: &Settings, standing: &[SocketAddr]) -> Self {
        let mut routing = Self::default();
        for provider in &survey.providers {
            let has_setting = settings.upstream_of(&provider.id).is_some();
            match obstacle(survey, &provider.id).map_or_else(|| route(survey, provider, has_setting, standing), Err) {
                Ok(route) => routing.routes.push(route),
                Err(bypass) => drop(routing.bypasses.insert(provider.id.clone(), bypass)),
            }
        }
        routing
    }

    /// Gives up the routes to which `objection` finds one.
    pub fn without(mut self, objection: impl Fn(&Route) -> Option<Bypass>) -> Self {
        self.routes
            .retain(|route| objection(route).map(|why| self.bypasses.insert(route.provider.clone(), why)).is_none());
        self
    }

    pub fn carries(&self, provider: &str) -> bool {
        self.routes.iter().any(|route| route.provider == provider)
    }
}

fn obstacle(survey: &Survey, id: &str) -> Option<Bypass> {
    let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    let has_bedrock_key = || {
        let in_config = |options: &str| {
            survey.configs.files.iter().any(|file| file.document().provider(id)[options]["apiKey"].is_string())
        };
        env::var_os("AWS_BEARER_TOKEN_BEDROCK").is_some()
            || survey.logins.iter().any(|login| login.provider == id)
            || ["options", "settings"].into_iter().any(in_config)
    };
    match id {
        _ if !is_plain || id.starts_with('.') || OWN_PATHS.contains(&id) => Some(Bypass::Id),
        _ if survey.configs.stating(id).is_some_and(|file| file.scope == Scope::Administrator) => Some(Bypass::Managed),
        "amazon-bedrock" if !has_bedrock_key() => Some(Bypass::Signed),
        "lmstudio" if survey.configs.line == Line::Two => Some(Bypass::Discovered),
        _ => None,
    }
}

fn route(survey: &Survey, provider: &Provider, has_setting: bool, standing: &[SocketAddr]) -> Result<Route, Bypass> {
    let id = provider.id.as_str();
    let usual = usual_upstreams(id);
    let is_stated = provider.url_variable.is_some()
        || survey.configs.stating(id).is_some()
        || survey.configs.model_urls(id).next().is_some();
    // For each name in requests: its address, or `None` where the proxy finds that by itself.
    let mut upstreams: BTreeMap<&str, Option<&str>> = BTreeMap::new();
    for model in &provider.models {
        let upstream = match model.base_url.as_deref().map(|url| url.trim_end_matches('/')) {
            Some(url) if peer::address_in(url, id).is_some_and(|address| standing.contains(&address)) => None,
            Some(url) if is_stated => Some(url),
            _ if has_setting => None,
            Some(url) => Some(url).filter(|url| !usual.iter().any(|usual| usual == url)),
            None if usual.is_empty() => return Err(Bypass::UnknownAddress),
            None => None,
        };
        if upstreams.insert(&model.name, upstream).is_some_and(|other| other != upstream) {
            return Err(Bypass::Twins);
        }
    }
    let mut uses: BTreeMap<Option<&str>, usize> = BTreeMap::new();
    upstreams.values().for_each(|&upstream| *uses.entry(upstream).or_default() += 1);
    uses.keys().flatten().try_for_each(|url| check(url, id))?;
    // A model that OpenCode learns of later must not fall back to a host that the user has replaced.
    let commonest = uses.iter().max_by_key(|(_, count)| **count).and_then(|(upstream, _)| *upstream);
    let main = commonest.filter(|_| !uses.contains_key(&None));
    let others = upstreams.into_iter().filter(|(_, upstream)| *upstream != main);
    Ok(Route {
        provider: id.to_owned(),
        upstream: main.map(str::to_owned),
        model_upstreams: others.filter_map(|(name, url)| Some((name.to_owned(), url?.to_owned()))).collect(),
    })
}

fn check(url: &str, provider: &str) -> Result<(), Bypass> {
    if url.contains('{') {
        return Err(Bypass::UnknownAddress);
    }
    check_base_url(url).map_err(|_| Bypass::Url)?;
    match peer::address_in(url, provider) {
        Some(address) if matches!(Peer::at(address), Peer::Proxy(_)) => Err(Bypass::OtherProxy(address)),
        _ => Ok(()),
    }
}
