//! The fixes that are settings, as a diff for `patch` or `git apply`. We never apply one.

mod draft;
mod edits;
mod patcher;
mod secrets;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use draft::Drafts;
pub use patcher::{Diffs, Patcher};
use serde_json::Value;

use super::bill::estimate;
use crate::config::Resolved;
use crate::detect::Merged;
use crate::model::{Code, Dollars, EstimatedTokens, Level, printable};

/// What decides which file a fix goes to.
#[derive(Debug)]
pub struct Situation<'a> {
    pub project: Option<&'a Path>,
    /// OpenCode's config files, the weakest first.
    pub opencode_configs: Vec<(PathBuf, Value)>,
    pub settings: &'a Resolved,
    /// Our file in the user's global config folder.
    pub own_file: PathBuf,
    /// The tools that were called in this project, and in the user's others.
    pub called_here: BTreeSet<String>,
    pub called_elsewhere: BTreeSet<String>,
    /// The estimate that suggest mode made.
    pub would_save: Option<Dollars>,
}

/// One setting to change.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub summary: String,
    /// The findings that it answers.
    pub codes: BTreeSet<Code>,
    pub risk: Level,
    pub saving: Saving,
    pub file: PathBuf,
    pub key: Vec<String>,
    pub value: Value,
}

/// All of it is estimated.
#[derive(Clone, Copy, Debug)]
pub enum Saving {
    EachRequest { tokens: EstimatedTokens, so_far: Option<Dollars> },
    SoFar(Dollars),
    AtMost(Dollars),
    Unknown,
}

/// One proposal for each setting, the most valuable first. What is already set is left out.
fn proposals(findings: &[Merged], situation: &Situation) -> Vec<Proposal> {
    let mut proposals = Vec::<Proposal>::new();
    for proposal in findings.iter().flat_map(|finding| edits::proposals_for(finding, situation)) {
        match proposals.iter_mut().find(|known| known.key == proposal.key) {
            Some(known) => {
                known.codes.extend(proposal.codes);
                if let (Saving::AtMost(sum), Saving::AtMost(more)) = (&mut known.saving, proposal.saving) {
                    sum.0 += more.0;
                }
            }
            None => proposals.push(proposal),
        }
    }
    proposals
}

/// The proposals as comments, which both tools skip, and then their diff with paths below `base`.
fn render(proposals: &[Proposal], base: &Path) -> String {
    let (mut text, mut drafts) = (String::new(), Drafts::default());
    for (number, proposal) in (1..).zip(proposals) {
        let codes: Vec<_> = proposal.codes.iter().map(Code::to_string).collect();
        comment(&mut text, &format!("{number}. {} ({})", proposal.summary, codes.join(", ")));
        comment(&mut text, &format!("   Risk: {}. Expected saving: {}.", proposal.risk, proposal.saving.describe()));
        if let Err(reason) = drafts.change(proposal) {
            let Proposal { file, key, value, .. } = proposal;
            comment(&mut text, &format!("   Not in the diff: {reason:#}."));
            comment(&mut text, &format!("   In {}, set {} to {value}.", file.display(), key.join(".")));
        }
    }
    text + &drafts.diff(base)
}

fn comment(text: &mut String, line: &str) {
    writeln!(text, "{}", format!("# {}", printable(line)).trim_end()).ok();
}

impl Saving {
    fn describe(self) -> String {
        match self {
            Self::EachRequest { tokens, so_far: None } => format!("{tokens} tokens in every request"),
            Self::EachRequest { tokens, so_far: Some(Dollars(cost)) } => {
                format!("{tokens} tokens in every request, which have cost {} so far", estimate(cost))
            }
            Self::SoFar(Dollars(amount)) => format!("{} on the requests so far", estimate(amount)),
            Self::AtMost(Dollars(amount)) => format!("part of the {} that this has cost so far", estimate(amount)),
            Self::Unknown => "not estimated".into(),
        }
    }
}
