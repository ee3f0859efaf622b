//! A transcript as the sequence of things that OpenCode did.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::message::{Message, Seals};
use crate::model::Tokens;
use crate::opencode::history::{Compaction, Entry, Exchange, Step, Transcript};

/// Providers cache in blocks, so a smaller shortfall of cached tokens is no miss.
const SMALLEST_MISS: Tokens = Tokens(4_096);

pub enum Event<'a> {
    Add(Arc<Message>),
    /// OpenCode's own pruning replaced the results of a step.
    Clear(Arc<Message>),
    Ask(Ask<'a>),
    Compact(&'a Compaction),
}

/// The request that a step answered.
pub struct Ask<'a> {
    pub step: &'a Step,
    /// Never before the previous request, whatever the machine's clock did.
    pub at: Timestamp,
    /// `None` when there was nothing to reuse, or no usage to tell by.
    pub reuse: Option<Reuse>,
    /// These follow the step's own only at a cache miss: a switch that lost no cache changed nothing that we model.
    pub agent: &'a str,
    pub effort: &'a str,
}

/// How the provider's cache served a request, by the recorded usage.
#[derive(Clone, Copy)]
pub struct Reuse {
    pub pause: SignedDuration,
    /// The share of the previous prompt that was read from the cache.
    pub share: f64,
}

pub fn events(transcript: &Transcript, seals: Seals) -> Vec<Event<'_>> {
    let (mut events, mut clearings) = (Vec::new(), clearings(transcript));
    let (mut at, mut previous, mut setup) = (Timestamp::MIN, None, None);
    let add = |message: Option<Message>| message.map(|message| Event::Add(Arc::new(message)));
    for (number, entry) in transcript.entries.iter().enumerate() {
        match entry {
            Entry::Prompt { texts, attachments } => events.extend(add(Message::user(texts, *attachments))),
            Entry::Compaction(compaction) => {
                events.push(Event::Compact(compaction));
                previous.take_if(|_| !compaction.summary.is_empty());
            }
            Entry::Step(step) => {
                at = at.max(step.exchange.at);
                while let Some((_, cleared)) = clearings.pop_front_if(|(due, _)| *due <= at) {
                    events.push(Event::Clear(Arc::new(cleared)));
                }
                let reuse = previous.and_then(|previous| Reuse::between(previous, &step.exchange));
                let is_metered = step.exchange.spent.reported().is_some();
                setup.take_if(|_| is_metered && reuse.is_none_or(|reuse| reuse.share < 0.5));
                let (agent, effort) = *setup.get_or_insert((step.agent.as_str(), step.effort.as_str()));
                if transcript.paid_for(&step.exchange) {
                    events.push(Event::Ask(Ask { step, at, reuse, agent, effort }));
                    previous = is_metered.then_some(&step.exchange).or(previous);
                }
                events.extend(add(Message::answer(step, seals)));
                events.extend(add(Message::results(number, step, at)));
            }
        }
    }
    events
}

impl Reuse {
    fn between(previous: &Exchange, this: &Exchange) -> Option<Self> {
        let usage = this.spent.reported()?;
        let resent = previous.spent.usage.prompt().min(usage.prompt());
        let is_miss = usage.cache_read == Tokens::ZERO || resent - usage.cache_read >= SMALLEST_MISS;
        let share = if is_miss { usage.cache_read.as_f64() / resent.as_f64().max(1.0) } else { 1.0 };
        Some(Self { pause: this.at.duration_since(previous.at), share })
    }
}

/// Each moment at which a step's results changed, with what they became, oldest first.
fn clearings(transcript: &Transcript) -> VecDeque<(Timestamp, Message)> {
    let mut clearings = Vec::new();
    for (number, entry) in transcript.entries.iter().enumerate() {
        if let Entry::Step(step) = entry {
            let moments: BTreeSet<_> = step.calls.iter().filter_map(|call| call.cleared_at).collect();
            clearings.extend(moments.into_iter().filter_map(|at| Some((at, Message::results(number, step, at)?))));
        }
    }
    clearings.sort_by_key(|(at, _)| *at);
    clearings.into()
}
