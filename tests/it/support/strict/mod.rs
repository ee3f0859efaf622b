//! A provider that refuses whatever a real one is known to refuse, and caches and bills as a real one says it does.

mod cache;
mod prompt;
mod reply;
mod rules;
mod seals;

use std::io::Read;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use bytes::Bytes;
pub use cache::{Bill, Cache, Prices};
pub use prompt::{Block, Kind, Prompt, Role};
pub use seals::seal;

use super::{Answer, Host, Received};

/// On a request, it makes the reply a tool call. On the reply, it gives the number with which to [`seal`] it.
pub const REPLY_HEADER: &str = "x-test-reply";

pub const SUMMARY: &str =
    "Decisions: keep the parser. Files and symbols: src/parser.rs. Next step: run all of the tests again.";

pub struct Provider {
    pub host: Host,
    pub window: u64,
    /// In seconds.
    pub now: u64,
    /// A further reason to refuse a request.
    pub whim: fn(&Prompt) -> Option<&'static str>,
    pub visits: Vec<Visit>,
    cache: Cache,
    seals: seals::Seals,
}

#[derive(Clone)]
pub struct Visit {
    /// Unpacked.
    pub body: Bytes,
    pub purpose: Purpose,
    pub bill: Bill,
    pub refusal: Option<String>,
    /// Reasoning blocks that the model could not use.
    pub dropped: usize,
    pub prompt: Option<Arc<Prompt>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Client,
    Refresh,
    Summary,
}

impl Provider {
    pub fn new(host: Host, window: u64) -> Self {
        let (cache, seals) = Default::default();
        Self { host, window, now: 0, whim: |_| None, visits: Vec::new(), cache, seals }
    }

    pub fn answer(&mut self, received: &Received) -> Answer {
        let (body, bill) = (unpacked(received), Bill::default());
        let mut visit = Visit { body, purpose: Purpose::Client, bill, refusal: None, dropped: 0, prompt: None };
        let answer = self.serve(received, &mut visit).unwrap_or_else(|refusal| {
            let message = visit.refusal.insert(refusal.to_string());
            Answer::status(400, reply::error(self.host.dialect(), message).to_string())
        });
        self.visits.push(visit);
        answer
    }

    fn serve(&mut self, received: &Received, visit: &mut Visit) -> Result<Answer> {
        let (host, dialect) = (self.host, self.host.dialect());
        let prompt = &**visit.prompt.insert(Prompt::read(dialect, &visit.body).map_err(|error| anyhow!(error))?.into());
        if prompt.output_limit() == Some(0) {
            visit.purpose = Purpose::Refresh;
        } else if prompt.blocks.last().is_some_and(|last| last.text.starts_with("This message comes from a proxy")) {
            visit.purpose = Purpose::Summary;
        }
        rules::check(host, prompt)?;
        let is_chatgpt = received.header("authorization").is_some_and(|key| key.starts_with("Bearer eyJ"));
        ensure!(!is_chatgpt || prompt.output_limit().is_none(), "Unsupported parameter: max_output_tokens");
        ensure!(prompt.tokens() <= self.window, reply::overflow(dialect, prompt.tokens(), self.window));
        (self.whim)(prompt).map_or(Ok(()), |reason| Err(anyhow!(reason)))?;
        visit.dropped = self.seals.dropped(host, prompt)?;
        visit.bill = self.cache.bill(host, prompt, self.now);
        let text = match visit.purpose {
            Purpose::Summary => Some(SUMMARY),
            _ => received.header(REPLY_HEADER).is_none().then_some("Done."),
        };
        let answer = Answer::ok(reply::answer(dialect, text, visit.bill, visit.dropped).to_string());
        Ok(answer.header(REPLY_HEADER, &self.seals.issue(prompt).to_string()))
    }
}

fn unpacked(received: &Received) -> Bytes {
    let mut plain = Vec::new();
    match received.header("content-encoding") {
        Some("gzip") => flate2::read::GzDecoder::new(&*received.body).read_to_end(&mut plain).map(drop).unwrap(),
        Some("zstd") => plain = zstd::decode_all(&*received.body).unwrap(),
        _ => return received.body.clone(),
    }
    plain.into()
}
