//! Config files as they would be, and their diff.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use similar::TextDiff;

use super::Proposal;
use super::secrets::Secrets;
use crate::config::jsonc::{self, Editor};
use crate::model::printable;

/// `git apply` needs one line of context, and every further line is one more that could hold a key.
const CONTEXT_LINES: usize = 1;

/// How many places among its neighbours are tried for a new key.
const PLACES: usize = 8;

#[derive(Default)]
pub struct Drafts(BTreeMap<PathBuf, Draft>);

struct Draft {
    /// `None` for a file that does not exist yet.
    before: Option<String>,
    after: String,
}

impl Drafts {
    /// Fails, and changes nothing, if the diff would have to show a secret.
    pub fn change(&mut self, Proposal { file, key, value, .. }: &Proposal) -> anyhow::Result<()> {
        let before = jsonc::read_if_present(file).context("the file cannot be read")?;
        let original = before.as_deref().unwrap_or_default();
        let current = self.0.get(file).map_or(before.as_deref().unwrap_or("{}\n"), |draft| &draft.after);
        let secrets = Secrets::of(&jsonc::parse(current).context("the file is not valid")?);
        for place in 0..PLACES {
            let editor = Editor::new(current)?;
            editor.set_at(key, value, place)?;
            let after = editor.text();
            if !hunks(original, &after).lines().any(|line| secrets.may_be_in(line)) {
                self.0.insert(file.clone(), Draft { before, after });
                return Ok(());
            }
        }
        bail!("it would show a line that may hold a key")
    }

    pub fn diff(&self, base: &Path) -> String {
        let file_diff = |(file, Draft { before, after }): (&PathBuf, &Draft)| {
            let name = printable(&file.strip_prefix(base).unwrap_or(file).to_string_lossy());
            // A tab tells `patch` where a name with spaces ends.
            let end = if name.contains(' ') { "\t" } else { "" };
            let old = if before.is_some() { format!("a/{name}{end}") } else { "/dev/null".into() };
            format!("--- {old}\n+++ b/{name}{end}\n{}", hunks(before.as_deref().unwrap_or_default(), after))
        };
        self.0.iter().map(file_diff).collect()
    }
}

fn hunks(before: &str, after: &str) -> String {
    TextDiff::from_lines(before, after).unified_diff().context_radius(CONTEXT_LINES).to_string()
}
