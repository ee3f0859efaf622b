//! What comes before the messages of a request. OpenCode stores none of it, so filler of the right size stands in.

use serde_json::json;

use super::route::{Caching, Route};
use super::timeline::Ask;
use crate::opencode::launch::Line;

#[derive(Default)]
pub struct Opening {
    /// Up to and including the bracket that opens the list of messages.
    pub json: String,
    /// What a block is marked with for caching, with the comma before it. Empty where caching needs no markers.
    pub marker: &'static str,
}

/// The sizes of the system text and of the tool definitions.
#[derive(Clone, Copy)]
pub struct HeadBytes {
    pub system: usize,
    pub tools: usize,
}

impl Opening {
    pub fn of(ask: &Ask<'_>, route: &Route, line: Line, head: HeadBytes) -> Self {
        let marker = match route.caching {
            Caching::Automatic => "",
            Caching::Marked => r#","cache_control":{"type":"ephemeral"}"#,
            Caching::MarkedForAnHour => r#","cache_control":{"type":"ephemeral","ttl":"1h"}"#,
        };
        let block = |bytes: usize| format!(r#"{{"type":"text","text":"{}"{marker}}}"#, filler(bytes.max(1)));
        // OpenCode 2 spends all four markers that a request may have, which leaves less room for ours.
        let (system, tool_marker) = match line {
            Line::One => (block(head.system), ""),
            Line::Two => ([block(1), block(head.system)].join(","), marker),
        };
        let (model, effort) = (json!(route.origin.model), json!(ask.effort));
        let description = json!(format!("{}{}", ask.agent, filler(head.tools)));
        let json = format!(
            r#"{{"model":{model},"max_tokens":32000,"output_config":{{"effort":{effort}}},"system":[{system}],"tools":[{{"name":"tools","description":{description}{tool_marker}}}],"messages":["#
        );
        Self { json, marker }
    }
}

/// Stands for text that nobody recorded.
pub fn filler(bytes: usize) -> String {
    "x".repeat(bytes)
}
