//! A private proxy for one OpenCode command. No file of the user's changes.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::Arc;
use std::time::Duration;
use std::{env, thread};

use anyhow::Context;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::additions::{self, Addition};
use super::routing::Routing;
use super::survey::Survey;
use super::{child, peer, setup, summary};
use crate::config::jsonc::{self, Editor};
use crate::config::{Source, project_of};
use crate::model::printable;
use crate::opencode::ask::Setting;
use crate::opencode::config::{CONTENT_VARIABLE, Document};
use crate::opencode::launch::{self, Invocation, Line, Role};
use crate::opencode::state;
use crate::proxy::{self, Listener, Network, Server, UpstreamOverrides};
use crate::report::Page;
use crate::store::{Secret, Store};

/// The command has ended, so only something that it left behind can still be waiting for a response.
const LAST_RESPONSES: Duration = Duration::from_secs(2);

/// Runs `program` to its end.
pub fn run(source: Arc<Source>, program: &Path, args: &[OsString]) -> anyhow::Result<ExitCode> {
    let found = which::which(program).ok();
    let mut command = Command::new(
        found.with_context(|| format!("cannot find {}; is it installed, and on PATH?", program.display()))?,
    );
    let is_opencode = launch::is_opencode(program);
    let invocation = Invocation::new(if is_opencode { args } else { &[] });
    if matches!(invocation.role, Role::Chore | Role::Elsewhere) {
        if invocation.role == Role::Elsewhere {
            say("this command uses a server that outlives it, which only `spanknsave setup` can route");
        }
        return Ok(child::end_like(finish(command.args(args))?));
    }

    let (folders, here) = (source.folders(), env::current_dir()?);
    let named = invocation.folder.as_ref().and_then(|folder| here.join(folder).canonicalize().ok());
    let folder = named.filter(|folder| folder.is_dir()).unwrap_or(here);
    let survey =
        Survey::take(folders, if is_opencode { program } else { Path::new("opencode") }, Setting::Folder(&folder));
    if !is_opencode && survey.configs.line == Line::Two {
        say("nothing is routed: OpenCode 2 needs a flag from us, so the command must be `opencode` itself");
        return Ok(child::end_like(finish(command.args(args))?));
    }

    let routing = Routing::of(&survey, &source.settings(None, Timestamp::now()), &setup::standing_addresses(folders));
    let store = Store::open(folders).tallied();
    let proxy = PrivateProxy::start(source.clone(), store.clone(), &routing, invocation.port)?;
    let pinned = pinned_model(&survey, &source).filter(|_| invocation.role != Role::Interactive);
    let content = content(&survey, &routing, proxy.address, pinned, secret(&source))
        .with_context(|| format!("cannot use {CONTENT_VARIABLE}; mend or unset it"))?;
    command.args(if is_opencode { invocation.private_args(survey.configs.line) } else { args.to_vec() });
    if let Some(exempt) = peer::no_proxy_needed() {
        command.env("no_proxy", &exempt).env("NO_PROXY", &exempt);
    }
    let status = finish(command.env(CONTENT_VARIABLE, content));
    let budget_warning = proxy.stop();
    let status = status?;

    let mut page = Page::default();
    let unread = summary::write(&mut page, &store, &source).err();
    // The terminal may be gone by now.
    let _ = anstream::stderr().write_all(page.ansi().as_bytes());
    unread.into_iter().for_each(say);
    store.writing_trouble().into_iter().chain(budget_warning).for_each(say);
    bypass_lines(&survey, &routing, &source).into_iter().for_each(say);
    let resolved = source.resolved(Some(&project_of(&folder)), Timestamp::now());
    resolved.problems.iter().for_each(say);
    Ok(child::end_like(status))
}

fn say(line: impl Display) {
    let _ = writeln!(io::stderr(), "spanknsave: {}", printable(&line.to_string()));
}

fn finish(command: &mut Command) -> anyhow::Result<ExitStatus> {
    let child = command.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))?;
    Ok(child::wait(child)?)
}

