//! Signs reasoning, and knows it again.

use anyhow::{Context, Result, ensure};

use super::prompt::hash;
use super::{Block, Kind, Prompt};
use crate::support::Host;

/// What the model had before it when it thought, by the number of its reply.
#[derive(Default)]
pub struct Seals(Vec<Witness>);

struct Witness {
    /// The digest of each block that is no reasoning.
    blocks: Vec<u64>,
    last_thought: Option<String>,
}

/// Completes the seal of the reply with this number.
pub fn seal(reply: &str, thought: Option<&str>) -> String {
    format!("{reply}.{}", hash(thought.unwrap_or_default()))
}

impl Seals {
    /// Returns the number of the reply to this prompt.
    pub fn issue(&mut self, prompt: &Prompt) -> usize {
        let blocks = prompt.blocks.iter().filter(|block| block.kind != Kind::Thought).map(Block::digest).collect();
        let last_thought = prompt.of_kind(Kind::Thought).next_back().and_then(|block| block.seal.clone());
        self.0.push(Witness { blocks, last_thought });
        self.0.len() - 1
    }

    /// How many reasoning blocks the model cannot use. An error if it refuses any.
    pub fn dropped(&self, host: Host, prompt: &Prompt) -> Result<usize> {
        let (mut before, mut last_thought, mut dropped) = (Vec::new(), None, 0);
        for block in &prompt.blocks {
            if block.kind != Kind::Thought {
                before.push(block.digest());
            } else if let Some((reply, _)) = block.seal.as_ref().and_then(|seal| seal.split_once('.')) {
                ensure!(block.seal == Some(seal(reply, Some(&block.text))), "Invalid `signature` in `thinking` block");
                let witness = self.0.get(reply.parse::<usize>()?).context("invalid_encrypted_content")?;
                let mut seen = witness.blocks.iter();
                let holds = match host {
                    Host::Gpt62 => before.iter().all(|block| seen.any(|original| original == block)),
                    _ if host.binds_reasoning() => {
                        dropped == 0
                            && before == witness.blocks
                            && (last_thought.is_none() || last_thought == witness.last_thought)
                    }
                    _ => true,
                };
                let forgives = host == Host::Gpt62 || prompt.json["thinking"].get("block_binding").is_some();
                ensure!(holds || forgives, "The block is bound to a different conversation");
                dropped += usize::from(!holds);
                last_thought = block.seal.clone();
            }
        }
        Ok(dropped)
    }
}
