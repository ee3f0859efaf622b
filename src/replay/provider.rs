//! A stand-in for a provider's prompt cache: it counts what each request reads, writes and sends afresh.

use bytes::Bytes;
use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};

use super::route::{Caching, Route};
use super::sizing::Sizing;
use crate::model::{CacheLookup, Digest, Tokens, Usage};
use crate::wire::request::{Malformed, Part, PartKind, Request, Scanner};

/// How many blocks back from a marker Anthropic looks for an entry.
const LOOKBACK: usize = 20;

#[derive(Default)]
pub struct Provider {
    scanner: Scanner,
    /// By model and head.
    caches: HashMap<Digest, Cache>,
}

#[derive(Default)]
struct Cache {
    /// When each prefix was last used, by the digest of its parts.
    entries: HashMap<Digest, Timestamp>,
    last_used: Timestamp,
}

/// One request, as far as the cache cares.
pub struct Arrival<'a> {
    pub body: &'a Bytes,
    pub route: &'a Route,
    pub at: Timestamp,
    /// The share of what is cached that the provider finds. Real ones lose entries.
    pub found: f64,
}

impl Provider {
    /// The usage of a request's prompt.
    pub fn take(&mut self, arrival: &Arrival<'_>, sizing: &Sizing) -> Result<Usage, Malformed> {
        let Arrival { body, route, at, found } = *arrival;
        let request = self.scanner.scan(route.origin.dialect, body)?;
        let head = request.head;
        let key = [
            route.origin.model.as_bytes(),
            head.tools_digest.as_ref(),
            head.system_digest.as_ref(),
            head.effort_digest.as_ref(),
        ];
        let cache = self.caches.entry(Digest::of(key)).or_default();
        let lifetime = route.cache_lifetime().unwrap_or(SignedDuration::MAX);
        if at.duration_since(std::mem::replace(&mut cache.last_used, at)) > lifetime {
            cache.entries.clear();
        }

        let is_automatic = route.caching == Caching::Automatic;
        let keeps_every_prefix = is_automatic && route.profile.cache_lookup == CacheLookup::LongestPrefix;
        let hit = if keeps_every_prefix {
            cache.serve_any_prefix(&request, at)
        } else {
            cache.serve_marks(&request, at, lifetime, is_automatic)
        };
        let size = |parts: &[Part]| sizing.tokens(head.weight() + parts.iter().map(Part::weight).sum::<u64>());
        let cache_read = hit.map_or(Tokens::ZERO, |parts| size(&request.parts[..parts]).scaled(found));
        let fresh = size(request.parts) - cache_read;
        let (input, cache_write) = if keeps_every_prefix { (fresh, Tokens::ZERO) } else { (Tokens::ZERO, fresh) };
        Ok(route.with_lifetime(Usage { input, cache_read, cache_write, ..Usage::default() }))
    }
}

/// Each way of serving gives the number of parts that were read after the head, or `None` if not even that was.
impl Cache {
    fn serve_any_prefix(&mut self, request: &Request<'_>, now: Timestamp) -> Option<usize> {
        (0..=request.parts.len()).rfind(|&parts| self.entries.insert(prefix(request, parts), now).is_some())
    }

    /// Entries are made only at markers or, where there are none, at the end of the head and of the request.
    fn serve_marks(
        &mut self,
        request: &Request<'_>,
        now: Timestamp,
        lifetime: SignedDuration,
        is_automatic: bool,
    ) -> Option<usize> {
        let parts = request.parts;
        let is_mark = |&end: &usize| end == 0 || end == parts.len() || parts[end - 1].is_marked();
        let marks: Vec<_> = (0..=parts.len()).filter(is_mark).collect();
        let is_live = |entries: &HashMap<Digest, Timestamp>, end: usize| {
            entries.get(&prefix(request, end)).is_some_and(|&used| now.duration_since(used) <= lifetime)
        };
        let found_from = |&mark: &usize| {
            let earliest = if is_automatic { 0 } else { lookback_start(&parts[..mark]) };
            (earliest..=mark).rev().find(|&end| is_live(&self.entries, end))
        };
        let hit = marks.iter().filter_map(found_from).max();
        for end in marks.into_iter().chain(hit) {
            if Some(end) > hit || is_live(&self.entries, end) {
                self.entries.insert(prefix(request, end), now);
            }
        }
        hit
    }
}

fn prefix(request: &Request<'_>, parts: usize) -> Digest {
    request.anchor(parts).unwrap_or_default().digest
}

/// The shortest prefix that a marker on the last of these parts can find. A run of calls or of results is one block.
fn lookback_start(parts: &[Part]) -> usize {
    let blocks = parts.chunk_by(|a, b| {
        matches!(
            (&a.kind, &b.kind),
            (PartKind::Call { .. }, PartKind::Call { .. }) | (PartKind::Result { .. }, PartKind::Result { .. })
        )
    });
    parts.len() - blocks.rev().take(LOOKBACK - 1).map(<[Part]>::len).sum::<usize>()
}
