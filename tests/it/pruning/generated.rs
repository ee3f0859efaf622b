//! Seeded stories of every shape never trip a provider, and keep every promise.
//!
//! `PROPTEST_CASES` and `PROPTEST_RNG_SEED` ask for more stories, or others.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::json;
use spanknsave::model::{Dialect, Note};
use spanknsave::wire::request::Scanner;

use crate::support::history::{Entry, LONE_SURROGATE, Step, Tool, Verb, filler};
use crate::support::opencode::Line;
use crate::support::{Agent, Host};

const WINDOW: u64 = 44_000;
const CRAMPED_WINDOW: u64 = 18_000;

#[derive(Clone, Debug)]
struct Story {
    line: Line,
    preset: &'static str,
    summaries: &'static str,
    /// Pretty JSON, repeated ids, a cache for an hour.
    habits: [bool; 3],
    /// The provider takes far less than the settings say, so cuts have to be made in a hurry.
    is_cramped: bool,
    events: Vec<Event>,
}

#[derive(Clone, Debug)]
enum Event {
    Step(Manner, Vec<(Verb, Outcome, usize)>),
    /// With so many lines. The user writes next.
    Answer(Manner, usize),
    /// The user breaks a turn off, perhaps when the model had only thought.
    Interrupt(bool),
    Attach(bool),
    ClientMessage,
    SystemMessage,
    Undo,
    Fork,
    Restart,
    Pause,
}

#[derive(Clone, Copy, Debug)]
struct Manner {
    /// Its length in lines.
    thought: Option<usize>,
    speaks: bool,
    is_exotic: bool,
}

#[derive(Clone, Copy, Debug)]
enum Outcome {
    Plain,
    /// The same call with the same result as others.
    Repeat,
    Failure,
    Exit,
    Image,
    Surrogate,
    Instructions,
}

macro_rules! stories_on {
    ($($name:ident: $host:ident),* $(,)?) => {$(
        #[test]
        fn $name() {
            check(Host::$host);
        }
    )*};
}

stories_on! {
    claude_takes_every_story: Claude,
    claude_that_drops_reasoning_takes_every_story: BoundClaude,
    claude_that_refuses_reasoning_takes_every_story: UnforgivingClaude,
    gpt_5_takes_every_story: Gpt5,
    gpt_6_2_takes_every_story: Gpt62,
    openai_chat_takes_every_story: OpenAiChat,
    deepseek_takes_every_story: DeepSeek,
    kimi_takes_every_story: Kimi,
    glm_takes_every_story: Glm,
    minimax_takes_every_story: MiniMax,
    mistral_takes_every_story: Mistral,
    groq_takes_every_story: Groq,
    xai_takes_every_story: Xai,
    openrouter_takes_every_story: OpenRouter,
    ollama_takes_every_story: Ollama,
    gemini_chat_takes_every_story: GeminiChat,
    gemini_takes_every_story: Gemini,
    bedrock_takes_every_story: Bedrock,
    bedrock_that_binds_reasoning_takes_every_story: BoundBedrock,
}

fn check(host: Host) {
    let mut config = Config { failure_persistence: None, max_shrink_iters: 0, ..Config::default() };
    let seed = if let RngSeed::Fixed(seed) = config.rng_seed { seed } else { 0 };
    config.rng_seed = RngSeed::Fixed(seed.wrapping_add(host as u64));
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = 2;
    }
    let outcome = TestRunner::new(config).run(&stories(), |story| {
        play(host, &story);
        Ok(())
    });
    outcome.unwrap_or_else(|error| panic!("{:.400}", error.to_string()));
}

