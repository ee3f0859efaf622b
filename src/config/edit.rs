//! Changing one setting in a file, with its comments kept.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::Value;

use super::jsonc::{self, Editor};
use super::project::{self, Right};
use super::{Folders, Key, file, layer};

/// A settings file to change.
#[derive(Clone, Debug)]
pub struct Target {
    pub file: PathBuf,
    project: Option<PathBuf>,
}

/// Who asks for a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rights {
    /// The user, at a terminal.
    User,
    /// A command in a chat. It may change only what a project may, and never a budget.
    Chat,
}

impl Target {
    /// The user's own file in OpenCode's global config folder.
    pub fn global(folders: &Folders) -> Self {
        Self::file(file::own_file_in(&folders.opencode_config))
    }

    pub fn file(file: PathBuf) -> Self {
        Self { file, project: None }
    }

    pub fn project(root: &Path) -> Self {
        Self { file: file::own_file_in(&root.join(project::FOLDER)), project: Some(root.to_owned()) }
    }

    /// Reads `typed` as a person would type it, writes it, and gives the value. What would be clamped is refused.
    pub fn set(&self, key: &Key, typed: &str, rights: Rights) -> anyhow::Result<Value> {
        ensure!(!key.is_group(), "`{key}` is a group of settings; set one of them, as `spanknsave config show` lists");
        let checked = layer::check(key, interpret(key, typed)).map_err(|cause| anyhow!("`{key}`: {cause}"))?;
        if checked.change.is_some() {
            bail!("`{key}` cannot be {typed:?}; the nearest that it can be is {}", checked.value);
        }
        self.permit(key, &checked.value, rights)?;
        self.edit(|editor| editor.set(key.parts(), &checked.value))?;
        Ok(checked.value)
    }

    /// Removes the key, so that a weaker layer decides.
    pub fn unset(&self, key: &Key) -> anyhow::Result<()> {
        self.edit(|editor| {
            editor.remove(key.parts(), 0);
            Ok(())
        })
    }

    fn permit(&self, key: &Key, value: &Value, rights: Rights) -> anyhow::Result<()> {
        match (project::right(key), &self.project, rights) {
            (None | Some(Right::Budget), _, Rights::Chat) | (Some(Right::Inside), None, Rights::Chat) => {
                bail!("`{key}` cannot be changed from a chat; run `spanknsave config set {key} VALUE` in a terminal")
            }
            (None, Some(_), _) => bail!("a project may not set `{key}`; set it for yourself, without --project"),
            (Some(Right::Inside), Some(root), _) => {
                let inside = project::inside(root, Path::new(value.as_str().unwrap_or_default().trim()));
                inside.map(drop).with_context(|| format!("a project's `{key}` must lie inside it"))
            }
            _ => Ok(()),
        }
    }

    fn edit(&self, change: impl FnOnce(&Editor) -> Result<(), jsonc::SyntaxError>) -> anyhow::Result<()> {
        let file = self.file.display();
        if let Some(root) = &self.project {
            ensure!(root.is_absolute() && root.is_dir(), "there is no project at {}", root.display());
            ensure!(project::inside(root, &self.file).is_some(), "{file} is a link that leads out of the project");
        }
        let before = jsonc::read_if_present(&self.file).with_context(|| format!("cannot read {file}"))?;
        let unusable = || format!("{file} is left as it is; mend it first");
        let editor = Editor::new(before.as_deref().unwrap_or("{}\n")).with_context(unusable)?;
        let unchanged = editor.text();
        change(&editor).with_context(unusable)?;
        if editor.text() != unchanged {
            jsonc::write(&self.file, &editor.text()).with_context(|| format!("cannot write {file}"))?;
        }
        Ok(())
    }
}

/// JSON, or else bare text, or bare names with commas between.
fn interpret(key: &Key, typed: &str) -> Value {
    let wants = |name| key.schema().is_some_and(|schema| layer::has_type(schema, name));
    match serde_json::from_str(typed) {
        Ok(Value::Array(items)) => items.into(),
        _ if wants("array") => typed.split(',').map(str::trim).filter(|name| !name.is_empty()).collect(),
        Ok(Value::Number(_)) if wants("string") => typed.into(),
        Ok(value) => value,
        Err(_) => typed.into(),
    }
}
