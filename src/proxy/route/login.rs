//! What kind of login a request carries. Only the form of a key is looked at, and nothing of it is kept.

use hyper::{HeaderMap, Uri};

use super::Asked;
use super::table::Entry;
use crate::model::Billing;

/// How the catalogue's ids name subscriptions, as in `zai-coding-plan` and `kimi-for-coding`.
const PLAN_IDS: [&str; 4] = ["coding-plan", "token-plan", "for-coding", "github-copilot"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Login {
    pub billing: Billing,
    /// OpenAI's own API with an API key. It takes an output limit, which a ChatGPT login refuses.
    pub openai_api_key: bool,
}

impl Login {
    pub(super) fn of(asked: &Asked<'_>, url: &Uri, entry: &Entry, stated: Option<Billing>) -> Self {
        let (bearer, api_key) = (bearer(asked.headers), header(asked.headers, "x-api-key"));
        let is_openai = asked.provider == "openai" || url.host() == Some("api.openai.com");
        // The newer ChatGPT sign-in calls the ordinary API with a JSON web token.
        let is_chatgpt = is_codex_login(asked.headers) || (is_openai && has_web_token(asked.headers));
        let is_claude_plan = [bearer, api_key].iter().any(|token| token.starts_with("sk-ant-oat"));
        let billing = match stated {
            // Settings are by provider, and one provider can have both kinds of login.
            _ if is_chatgpt || is_claude_plan => Billing::FlatRate,
            Some(billing) => billing,
            None if entry.flat_rate || is_plan(asked.provider, url) => Billing::FlatRate,
            None if asked.provider == "anthropic" && (!api_key.is_empty() || bearer.starts_with("sk-ant-api")) => {
                Billing::PerToken
            }
            None => Billing::Unknown,
        };
        Self { billing, openai_api_key: is_openai && !is_chatgpt }
    }
}

/// The login that goes to `chatgpt.com`. OpenCode 2 sends the second header even where it knows no account id.
pub fn is_codex_login(headers: &HeaderMap) -> bool {
    headers.contains_key("chatgpt-account-id")
        || (headers.contains_key("x-codex-beta-features") && has_web_token(headers))
}

fn is_plan(provider: &str, url: &Uri) -> bool {
    PLAN_IDS.iter().any(|id| provider.contains(id)) || url.path().contains("/coding/")
}

fn has_web_token(headers: &HeaderMap) -> bool {
    bearer(headers).starts_with("eyJ")
}

fn bearer(headers: &HeaderMap) -> &str {
    header(headers, "authorization").split_once(' ').map_or("", |(_, token)| token.trim())
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