/// The default model as it is without us, where our additions could move it. The interface has a rule of its own,
/// which they do not touch.
fn pinned_model(survey: &Survey, source: &Source) -> Option<Addition> {
    let provider = survey.fragile_default(source.folders())?;
    Some(Addition::new(["model"], format!("{}/{}", provider.id, provider.default_model.as_ref()?)))
}

/// `None` where there are to be no commands.
fn secret(source: &Source) -> Option<Secret> {
    let state = &source.folders().state;
    let kept =
        source.settings(None, Timestamp::now()).commands_enabled.then(|| Secret::read_or_draw(state)?.keep(state));
    kept?.inspect_err(|error| say(format!("/spanknsave is missing in this run: {error}"))).ok()
}

/// The user's own [`CONTENT_VARIABLE`] with our additions.
fn content(
    survey: &Survey,
    routing: &Routing,
    address: SocketAddr,
    pinned: Option<Addition>,
    secret: Option<Secret>,
) -> anyhow::Result<String> {
    let own = env::var(CONTENT_VARIABLE).unwrap_or_default();
    let (editor, json) = (Editor::new(&own)?, jsonc::parse(&own)?);
    let document = Document { json: &json, line: survey.configs.line };
    let routes = additions::to_config(document, &survey.configs, &routing.routes, address);
    let commands = secret.iter().flat_map(|secret| additions::commands(document, &survey.configs, secret));
    for addition in routes.into_iter().chain(pinned).chain(commands) {
        editor.set(&addition.pointer, &addition.value)?;
    }
    Ok(editor.text())
}

fn bypass_lines(survey: &Survey, routing: &Routing, source: &Source) -> Vec<String> {
    let mut lines: Vec<_> = routing.bypasses.iter().map(|(id, why)| format!("{id} was not routed: {why}.")).collect();
    let logins = state::logins(survey.configs.line, &source.folders().opencode_data);
    let added: BTreeSet<_> = logins.difference(&survey.logins).map(|login| &login.provider).collect();
    let missed = added.into_iter().filter(|id| !routing.carries(id));
    lines.extend(
        missed.map(|id| format!("{id} was not routed: you logged in during this run. The next run covers it.")),
    );
    lines.extend(survey.unasked_note());
    lines
}

/// Serves on a thread of its own, while ours waits for signals.
struct PrivateProxy {
    address: SocketAddr,
    stop: CancellationToken,
    thread: thread::JoinHandle<Option<String>>,
}

impl PrivateProxy {
    fn start(source: Arc<Source>, store: Store, routing: &Routing, opencode_port: Option<u16>) -> anyhow::Result<Self> {
        let routes = || routing.routes.iter();
        let overrides = UpstreamOverrides {
            providers: routes().filter_map(|route| Some((route.provider.clone(), route.upstream.clone()?))).collect(),
            models: routes().map(|route| (route.provider.clone(), route.model_upstreams.clone())).collect(),
        };
        let (runtime, network, stop) = (proxy::runtime()?, Network::from_env()?, CancellationToken::new());
        let mut listener = runtime.block_on(Listener::bind((Ipv4Addr::LOCALHOST, 0).into()))?;
        let (address, stopped) = (listener.address(), stop.clone());
        let mut server = Server::new(source, store.clone(), network, overrides);
        // Where the state folder cannot be written, `prepare` says so below.
        let _ = server.publish_dashboard(&mut listener);
        let serve = async move {
            opencode_port.inspect(|&port| server.toast_at(port));
            tokio::task::spawn_blocking(move || store.prepare().inspect_err(|error| tracing::warn!("{error}")));
            let overdue = async {
                stopped.cancelled().await;
                tokio::time::sleep(LAST_RESPONSES).await;
            };
            tokio::select! {
                () = server.serve(listener, &stopped) => {}
                () = overdue => {}
            }
            server.close().await
        };
        let thread = thread::Builder::new().name("proxy".to_owned()).spawn(move || {
            let budget_warning = runtime.block_on(serve);
            runtime.shutdown_background();
            budget_warning
        })?;
        Ok(Self { address, stop, thread })
    }

    /// Returns once all that it recorded is written, with its last warning about a budget.
    fn stop(self) -> Option<String> {
        self.stop.cancel();
        // A panic there has been printed already, and must not hide the command's own status.
        self.thread.join().ok()?
    }
}