fn stories() -> impl Strategy<Value = Story> {
    let thought = prop_oneof![2 => Just(None), 1 => Just(Some(0)), 5 => (1..8usize).prop_map(Some)];
    let manner = (thought, any::<bool>(), prop::bool::weighted(0.04)).prop_map(|(thought, speaks, is_exotic)| Manner {
        thought,
        speaks,
        is_exotic,
    });
    let verb = prop_oneof![3 => select(&[Verb::Read, Verb::Shell, Verb::Grep][..]), 1 => select(&Verb::ALL[..])];
    let odd = [Outcome::Repeat, Outcome::Failure, Outcome::Exit, Outcome::Surrogate];
    let outcome = prop_oneof![
        30 => Just(Outcome::Plain), 16 => select(odd.to_vec()), 1 => Just(Outcome::Image), 1 => Just(Outcome::Instructions),
    ];
    let call = (verb, outcome, prop_oneof![1 => 1..3usize, 8 => 5..50usize, 1 => 90..130usize]);
    let calls = prop_oneof![3 => vec(call.clone(), 1), 1 => vec(call, 2..4)];
    let event = prop_oneof![
        70 => (manner.clone(), calls).prop_map(|(manner, calls)| Event::Step(manner, calls)),
        9 => (manner, 1..30usize).prop_map(|(manner, lines)| Event::Answer(manner, lines)),
        3 => any::<bool>().prop_map(Event::Interrupt),
        1 => any::<bool>().prop_map(Event::Attach),
        6 => select(vec![Event::ClientMessage, Event::SystemMessage, Event::Pause]),
        5 => select(vec![Event::Undo, Event::Fork, Event::Restart]),
    ];
    let line = select(vec![Line::One, Line::Two]);
    let presets = select(vec!["auto", "auto", "auto", "light", "moderate", "max", "custom"]);
    (line, presets, select(vec!["auto", "always"]), any::<[bool; 3]>(), prop::bool::weighted(0.25), vec(event, 50..80))
        .prop_map(|(line, preset, summaries, habits, is_cramped, events)| Story {
            line,
            preset,
            summaries,
            habits,
            is_cramped,
            events,
        })
}

fn play(host: Host, story: &Story) {
    let custom = json!({"triggerPercent": 20, "targetPercent": 5, "recentToolTokens": 0});
    let compaction = json!({"preset": story.preset, "summaries": story.summaries, "custom": custom});
    let settings = json!({"compaction": compaction, "maxToolOutputTokens": 1_000});
    let Some(mut agent) = Agent::on(host).line(story.line).window(WINDOW).settings(settings).start_with_clock() else {
        return;
    };
    [agent.history.pretty, agent.history.repeats_ids, agent.history.long_cache] = story.habits;
    if story.is_cramped {
        (agent.provider().window, agent.promises.may_be_desperate) = (CRAMPED_WINDOW, true);
    }
    agent.hears("Let us begin.");
    for (number, event) in story.events.iter().enumerate() {
        act(&mut agent, event, &format!("event{number}"));
        for visit in &agent.provider().visits {
            let overflowed = story.is_cramped && visit.prompt.as_ref().is_some_and(|it| it.tokens() > CRAMPED_WINDOW);
            assert!(visit.refusal.is_none() || overflowed, "{:?} at event {number}", visit.refusal);
            assert!(visit.dropped == 0, "reasoning is lost at event {number}");
        }
    }
    a_warm_parse_equals_a_cold_one(&agent);
    let notes = agent.notes();
    assert!(notes.iter().all(|note| matches!(note, Note::CompactionFitted | Note::Overflowed)), "{notes:?}");
}

