//! What the commands that show figures have in common: periods, and printing.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use jiff::civil::Date;
use jiff::{Span, Timestamp, ZonedDateTime};
use serde::Serialize;

use crate::report::Page;
use crate::report::html::Document;
use crate::store::files;

/// How far back findings across sessions look unless told otherwise.
pub const RECENT: &str = "30d";

/// Where a page goes that would otherwise fill the terminal.
const HTML_FILE: &str = "spanknsave-report.html";

#[derive(Debug, clap::Args)]
pub struct SessionArgs {
    /// A session's id, or its first or last characters [default: the latest session]
    pub session: Option<String>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, clap::Args)]
pub struct HtmlArgs {
    /// Write one self-contained web page, without raw content or titles: to spanknsave-report.html, or into a pipe
    #[arg(long, conflicts_with = "json")]
    pub html: bool,
    /// With --html, the file to write
    #[arg(long, short, value_name = "FILE", requires = "html")]
    output: Option<PathBuf>,
}

impl HtmlArgs {
    pub fn write(&self, document: &Document) -> anyhow::Result<()> {
        let html = document.html()?;
        let (file, written) = match &self.output {
            Some(file) => (file.as_path(), std::fs::write(file, html)),
            // A repository may hold a link of this name, which is replaced and not followed.
            None if io::stdout().is_terminal() => {
                (Path::new(HTML_FILE), files::write_atomically(Path::new("."), HTML_FILE, html.as_bytes()))
            }
            None => return Ok(io::stdout().write_all(html.as_bytes())?),
        };
        written.with_context(|| format!("cannot write {}", file.display()))?;
        Ok(writeln!(io::stdout(), "Wrote {}", file.display())?)
    }
}

/// For `--since`: `today`, a date, a timestamp, or a span back from now. Days and longer start at midnight.
pub fn parse_since(text: &str) -> Result<Timestamp, String> {
    let now = ZonedDateTime::now();
    let back = |span: Span| {
        let then = now.checked_sub(span.abs())?;
        if then.time() == now.time() { then.start_of_day() } else { Ok(then) }
    };
    let span = if text == "today" { Ok(Span::new()) } else { text.parse() };
    let zoned = span.and_then(back).or_else(|_| text.parse::<Date>()?.to_zoned_datetime(now.time_zone().clone()));
    (text.parse().or_else(|_| zoned.map(|moment| moment.timestamp())))
        .map_err(|_: jiff::Error| "expected today, a date such as 2027-01-31, or a span such as 12h, 7d or 1mo".into())
}

pub fn print_page(page: &Page) -> io::Result<()> {
    anstream::stdout().write_all(page.ansi().as_bytes())
}

pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?)?)
}
