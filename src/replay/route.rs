//! What the proxy would have known of each model that a session used.

use std::collections::HashMap;
use std::ops::Range;
use std::str::FromStr;

use jiff::SignedDuration;

use super::timeline::Event;
use crate::model::{Billing, Client, Dialect, ModelProfile, NanoUsd, Settings, Tokens, Usage};
use crate::opencode::history::{Exchange, Transcript};
use crate::opencode::launch::Line;
use crate::session::Origin;

const HOUR: SignedDuration = SignedDuration::from_hours(1);

/// A cache that is still there after such a pause was asked to last an hour.
const TELLING_PAUSES: Range<SignedDuration> = SignedDuration::from_mins(7)..HOUR;

/// A model at a provider, written `PROVIDER/MODEL`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ModelId {
    pub provider: String,
    pub model: String,
}

#[derive(Clone)]
pub struct Route {
    pub origin: Origin,
    pub profile: ModelProfile,
    pub caching: Caching,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caching {
    Automatic,
    Marked,
    MarkedForAnHour,
}

impl Route {
    /// For a model that the session did not use, paid by the token.
    pub fn supposed(id: &ModelId, profile: ModelProfile, transcript: &Transcript, settings: &Settings) -> Self {
        let usual = if id.provider == "anthropic" { Billing::PerToken } else { Billing::Unknown };
        let caching = if id.model.to_lowercase().contains("claude") { Caching::Marked } else { Caching::Automatic };
        let origin = Origin {
            session: transcript.id.clone(),
            parent: transcript.parent.clone(),
            project: transcript.project.clone(),
            client: if transcript.line == Line::One { Client::OpenCode1 } else { Client::OpenCode2 },
            provider: id.provider.clone(),
            billing: settings.providers.get(&id.provider).and_then(|it| it.billing).unwrap_or(usual),
            dialect: Dialect::Anthropic,
            model: id.model.clone(),
            takes_output_limit: false,
        };
        Self { origin, profile, caching }
    }

    /// One for each model that the session used, corrected by what its requests show.
    pub fn recorded(
        transcript: &Transcript,
        events: &[Event<'_>],
        settings: &Settings,
        profile: impl Fn(&ModelId) -> ModelProfile,
    ) -> HashMap<ModelId, Self> {
        let mut used = HashMap::<ModelId, (NanoUsd, Tokens)>::new();
        for exchange in transcript.exchanges() {
            let (cost, largest) = used.entry(ModelId::of(exchange)).or_default();
            (*cost, *largest) = (*cost + exchange.spent.cost, exchange.spent.usage.prompt().max(*largest));
        }
        let lasted_an_hour = cache_lasted_an_hour(events);
        let route = |(id, (cost, largest)): (ModelId, (NanoUsd, Tokens))| {
            let mut route = Self::supposed(&id, profile(&id), transcript, settings);
            let is_stated = settings.providers.get(&id.provider).is_some_and(|it| it.billing.is_some());
            if cost == NanoUsd::ZERO && !is_stated {
                route.origin.billing = Billing::FlatRate;
            }
            if route.caching == Caching::Marked && lasted_an_hour {
                route.caching = Caching::MarkedForAnHour;
            }
            if route.profile.window().is_some_and(|window| largest > window) {
                (route.profile.context_limit, route.profile.input_limit) = (None, None);
            }
            (id, route)
        };
        used.into_iter().map(route).collect()
    }

    /// Says which lifetime the cache writes were bought with, which OpenCode does not store.
    pub fn with_lifetime(&self, usage: Usage) -> Usage {
        let is_long = self.caching == Caching::MarkedForAnHour;
        Usage { cache_write_long: if is_long { usage.cache_write } else { Tokens::ZERO }, ..usage }
    }

    /// `None` where the provider states none.
    pub fn cache_lifetime(&self) -> Option<SignedDuration> {
        if self.caching == Caching::MarkedForAnHour { Some(HOUR) } else { self.profile.cache_lifetime }
    }
}

impl ModelId {
    pub(super) fn of(exchange: &Exchange) -> Self {
        Self { provider: exchange.provider.clone(), model: exchange.model.clone() }
    }
}

impl FromStr for ModelId {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (provider, model) =
            text.split_once('/').ok_or("expected PROVIDER/MODEL, as in anthropic/claude-sonnet-4-6")?;
        Ok(Self { provider: provider.into(), model: model.into() })
    }
}

impl std::fmt::Display for ModelId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.provider, self.model)
    }
}

fn cache_lasted_an_hour(events: &[Event<'_>]) -> bool {
    let mut reuses = events.iter().filter_map(|event| if let Event::Ask(ask) = event { ask.reuse } else { None });
    reuses.any(|reuse| TELLING_PAUSES.contains(&reuse.pause) && reuse.share >= 1.0)
}
