//! All of a request but its conversation.

use jiff::SignedDuration;

use super::Size;
use super::part::{Content, Marker};
use crate::model::{Digest, Tokens};
use crate::wire::json::{Object, Raw, Span};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Head {
    /// Gemini, Bedrock and Vertex name it in the path instead.
    pub model: Option<String>,
    pub system: String,
    pub system_digest: Digest,
    pub tools: Vec<(String, Size)>,
    pub tools_digest: Digest,
    /// Of the thinking, effort and tool choice, a change of which loses the cache.
    pub effort_digest: Digest,
    pub output_limit: Option<Tokens>,
    pub thinking_budget: Option<Tokens>,
    /// The client asks how to treat reasoning whose prefix changed, so the model binds it.
    pub binds_reasoning: bool,
    pub history_on_server: bool,
    /// Asked for without a marker.
    pub(super) cache_lifetime: Option<SignedDuration>,
    pub(super) output_limit_site: Option<Span>,
    /// On tools and system text, in the prompt's order.
    pub(super) markers: Vec<Marker>,
    /// At the top level, where it marks the end of the prompt.
    pub(super) closing_marker: Option<Marker>,
}

impl Head {
    pub fn weight(&self) -> u64 {
        self.system.len() as u64 + self.tools.iter().map(|(_, size)| size.weight()).sum::<u64>()
    }

    pub(super) fn add_system(&mut self, content: &Content<'_>) {
        if !self.system.is_empty() && !content.texts.is_empty() {
            self.system.push('\n');
        }
        self.system += &content.text();
    }

    /// `name` is the path to its name. A provider's own tool may have only a type.
    pub(super) fn add_tool(&mut self, tool: &Object<'_>, name: &[&str]) {
        let name = tool.raw.get(name).or_else(|| tool.get("type")).and_then(Raw::text).unwrap_or_default();
        self.tools.push((name, Size::of_json(tool.raw.bytes())));
        self.tools_digest = self.tools_digest.then(Digest::of([tool.raw.bytes()]));
        self.markers.extend(Marker::of(tool));
    }

    pub(super) fn set_output_limit(&mut self, value: Option<Raw<'_>>) {
        self.output_limit = value.and_then(Raw::number).map(Tokens);
        self.output_limit_site = value.map(|value| value.span);
    }

    pub(super) fn set_thinking_budget(&mut self, value: Option<Raw<'_>>) {
        self.thinking_budget = value.and_then(Raw::number).map(Tokens);
    }

    pub(super) fn set_effort<'a>(&mut self, values: impl IntoIterator<Item = Option<Raw<'a>>>) {
        self.effort_digest = Digest::of(values.into_iter().map(|value| value.map(Raw::bytes).unwrap_or_default()));
    }

    /// Keeps positions true when the conversation, which ended at `old_end`, now ends at `new_end`.
    pub(super) fn follow(&mut self, old_end: usize, new_end: usize) {
        let markers = self.markers.iter_mut().chain(&mut self.closing_marker);
        let spans = markers.flat_map(|marker| [&mut marker.span, &mut marker.value]).chain(&mut self.output_limit_site);
        for span in spans.filter(|span| span.start >= old_end) {
            *span = Span { start: span.start - old_end + new_end, end: span.end - old_end + new_end };
        }
    }
}
