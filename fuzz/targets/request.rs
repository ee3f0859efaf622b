//! The request scanners, the planner and the splicer, without the proxy's net for panics.
//!
//! An input is a byte for the dialect, one for the settings, and a body. In the body `~` stands for a long text, and
//! what lies between two `|` is missing from the request before it.

#![no_main]

use std::path::Path;

use bytes::Bytes;
use jiff::Timestamp;
use serde::de::IgnoredAny;
use spanknsave::model::{
    Billing, Client, Dialect, Ending, Failure, Mode, ModelProfile, Outcome, Preset, ReasoningBinding, Reply, Settings,
    Tokens,
};
use spanknsave::session::{Context, Origin, Session};
use spanknsave::wire::request::{Fate, PartKind, Request, Rewrite, Scanner, opening_digest};

const DIALECTS: [Dialect; 5] =
    [Dialect::Anthropic, Dialect::Responses, Dialect::Chat, Dialect::Gemini, Dialect::Bedrock];
const LINE: &[u8] = r"let someValue = compute(\u0041, 日本語); // error: as usual\n".as_bytes();
const MOST_LONG_TEXTS: usize = 40;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [dialect, choices, text @ ..] = input else { return };
    let origin = origin(DIALECTS[usize::from(*dialect) % DIALECTS.len()]);
    let (settings, profile) = terms(*choices);
    let (archive, now) = (Path::new("/archive"), Timestamp::UNIX_EPOCH);
    let cx = Context { origin: &origin, settings: &settings, profile: &profile, archive, now };
    let (mut warm, mut session) = (Scanner::default(), Session::default());

    let stretches = || text.split(|&byte| byte == b'|');
    let (earlier, later) = (body(stretches().step_by(2)), body(stretches()));
    for body in [&earlier, &later, &earlier] {
        let _ = opening_digest(origin.dialect, body);
        let mut cold = Scanner::default();
        match (warm.scan(origin.dialect, body), cold.scan(origin.dialect, body)) {
            (Ok(warm), Ok(cold)) => {
                assert_eq!((warm.head, warm.parts), (cold.head, cold.parts));
                let is_json = |bytes: &[u8]| serde_json::from_slice::<IgnoredAny>(bytes).is_ok();
                for edited in edits(&mut session, warm, cold, &cx).iter().map(|pieces| pieces.concat()) {
                    assert!(is_json(&edited) || !is_json(body), "{}", String::from_utf8_lossy(&edited));
                }
            }
            (warm, cold) => assert_eq!(warm.err(), cold.err()),
        }
    }
});

/// Every form in which the request can go out.
fn edits(session: &mut Session, warm: Request<'_>, cold: Request<'_>, cx: &Context<'_>) -> Vec<Vec<Bytes>> {
    let send = |session: &mut Session, request| {
        session.project(&request, cx.origin.client);
        let mut proposal = session.propose(&request, cx, Vec::new());
        session.restock(&mut proposal, &request, cx, |_, _| true);
        session.send(&request, cx, proposal, true)
    };
    let (first, mut flight) = send(session, warm);
    let mut restarted = Session::default();
    restarted.restore_plan(session.plan().cuts().to_vec());
    restarted.restore_state(session.state());
    let (again, _) = send(&mut restarted, cold);
    assert_eq!(first.as_deref().map(<[_]>::concat), again.as_deref().map(<[_]>::concat), "a restart changed it");

    let mut forms = Vec::from_iter(first);
    for failure in [Failure::Overflow { prompt: None, limit: None }, Failure::Reasoning, Failure::InvalidRequest] {
        if let Some(proposal) = session.propose_again(&warm, cx, &flight, failure) {
            let edited;
            (edited, flight) = session.send(&warm, cx, proposal, true);
            forms.extend(edited);
        }
    }
    session.finish(flight, &Outcome::new(Some(200), Reply::default(), Ending::Complete), &[], cx);

    let is_command = |at: usize| warm.parts[at].kind == PartKind::Text && warm.text(at).starts_with('/');
    let fates = (0..warm.parts.len()).map(|at| if is_command(at) { Fate::Removed } else { Fate::Kept });
    forms.extend(warm.rewritten(Rewrite { fates: &Vec::from_iter(fates), ..Rewrite::default() }));
    forms
}

fn body<'a>(stretches: impl Iterator<Item = &'a [u8]>) -> Bytes {
    let text = Vec::from_iter(stretches).concat();
    Vec::from_iter(text.splitn(MOST_LONG_TEXTS, |&byte| byte == b'~')).join(&LINE.repeat(12)[..]).into()
}

fn terms(choices: u8) -> (Settings, ModelProfile) {
    let choice = |shift: u8| usize::from(choices >> shift & 3);
    let mut settings = Settings { mode: Mode::Enforce, ..Settings::default() };
    settings.caps.max_tool_output_tokens = Tokens([1, 150, 400, 6_000][choice(0)]);
    settings.caps.max_output_tokens = Some(Tokens(50));
    settings.pruning.preset = [Preset::Auto, Preset::Custom][choice(2) / 2];
    settings.pruning.custom.recent_tool_tokens = Tokens::ZERO;
    let bindings = [ReasoningBinding::Unbound, ReasoningBinding::Prefix, ReasoningBinding::SurvivesDeletion];
    let profile = ModelProfile {
        context_limit: Some(Tokens([300, 1_000, 2_000, 4_000][choice(4)])),
        reasoning_binding: bindings[choice(6).saturating_sub(1)],
        ..ModelProfile::default()
    };
    (settings, profile)
}

fn origin(dialect: Dialect) -> Origin {
    Origin {
        session: "session".into(),
        parent: None,
        project: None,
        client: Client::OpenCode2,
        provider: "provider".into(),
        billing: Billing::PerToken,
        dialect,
        model: "model".into(),
        takes_output_limit: true,
    }
}