fn act(agent: &mut Agent, event: &Event, label: &str) {
    let host = agent.history.host;
    let follows_results = matches!(agent.history.entries.last(), Some(Entry::Step(_)));
    // OpenCode itself puts a reply between a result and a message for Mistral.
    let may_write = host != Host::Mistral || !follows_results;
    let may_follow = !matches!(agent.history.entries.last(), Some(Entry::System(_)));
    match event {
        Event::Step(manner, calls) => {
            let tools = calls.iter().enumerate().map(|(index, call)| tool(*call, &format!("{label}call{index}")));
            take(agent, manner.of(Step::calling(tools), label));
        }
        Event::Answer(manner, lines) => {
            take(agent, Step { text: Some(filler(label, *lines)), ..manner.of(Step::default(), label) });
            agent.hears(format!("Next, {label} {LONE_SURROGATE} 日本語."));
        }
        Event::Interrupt(has_thought) if may_write && may_follow => {
            if *has_thought && !matches!(host.dialect(), Dialect::Responses | Dialect::Chat) {
                take(agent, Step::default().thinking(format!("Just thinking of {label}.")));
            }
            agent.hears(format!("Stop, {label}."));
        }
        Event::Attach(is_image) if may_write && may_follow => {
            agent.hears(format!("See {label}.")).history.push(if *is_image {
                Entry::Image(900)
            } else {
                Entry::Pdf(900)
            });
        }
        Event::ClientMessage if may_write && may_follow => {
            agent.history.push(Entry::Client(format!("Instructions from: {label}/AGENTS.md\nMind the gap.")));
        }
        Event::SystemMessage if may_write && may_follow => {
            agent.history.push(Entry::System(format!("The tools changed at {label}.")));
        }
        Event::Undo => {
            agent.history.undo().user(format!("Rather, {label}."));
        }
        Event::Fork => {
            let before = agent.sends();
            agent.history.session = format!("ses_{label}");
            assert!(agent.sends().tokens() <= before.tokens(), "the fork lost its plan");
        }
        Event::Restart => {
            agent.sends();
            let before = agent.last().body;
            agent.restart().sends();
            assert!(agent.last().body == before, "a restart changed the request");
        }
        Event::Pause => {
            agent.sleep(280).sleep(4_000);
        }
        _ => {}
    }
}

/// A step, after OpenCode's compaction if that is due.
fn take(agent: &mut Agent, step: Step) {
    let size = agent.provider().visits.last().map_or(0, |visit| visit.bill.prompt());
    let reserve = if agent.history.line == Line::One { 8_000 } else { 16_000 };
    if size >= WINDOW - reserve {
        if agent.history.host == Host::Mistral || matches!(agent.history.entries.last(), Some(Entry::System(_))) {
            agent.history.answer(format!("Done at {}.", agent.history.steps));
        }
        agent.compacts();
    }
    agent.takes(step);
}

impl Manner {
    fn of(self, step: Step, label: &str) -> Step {
        let thought = self.thought.map(|lines| filler(&format!("{label}thought"), lines));
        Step { thought, text: self.speaks.then(|| format!("On to {label}.")), is_exotic: self.is_exotic, ..step }
    }
}

fn tool((verb, outcome, lines): (Verb, Outcome, usize), label: &str) -> Tool {
    let tool = match verb {
        Verb::Write => Tool::write(&format!("src/{label}.rs"), lines),
        Verb::Edit => Tool::edit("src/main.rs", label, "next"),
        _ => Tool::new(verb, &format!("src/{label}.rs"), filler(label, lines)),
    };
    match outcome {
        Outcome::Plain => tool,
        Outcome::Repeat => Tool::read("src/main.rs", 30),
        Outcome::Failure => tool.failing(format!("File not found: {label}")),
        Outcome::Exit => tool.exiting(2),
        Outcome::Image => Tool { has_image: true, ..Tool::read(&format!("{label}.png"), 1) },
        Outcome::Surrogate => Tool { output: format!("{}cut {LONE_SURROGATE} \"😀\"\t\\", tool.output), ..tool },
        Outcome::Instructions => Tool::read(&format!("{label}/AGENTS.md"), 5),
    }
}

fn a_warm_parse_equals_a_cold_one(agent: &Agent) {
    let (dialect, mut warm) = (agent.history.host.dialect(), Scanner::default());
    for (index, (_, body)) in agent.asked.iter().enumerate() {
        let warm = warm.scan(dialect, body).unwrap();
        if index % 3 == 0 {
            let mut cold = Scanner::default();
            let cold = cold.scan(dialect, body).unwrap();
            assert!(warm.head == cold.head && warm.parts == cold.parts, "request {index} is read in two ways");
        }
    }
}
