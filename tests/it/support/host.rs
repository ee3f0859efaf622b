//! The models and providers that a conversation can be held with.

use spanknsave::model::Dialect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    /// Its reasoning is signed, but not tied to what came before.
    Claude,
    /// Ties reasoning to its prefix, and is asked to drop what no longer matches.
    BoundClaude,
    /// Ties reasoning to its prefix, and refuses what no longer matches.
    UnforgivingClaude,
    Gpt5,
    /// Drops reasoning after an edit, but not after a deletion.
    Gpt62,
    OpenAiChat,
    DeepSeek,
    Kimi,
    Glm,
    MiniMax,
    Mistral,
    Groq,
    Xai,
    /// Serving Claude.
    OpenRouter,
    Ollama,
    /// Gemini's imitation of Chat Completions.
    GeminiChat,
    Gemini,
    Bedrock,
    BoundBedrock,
}

impl Host {
    pub const ALL: [Self; 19] = [
        Self::Claude,
        Self::BoundClaude,
        Self::UnforgivingClaude,
        Self::Gpt5,
        Self::Gpt62,
        Self::OpenAiChat,
        Self::DeepSeek,
        Self::Kimi,
        Self::Glm,
        Self::MiniMax,
        Self::Mistral,
        Self::Groq,
        Self::Xai,
        Self::OpenRouter,
        Self::Ollama,
        Self::GeminiChat,
        Self::Gemini,
        Self::Bedrock,
        Self::BoundBedrock,
    ];

    /// One for each dialect.
    pub const DIALECTS: [Self; 5] = [Self::Claude, Self::Gpt5, Self::DeepSeek, Self::Gemini, Self::Bedrock];

    pub fn dialect(self) -> Dialect {
        match self {
            Self::Claude | Self::BoundClaude | Self::UnforgivingClaude => Dialect::Anthropic,
            Self::Gpt5 | Self::Gpt62 => Dialect::Responses,
            Self::Gemini => Dialect::Gemini,
            Self::Bedrock | Self::BoundBedrock => Dialect::Bedrock,
            _ => Dialect::Chat,
        }
    }

    pub fn provider(self) -> &'static str {
        self.names().0
    }

    pub fn model(self) -> &'static str {
        self.names().1
    }

    /// The path at the proxy.
    pub fn path(self) -> String {
        let (provider, model) = self.names();
        match self.dialect() {
            Dialect::Anthropic => format!("/{provider}/messages"),
            Dialect::Responses => format!("/{provider}/responses"),
            Dialect::Chat => format!("/{provider}/chat/completions"),
            Dialect::Gemini => format!("/{provider}/models/{model}:streamGenerateContent?alt=sse"),
            Dialect::Bedrock => format!("/{provider}/model/{model}/converse-stream"),
        }
    }

    /// Whether it caches only where a request has a marker.
    pub fn needs_markers(self) -> bool {
        matches!(self.dialect(), Dialect::Anthropic | Dialect::Bedrock) || self == Self::OpenRouter
    }

    pub fn binds_reasoning(self) -> bool {
        matches!(self, Self::BoundClaude | Self::UnforgivingClaude | Self::BoundBedrock | Self::Gpt62)
    }

    pub fn is_sent_reasoning(self) -> bool {
        !matches!(self, Self::OpenAiChat | Self::Mistral | Self::GeminiChat)
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Claude => ("anthropic", "claude-sonnet-4-6"),
            Self::BoundClaude => ("anthropic", "claude-opus-5-5"),
            Self::UnforgivingClaude => ("anthropic", "claude-fable-5-2"),
            Self::Gpt5 => ("openai", "gpt-5.4"),
            Self::Gpt62 => ("openai", "gpt-6.2"),
            Self::OpenAiChat => ("openai", "gpt-4.1"),
            Self::DeepSeek => ("deepseek", "deepseek-v4-pro"),
            Self::Kimi => ("moonshotai", "kimi-k3"),
            Self::Glm => ("zai", "glm-5"),
            Self::MiniMax => ("minimax", "minimax-m2.7"),
            Self::Mistral => ("mistral", "mistral-large-latest"),
            Self::Groq => ("groq", "qwen3-32b"),
            Self::Xai => ("xai", "grok-4.5"),
            Self::OpenRouter => ("openrouter", "anthropic/claude-sonnet-4.6"),
            Self::Ollama => ("ollama", "qwen3-coder"),
            Self::GeminiChat => ("google", "gemini-3.5-flash"),
            Self::Gemini => ("google", "gemini-3.1-pro-preview"),
            Self::Bedrock => ("amazon-bedrock", "anthropic.claude-sonnet-4-6"),
            Self::BoundBedrock => ("amazon-bedrock", "anthropic.claude-opus-5-5"),
        }
    }
}
