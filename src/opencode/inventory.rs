//! The providers that a user has, as OpenCode lists them. No IO.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Holds no key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Provider {
    pub id: String,
    pub models: Vec<Model>,
    /// The model that OpenCode 1 takes when this provider is its default.
    pub default_model: Option<String>,
    /// OpenCode's own free models, which every user has.
    pub free: bool,
    /// The variable that its base URL comes from.
    pub url_variable: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Model {
    /// The name in requests.
    pub name: String,
    /// `None` where only the provider's SDK knows it.
    pub base_url: Option<String>,
}

/// OpenCode 1's SDKs read these when nothing else gives them a base URL.
const SDK_VARIABLES: [(&str, &str); 2] =
    [("@ai-sdk/anthropic", "ANTHROPIC_BASE_URL"), ("@ai-sdk/openai", "OPENAI_BASE_URL")];

/// Stands in for a key to the free models.
const PUBLIC_KEY: &str = "public";

impl Provider {
    pub fn named(id: &str) -> Self {
        Self { id: id.to_owned(), models: Vec::new(), default_model: None, free: false, url_variable: None }
    }
}

/// From OpenCode 1's `GET /config/providers`, in the order in which it looks for a default model.
pub fn of_first_line(answer: &Value, variable: impl Fn(&str) -> Option<String>) -> Option<Vec<Provider>> {
    let read = |listed: &Value| {
        let mut provider = Provider::named(listed["id"].as_str()?);
        provider.default_model = text(&answer["default"][&provider.id]);
        provider.free = listed["options"]["apiKey"] == PUBLIC_KEY;
        for api in listed["models"].as_object()?.values().map(|model| &model["api"]) {
            let base_url = text(&listed["options"]["baseURL"]).or_else(|| text(&api["url"])).or_else(|| {
                let (_, name) = SDK_VARIABLES.into_iter().find(|(sdk, _)| api["npm"] == *sdk)?;
                variable(name).filter(|url| !url.is_empty()).inspect(|_| provider.url_variable = Some(name.to_owned()))
            });
            provider.models.push(Model { name: text(&api["id"])?, base_url });
        }
        Some(provider)
    };
    answer["providers"].as_array()?.iter().map(read).collect()
}

/// From OpenCode 2's `GET /api/model`.
pub fn of_second_line(answer: &Value) -> Option<Vec<Provider>> {
    let mut providers: Vec<Provider> = Vec::new();
    for listed in answer["data"].as_array()? {
        let id = listed["providerID"].as_str()?;
        let model = Model { name: text(&listed["modelID"])?, base_url: text(&listed["settings"]["baseURL"]) };
        match providers.iter_mut().find(|provider| provider.id == id) {
            Some(provider) => provider.models.push(model),
            None => {
                let free = listed["settings"]["apiKey"] == PUBLIC_KEY;
                providers.push(Provider { models: vec![model], free, ..Provider::named(id) });
            }
        }
    }
    Some(providers)
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}
