//! Routes are checked as values, so that no test contacts a provider.

use hyper::header::HeaderName;

use super::*;
use crate::model::Billing;
use crate::wire::Endpoint;

#[derive(Default)]
struct Case {
    headers: HeaderMap,
    settings: ProviderSettings,
    overrides: UpstreamOverrides,
    catalogue: Option<&'static str>,
    model: Option<&'static str>,
}

impl Case {
    fn stating(upstream: &str) -> Self {
        Self { settings: ProviderSettings { upstream: Some(upstream.to_owned()), billing: None }, ..Self::default() }
    }

    fn listing(url: &'static str) -> Self {
        Self { catalogue: Some(url), ..Self::default() }
    }

    fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.insert(HeaderName::from_static(name), value.parse().unwrap());
        self
    }

    fn resolve(&self, provider: &str, target: &str) -> Result<(Uri, Login), Refusal> {
        let target: Uri = target.parse().unwrap();
        let dialect = Endpoint::of(target.path()).map(|endpoint| endpoint.dialect);
        let (rest, query) = (target.path(), target.query());
        let catalogue = &|| self.catalogue.map(str::to_owned);
        resolve(
            &Asked { provider, rest, query, headers: &self.headers, dialect, model: self.model },
            &Sources {
                overrides: &self.overrides,
                settings: Some(&self.settings),
                is_in_doubt: false,
                catalogue,
                own_port: Some(7726),
            },
        )
    }

    fn url(&self, provider: &str, target: &str) -> String {
        self.resolve(provider, target).unwrap().0.to_string()
    }

    fn login(&self, provider: &str) -> (Billing, bool) {
        let login = self.resolve(provider, "/responses").unwrap().1;
        (login.billing, login.openai_api_key)
    }
}

#[test]
fn a_built_in_provider_goes_where_opencode_would() {
    for (provider, target, base) in [
        ("anthropic", "/messages?beta=true", "https://api.anthropic.com/v1"),
        ("openai", "/responses", "https://api.openai.com/v1"),
        ("deepseek", "/chat/completions", "https://api.deepseek.com"),
        ("opencode", "/messages", "https://opencode.ai/inference/anthropic/v1"),
        ("opencode", "/responses", "https://opencode.ai/inference/openai/v1"),
        ("opencode", "/chat/completions", "https://opencode.ai/inference/openai/v1"),
        ("opencode", "/models/m:streamGenerateContent?alt=sse", "https://opencode.ai/inference/google/v1beta"),
        ("opencode-go", "/messages", "https://opencode.ai/inference/go/anthropic/v1"),
        ("github-copilot", "/messages", "https://api.githubcopilot.com/v1"),
        ("github-copilot", "/models", "https://api.githubcopilot.com"),
        ("ollama", "/chat/completions", "http://127.0.0.1:11434/v1"),
        ("ollama", "/api/tags", "http://127.0.0.1:11434"),
    ] {
        assert_eq!(Case::default().url(provider, target), format!("{base}{target}"));
    }
    assert!(built_in_providers().all(|provider| Case::default().resolve(provider, "/models").is_ok()));
}

#[test]
fn a_host_that_only_opencode_knows_is_never_guessed() {
    for provider in ["azure", "amazon-bedrock", "google-vertex", "google-vertex-anthropic"] {
        let refusal = Case::listing("https://some-region.test").resolve(provider, "/messages").unwrap_err().to_string();

        assert!(refusal.contains(&format!("providers.{provider}.upstream")) && refusal.contains("such as https://"));
    }
    assert!(matches!(Case::default().resolve("nobody", "/messages"), Err(Refusal::NoUpstream { .. })));
}

#[test]
fn one_stated_upstream_serves_each_of_a_providers_dialects() {
    let azure = Case::stating("https://acme.openai.azure.com/openai/v1/");
    let vertex = Case::stating("https://vertex.test/v1/projects/p/locations/l/publishers/google");

    assert_eq!(azure.url("azure", "/responses"), "https://acme.openai.azure.com/openai/v1/responses");
    assert_eq!(azure.url("azure", "/messages"), "https://acme.services.ai.azure.com/anthropic/v1/messages");
    assert!(vertex.url("google-vertex", "/claude-x:rawPredict").ends_with("/anthropic/models/claude-x:rawPredict"));
    assert_eq!(Case::stating("https://gateway.test").url("azure", "/messages"), "https://gateway.test/messages");
}

