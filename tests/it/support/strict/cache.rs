//! Prompt caches, and what a request costs with them.

use std::collections::HashMap;

use super::Prompt;
use super::prompt::hash;
use crate::support::Host;

const SMALLEST_CACHED: u64 = 1_024;
/// How many places before a marker, or before a request's end, an entry is looked for.
const LOOK_BACK: usize = 20;
const AUTOMATIC_LIFETIME: u64 = 1_800;
pub const OUTPUT: u64 = 100;

/// When each cached prefix expires, in seconds.
#[derive(Default)]
pub struct Cache(HashMap<u64, u64>);

#[derive(Clone, Copy, Debug, Default)]
pub struct Bill {
    pub fresh: u64,
    pub read: u64,
    pub written: u64,
    pub is_long_lived: bool,
    pub output: u64,
}

/// Dollars for a million tokens.
pub struct Prices {
    pub input: f64,
    pub output: f64,
    pub read: f64,
    pub write: f64,
}

impl Prices {
    pub fn of(host: Host) -> Self {
        let read = match host {
            Host::BoundClaude | Host::BoundBedrock | Host::Gpt62 => 0.05,
            Host::UnforgivingClaude | Host::DeepSeek => 0.03,
            Host::Glm | Host::MiniMax | Host::Xai | Host::Groq => 0.2,
            _ => 0.1,
        };
        let write = if host.needs_markers() || host == Host::Gpt62 { 1.25 } else { 1.0 };
        Self { input: 3.0, output: 15.0, read: 3.0 * read, write: 3.0 * write }
    }
}

impl Bill {
    pub fn prompt(&self) -> u64 {
        self.fresh + self.read + self.written
    }

    pub fn dollars(&self, host: Host) -> f64 {
        let Prices { input, output, read, write } = Prices::of(host);
        let write = if self.is_long_lived { 2.0 * input } else { write };
        let items = [(self.fresh, input), (self.read, read), (self.written, write), (self.output, output)];
        items.into_iter().map(|(tokens, price)| tokens as f64 * price / 1e6).sum()
    }
}

impl Cache {
    pub fn bill(&mut self, host: Host, prompt: &Prompt, now: u64) -> Bill {
        let (mut key, mut total) = (hash(host.model()), 0);
        let prefixes = Vec::from_iter(prompt.blocks.iter().map(|block| {
            (key, total) = (hash((key, block.digest())), total + block.tokens());
            (key, total)
        }));
        let (places, writes) = places(host, prompt);
        let is_held = |&at: &usize| self.0.get(&prefixes[at].0).is_some_and(|&expiry| now < expiry);
        let hit = places.into_iter().filter(is_held).max();
        let writes = Vec::from_iter(writes.into_iter().filter(|&(at, _)| prefixes[at].1 >= SMALLEST_CACHED));
        let lifetime = writes.last().map_or(0, |&(_, lifetime)| lifetime);
        for (at, lifetime) in hit.map(|at| (at, lifetime)).into_iter().chain(writes.iter().copied()) {
            self.0.insert(prefixes[at].0, now + lifetime);
        }
        let read = hit.map_or(0, |at| prefixes[at].1);
        let (read, written) = match writes.last() {
            Some(&(at, _)) if host.needs_markers() || host == Host::Gpt62 => (read, prefixes[at].1 - read),
            _ => (read / 128 * 128, 0),
        };
        let output = prompt.output_limit().unwrap_or(OUTPUT).min(OUTPUT);
        Bill { fresh: total - read - written, read, written, is_long_lived: lifetime == 3_600, output }
    }
}

/// The blocks after which an entry is looked for, and those after which one is written, with its lifetime.
fn places(host: Host, prompt: &Prompt) -> (Vec<usize>, Vec<(usize, u64)>) {
    let (blocks, all) = (&prompt.blocks, 0..prompt.blocks.len());
    let automatic = |at| (at, AUTOMATIC_LIFETIME);
    match host {
        Host::Ollama | Host::Mistral => (Vec::new(), Vec::new()),
        Host::Gpt62 => {
            let head = blocks.iter().take_while(|block| block.role == super::Role::System).count() - 1;
            let is_ending = |&at: &usize| {
                blocks[at].role == super::Role::User
                    && blocks.get(at + 1).is_none_or(|next| next.role != super::Role::User)
            };
            let endings = all.rev().filter(is_ending).take(1 + LOOK_BACK).chain([head]);
            (endings.collect(), [head, blocks.len() - 1].map(automatic).into())
        }
        _ if host.needs_markers() => {
            let marked = Vec::from_iter(all.filter_map(|at| Some((at, *blocks[at].markers.first()?))));
            (marked.iter().flat_map(|&(at, _)| (at + 1).saturating_sub(LOOK_BACK)..=at).collect(), marked)
        }
        _ => (all.clone().collect(), all.map(automatic).collect()),
    }
}
