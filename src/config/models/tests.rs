use std::fs;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::config::{Folders, Overrides, Source};
use crate::model::{CacheLookup, ModelProfile, Rates, ReasoningBinding, Tokens};

struct Machine {
    source: Source,
    now: Timestamp,
    _home: TempDir,
}

impl Machine {
    fn new() -> Self {
        let home = TempDir::new().unwrap();
        let folders = Folders::under(home.path());
        for folder in [&folders.opencode_config, &folders.opencode_cache, &folders.opencode_data] {
            fs::create_dir_all(folder).unwrap();
        }
        Self { source: Source::new(folders, Overrides::default()), now: Timestamp::now(), _home: home }
    }

    fn sets(&self, models: Value) {
        let file = self.source.folders().opencode_config.join("spank-n-save.json");
        fs::write(file, json!({ "models": models }).to_string()).unwrap();
    }

    fn downloads_with_opencode_1(&self, catalogue: &str) {
        fs::write(self.source.folders().opencode_cache.join("models.json"), catalogue).unwrap();
    }

    fn downloads_with_opencode_2(&self, catalogue: Value) {
        let database = rusqlite::Connection::open(self.source.folders().opencode_data.join("opencode.db")).unwrap();
        let table = "CREATE TABLE IF NOT EXISTS kv (key text PRIMARY KEY, value text, time_updated integer)";
        database.execute(table, ()).unwrap();
        let row = json!({ "updatedAt": 1, "digest": "ab", "body": format!("{catalogue:#}") }).to_string();
        let insert = "REPLACE INTO kv VALUES ('models-dev:v2:catalog', ?, ?)";
        database.execute(insert, (row, self.now.as_millisecond())).unwrap();
    }

    fn profile(&self, provider: &str, model: &str) -> ModelProfile {
        ModelProfile::clone(&self.source.profile(provider, model, self.now))
    }

    /// Input, output, cache read, cache write and long cache write.
    fn rates(&self, provider: &str, model: &str, prompt: u64) -> Option<[f64; 5]> {
        let Rates { input, output, cache_read, cache_write, cache_write_long } =
            self.profile(provider, model).price?.rates(Tokens(prompt));
        Some([input, output, cache_read, cache_write, cache_write_long].map(|rate| (rate.0 * 1e6).round() / 1e6))
    }
}

#[test]
fn common_models_are_known_with_no_file_on_disk() {
    let machine = Machine::new();

    assert_eq!(machine.rates("anthropic", "claude-sonnet-4-6", 1), Some([3.0, 15.0, 0.3, 3.75, 6.0]));
    assert_eq!(machine.rates("openai", "gpt-5.4", 272_000), Some([2.5, 15.0, 0.25, 2.5, 5.0]));
    assert_eq!(machine.rates("openai", "gpt-5.4", 272_001), Some([5.0, 22.5, 0.5, 5.0, 10.0]));
    assert_eq!(machine.profile("openai", "gpt-5.4").window(), Some(Tokens(922_000)));
    assert_eq!(machine.profile("github-copilot", "claude-sonnet-4-6").window(), Some(Tokens(168_000)));
}

#[test]
fn a_model_is_recognised_however_a_reseller_spells_it() {
    let machine = Machine::new();
    let original = machine.profile("anthropic", "claude-opus-4-5");
    for id in [
        "claude-opus-4.5",
        "Claude-Opus-4-5-20251101",
        "claude-opus-4-5@20251101",
        "anthropic/claude-opus-4.5",
        "anthropic.claude-opus-4-5-v1",
        "arn:aws:bedrock:us-east-1:1:inference-profile/us-gov.anthropic.claude-opus-4-5-20251101-v1:0",
    ] {
        assert_eq!(machine.profile("gateway", id), original, "{id}");
    }
    assert_eq!(machine.profile("azure", "gpt-5.4-2026-03-05"), machine.profile("openai", "gpt-5.4"));
}

#[test]
fn an_unlisted_model_has_no_price_and_inherits_its_familys_rules() {
    let machine = Machine::new();
    for (id, binding, lookup, read) in [
        ("claude-opus-7", ReasoningBinding::Prefix, CacheLookup::LongestPrefix, 0.05),
        ("claude-fable-5-10", ReasoningBinding::Prefix, CacheLookup::LongestPrefix, 0.025),
        ("~anthropic/claude-haiku-latest", ReasoningBinding::Prefix, CacheLookup::LongestPrefix, 0.1),
        ("claude-3-5-haiku-latest", ReasoningBinding::Unbound, CacheLookup::LongestPrefix, 0.1),
        ("claude-opus-4-20250514", ReasoningBinding::Unbound, CacheLookup::LongestPrefix, 0.1),
        ("gpt-6.3-nova", ReasoningBinding::SurvivesDeletion, CacheLookup::RequestEndings, 0.05),
        ("gpt-5.7", ReasoningBinding::Unbound, CacheLookup::RequestEndings, 0.1),
        ("gpt-oss-120b", ReasoningBinding::Unbound, CacheLookup::LongestPrefix, 0.5),
        ("deepseek-v4-pro", ReasoningBinding::Unbound, CacheLookup::LongestPrefix, 0.033),
    ] {
        let profile = machine.profile("local", id);
        assert_eq!((profile.reasoning_binding, profile.cache_lookup), (binding, lookup), "{id}");
        assert_eq!((profile.usual_ratios.cache_read.0, profile.price), (read, None), "{id}");
    }
    assert_eq!(machine.profile("local", "mystery"), ModelProfile::default());
}

