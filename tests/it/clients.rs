//! The providers' own Python clients stream through the proxy.

use std::process::Command;

use serde_json::json;
use spanknsave::model::{Client, Dialect, Tokens};

use crate::support::model::{OUTPUT_TOKENS, model};
use crate::support::{Home, Proxy, isolated, or_skip, printed_by, stdout_of};

#[test]
fn the_official_python_clients_stream_through_and_are_metered() {
    isolated(python_with_clients, |python| {
        let mock = model(|_| unreachable!("no request offers a tool"));
        let upstream = json!({"upstream": mock.url("")});
        let providers = json!({"anthropic": upstream, "openai": upstream, "google": upstream});
        let proxy = Proxy::start(&Home::with(&json!({"mode": "enforce", "providers": providers})));
        let mut command = Command::new(python);
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/clients.py")).arg(proxy.url(""));

        let printed = stdout_of(command.env_clear().env("HOME", proxy.home.path()).output().unwrap());

        assert_eq!(printed, "Two words\n".repeat(4));
        let dialects = [Dialect::Anthropic, Dialect::Responses, Dialect::Chat, Dialect::Gemini];
        let sent = dialects.into_iter().zip(mock.requests());
        let sent = sent
            .map(|(dialect, it)| (Client::Other, dialect, Tokens(it.tokens() as u64), Tokens(OUTPUT_TOKENS as u64)));
        let metered = proxy.records().into_iter().map(|record| {
            let usage = record.usage.unwrap();
            (record.client, record.dialect, usage.prompt(), usage.output)
        });
        assert_eq!(Vec::from_iter(metered), Vec::from_iter(sent));
    });
}

fn python_with_clients() -> Option<String> {
    let probe = "import anthropic, openai, google.genai, sys; print(sys.executable)";
    or_skip(printed_by(Command::new("python3").args(["-c", probe])), "a Python with `tests/requirements.txt`")
}
