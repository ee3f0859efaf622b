//! Tells which lines of a config file must not be shown. It errs towards silence.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// Names under which, at any depth, a text is taken for a secret.
static SECRET_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)key|token|secret|passw|auth|credential|cookie|bearer|^headers$|^env(ironment)?$"));

/// Gives a secret away wherever it stands, in a comment too: a key's usual prefix, a long run of letters and digits, a
/// secret's name before a value, a URL with a login or a query. A control character is no secret, but is not printed.
static SECRET_SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\b(sk|pk|gh[a-z]|glpat|xox[a-z])[-_][\w-]|[a-z0-9+]{20}|[a-f0-9]{8}-[a-f0-9]{4}-",
        r#"|(key|token|secret|passw[a-z]*)"?\s*[:=]\s*"?[^\s"{]|bearer\s+[^\s{]|://[^\s"]*[@?]|[\x00-\x08\x0b-\x1f\x7f-\x9f]"#,
    ))
});

pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(config: &Value) -> Self {
        let mut secrets = Self(Vec::new());
        secrets.collect(config, false);
        secrets
    }

    pub fn may_be_in(&self, line: &str) -> bool {
        // Long names of settings have no digit, and keys nearly always do.
        let is_plain_word = |text: &str| text.len() >= 20 && text.bytes().all(|byte| byte.is_ascii_alphabetic());
        SECRET_SHAPE.find_iter(line).any(|found| !is_plain_word(found.as_str()))
            || self.0.iter().any(|secret| line.contains(secret))
    }

    fn collect(&mut self, value: &Value, secret: bool) {
        match value {
            Value::String(text) if secret && !text.is_empty() && !is_reference(text) => self.0.push(value.to_string()),
            Value::Object(fields) => {
                fields.iter().for_each(|(name, value)| self.collect(value, secret || SECRET_NAME.is_match(name)));
            }
            Value::Array(items) => {
                // As in `["server", "--token", "abc"]`.
                let mut after_flag = false;
                for item in items {
                    self.collect(item, secret || after_flag);
                    after_flag = item.as_str().is_some_and(|flag| flag.starts_with('-') && SECRET_NAME.is_match(flag));
                }
            }
            _ => {}
        }
    }
}

/// OpenCode fills these in from elsewhere.
fn is_reference(text: &str) -> bool {
    (text.starts_with("{env:") || text.starts_with("{file:")) && text.find('}') == Some(text.len() - 1)
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a constant")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_withheld(line: &str) -> bool {
        Secrets::of(&crate::config::jsonc::parse(&format!("{{{line}\n}}")).unwrap()).may_be_in(line)
    }

    #[test]
    fn keys_are_withheld_wherever_people_put_them() {
        for line in [
            r#""apiKey": "dummy""#,
            r#""environment": {"DB": "hunter2"}"#,
            r#""headers": {"X-Team": "abc"}"#,
            r#""command": ["server", "--api-token", "abc"]"#,
            r#""command": ["server", "--password=abc"]"#,
            r#""command": ["psql", "postgres://me:abc@db/x"]"#,
            r#""url": "https://mcp.example/v1?t=abc""#,
            r#""url": "https://mcp.example/0f8fad5b-d9cb-469f-a165-70867728950e/sse""#,
            r#"// old: sk-ant-abc"#,
            r#"// was A1b2C3d4E5f6G7h8I9j0K1"#,
        ] {
            assert!(is_withheld(line), "{line}");
        }
    }

    #[test]
    fn ordinary_settings_are_shown() {
        for line in [
            r#""type": "local""#,
            r#""$schema": "https://opencode.ai/config.json""#,
            r#""command": ["npx", "-y", "@modelcontextprotocol/server-github"]"#,
            r#""apiKey": "{env:KEY}""#,
            r#""maxOutputTokens": 4000, "maxContextGrowthTokensPerTurn": 9000, "charsPerTokenEstimate": 4"#,
        ] {
            assert!(!is_withheld(line), "{line}");
        }
    }
}