#[test]
fn the_catalogue_adds_providers_and_moves_hosts_but_yields_to_the_user() {
    let stated = Case { catalogue: Some("https://listed.test"), ..Case::stating("https://stated.test") };

    assert_eq!(Case::listing("https://new.test/v4/").url("new", "/models"), "https://new.test/v4/models");
    assert_eq!(Case::listing("https://moved.test/v1").url("xai", "/models"), "https://moved.test/v1/models");
    assert_eq!(Case::listing("https://api.x.ai").url("xai", "/models"), "https://api.x.ai/v1/models");
    assert_eq!(stated.url("new", "/models"), "https://stated.test/models");
}

#[test]
fn an_override_for_the_model_beats_one_for_the_provider_which_beats_settings() {
    let mut case = Case { model: Some("special"), ..Case::stating("https://stated.test") };
    case.overrides.providers.insert("azure".into(), "https://acme.openai.azure.com/openai/v1".into());
    assert_eq!(case.url("azure", "/messages"), "https://acme.openai.azure.com/openai/v1/messages");

    case.overrides.models.insert("azure".into(), [("special".into(), "https://model.test".into())].into());
    assert_eq!(case.url("azure", "/messages"), "https://model.test/messages");
}

#[test]
fn a_chatgpt_login_leaves_the_apis_address_but_not_a_gateway() {
    let url = |case: Case, provider| case.header("chatgpt-account-id", "1").url(provider, "/responses");

    assert_eq!(url(Case::default(), "openai"), "https://chatgpt.com/backend-api/codex/responses");
    assert_eq!(url(Case::stating("https://api.openai.com/v1/"), "openai"), url(Case::default(), "openai"));
    assert_eq!(url(Case::stating("https://gateway.test"), "openai"), "https://gateway.test/responses");
    let without_account = |auth| Case::default().header("x-codex-beta-features", "1").header("authorization", auth);
    assert_eq!(without_account("Bearer eyJ.x.y").url("openai", "/responses"), url(Case::default(), "openai"));
    assert_eq!(without_account("Bearer sk-x").url("openai", "/responses"), "https://api.openai.com/v1/responses");
    assert_eq!(url(Case::default(), "xai"), "https://api.x.ai/v1/responses");
}

#[test]
fn no_path_can_change_the_host_and_both_queries_are_kept() {
    for target in ["//other.test/x", "/@other.test", "/../x", "/.other.test"] {
        let (url, _) = Case::stating("https://stated.test").resolve("mine", target).unwrap();
        assert_eq!((url.host(), url.path()), (Some("stated.test"), target));
    }
    assert_eq!(Case::stating("https://a.test/v1?v=1").url("mine", "/x?b=2"), "https://a.test/v1/x?v=1&b=2");
}

#[test]
fn an_upstream_that_is_unusable_or_ourselves_is_refused() {
    let refusal = |url| Case::stating(url).resolve("mine", "/messages").unwrap_err();

    for url in [
        "",
        "a.test/v1",
        "ftp://a.test",
        "https://",
        "https://me:word@a.test",
        "http://a.test:99999",
        "http://a.test/#",
    ] {
        assert_eq!(refusal(url), Refusal::BadUpstream("mine".into()), "{url}");
    }
    for url in ["http://127.0.0.1:7726/mine", "http://localhost:7726", "http://[::1]:7726", "http://0.0.0.0:7726"] {
        assert_eq!(refusal(url), Refusal::Loop("mine".into()), "{url}");
    }
}

#[test]
fn billing_follows_the_login_then_the_settings_then_the_provider() {
    let bearer = |token: &str| Case::default().header("authorization", &format!("Bearer {token}"));
    let per_token =
        |case: Case| Case { settings: ProviderSettings { upstream: None, billing: Some(Billing::PerToken) }, ..case };

    assert_eq!(Case::stating("https://a.test").header("x-api-key", "k").login("anthropic"), (Billing::PerToken, false));
    assert_eq!(bearer("sk-ant-api03-x").login("anthropic"), (Billing::PerToken, false));
    assert_eq!(bearer("opaque").login("anthropic"), (Billing::Unknown, false));
    assert_eq!(per_token(bearer("sk-ant-oat01-x")).login("anthropic"), (Billing::FlatRate, false));
    assert_eq!(bearer("sk-proj-x").login("openai"), (Billing::Unknown, true));
    assert_eq!(per_token(bearer("sk-proj-x")).login("openai"), (Billing::PerToken, true));
    assert_eq!(bearer("eyJhbGci.x.y").login("openai"), (Billing::FlatRate, false));
    assert_eq!(bearer("x").header("chatgpt-account-id", "1").login("openai"), (Billing::FlatRate, false));
    for plan in ["github-copilot", "opencode-go", "zai-coding-plan", "kimi-for-coding"] {
        assert_eq!(Case::stating("https://a.test").login(plan), (Billing::FlatRate, false), "{plan}");
    }
    assert_eq!(Case::default().header("x-api-key", "k").login("opencode"), (Billing::Unknown, false));
}
