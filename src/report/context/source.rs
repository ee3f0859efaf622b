//! The things that a bill is divided among.

use serde::Serialize;

use crate::model::Share;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Source {
    pub category: Category,
    /// A tool, a family of tools or a file.
    pub name: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Category {
    ToolDefinitions,
    System,
    Instructions,
    Skills,
    User,
    Assistant,
    Reasoning,
    ToolArguments,
    ToolResults,
    Attachments,
    Notices,
    Output,
    SubAgents,
    Titles,
    Summaries,
    CacheRefreshes,
    Unattributed,
}

impl Category {
    pub fn label(self) -> &'static str {
        match self {
            Self::ToolDefinitions => "Tool definitions",
            Self::System => "System prompt",
            Self::Instructions => "Instruction files",
            Self::Skills => "Skills",
            Self::User => "Your messages",
            Self::Assistant => "Earlier answers",
            Self::Reasoning => "Earlier reasoning",
            Self::ToolArguments => "Tool arguments",
            Self::ToolResults => "Tool results",
            Self::Attachments => "Attachments",
            Self::Notices => "spanknsave's notices",
            Self::Output => "Output",
            Self::SubAgents => "Sub-agents",
            Self::Titles => "Titles",
            Self::Summaries => "Compactions and summaries",
            Self::CacheRefreshes => "Cache refreshes",
            Self::Unattributed => "Requests not understood",
        }
    }

    pub(super) fn named(self, name: &str) -> Source {
        Source { category: self, name: Some(name.to_owned()) }
    }
}

impl From<Category> for Source {
    fn from(category: Category) -> Self {
        Self { category, name: None }
    }
}

impl From<&Share> for Source {
    fn from(share: &Share) -> Self {
        match share {
            Share::System => Category::System.into(),
            Share::Instructions(path) | Share::LoadedInstructions(path) => Category::Instructions.named(path),
            Share::SkillList => Category::Skills.named("the list of skills"),
            Share::Results(tool) if tool == "skill" => Category::Skills.named("loaded skills"),
            Share::ToolDefinitions => Category::ToolDefinitions.into(),
            Share::User => Category::User.into(),
            Share::Assistant => Category::Assistant.into(),
            Share::Reasoning => Category::Reasoning.into(),
            Share::Arguments(tool) => Category::ToolArguments.named(tool),
            Share::Results(tool) => Category::ToolResults.named(tool),
            Share::Attachments => Category::Attachments.into(),
            Share::Notices => Category::Notices.into(),
        }
    }
}