#[test]
fn settings_override_field_by_field_and_the_provider_s_own_entry_wins() {
    let machine = Machine::new();
    assert_eq!(machine.profile("openai", "gpt-5.4").context_limit, Some(Tokens(1_050_000)));
    machine.sets(json!({
        "gpt-5.4": { "contextLimit": 2_000_000, "cacheTtlSeconds": 60, "cost": { "input": 10 } },
        "azure/gpt-5.4": { "contextLimit": 0, "cost": { "output": 1, "cacheRead": 0 } },
    }));

    let profile = machine.profile("openai", "gpt-5.4-2026-03-05");
    assert_eq!(profile.window(), Some(Tokens(2_000_000)));
    assert_eq!(profile.cache_lifetime, Some(SignedDuration::from_mins(1)));
    assert_eq!(machine.rates("openai", "gpt-5.4", 900_000), Some([10.0, 15.0, 1.0, 10.0, 20.0]));
    assert_eq!(machine.rates("azure", "gpt-5.4", 1), Some([10.0, 1.0, 0.0, 10.0, 20.0]));
    assert_eq!(machine.profile("azure", "gpt-5.4").window(), None);
}

#[test]
fn opencode_1_s_catalogue_wins_over_the_built_in_table_unless_it_is_broken() {
    let machine = Machine::new();
    machine.downloads_with_opencode_1(r#"{"anthropic": {"models": {"claude-sonnet-4-6": {"cost": "#);
    assert_eq!(machine.profile("anthropic", "claude-sonnet-4-6").context_limit, Some(Tokens(1_000_000)));

    let machine = Machine::new();
    let sonnet = json!({
        "limit": { "context": 123 },
        "cost": { "input": 4, "output": 8, "cache_write": 0, "context_over_200k": { "input": 8, "output": 9 } },
    });
    let catalogue = json!({
        "acme": { "api": "https://acme.example/v1", "models": { "free": { "cost": { "input": 0, "output": 0 } } } },
        "regional": { "api": "https://${REGION}.example", "models": {} },
        "anthropic": { "models": { "odd": { "cost": [], "limit": "none" }, "claude-sonnet-4-6": sonnet } },
    });
    machine.downloads_with_opencode_1(&catalogue.to_string());

    assert_eq!(machine.rates("anthropic", "claude-sonnet-4-6", 1), Some([4.0, 8.0, 0.4, 5.0, 8.0]));
    assert_eq!(machine.rates("anthropic", "claude-sonnet-4-6", 200_001), Some([8.0, 9.0, 0.8, 10.0, 16.0]));
    assert_eq!(machine.rates("acme", "free", 1), Some([0.0; 5]));
    assert_eq!(machine.rates("anthropic", "odd", 1), None);
    assert_eq!(machine.source.base_url("acme", machine.now).as_deref(), Some("https://acme.example/v1"));
    assert_eq!(machine.source.base_url("regional", machine.now), None);
}

#[test]
fn opencode_2_s_catalogue_is_read_with_its_tiers_and_followed_when_the_clock_jumps_back() {
    let catalogue = |input: f64| {
        let long = json!({ "context": { "gte": 100 } });
        let text = json!({
            "input": {
                "price": input,
                "cache": { "read": 0.5, "write": { "1h": 7, "5m": 3 } },
                "overrides": [
                    { "when": long, "price": 4 },
                    { "when": { "context": { "gt": 10 }, "service_tier": { "equals": "flex" } }, "price": 1 },
                ],
            },
            "output": { "price": 6, "overrides": [{ "when": long, "price": 12 }] },
        });
        let api = json!({ "messages": { "base_url": "https://acme.example/v1" } });
        let model = json!({ "name": "A \"quoted\" \\ 名\n", "cost": { "text": text }, "api": api });
        json!({ "other": { "models": { "big": model } }, "acme": { "models": { "big": model } } })
    };
    let mut machine = Machine::new();
    machine.downloads_with_opencode_2(catalogue(2.0));

    assert_eq!(machine.rates("acme", "big", 99), Some([2.0, 6.0, 0.5, 3.0, 7.0]));
    assert_eq!(machine.rates("acme", "big", 100), Some([4.0, 12.0, 0.4, 4.0, 8.0]));
    assert_eq!(machine.source.base_url("acme", machine.now).as_deref(), Some("https://acme.example/v1"));

    machine.now -= SignedDuration::from_hours(1);
    machine.downloads_with_opencode_2(catalogue(2.5));
    assert_eq!(machine.rates("acme", "big", 1), Some([2.5, 6.0, 0.5, 3.0, 7.0]));
}
